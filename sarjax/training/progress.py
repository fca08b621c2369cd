"""What a run shows of itself: TensorBoard events, and its progress on standard error."""

import sys
import time
from collections.abc import Mapping
from pathlib import Path

from tensorboardX import SummaryWriter
from tqdm import tqdm

_ONLY_RECORDED = ("box", "classification", "distribution", "gradient_norm", "rate")


class Silent:
    """Stands in for `Progress` in every process but the first."""

    def advance(self) -> None: ...
    def training(self, step: int, scalars: Mapping[str, float]) -> None: ...
    def validation(self, step: int, scalars: Mapping[str, float]) -> None: ...
    def close(self) -> None: ...


class Progress:
    """A bar on a terminal; in a log file, which cannot redraw one, a line at each report."""

    def __init__(self, workdir: Path, name: str, step: int, steps: int) -> None:
        self._name = name
        self._reported = step, time.perf_counter()
        self._events = SummaryWriter(
            str(workdir.resolve() / "events"),
            purge_step=step + 1,  # Hides what a killed run logged after its last checkpoint.
            filename_suffix=f".{time.time_ns()}",  # Or a resume in the same second writes over it.
        )
        self._terminal = sys.stderr.isatty()
        # Off a terminal the bar only keeps count, and is never due to be drawn.
        delay = 0.0 if self._terminal else float("inf")
        self._bar = tqdm(
            desc=name, initial=step, total=steps, unit="step", dynamic_ncols=True, delay=delay
        )

    def advance(self) -> None:
        self._bar.update()

    def training(self, step: int, scalars: Mapping[str, float]) -> None:
        """Reports the averages since the last report."""
        self._record("train", step, scalars)
        shown = {key: value for key, value in scalars.items() if key not in _ONLY_RECORDED}
        self._bar.set_postfix_str(_listed(shown), refresh=False)
        if not self._terminal:
            line = "{desc}: step {n}/{total} [{elapsed}<{remaining}, {rate_fmt}{postfix}]"
            # The pace since the last line, which leaves compilation out of the estimate.
            (before, then), now = self._reported, time.perf_counter()
            rate, self._reported = (step - before) / (now - then), (step, now)
            meter = self._bar.format_dict | {"bar_format": line, "ncols": None, "rate": rate}
            print(tqdm.format_meter(**meter), file=sys.stderr, flush=True)

    def validation(self, step: int, scalars: Mapping[str, float]) -> None:
        self._record("validation", step, scalars)
        line = f"{self._name}: validation at step {step}: {_listed(scalars)}"
        if self._terminal:
            self._bar.write(line, file=sys.stderr)
        else:
            print(line, file=sys.stderr, flush=True)

    def close(self) -> None:
        self._bar.close()
        self._events.close()

    def _record(self, group: str, step: int, scalars: Mapping[str, float]) -> None:
        for key, value in scalars.items():
            self._events.add_scalar(f"{group}/{key}", value, step)
        self._events.flush()


def _listed(scalars: Mapping[str, float]) -> str:
    return ", ".join(f"{key} {value:.3f}" for key, value in scalars.items())
