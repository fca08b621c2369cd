"""Ships and their states on radars that no network has met, by each of the bundled weights.

    python experiments/any_radar.py 12 13 14 15 16 17 18 19 --count 24

A number is a radar of configs/_radars.py, and any other word a config. With `ssdd`, states come
from the closed forms alone.
"""

import argparse
import math

import numpy as np

import sarjax
from sarjax.analysis.ais.scores import auc
from sarjax.configs import _base, _radars
from sarjax.data.stream import SPLITS
from sarjax.detection.metrics import match

WEIGHTS = "ssdd", "cascade", None


def scores(simulations, weights: str | None, incidence_deg: float) -> str:
    rows, ships, boxes = [], 0, 0
    for simulation in simulations:
        truth = simulation.labels.unpadded()
        found = sarjax.detect(simulation.image, weights=weights, incidence_deg=incidence_deg)
        places, ships, boxes = match(truth, found), ships + len(truth), boxes + len(found)
        truth, found = truth[places >= 0], found[places[places >= 0]]
        rows.append([truth.classes, found.moving_probability, found.state != "unknown"])
    moving, probability, given = np.concatenate(rows, axis=1)
    moving, given = moving > 0, given > 0
    area = auc(probability[moving], probability[~moving])
    right = ((probability > 0.5) == moving)[given].sum() / max(given.sum(), 1)
    found = f"{len(moving) / ships:.0%}, {boxes - len(moving)}"
    return f"{found}; {area:.2f}; {given.mean():.0%}, {right:.0%}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("radars", nargs="+")
    parser.add_argument("--count", type=int, default=40)
    parser.add_argument("--split", choices=list(SPLITS), default="test")
    options = parser.parse_args()
    sarjax.tune_process()
    print("Ships found, other boxes; AUC; ships given a state, and of those right.")
    print("| Radar | GHz | Resolution, m | `ssdd` | `cascade` | By default |")
    for name in options.radars:
        drawn = name.isdecimal() and _base.experiment(drawn=_radars.drawn_regime(int(name)))
        (regime,) = sarjax.load_experiment(drawn or name).regimes
        sensor = regime.acquisition.sensor
        indices = SPLITS[options.split][: options.count]
        simulations = [regime.stream(0)(index)[1] for index in indices]
        cells = f"{name}, {sensor.radar.mode}", f"{sensor.radar.carrier_hz / 1e9:.1f}"
        each = (scores(simulations, w, math.degrees(sensor.incidence)) for w in WEIGHTS)
        print("|", " | ".join([*cells, f"{sensor.cell_m[0]:.1f}", *each]), "|", flush=True)


if __name__ == "__main__":
    main()
