"""Keeping the best of a fine-tuning run, which may be the weights that it began with."""

import dataclasses
import math
from pathlib import Path
from typing import Any

from sarjax.detection.detector import Detector
from sarjax.detection.letterbox import Framing
from sarjax.formats.weights import as_stored, read_description, write_model
from sarjax.training.config import Run
from sarjax.training.evaluation import image_outcomes

BEST_FILE = "best.npz"
SCORINGS = 10
"""A run is scored so many times after step 0, at even intervals."""
CHOSEN_BY = "map50", "map"


def validation_scores(detector: Detector, run: Run) -> dict[str, float]:
    assert run.folder is not None
    scores = image_outcomes(detector, run.folder, None, "validation").scores()
    return {key: scores[key] for key in ("map50", "map75", "map")}


def is_better(scores: dict[str, float], best: dict[str, float], first: dict[str, float]) -> bool:
    """Whether neither mAP is below the first's, and their sum is at least the best's."""
    total, to_beat = (sum(each[key] for key in CHOSEN_BY) for each in (scores, best))
    return total >= to_beat and all(scores[key] >= first[key] for key in CHOSEN_BY)


@dataclasses.dataclass(frozen=True)
class Best:
    """The loop's `Selection`. All that it remembers is in one weights file, so a resume has it.

    Attributes:
        length: The run's steps.
        first_framing: That of the initial weights, with which they are scored and, if best, kept.
    """

    run: Run
    folder: Path
    length: int
    first_framing: Framing | None

    @property
    def steps(self) -> frozenset[int]:
        return frozenset(math.ceil(self.length * n / SCORINGS) for n in range(SCORINGS + 1))

    def __call__(self, model: Any, step: int) -> dict[str, float]:
        run, path = self.run, self.folder / BEST_FILE
        network = as_stored(model, run.architecture)
        detector = run.detector(network, self.first_framing if step == 0 else None)
        first = scores = validation_scores(detector, run)
        if step > 0 and path.exists():
            kept = read_description(path)["training"]
            first = kept["initial_validation"]
            if not is_better(scores, kept["validation"], first):
                return scores
        record = {"kept_step": step, "validation": scores, "initial_validation": first}
        write_model(path, detector, [run.architecture], record)
        return scores
