"""States and radial speeds from `sarjax.detect`, against the truth of simulated and real ships.

    python experiments/motion.py simulated sentinel1_stripmap radarsat1 sentinel1_iw --count 40
    python experiments/motion.py english-bay DATA

DATA holds radarsat1/, whose ships lie at anchor. experiments/opensarship.py scores against AIS.
"""

import argparse
import math
import tempfile
from pathlib import Path

import numpy as np

import sarjax
from sarjax.analysis.ais.scores import auc
from sarjax.data.stream import SPLITS
from sarjax.detection import THRESHOLD
from sarjax.detection.metrics import LOWEST_SCORE, match, score
from sarjax.formats.raw import read_raw
from sarjax.physics.ship import STATES

# Rows and columns in the whole block's image, model-labelled from its picture.
ANCHORED = np.array(
    [(582, 373), (612, 489), (741, 243), (875, 144), (433, 589), (1246, 139), (1437, 206)]
)
CUTS = (0, 1536), (0, 900), (500, 1400)


def simulated(name: str, indices: range) -> str:
    config = sarjax.load_experiment(name)
    (regime,) = config.regimes
    incidence_deg, rows = math.degrees(regime.acquisition.sensor.incidence), []
    truths, founds = [], []
    for index in indices:
        simulation = regime.stream(config.seed)(index)[1]
        found = sarjax.detect(simulation.image, threshold=LOWEST_SCORE, incidence_deg=incidence_deg)
        truths.append(truth := simulation.labels.unpadded())
        founds.append(found.replace(fields={}, classes=(found.moving_probability > 0.5) * 1))
        found = found[found.scores >= THRESHOLD]
        places = match(truth, found)
        truth, found = truth[places >= 0], found[places[places >= 0]]
        off = found.radial_speed_mps - truth.radial_speed_mps
        given = found.state != "unknown"
        rows.append(
            [truth.classes, found.moving_probability, given, off, found.radial_speed_error_mps]
        )
    moving, probability, given, off, error = np.concatenate(rows, axis=1)
    moving, given = moving > 0, given > 0
    area = auc(probability[moving], probability[~moving])
    right = (probability > 0.5) == moving
    scores = score(truths, founds, classes=STATES, threshold=THRESHOLD)
    shown = np.isfinite(off)
    speeds = " | "
    if shown.any():
        within = np.mean(np.abs(off[shown]) <= error[shown])
        speeds = f"{np.median(np.abs(off[shown & moving])):.2f} | {within:.0%}"
    return (
        f"| `{name}` | {len(indices)}, {len(moving)} | {area:.2f} "
        f"| {given.mean():.0%}; {right[given].mean():.1%} | {speeds} "
        f"| {scores.map50:.3f}, {scores.map:.3f} |"
    )


def english_bay(folder: Path) -> None:
    raw = read_raw(folder / "english_bay_raw.mat")
    for first, last in CUTS:
        with tempfile.TemporaryDirectory() as scratch:
            np.save(echoes := Path(scratch, "echoes.npy"), raw[first:last])
            image = sarjax.focus_file(echoes, folder / "radar.yaml", Path(scratch, "image.npz"))
        ships = sarjax.detect(image)
        places = (ANCHORED - [first, 0])[:, None, ::-1]
        holds = ((ships.boxes[:, :2] - 3 <= places) & (places <= ships.boxes[:, 2:] + 3)).all(-1)
        states = ["/".join(ships.state[row]) or "-" for row in holds]
        others = ships[~holds.any(0)]
        moving = np.sum(others.state == "moving")
        print(
            f"| {first} to {last} | {', '.join(states)} | {len(others)} | {moving} |",
            flush=True,
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("what", choices=["simulated", "english-bay"])
    parser.add_argument("names", nargs="+", help="configs, or the data's folder")
    parser.add_argument("--count", type=int, default=40)
    parser.add_argument("--split", choices=list(SPLITS), default="test")
    options = parser.parse_args()
    sarjax.tune_process()
    if options.what == "english-bay":
        print("| Pulses | Anchored ships | Other boxes | Of those, moving |")
        english_bay(Path(options.names[0], "radarsat1"))
        return
    print(
        "| Config | Scenes, ships | AUC | Given; right | Speed error | Within one | mAP50, 50:95 |"
    )
    for name in options.names:
        print(simulated(name, SPLITS[options.split][: options.count]), flush=True)


if __name__ == "__main__":
    main()
