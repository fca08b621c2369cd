"""One reverse pass against central differences, over all the parameters of a ship in waves.

python experiments/sensitivity_speed.py experiments/scenes/study_short_cpi.yaml entropy

Every central difference costs the same, so a few are timed, spread over the parameters.
"""

import math
import sys
import time

import numpy as np

from sarjax.analysis.sensitivity import Study, central_difference
from sarjax.formats.scenes.file import read_scene
from sarjax.runtime import tune_process

TIMED = 12

if __name__ == "__main__":
    tune_process()
    scene = read_scene(sys.argv[1])
    for measure in sys.argv[2:]:
        study = Study(scene, measures=[measure], seas=1)
        subject = study.subject
        parameters = list((subject.parameters | subject.wave_components).values())
        some = parameters[:: math.ceil(len(parameters) / TIMED)]
        (estimator,) = study.estimators([measure], subject.values)
        estimator.measure(subject.values, 0), estimator.gradients(subject.values, 0)  # Compiles.

        start = time.process_time()
        (gradient,) = estimator.gradients(subject.values, 0)
        middle = time.process_time()
        differences = np.ravel([central_difference(estimator, p, 0) for p in some])
        reverse, central = middle - start, time.process_time() - middle
        central *= len(parameters) / len(some)

        typical = np.array([p.typical for p in some])
        effects = typical * [gradient[p.group][p.index] for p in some]
        print(
            f"{measure}, {len(parameters)} parameters: {reverse:.3f} CPU s against {central:.1f}, "
            f"or 1/{central / reverse:.0f}. They differ by at most "
            f"{np.abs(effects - typical * differences).max() / np.abs(effects).max():.1e} "
            "of the greatest effect."
        )
