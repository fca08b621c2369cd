"""One network on labelled images, at one seed: its name, its training and its scores."""

import dataclasses
import functools
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from sarjax.data.catalogue import survey
from sarjax.models.cost import network_cost
from sarjax.training.evaluation import evaluate_network
from sarjax.training.fitting import train
from sarjax.training.recipe import Recipe
from sarjax.training.runs import RUN_FILE, latest_network, read_run
from sarjax.training.sweeps.naming import digest, on_split
from sarjax.training.sweeps.plan import Run


@dataclass(frozen=True)
class ImageTrial:
    config: Recipe
    data: str
    count: int | None
    split: str = "test"

    def record(self) -> dict[str, Any]:
        """Its plain values, less the folder of its data."""
        values = self.config.config | {"data": self.config.config["data"] | {"root": ""}}
        record = {"name": self.config.name, "config": values, "screening": None}
        return record | {"data": self.data, "count": self.count, "split": self.split}

    @functools.cached_property
    def name(self) -> str:
        return on_split(digest(self.data, list(self.runs), [], self.count), self.split)

    @property
    def runs(self) -> dict[str, Run]:
        recipe = self.config
        data = dataclasses.replace(recipe.data, root="", records=True)
        rest = dataclasses.replace(
            recipe, name="", data=data, model={}, schedule={}, checkpoint_every=0
        )
        return {digest(self.data, rest, recipe.schedule_of(1)): self._train}

    def scores(self, workdir: Path) -> dict[str, Any]:
        config, (run,) = self.config, self.runs
        network, done = latest_network(config.architecture, config.schedule_of(1), workdir / run)
        scores = evaluate_network(network, config, count=self.count, split=self.split)
        spent = {"steps": done["steps"], "minutes": done["seconds"] / 60}
        return scores | network_cost(network, config.size) | spent

    def _train(self, folder: Path, left: float | None) -> bool:
        """A run goes on as it was begun, perhaps by a table that spells its config otherwise."""
        root, begun = {"data.root": repr(self.config.data.root)}, (folder / RUN_FILE).exists()
        config = read_run(folder, root) if begun else self.config
        survey(self.config.data).split(self.split)  # Refuses a run that could not be scored.
        return train(config, folder, time_limit_s=left) is not None
