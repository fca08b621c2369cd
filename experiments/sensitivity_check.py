"""Gradients against the slopes of fully simulated, averaged images, 10 % to each side.

    python experiments/sensitivity_check.py short_cpi long_cpi ultra_long_cpi

Each side is a scene file with one key changed, put through `simulate` with many draws of the
scatterers' phases. A slope's noise is a jackknife over groups of draws. Peak loss is left out:
the brightest pixel of a hull is not a smooth measure. Entropy and contrast also get the study's
secant, which tells an error in its image from a tangent that differs from the chord.
"""

import dataclasses
import sys
from typing import Any

import jax
import numpy as np
import scipy.fft

from sarjax.analysis.quality import entropy
from sarjax.analysis.sensitivity import MEASURES, Study
from sarjax.formats.scene_file import SceneFile, edited, scene_from
from sarjax.imaging.image import doppler_offsets_hz
from sarjax.runtime import tune_process
from sarjax.scenes.simulation import simulate

GROUPS = 8
SMOOTH = [measure for measure in MEASURES if measure != "peak_loss_db"]
CLEAR = 20
"""A slope stands clear if it is so many times its noise, which is then half the tolerance."""

SWAYING = {
    "heave": [{"amplitude_m": 0.4, "period_s": 8, "phase_deg": 40}],
    "roll": [{"amplitude_deg": 2, "period_s": 10.5, "phase_deg": 100}],
    "pitch": [{"amplitude_deg": 0.6, "period_s": 7, "phase_deg": 130}],
}
WAVES = {"hull": "destroyer", "heading_deg": 30, "speed_mps": 4, "motion": "waves"}
HEAVE, PITCH = "motion.heave.0.amplitude_m", "motion.pitch.0.amplitude_deg"


def document(radar: Any, extent_m: list[int], x_m: float, wind: float, **ship: Any) -> dict:
    return {
        "seed": 1,
        "radar": radar,
        "extent_m": extent_m,
        "sea": {"wind_mps": wind, "direction_deg": 165},
        "ships": [WAVES | {"position_m": [x_m, 0]} | ship],
    }


# A scene, its draws, and the keys to sweep.
CASES = {
    "short_cpi": [
        (
            document("short_cpi", [900, 110], 90, 0, motion=SWAYING),
            32,
            ["speed_mps", "heading_deg", HEAVE, PITCH, "radar.integration_s"],
        ),
    ],
    "long_cpi": [
        (document("long_cpi", [12000, 160], 2500, 10), 32, ["sea.wind_mps", "rao_gain.pitch"]),
        (
            document("long_cpi", [9000, 160], 2500, 0, motion=SWAYING),
            32,
            ["speed_mps", HEAVE, PITCH, "motion.pitch.0.period_s", "radar.integration_s"],
        ),
        # A heave alone gives every scatterer the same fringes.
        (
            document("long_cpi", [6000, 160], 2500, 0, motion={"heave": SWAYING["heave"]}),
            32,
            [HEAVE],
        ),
    ],
    "ultra_long_cpi": [
        (document("ultra_long_cpi", [12000, 600], 13400, 7), 8, ["sea.wind_mps"]),
    ],
}


def averaged(scene: SceneFile, draws: int, groups: int) -> tuple[np.ndarray, np.ndarray]:
    """Each group's mean intensity, at twice the sampling in range, and its Doppler spectrum."""
    ships, images, spectra = scene.scene.ships, [], []
    for seeds in np.arange(draws).reshape(groups, -1):
        image = spectrum = 0
        for seed in seeds:
            phase = np.random.default_rng(seed).uniform(0, 2 * np.pi, ships.scatterers.phase.shape)
            points = ships.scatterers.replace(phase=phase.astype(np.float32))
            drawn = scene.scene.replace(ships=ships.replace(scatterers=points))
            pixels = np.asarray(simulate(scene.acquisition, drawn, scene.key).image.pixels)
            band = scipy.fft.fftshift(scipy.fft.fft(pixels), axes=1)
            image = image + np.abs(scipy.fft.ifft(band, 2 * pixels.shape[1])) ** 2
            spectrum = spectrum + np.sum(np.abs(scipy.fft.fft(pixels, axis=0)) ** 2, axis=1)
        images.append(image / len(seeds))
        spectra.append(spectrum)
    return np.array(images), np.array(spectra)


def moments(weights: np.ndarray, axis: np.ndarray) -> tuple[float, float]:
    mean = np.average(axis, weights=weights)
    return mean, np.average((axis - mean) ** 2, weights=weights)


@dataclasses.dataclass
class Side:
    """The images of one scene, and those of a still point, whose sidelobes are in every width."""

    scene: SceneFile
    ship: tuple[np.ndarray, np.ndarray]
    point: tuple[np.ndarray, np.ndarray]

    @classmethod
    def of(cls, written: dict, draws: int, reach_m: float) -> "Side":
        scene = scene_from(written, "check")
        acquisition = dataclasses.replace(scene.acquisition, reach_m=reach_m)
        scene, ships = dataclasses.replace(scene, acquisition=acquisition), scene.scene.ships
        rest = {"speed": 0 * ships.speed, "position": 0 * ships.position}
        rest["course_remainder"] = rest["position_remainder"] = 0 * ships.position
        if (terms := ships.oscillations) is not None:
            rest["oscillations"] = terms.replace(amplitude=0 * terms.amplitude)
        if ships.seaway is not None:
            rest["seaway"] = ships.seaway.replace(gain=0 * ships.seaway.gain)
        point = jax.tree.map(lambda array: 0 * array, ships.scatterers)
        point = point.replace(amplitude=point.amplitude.at[0, 0].set(1))

        lying = scene.scene.replace(ships=ships.replace(**rest, scatterers=point))
        alone = averaged(dataclasses.replace(scene, scene=lying), 1, 1)
        return cls(scene, averaged(scene, draws, GROUPS), alone)

    def measures(self, kept: np.ndarray) -> list[float]:
        radar, grid = self.scene.acquisition.sensor.radar, self.scene.acquisition.grid
        doppler = doppler_offsets_hz(radar, grid.shape[0])
        image, spectrum = (part[kept].mean(0, dtype=float) for part in self.ship)
        centroid, spread = moments(image.sum(1), grid.azimuth_m)
        centre_hz, spread_hz = moments(spectrum, doppler)
        ideal_hz = radar.doppler_bandwidth_hz(grid.middle_range_m) ** 2 / 12
        points = self.scene.scene.ships.scatterers
        heading = float(self.scene.scene.ships.heading[0])
        along = np.asarray(points.position[0]) @ [np.cos(heading), -np.sin(heading), 0]
        # Products of different groups, in which speckle adds nothing to the variance.
        count, own = kept.sum(), np.mean(self.ship[0][kept] ** 2, dtype=float)
        square = (count * np.mean(image**2) - own) / (count - 1)
        return [
            np.sqrt(spread - moments(self.point[0][0].sum(1), grid.azimuth_m)[1]),
            centroid - np.average(along, weights=np.asarray(points.amplitude[0]) ** 2),
            centre_hz,
            np.sqrt(12 * (spread_hz - moments(self.point[1][0], doppler)[1] + ideal_hz)),
            float(entropy(image)),
            np.sqrt(square / image.mean() ** 2 - 1),
        ]


def check(regime: str, written: dict, draws: int, names: list[str]) -> list[float]:
    """Prints each comparison, and returns the errors of those whose slopes stand clear."""
    scene = scene_from(written, regime)
    study, errors = Study(scene, measures=SMOOTH), []
    # As a default study forms it, but in the scene's own waves alone.
    (estimator,) = study.estimators(SMOOTH, study.subject.values)
    gradients = estimator.gradients(study.subject.values, 0)
    print(f"{regime}, {'splatted' if estimator.frame.own_cells is None else 'with diffraction'}")
    rows = Study(scene, measures=SMOOTH, seas=1).derivatives(names)
    secants = {(row.parameter, row.measure): row.secant for row in rows}
    subsets = [np.arange(GROUPS) != left_out for left_out in range(-1, GROUPS)]
    for parameter in map(study.subject.parameter, names):
        ends = []
        for factor in (1.1, 0.9):
            changed = edited(written, 0, {parameter.name: factor * parameter.value})
            side = Side.of(changed, draws, scene.acquisition.reach_m + 40)
            ends.append([side.measures(kept) for kept in subsets])
        slopes, *others = np.subtract(*ends) / (0.2 * parameter.value)
        noises = np.sqrt((GROUPS - 1) * np.var(others, 0))
        for measure, slope, noise, found in zip(SMOOTH, slopes, noises, gradients, strict=True):
            gradient, remark = found[parameter.group][parameter.index], ""
            if abs(slope) > CLEAR * noise:
                errors.append(abs(gradient / slope - 1))
                remark = f"  clear, off by {errors[-1]:.1%}"
                if (secant := secants[parameter.name, measure]) and not parameter.is_angle:
                    remark += f", and the secant by {abs(secant / slope - 1):.1%}"
            print(
                f"  {parameter.name:30}{measure:22}gradient {gradient:<11.4g}"
                f"simulated {slope:.4g} ± {noise:.2g}{remark}",
                flush=True,
            )
    return errors


if __name__ == "__main__":
    tune_process()
    for regime in sys.argv[1:]:
        errors = np.concatenate([check(regime, *case) for case in CASES[regime]])
        print(
            f"{regime}: {np.sum(errors < 0.1)} of {errors.size} clear slopes are within 10 %; "
            f"the median is off by {np.median(errors):.1%} and the worst by {errors.max():.1%}"
        )
