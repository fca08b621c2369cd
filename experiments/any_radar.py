"""States on radars that no network has met: by closed forms, by the second stage, and by both.

    python experiments/any_radar.py 12 13 14 15 16 17 18 19 --count 24

A number is a radar of configs/_radars.py, and any other word a config. The ships are those that the
default detector for such radars finds.
"""

import argparse
import math

import numpy as np

import sarjax
from sarjax.analysis.ais.scores import auc
from sarjax.configs import _base, _radars
from sarjax.data.stream import SPLITS
from sarjax.detection.measure import measure
from sarjax.detection.metrics import match
from sarjax.detection.raster import as_raster
from sarjax.detection.states import states_of


def verdicts(regime, cascade, indices: range) -> tuple[np.ndarray, int]:
    """For each ship found, its true state and the three probabilities; and how many there were."""
    incidence, rows, ships = regime.acquisition.sensor.incidence, [], 0
    for index in indices:
        simulation = regime.stream(0)(index)[1]
        raster, truth = as_raster(simulation.image), simulation.labels.unpadded()
        found = sarjax.detect(raster, weights="ssdd", incidence_deg=math.degrees(incidence))
        places, ships = match(truth, found), ships + len(truth)
        truth, found = truth[places >= 0], found[places[places >= 0]]
        network = cascade.moving_probability(raster, found.boxes)
        both = measure(raster.described(None, incidence), found, False, lambda *_, p=network: p)
        rows.append([truth.classes, found.moving_probability, network, both["moving_probability"]])
    return np.concatenate(rows, axis=1), ships


def scores(moving: np.ndarray, probability: np.ndarray) -> str:
    area = auc(probability[moving], probability[~moving])
    given = states_of(probability) != "unknown"
    right = ((probability > 0.5) == moving)[given].sum() / max(given.sum(), 1)
    return f"{area:.2f}; {given.mean():.0%}; {right:.0%}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("radars", nargs="+")
    parser.add_argument("--count", type=int, default=40)
    parser.add_argument("--split", choices=list(SPLITS), default="test")
    parser.add_argument("--weights", default="cascade")
    options = parser.parse_args()
    sarjax.tune_process()
    cascade = sarjax.read_cascade(options.weights)[0]
    print("Each cell has the AUC, the ships given a state, and the part of those that are right.")
    print("| Radar | GHz | Resolution, m | Ships found | Closed forms | Second stage | Both |")
    for name in options.radars:
        drawn = name.isdecimal() and _base.experiment(drawn=_radars.drawn_regime(int(name)))
        (regime,) = sarjax.load_experiment(drawn or name).regimes
        sensor = regime.acquisition.sensor
        (moving, *each), ships = verdicts(regime, cascade, SPLITS[options.split][: options.count])
        cells = f"{name}, {sensor.radar.mode}", f"{sensor.radar.carrier_hz / 1e9:.1f}"
        cells += f"{sensor.cell_m[0]:.1f}", f"{len(moving)} of {ships}"
        print("|", " | ".join([*cells, *(scores(moving > 0, p) for p in each)]), "|", flush=True)


if __name__ == "__main__":
    main()
