"""The tables of docs/refocusing.md: real ships given known errors, simulated ships, sea, fits."""

import argparse
import itertools
import math
import os
import time
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np

from sarjax import runtime
from sarjax.analysis.autofocus import Aperture
from sarjax.analysis.fit import fit_oscillation
from sarjax.analysis.quality import entropy_of
from sarjax.analysis.refocus import doppler_offset_hz, refocus
from sarjax.formats.radar_file import read_radar
from sarjax.formats.raw import read_raw
from sarjax.imaging.image import Image, doppler_offsets_hz
from sarjax.imaging.margins import focus_recorded
from sarjax.physics.echo import Block, Echo
from sarjax.physics.hulls import CLASSES, draw_hull
from sarjax.physics.presets import PRESETS
from sarjax.physics.sea import Sea
from sarjax.physics.seakeeping import MOTIONS
from sarjax.physics.ship import Oscillations, Ship
from sarjax.scenes.acquisition import Acquisition
from sarjax.scenes.scene import Clutter, Scene
from sarjax.scenes.simulation import simulate

REAL_SHIPS = ((582, 373), (612, 489), (741, 243), (875, 144))
REAL_BOX = (256, 80)
SIZES_RAD = (3.0, 10.0, 30.0)
EXTENTS_M = {"long_cpi": (6400.0, 240.0), "radarsat1": (1440.0, 448.0), "short_cpi": (534.0, 240.0)}


AMPLITUDES = {
    "heave": (0.1, 1.0),
    "roll": np.radians([0.5, 5.0]),
    "pitch": np.radians([0.1, 1.0]),
    "yaw": np.radians([0.1, 1.0]),
}
PERIODS_S = (5.0, 20.0)
FAILED = 0.05


_draw_hull = jax.jit(draw_hull)


def swinging_ship(generator: np.random.Generator, scr_db: float, **terms: tuple) -> Scene:
    """A hull of any class and heading at the scene's centre, in K clutter of shape 2. Each term is
    a motion's amplitude, period and phase.
    """
    key, kind = jax.random.key(generator.integers(2**31)), generator.integers(len(CLASSES))
    table = np.array([terms.get(name, (0.0, 1.0, 0.0)) for name in MOTIONS]).T[..., None]
    heading = generator.uniform(0, 2 * np.pi)
    numbers = jnp.zeros(2), jnp.float32(heading), jnp.float32(0), Oscillations(*jnp.asarray(table))
    ship = Ship(_draw_hull(key, kind)[0], *numbers)
    sea, clutter = Sea(*jnp.zeros(2)), Clutter(*jnp.array([2.0, 20.0, scr_db]))
    return Scene(jax.tree.map(lambda array: array[None], ship), sea, clutter, jnp.zeros(()))


def error_shapes(generator: np.random.Generator, x: np.ndarray) -> dict[str, np.ndarray]:
    """Phases that peak at one where `x`, the place in the sampled band, is within a half."""
    inside, shapes = np.abs(x) <= 0.5, {"quadratic": 4 * x**2}
    cycles = {"sinusoid": generator.uniform(1.5, 3, 1), "random": generator.uniform(0.5, 3, 6)}
    for name, counts in cycles.items():
        wave = sum(np.cos(math.tau * (n * x + generator.random())) / n for n in counts)
        shapes[name] = wave / np.abs(wave[inside]).max()
    return shapes


def aligned_entropy(patch: Image) -> float:
    """A move of part of a pixel lowers entropy too, and is no credit to refocusing."""
    aperture = Aperture(patch, doppler_offset_hz(patch))
    return entropy_of(aperture.image(aperture.signal))


def real_ships(seed: int) -> None:
    folder = Path(os.environ.get("SARJAX_TEST_DATA", "../shared/data")) / "radarsat1"
    if not folder.is_dir():
        print(f"No real echoes at {folder}: set SARJAX_TEST_DATA.")
        return
    recording, raw = read_radar(folder / "radar.yaml"), read_raw(folder / "english_bay_raw.mat")
    radar, (rows, columns) = recording.radar, REAL_BOX
    focus, generator, scores = jax.jit(focus_recorded), np.random.default_rng(seed), {}
    block = Block(0, recording.near_range_m, raw.shape)
    whole = focus(Echo(jax.device_put(raw), radar, block))
    band = doppler_offsets_hz(radar, len(raw)) / radar.prf_hz
    sweep = radar.prf_hz**2 / radar.azimuth_rate_hz_per_s(recording.near_range_m)
    for row, column in REAL_SHIPS:
        top, left = row - rows // 2, column - columns // 2
        box = (left, top, left + columns, top + rows)
        sharp = refocus(whole, box)
        clean, aligned = entropy_of(sharp.before), aligned_entropy(sharp.before)
        print(
            f"Ship at {row}, {column}: entropy {clean:.3f}, after {entropy_of(sharp.after):.3f} "
            f"{list(sharp.corrections)}, radial speed {sharp.motion.radial_speed_mps:.1f} m/s"
        )
        places = {"echoes": (np.arange(len(raw)) - row) / sweep, "spectrum": band}
        for where, size in itertools.product(places, SIZES_RAD):
            for shape, phase in error_shapes(generator, places[where]).items():
                error = np.exp(1j * size * phase).astype(np.complex64)[:, None]
                if where == "echoes":
                    blurred = focus(Echo(jax.device_put(raw * error), radar, block))
                else:
                    strip = np.asarray(whole.pixels).copy()
                    part = np.s_[:, left : left + columns]
                    strip[part] = np.fft.ifft(np.fft.fft(strip[part], axis=0) * error, axis=0)
                    blurred = whole.replace(pixels=strip)
                result = refocus(blurred, box)
                before, pga, after = map(
                    entropy_of, (result.before, result.autofocused, result.after)
                )
                scores[where, size, shape, row] = [
                    (before - found) / (before - reference)
                    for found, reference in ((after, clean), (after, aligned), (pga, clean))
                ]
    print("Entropy regained, least and median: of the original, of it aligned, and by autofocus")
    for case in itertools.product(places, SIZES_RAD):
        chosen = 100 * np.array([score for key, score in scores.items() if key[:2] == case])
        pairs = zip(chosen.min(axis=0), np.median(chosen, axis=0), strict=True)
        print(f"{case[0]:9}{case[1]:3.0f} rad", *(f"{a:8.1f} {b:6.1f} %" for a, b in pairs))
    print(f"At 95 % or more: {sum(s[0] >= 0.95 for s in scores.values())} of {len(scores)}")


def rolling_ships(name: str, count: int, seed: int) -> None:
    acquisition = Acquisition(PRESETS[name], EXTENTS_M[name])
    (rows, columns), table, seconds = acquisition.grid.shape, [], []
    for index in range(count):
        generator = np.random.default_rng([seed, index])
        roll, pitch = (
            (
                math.radians(generator.uniform(*size)),
                generator.uniform(*period),
                generator.uniform(0, math.tau),
            )
            for size, period in (((1, 5), (8, 20)), ((0.2, 1), (6, 12)))
        )
        scene = swinging_ship(generator, 20.0, roll=roll, pitch=pitch)
        simulation = simulate(acquisition, scene, jax.random.key(generator.integers(2**31)))
        # The label's box grows to a power of two in length, so that few shapes are compiled.
        _, first, _, last = np.asarray(simulation.labels.boxes[0])
        length = min(2 ** math.ceil(math.log2(max(last - first, 64))), rows)
        top = int(np.clip((first + last - length) / 2, 0, rows - length))
        began = time.process_time()
        result = refocus(simulation.image, (0, top, columns, top + length))
        seconds.append(time.process_time() - began)
        table.append([entropy_of(i) for i in (result.before, result.autofocused, result.after)])
        print(f"{index:3} {length:5} rows", *(f"{h:7.3f}" for h in table[-1]), *result.corrections)
    before, pga, after = np.transpose(table)
    print(
        f"{name}: sharper than autofocus on {np.sum(after < pga)} of {count}, and unchanged on "
        f"{np.sum(after == before)}. Median fall in "
        f"entropy: {np.median(before - after):.2f}, against {np.median(before - pga):.2f}. "
        f"Median CPU time: {np.median(seconds):.1f} s."
    )


def empty_sea(count: int, seed: int) -> None:
    for name, extent in EXTENTS_M.items():
        acquisition = Acquisition(PRESETS[name], extent)
        changed = found = 0
        for index in range(count):
            generator = np.random.default_rng([seed, index])
            scene = swinging_ship(generator, -100.0)
            shape = np.float32(generator.choice([1, 2, 10]))
            scene = scene.replace(clutter=scene.clutter.replace(shape=jax.device_put(shape)))
            image = simulate(acquisition, scene, jax.random.key(generator.integers(2**31))).image
            result = refocus(image, (30, 60, 46, 92) if index % 2 else (20, 60, 68, 188))
            changed += bool(result.corrections)
            found += result.motion.ship_found
        print(f"{name}: of {count} boxes of sea, {changed} changed and {found} called a ship")


def fitted_ships(count: int, seed: int) -> None:
    """Fits one oscillation of unknown axis, amplitude, period and phase to each ship."""
    acquisition = Acquisition(PRESETS["long_cpi"], (8000.0, 240.0))
    errors, ratios, seconds, right_axis, unflagged = [], [], [], 0, 0
    for index in range(count):
        generator = np.random.default_rng([seed, index])
        motion = generator.choice(list(AMPLITUDES))
        truth = np.array([generator.uniform(*AMPLITUDES[motion]), generator.uniform(*PERIODS_S)])
        term = {motion: (*truth, generator.uniform(0, math.tau))}
        scene = swinging_ship(generator, 20.0, **term)
        image = simulate(acquisition, scene, jax.random.key(generator.integers(2**31))).image
        hull = scene.replace(ships=scene.ships.replace(oscillations=None))
        began = time.process_time()
        fit = fit_oscillation(image, acquisition, hull)
        seconds.append(time.process_time() - began)
        miss = np.array([fit.amplitude, fit.period_s]) - truth
        errors.append(error := np.abs(miss) / truth)
        ratio = miss / [fit.amplitude_bound, fit.period_bound_s]
        right_axis += fit.motion == motion
        if fit.motion == motion and error.max() < FAILED:
            ratios.append(ratio)
        else:
            unflagged += fit.determined
    amplitude, period = 100 * np.median(errors, axis=0)
    print(f"Median error: {amplitude:.2g} % in amplitude, {period:.2g} % in period")
    print(f"Right axis: {right_axis} of {count}")
    print(
        f"Failures, by axis or by {FAILED:.0%}: {count - len(ratios)}, "
        f"of which {unflagged} were reported as determined"
    )
    amplitude, period = np.sqrt(np.mean(np.square(ratios), axis=0))
    print(f"RMS of error over bound, failures apart: {amplitude:.2f} and {period:.2f}")
    print(f"Median CPU time: {np.median(seconds):.1f} s a ship")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=("real", "long_cpi", "radarsat1", "sea", "fit"))
    parser.add_argument("--ships", type=int, default=50)
    parser.add_argument("--boxes", type=int, default=30, help="of empty sea, for each radar")
    parser.add_argument("--seed", type=int, default=2025)
    options = parser.parse_args()
    runtime.tune_process()
    if options.only in (None, "real"):
        real_ships(options.seed)
    for radar in ("long_cpi", "radarsat1"):
        if options.only in (None, radar):
            rolling_ships(radar, options.ships, options.seed)
    if options.only in (None, "sea"):
        empty_sea(options.boxes, options.seed)
    if options.only in (None, "fit"):
        fitted_ships(options.ships, options.seed)
