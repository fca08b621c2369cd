"""The options that several commands share."""

import argparse
import math
from argparse import ArgumentParser
from collections.abc import Callable
from pathlib import Path
from typing import Any

from sarjax.detection import THRESHOLD

CONFIG_HELP = (
    "a config's name, such as short_cpi, or the path of your own; "
    "change any of its fields with --config.a.b=value"
)


def number(kind: type, lowest: float, highest: float, wanted: str) -> Callable[[str], Any]:
    def convert(text: str) -> Any:
        try:
            if lowest <= (value := kind(text)) <= highest:
                return value
        except ValueError:
            pass
        raise argparse.ArgumentTypeError(f"{text!r} is not {wanted}")

    return convert


COUNT = number(int, 1, math.inf, "a whole number from 1 up")
SEED = number(int, 0, 2**31 - 1, f"a whole number from 0 to {2**31 - 1}")
SCORE = number(float, 0, 1, "a number from 0 to 1")
SECONDS = number(float, 0, 1e9, "a number of seconds from 0 up")


def add_folder(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--out", type=Path, required=True, metavar="DIR", help="a new or empty folder"
    )


def add_json(parser: ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print JSON in place of a table")


def add_source(parser: ArgumentParser) -> None:
    source = parser.add_mutually_exclusive_group(required=True)
    source.add_argument("--config", help=CONFIG_HELP)
    source.add_argument("--scene", type=Path, metavar="FILE", help="a scene in YAML or JSON")


def add_threshold(parser: ArgumentParser, meaning: str) -> None:
    parser.add_argument(
        "--threshold", type=SCORE, default=THRESHOLD, help=f"{meaning} (default: %(default)s)"
    )


def add_parts(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--parts", type=Path, metavar="FILE.py", help="run this first, to register your own blocks"
    )
