"""Errors of length, beam and axis on simulated ships, which chose the constants of `fit_hull`.

    python experiments/ship_sizes.py CACHE.npz [--seed 1] [--count 200]

The first three sets are single vessels under way and in waves, imaged as Sentinel-1 IW's complex
and GRD products are, and at 3 m. The last is whole seascapes, with coasts and rafted ships. Each
ship's box is its label, with every side moved at random by 7 % of the box and 0.4 pixels.
CACHE keeps the images, which take a minute or two to make.
"""

import argparse
from collections.abc import Iterator
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np

import sarjax
from sarjax._backend.patches import over_patches
from sarjax.detection.hull_fit import Window, fit_hull, window_of
from sarjax.formats.files import cached_arrays
from sarjax.imaging.reflectivity import System, imaged, intensity, laid_over
from sarjax.physics.draws import Draws, from_db
from sarjax.physics.sea import Sea, draw_waves
from sarjax.physics.ship import Seaway, Ship
from sarjax.physics.vessels import VESSELS, draw_particulars, draw_vessel
from sarjax.scenes.clutter import white
from sarjax.scenes.seascape.simulation import simulate_seascape

SIDE = 160
SENSORS = {
    # Pixel and resolution in azimuth and in ground range, in metres; window; looks.
    "IW SLC": (13.93, 3.7, 21.2, 4.9, 0.72, 1),
    "IW GRD": (10.0, 10.0, 21.2, 20.0, 0.72, 4),
    "3 m": (2.5, 2.5, 3.0, 3.3, 0.9, 1),
}


@jax.jit
def vessel(key: jax.Array, sensor: jax.Array) -> dict[str, jax.Array]:
    keys = jax.random.split(key, 6)
    draws = Draws(keys[0], 16)
    length = draws.log_uniform(50.0, 340.0)
    limits = jnp.array([each.length for each in VESSELS], float)
    odds = jnp.where((limits[:, 0] <= length) & (length <= limits[:, 1]), 0.0, -jnp.inf)
    kind = jax.random.categorical(keys[1], odds)
    incidence, heading = jnp.radians(draws.uniform(30, 45)), draws.uniform(0, 2 * np.pi)
    to_pixels = jnp.array([[0, 1 / sensor[1]], [1 / sensor[0], 0]])
    looks = sensor[5].astype(int)
    system = System(to_pixels, sensor[2:4], sensor[4], looks, incidence, 0.0555, 870e3, 7170.0)
    hull = draw_particulars(keys[2], kind, length)
    drawn = draw_vessel(keys[3], kind, hull, heading, incidence)
    seaway = Seaway(hull, draw_waves(keys[4], 24), draws.uniform())
    speed = draws.chance(0.5) * draws.uniform(2, 8)
    ship = Ship(drawn.scatterers, jnp.zeros(2), heading, speed, None, seaway, kind)
    seen = imaged(system, ship, Sea(draws.uniform(2, 8), draws.uniform(0, 2 * np.pi)))
    # A GRD's looks are in range, and so do not lengthen a smear as `intensity`'s would.
    seen = seen.replace(position=seen.position - seen.origin[None], defocus=seen.defocus / looks**2)
    sea = from_db(draws.uniform(-28, -10) / 2)
    power = intensity(
        system,
        jax.tree.map(lambda leaf: leaf[None], seen),
        lambda look: sea * white(jax.random.fold_in(keys[5], look), (SIDE, SIDE)),
        SIDE,
        4,
    )
    points = system.pixels(laid_over(system, drawn.silhouette, heading)) + SIDE / 2
    margin = 1 + 0.5 * sensor[2:4][::-1] / sensor[:2][::-1]
    box = jnp.concatenate([points.min(0) - margin, points.max(0) + margin])
    truth = jnp.stack([length, hull.beam, heading])
    return {"power": power, "boxes": box[None], "truth": truth[None], "to_pixels": to_pixels}


@jax.jit
def seascape(key: jax.Array) -> dict[str, jax.Array]:
    image = simulate_seascape(key, sarjax.Seascapes(masks=False, length_px=(5.5, 150.0)), 256)
    ships = image.labels
    whole = ships.valid & ((ships.corners > 0) & (ships.corners < 256)).all((1, 2))
    truth = jnp.stack([ships.length_m, ships.beam_m, jnp.radians(ships.heading_deg)], -1)
    return {
        "power": image.sigma0,
        "boxes": jnp.where(ships.valid[:, None], ships.boxes, jnp.nan),
        "truth": jnp.where(whole[:, None], truth, jnp.nan),
        "to_pixels": image.system.to_pixels,
    }


def simulated(seed: int, count: int) -> dict[str, np.ndarray]:
    keys = jax.random.split(jax.random.key(seed), (len(SENSORS) + 1, count))
    sets = {
        name: [vessel(key, jnp.array(sensor, float)) for key in own]
        for (name, sensor), own in zip(SENSORS.items(), keys, strict=False)
    }
    sets["seascapes"] = list(map(seascape, keys[-1, : count // 2]))
    return {
        f"{name}/{field}": np.stack([image[field] for image in images])
        for name, images in sets.items()
        for field in images[0]
    }


def errors(images: dict[str, np.ndarray], name: str) -> Iterator[list[float]]:
    """For each ship: length and beam over the truth less one, the axis's error, and the stated."""
    random = np.random.default_rng(0)
    cell = np.divide(SENSORS[name][2:4], SENSORS[name][:2])[::-1] if "SLC" in name else None
    fields = (images[f"{name}/{field}"] for field in ("power", "boxes", "truth", "to_pixels"))
    for power, labels, truth, to_pixels in zip(*fields, strict=True):
        sides = np.tile(labels[:, 2:] - labels[:, :2], 2)
        boxes = labels + random.normal(0, 0.07 * np.nan_to_num(sides) + 0.4)
        for index in np.flatnonzero(np.isfinite(truth[:, 0])):
            first, last = window_of(boxes[index])
            (left, top), (right, bottom) = np.maximum(first, 0), last
            moved = boxes - [left, top, left, top]
            others = np.delete(moved, index, 0)
            window, to_ground = power[top:bottom, left:right], np.linalg.inv(to_pixels)
            window = Window.of(window, moved[index], to_ground, others[others[:, 0] < np.inf], cell)
            (hull,) = over_patches(fit_hull, [window])
            length, beam, heading = truth[index]
            turned = np.degrees([(hull.axis - heading + np.pi / 2) % np.pi, hull.axis_error])
            yield [hull.length / length - 1, hull.beam / beam - 1, turned[0] - 90, turned[1]]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cache", type=Path)
    parser.add_argument("--seed", type=int, default=1, help="0 chose the constants")
    parser.add_argument("--count", type=int, default=200)
    options = parser.parse_args()
    images = cached_arrays(options.cache, lambda: simulated(options.seed, options.count))
    print(
        "| Median and 90th percentile | Ships | Length, % | Beam, % | Axis, ° | Within its error |"
    )
    for name in *SENSORS, "seascapes":
        table = np.abs(list(errors(images, name))) * [100, 100, 1, 1]
        ranks = np.nanpercentile(table[:, :3], [50, 90], axis=0).T
        cells = " | ".join(f"{median:.1f}, {most:.0f}" for median, most in ranks)
        print(f"| {name} | {len(table)} | {cells} | {np.mean(table[:, 2] <= table[:, 3]):.0%} |")


if __name__ == "__main__":
    sarjax.tune_process()
    main()
