"""Names for trials, runs and stored chips, which follow from their settings alone."""

import hashlib
import re
from typing import Any

_ADDED = (
    "complex_stem=False",
    "extras=()",
    "kept_band=None",
    "passes=1",
    "sea_doppler_hz=None",
    "train_fraction=1.0",
)
"""Settings that are newer than some working folders, at the values that change nothing. They are
left out of a name, so that the runs in those folders still resume."""


def digest(kind: str, *values: Any) -> str:
    text = re.sub(f", ({'|'.join(map(re.escape, _ADDED))})(?=[,)])", "", repr(values))
    return f"{kind}-{hashlib.sha256(text.encode()).hexdigest()[:12]}"


def on_split(name: str, split: str) -> str:
    return name if split == "test" else f"{name}-{split}"
