"""Are moving ships under an aircraft's radar labelled, inside their boxes, and in their chips?

    python experiments/airborne.py ["{integration_s: 0.5}"]

The argument changes the radar's fields. Each ship is drawn and simulated alone, without clutter.
"""

import sys
from typing import Any

import jax
import numpy as np
import yaml

import sarjax
from sarjax.imaging.features import chip_frame
from sarjax.runtime import tune_process
from sarjax.scenes.draw import draw_scene

RADAR = {"carrier_hz": 9.6e9, "bandwidth_hz": 50e6, "velocity_mps": 120, "antenna_m": 2.5}
RADAR |= {"altitude_m": 4000, "incidence_deg": 55}
SCENES = {"static_ships": (0, 0), "moving_ships": (1, 1), "scatterers": 32}
SHIPS = 100

if __name__ == "__main__":
    tune_process()
    radar = RADAR | yaml.safe_load(sys.argv[1] if sys.argv[1:] else "{}")
    changes = {"radar": radar, "scenes": SCENES, "training_scenes": {}}
    overrides = {f"regimes.short_cpi.{key}": value for key, value in changes.items()}
    regime = sarjax.load_config("short_cpi", overrides).regimes[0]

    @jax.jit
    def alone(seed: Any) -> Any:
        scene = draw_scene(key := jax.random.key(seed), regime.acquisition, regime.distribution)
        found = sarjax.simulate(regime.acquisition, scene.replace(clutter=None), key)
        frames = chip_frame(found.labels.boxes, regime.view.chips)
        return abs(found.image.pixels) ** 2, found.labels, frames

    shares, labelled, fitting = [], 0, 0
    for intensity, labels, (frame,) in map(jax.device_get, map(alone, range(SHIPS))):
        x0, y0, x1, y1 = np.round(box := labels.boxes[0]).astype(int)
        shares.append(intensity[y0:y1, x0:x1].sum() / max(intensity.sum(), 1e-30))
        labelled += labels.valid[0]
        fitting += (frame[:2] <= box[:2]).all() and (frame[2:] >= box[2:]).all()
    print(f"extent_m {regime.acquisition.extent_m}, patches {regime.view.chips.patches}")
    print(f"Of {SHIPS} ships, {labelled} have a label and {fitting} fit their chips.")
    print(f"A box holds {np.median(shares):.0%} of the energy, and at least {min(shares):.0%}.")
