"""F1 at the default threshold on validation scenes, for each `score_power` of the bundled cascade.

python experiments/score_power.py radarsat1 sentinel1_stripmap
"""

import dataclasses
import sys

from sarjax import Cascade, load_experiment, read_cascade, tune_process
from sarjax.detection import THRESHOLD
from sarjax.training.evaluation import Outcomes, outcomes

POWERS, SCENES = (1.0, 1.25, 1.5, 2.0, 2.5, 3.0), 80

if __name__ == "__main__":
    tune_process()
    bundled, _ = read_cascade()
    plain = [dataclasses.replace(known, score_power=1.0) for known in bundled.views]
    cascade = Cascade(bundled.screening, bundled.classifying, plain)
    parts = [outcomes(cascade, load_experiment(n).data, SCENES, "validation") for n in sys.argv[1:]]
    found = Outcomes([each for part in parts for each in part.each], cascade.classes, True)
    for power in POWERS:
        scores = found.scores(THRESHOLD ** (1 / power))
        print(power, *(f"{key} {scores[key]:.3f}" for key in ("precision", "recall", "f1")))
