"""What `initial_weights` names: a weights file, or the checkpoints of a run."""

import dataclasses
from pathlib import Path

from sarjax.detection.letterbox import Framing
from sarjax.errors import InputError
from sarjax.formats.config import typed
from sarjax.formats.files import digest
from sarjax.formats.migrations import current_framing
from sarjax.formats.results.runs import RUN_FILE, read_run_record
from sarjax.formats.weights import RUN_WEIGHTS, read_description, weights_path


@dataclasses.dataclass(frozen=True)
class InitialWeights:
    """A weights file or, if that is None, a run's working folder and what to take from it."""

    file: Path | None
    workdir: Path = Path()
    checkpoint: Path | None = None
    """One that was asked for by name, in place of its network's last."""

    @classmethod
    def named(cls, name: str) -> "InitialWeights":
        """From a bundled name, a weights file, a run's folder, or a folder within a run's."""
        path = Path(name).expanduser().absolute()
        try:
            return cls(weights_path(name))
        except InputError:
            within = (path, *path.parents[:3]) if path.is_dir() else ()
            if not (workdir := next((p for p in within if (p / RUN_FILE).is_file()), None)):
                raise
        if path.parent.name == "checkpoints" and path.name.isdecimal():
            return cls(None, workdir, path)
        return cls(workdir / RUN_WEIGHTS if (workdir / RUN_WEIGHTS).is_file() else None, workdir)

    def step_in(self, folder: Path) -> int | None:
        """That of the checkpoint to take from one network's folder, if it has any."""
        from sarjax.training.checkpoints import latest_step  # Here, as Orbax takes a second.

        if self.checkpoint is not None and self.checkpoint.parents[1] == folder:
            return int(self.checkpoint.name)
        return latest_step(folder)

    @property
    def framing(self) -> Framing | None:
        """That of a detector's weights file."""
        description = {} if self.file is None else read_description(self.file)
        return typed(Framing, current_framing(description)) if "framing" in description else None

    @property
    def size(self) -> int | None:
        """The input size of a detector."""
        if self.file is not None:
            return None if (framing := self.framing) is None else framing.size
        values = read_run_record(self.workdir).values
        return values.get("size") if values.get("data") else None

    @property
    def fingerprint(self) -> str:
        """Changes with the content, but not with its place."""
        if self.file is not None:
            return digest(self.file)
        steps = {kept: self.step_in(kept.parent) for kept in self.workdir.glob("**/checkpoints")}
        return digest(*sorted(kept / str(step) for kept, step in steps.items() if step is not None))
