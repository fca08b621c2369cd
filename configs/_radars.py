"""Radars drawn at random, over the bands, resolutions, apertures and modes that satellites have."""

import math
from typing import Any

import numpy as np
from ml_collections import ConfigDict

from sarjax.configs import _base
from sarjax.physics.radar import SPEED_OF_LIGHT
from sarjax.physics.vessels import HULL_NAMES

CARRIERS_HZ = 9.6e9, 5.4e9, 1.27e9, 9.6e9, 3.2e9
MODES = "spotlight", "stripmap", "spotlight", "stripmap", "sliding_spotlight", "spotlight", "tops"
"""Each is taken in turn, so that a few radars cover them all."""

RESOLUTIONS_M = {
    "spotlight": (1.0, 4.0),
    "sliding_spotlight": (1.2, 2.5),
    "stripmap": (2.0, 8.0),
    "tops": (10.0, 30.0),
}


def drawn_radar(number: int) -> dict[str, Any]:
    """The fields of one radar. The same number always gives the same one."""
    random = np.random.default_rng(number)

    def log_uniform(low: float, high: float) -> float:
        return math.exp(random.uniform(math.log(low), math.log(high)))

    mode, carrier_hz = MODES[number % len(MODES)], CARRIERS_HZ[number % len(CARRIERS_HZ)]
    altitude_m, incidence_deg = random.uniform(500e3, 800e3), random.uniform(22, 48)
    range_m, velocity_mps = altitude_m / math.cos(math.radians(incidence_deg)), 7200.0
    rate = 2 * velocity_mps**2 * carrier_hz / (SPEED_OF_LIGHT * range_m)
    # A longer wave needs a longer aperture, and has less bandwidth to be had.
    resolution_m = log_uniform(*RESOLUTIONS_M[mode]) * (1.5 if carrier_hz < 2e9 else 1.0)
    slant_m = min(resolution_m, 6.0) * log_uniform(0.5, 1.0)
    radar = {
        "carrier_hz": carrier_hz,
        "velocity_mps": velocity_mps,
        "altitude_m": altitude_m,
        "incidence_deg": incidence_deg,
        "bandwidth_hz": SPEED_OF_LIGHT / (2 * slant_m),
        "antenna_m": 2 * resolution_m,
    }
    if mode == "spotlight":
        aperture_s = velocity_mps / (resolution_m * rate)
        radar |= {"antenna_m": 12.0, "integration_s": aperture_s}
        radar["prf_hz"] = 1.25 * velocity_mps / resolution_m + 0.6 * rate
    elif mode != "stripmap":
        gain = log_uniform(0.2, 0.4) if mode == "tops" else log_uniform(2.0, 4.0)
        radar |= {"antenna_m": 2 * resolution_m * gain, "steering_hz_per_s": rate * (1 / gain - 1)}
        if mode == "sliding_spotlight":
            radar["integration_s"] = 0.95 * velocity_mps / (resolution_m * rate)
    return {"mode": mode} | {key: float(f"{value:.4g}") for key, value in radar.items()}


def drawn_regime(number: int) -> ConfigDict:
    """That radar with every kind of hull, of which three in five ride the waves at anchor."""
    radar = drawn_radar(number)
    regime = _base.regime(
        radar,
        static_ships=(1, 3),
        moving_ships=(1, 3),
        classes=HULL_NAMES,
        size=(0.7, 1.0),
        scatterers=256,
        wind_mps=(2.0, 12.0),
        riding_fraction=0.6,
        scr_db=(5.0, 30.0),
        own_contrast=True,
        cnr_db=(-5.0, 15.0),
    )
    regime.training_scenes = {"clear_fraction": 0.03, "beside_fraction": 0.15}
    if radar["mode"] in ("stripmap", "tops"):
        regime.scenes.update(pointing_error_hz=60.0, kept_band=(0.6, 1.1))
        regime.training_scenes.sea_doppler_hz = 100.0
    return regime
