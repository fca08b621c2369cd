"""`sarjax evaluate --workdir` and `--weights`: scoring a network on a config's data."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from flax import nnx

from sarjax.detection import THRESHOLD
from sarjax.errors import InputError
from sarjax.figures.diagnostics import figures_folder, write_diagnostics
from sarjax.formats.config import ConfigLike
from sarjax.formats.files import digest
from sarjax.formats.results.runs import Record
from sarjax.formats.weights import read_model, weights_path
from sarjax.inference import choice_of
from sarjax.training.config import ONLY, Config, load_config
from sarjax.training.evaluation import mean_metrics, outcomes

PathLike = str | os.PathLike[str]


def evaluate_run(
    workdir: PathLike,
    overrides: Mapping[str, Any] | None = None,
    *,
    count: int | None = None,
    split: str = "test",
    threshold: float = THRESHOLD,
    figures: PathLike | None = None,
) -> dict[str, Any]:
    """Scores a run's last checkpoints on its config's data, as `sarjax evaluate --workdir` does.

    A network that is no detector is scored by its loss, and the metrics that the loss returns.
    Of a fine-tuned detector, the weights that are best so far on validation are scored.

    Args:
        workdir: A folder that `train` wrote. The run need not be finished.
        overrides: Values to set in the config that it records, by dotted key.
        count: Scenes of each regime, images or examples to score.
        split: "test", "validation" or "train".
        threshold: The lowest score that counts in precision, recall and F1.
        figures: A new folder for curves, Grad-CAM pictures and frequency weights.

    Example:
        >>> import sarjax
        >>> from flax import nnx
        >>> config = {"regimes": "short_cpi", "batch": 64, "schedule": {"steps": 2}}
        >>> config["model"] = lambda rngs: nnx.Linear(3, 1, rngs=rngs)
        >>> config["loss"] = lambda model, batch: (model(batch["image"]) ** 2).mean()
        >>> weights = sarjax.train(config, "run")
        >>> sarjax.evaluate_run("run", count=64, split="train")["examples"]
        64
    """
    from sarjax.training.runs import latest_model, read_run  # Orbax takes long to import.

    config = read_run(workdir, overrides)
    model, record = latest_model(config, Path(workdir))
    stages = config.runs if config.is_cascade else ()
    steps = {stage: record[stage]["steps"] for stage in stages} or record["steps"]
    done = {"steps": steps} | {key: record[key] for key in ("kept_step",) if key in record}
    source = [os.fspath(workdir), done]
    return _scores(model, source, config, count, split, threshold, figures) | done


def evaluate_weights(
    weights: PathLike,
    experiment: ConfigLike | None = None,
    overrides: Mapping[str, Any] | None = None,
    *,
    count: int | None = None,
    split: str = "test",
    threshold: float = THRESHOLD,
    figures: PathLike | None = None,
) -> dict[str, Any]:
    """Scores a weights file, as `sarjax evaluate --weights` does.

    Args:
        weights: A bundled name, a weights file, or a finished run's folder.
        experiment: The config to score on. By default, the one that trained the weights.
        overrides: Values to set in that config, by dotted key.
        count: Scenes of each regime, images or examples to score.
        split: "test", "validation" or "train".
        threshold: The lowest score that counts in precision, recall and F1.
        figures: A new folder for curves, Grad-CAM pictures and frequency weights.

    Example:
        >>> import sarjax
        >>> sarjax.evaluate_weights("cascade", "short_cpi", count=1)["recall"]
        1.0
    """
    model, record = read_model(weights)
    config = load_config(experiment or Record(record["name"], record["config"]), overrides)
    # A detector goes by its name, which is how `sarjax detect` is given it.
    scored = model if isinstance(model, nnx.Module) else weights
    return _scores(scored, digest(weights_path(weights)), config, count, split, threshold, figures)


def _scores(
    model: Any,
    source: Any,
    config: Config,
    count: int | None,
    split: str,
    threshold: float,
    figures: PathLike | None,
) -> dict[str, Any]:
    """`source` tells this model from any other whose figures were begun in the same folder."""
    if isinstance(model, nnx.Module):
        if config.is_cascade or figures is not None:
            raise InputError(
                "These weights are no detector. Give their own config, and no figures."
            )
        return mean_metrics(model, config.runs[ONLY], count, split)
    task = {"command": "evaluate", "weights": source, "config": config.values, "count": count}
    with figures_folder(figures, task | {"split": split, "threshold": threshold}) as place:
        found = outcomes(model, config.data, count, split, threshold)
        write_diagnostics(place, found, choice_of(model).detector, threshold)
    return found.scores(threshold) | {"split": split}
