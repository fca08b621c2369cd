"""CFAR alone, CFAR as the first stage and the whole cascade on a config's scenes, and the errors
of the lengths, radial speeds and corrected places that come with the cascade's ships.

    python experiments/cfar_and_kinematics.py short_cpi radarsat1 sentinel1_stripmap --count 40
"""

import argparse
import tempfile
from pathlib import Path

import jax
import numpy as np

from sarjax.boxes import Boxes
from sarjax.data.stream import SPLITS
from sarjax.detection.measure import sightings
from sarjax.detection.metrics import match
from sarjax.detection.survey import Survey
from sarjax.formats.image_file import write_image
from sarjax.formats.products.opening import open_product
from sarjax.inference import METHODS, Search
from sarjax.physics.geometry import crossing_pulse
from sarjax.runtime import tune_process
from sarjax.training.config import Regime, load_experiment
from sarjax.training.evaluation import FAST_MPS


def true_ships(regime: Regime, scene, labels) -> np.ndarray:
    """Length, radial speed, and row when the beam crossed it, of each ship that has a box."""
    sensor, grid, ships = regime.acquisition.sensor, regime.acquisition.grid, scene.ships
    pulses = jax.vmap(lambda ship: crossing_pulse(sensor, ship, scene.pointing_hz))(ships)
    seconds, ships = np.asarray(pulses) / sensor.radar.prf_hz, jax.device_get(ships)
    rows = []
    for i in np.flatnonzero(labels.valid):
        heading, speed, (x, y) = float(ships.heading[i]), float(ships.speed[i]), ships.position[i]
        along = ships.scatterers.position[i, ships.scatterers.amplitude[i] != 0, 0]
        row = (x + speed * np.cos(heading) * seconds[i] - grid.origin_m[0]) / grid.step_m[0] + 0.5
        rows.append([np.ptp(along), sensor.radial_speed_mps(float(y), heading, speed), row])
    return np.reshape(rows, (-1, 3))


def holding(truth: Boxes, ships: Boxes) -> np.ndarray:
    """Whether each true box holds each detection's middle."""
    middles = (ships.boxes[None, :, :2] + ships.boxes[None, :, 2:]) / 2
    return ((truth.boxes[:, None, :2] <= middles) & (middles <= truth.boxes[:, None, 2:])).all(-1)


def compare(name: str, indices: range, searches: dict[str, Search], path: Path) -> None:
    experiment = load_experiment(name)
    (regime,) = experiment.regimes
    sensor, step = regime.acquisition.sensor, regime.acquisition.grid.step_m[0]
    tallies, errors, fast = {method: np.zeros(5) for method in searches}, [], np.zeros(2, int)
    for index in indices:
        scene, simulation = regime.stream(experiment.seed)(index)
        labels = jax.device_get(simulation.labels)
        truth = Boxes.of(labels.boxes[labels.valid], labels.moving[labels.valid].astype(int))
        write_image(path, simulation.image)
        with open_product(path) as product:
            survey = Survey(product)
            results = {m: search.prepare(product)(survey) for m, search in searches.items()}
            seen = sightings(survey, results["network"], 0, "", sensor.incidence)
        for method, found in results.items():
            held, boxed = holding(truth, found.ships), match(truth, found.ships) >= 0
            hits = held.any(1).sum()
            tallies[method] += [len(held), hits, boxed.sum(), held.any(0).sum() - hits, 0]
            tallies[method][4] += np.sum(~held.any(0))
        matches = match(truth, results["network"].ships)
        for place, (length, speed, row) in zip(
            matches, true_ships(regime, scene, labels), strict=True
        ):
            ship = seen[place] if place >= 0 else None
            fast += (abs(speed) > FAST_MPS) * np.array([1, bool(ship and ship.state == "moving")])
            if ship is not None:
                measured = np.array([ship.length_m, ship.radial_speed_mps, ship.corrected_y], float)
                shift = abs(ship.y + ship.height / 2 - row) * step * measured[1] / measured[1]
                errors.append([*(measured - [length, speed, row]) * [100 / length, 1, step], shift])

    print(f"\n{name}, {len(indices)} scenes")
    for method, (total, hits, boxed, split, false) in tallies.items():
        print(
            f"  {method:<11} of {total:.0f} ships, {hits / total:.0%} found, {boxed / total:.0%} "
            f"boxed to IoU 0.5; {split:.0f} extra boxes on ships, {false:.0f} elsewhere"
        )
    print(f"  Over {FAST_MPS:g} m/s radially, {fast[1]} of {fast[0]} are called moving")
    titles = "length, %", "radial speed, m/s", "corrected place, m", "uncorrected place, m"
    for title, column in zip(titles, np.transpose(errors), strict=True):
        column = column[np.isfinite(column)]
        half, most = np.quantile(np.abs(column), [0.5, 0.9])
        print(
            f"  Error of {title}: median {np.median(column):+.2f}, half within {half:.2f}, nine "
            f"tenths within {most:.2f} ({column.size} ships)"
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("configs", nargs="+")
    parser.add_argument("--count", type=int, default=40)
    parser.add_argument("--split", choices=list(SPLITS), default="test")
    options = parser.parse_args()
    tune_process()
    searches = {method: Search(None, 0.25, method, None) for method in METHODS}
    with tempfile.TemporaryDirectory() as folder:
        for name in options.configs:
            indices = SPLITS[options.split][: options.count]
            compare(name, indices, searches, Path(folder) / "scene.npz")


if __name__ == "__main__":
    main()
