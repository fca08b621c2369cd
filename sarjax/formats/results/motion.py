"""The JSON files in which `refocus` and `fit` report a ship's motion."""

import json
import os
from collections.abc import Mapping
from typing import Any

from sarjax.formats.files import atomic

FORMAT_VERSION = 1


def write_motion(path: str | os.PathLike[str], kind: str, report: Mapping[str, Any]) -> None:
    """Writes a report under its format's name and version. docs/refocusing.md lists the keys."""
    document = {"format": f"sarjax {kind}", "version": FORMAT_VERSION, **report}
    with atomic(path) as temporary:
        temporary.write_text(json.dumps(document, indent=2, allow_nan=False) + "\n", "utf-8")
