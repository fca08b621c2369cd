"""CFAR alone, CFAR as the first stage and the whole cascade on a config's scenes, and the errors
of the lengths, radial speeds and corrected places that come with the cascade's ships.

    python experiments/cfar_and_kinematics.py short_cpi radarsat1 sentinel1_stripmap --count 40
"""

import argparse

import jax
import numpy as np

from sarjax.boxes import Boxes
from sarjax.data.stream import SPLITS
from sarjax.detection.metrics import match
from sarjax.inference import METHODS, detect
from sarjax.physics.geometry import crossing_pulse
from sarjax.runtime import tune_process
from sarjax.training.config import load_experiment
from sarjax.training.evaluation import FAST_MPS


def true_ships(regime, scene, labels) -> np.ndarray:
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


def compare(name: str, indices: range) -> None:
    experiment = load_experiment(name)
    (regime,) = experiment.regimes
    sensor, step = regime.acquisition.sensor, regime.acquisition.grid.step_m[0]
    tallies, errors, fast = {method: np.zeros(5) for method in METHODS}, [], np.zeros(2, int)
    for index in indices:
        scene, simulation = regime.stream(experiment.seed)(index)
        labels = jax.device_get(simulation.labels)
        truth, incidence = labels.unpadded(), float(np.degrees(sensor.incidence))
        results = {m: detect(simulation.image, method=m, incidence_deg=incidence) for m in METHODS}
        for method, found in results.items():
            held, boxed = holding(truth, found), match(truth, found) >= 0
            hits = held.any(1).sum()
            tallies[method] += [len(held), hits, boxed.sum(), held.any(0).sum() - hits, 0]
            tallies[method][4] += np.sum(~held.any(0))
        matches, seen = match(truth, results["network"]), list(results["network"])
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
    for name in options.configs:
        compare(name, SPLITS[options.split][: options.count])


if __name__ == "__main__":
    main()
