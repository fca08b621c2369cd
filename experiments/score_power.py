"""F1 at the default threshold on validation scenes, for each `score_power` of the bundled cascade.

python experiments/score_power.py radarsat1 sentinel1_stripmap
"""

import dataclasses
import sys

from sarjax.detection import THRESHOLD
from sarjax.detection.cascade import Cascade
from sarjax.formats.weights import read_cascade
from sarjax.runtime import tune_process
from sarjax.training.config import Regime, load_experiment
from sarjax.training.evaluation import Outcome, labelled_scene, outcomes, scores_of

POWERS, SCENES = (1.0, 1.25, 1.5, 2.0, 2.5, 3.0), 80

if __name__ == "__main__":
    tune_process()
    bundled, _ = read_cascade()
    views = [dataclasses.replace(view, score_power=1.0) for view in bundled.views]
    cascade = Cascade(bundled.screening, bundled.classifying, views)

    def outcome(regime: Regime, index: int) -> Outcome:
        image, truth, radial = labelled_scene(regime, 0, index)
        found = cascade(image)
        return Outcome(truth, radial, found.ships, found.regions)

    regimes = [regime for name in sys.argv[1:] for regime in load_experiment(name).regimes]
    found = outcomes(regimes, outcome, SCENES, "validation")
    for power in POWERS:
        scores = scores_of(found, THRESHOLD ** (1 / power))
        print(power, *(f"{key} {scores[key]:.3f}" for key in ("precision", "recall", "f1")))
