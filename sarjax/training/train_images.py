"""Training one network on labelled images, in a working folder that a later call resumes."""

import sys
from contextlib import closing
from pathlib import Path
from typing import Any

import jax

from sarjax._backend import devices
from sarjax._backend.memory import require_memory
from sarjax.data.catalogue import fingerprint
from sarjax.errors import InputError
from sarjax.formats.weights import RUN_WEIGHTS, write_detector
from sarjax.models.yolo import Yolo
from sarjax.training import checkpoints, loop
from sarjax.training.evaluation import as_detector, checked_catalogue, score_entries
from sarjax.training.recipe import Recipe
from sarjax.training.runs import begin_or_resume, first_network, provenance

BYTES_PER_PIXEL = 600
"""A low estimate of what a step needs on a CPU, for each pixel of its batch."""


def train_on_images(recipe: Recipe, workdir: Path, time_limit_s: float | None) -> Path | None:
    """Trains what is left to train, and returns the weights file once that is nothing."""
    # Imported here to spare the other commands the wait for grain.
    from sarjax.data.loading import ImageBatches, steps_for

    side = recipe.augmentation.crop or recipe.size
    if jax.default_backend() == "cpu":
        require_memory(BYTES_PER_PIXEL * recipe.batch * side**2, "Lower batch or size.")
    catalogue = checked_catalogue(recipe.data)
    entries, held_out = catalogue.split("train"), catalogue.splits.get("validation", ())
    if not any(len(entry.labels.boxes) for entry in entries):
        raise InputError(f"{catalogue.root} has no boxes to train on. Check data.splits.")
    schedule = recipe.schedule_of(steps_for(recipe.epochs, len(entries), recipe.batch))
    begun = checkpoints.latest_step(workdir) is not None
    network = first_network(
        recipe.architecture, recipe.seed, "" if begun else recipe.initial_weights
    )
    devices.by_leader(lambda: begin_or_resume(recipe, workdir, fingerprint(entries)))
    print(
        f"{recipe.name}: {len(entries)} images to train on and {len(held_out)} to validate on; "
        f"{schedule.steps} steps of {recipe.batch} at {side} px",
        file=sys.stderr,
    )

    def validate(average: Yolo) -> dict[str, float]:
        scores, _ = score_entries(as_detector(average, recipe, catalogue), held_out)
        return {key: scores[key] for key in ("map50", "map75", "map")}

    batches = ImageBatches(
        entries,
        recipe.augmentation,
        size=recipe.size,
        batch=recipe.batch,
        epochs=recipe.epochs,
        seed=recipe.seed,
        records=recipe.data.records,
    )
    with closing(batches):
        trained = loop.train(
            network,
            batches,
            schedule,
            workdir,
            loss=recipe.loss,
            name=recipe.name,
            checkpoint_every=recipe.checkpoint_every,
            validate=validate if held_out else None,
            time_limit_s=time_limit_s,
        )
    if not trained.finished:
        return None
    if devices.leads() and not (workdir / RUN_WEIGHTS).exists():
        record = provenance(recipe.name, _without_folders(recipe)) | {"images": len(entries)}
        record |= {"steps": trained.step, "seconds": round(trained.seconds)}
        write_detector(workdir / RUN_WEIGHTS, as_detector(trained.model, recipe, catalogue), record)
    return workdir / RUN_WEIGHTS


def _without_folders(recipe: Recipe) -> dict[str, Any]:
    """The config less the paths of this machine, since weights get passed on."""
    data = recipe.config["data"] | {"root": ""}
    return recipe.config | {"data": data, "initial_weights": Path(recipe.initial_weights).name}
