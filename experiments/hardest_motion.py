"""The search by gradient against random search, given the same CPU time.

    python experiments/hardest_motion.py experiments/scenes/study_short_cpi.yaml 11 12 13 14 15 16

The numbers are seeds, each of which draws another hull. Random search scores motions once each for
three quarters of its time, and picks among them as the other search does. Both results
are then scored on the same draws, which neither has seen.
"""

import sys
import time

import numpy as np

from sarjax.analysis.hardest_motion import Landscape, descend, lowest
from sarjax.analysis.sensitivity import Study
from sarjax.formats.scene_file import read_scene
from sarjax.runtime import tune_process


def at_random(landscape: Landscape, generator: np.random.Generator, seconds: float) -> np.ndarray:
    start, tried = time.process_time(), []
    while time.process_time() - start < 3 / 4 * seconds:
        point = generator.random(len(landscape.parameters))
        tried.append((point, [landscape.score(point)]))
    return lowest(landscape, tried, len(tried) // 3)


if __name__ == "__main__":
    tune_process()
    path, results = sys.argv[1], []
    for seed in map(int, sys.argv[2:]):
        study = Study(read_scene(path, seed=seed), measures=["detector_score"])
        landscape, generator = Landscape(study), np.random.default_rng(seed)
        middle = np.full(len(landscape.parameters), 0.5)
        landscape.score(middle), landscape.score_and_slope(middle)  # Compiles.

        start = time.process_time()
        descended = descend(landscape, generator)
        turn = time.process_time()
        drawn = at_random(landscape, generator, turn - start)
        seconds = turn - start, time.process_time() - turn
        scores = landscape.held_out(descended), landscape.held_out(drawn)
        results.append([score.mean for score in scores])
        parts = (
            f"{name} {score.mean:.3f} ± {score.error:.3f} in {spent:.0f} CPU s"
            for name, score, spent in zip(("gradient", "random"), scores, seconds, strict=True)
        )
        print(f"seed {seed}:", ", ".join(parts), flush=True)
    gradient, random = np.transpose(results)
    print(
        f"The gradient finds the lower score on {np.sum(gradient < random)} of {len(results)} "
        f"seeds, with a mean of {gradient.mean():.3f} against {random.mean():.3f}."
    )
