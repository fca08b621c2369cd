"""The commands' options. Nothing here imports JAX, so that help is instant."""

import argparse
import importlib.metadata
import math
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NoReturn

from sarjax.cli import commands
from sarjax.errors import InputError

OVERRIDE = "--config."
THRESHOLD = 0.25

_CONFIG_HELP = (
    "a config's name, such as short_cpi, or the path of your own; "
    "change any of its fields with --config.a.b=value"
)


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message}. See {self.prog} --help.")


def parse(argv: Sequence[str]) -> argparse.Namespace:
    """The options, with `run`, the command's function, and `overrides`, as {"a.b": "value"}."""
    words, overrides = _split_overrides(argv)
    options, unknown = _parser().parse_known_args(words or ["--help"])
    if unknown:
        raise InputError(
            f"{options.command} does not take {' '.join(unknown)}. "
            f"See sarjax {options.command} --help."
        )
    # A run and a weights file each record the config that made them.
    recorded = options.command == "evaluate" and options.predictions is None
    if overrides and not recorded and getattr(options, "config", None) is None:
        raise InputError(
            f"{OVERRIDE}{next(iter(overrides))} has no config to change. "
            "Use it with --config, or leave it out."
        )
    options.overrides = overrides
    return options


def _split_overrides(argv: Sequence[str]) -> tuple[list[str], dict[str, str]]:
    """Takes out the options whose names only the config knows."""
    words: list[str] = []
    overrides: dict[str, str] = {}
    remaining = iter(argv)
    for word in remaining:
        if word == "--":
            words += [word, *remaining]
        elif word.startswith(OVERRIDE):
            key, equals, value = word.removeprefix(OVERRIDE).partition("=")
            if not equals and (value := next(remaining, "--")).startswith("--"):
                raise InputError(f"{word} has no value. Write {word}=VALUE.")
            overrides[key] = value
        else:
            words.append(word)
    return words, overrides


def _number(kind: type, lowest: float, highest: float, wanted: str) -> Callable[[str], Any]:
    def convert(text: str) -> Any:
        try:
            if lowest <= (value := kind(text)) <= highest:
                return value
        except ValueError:
            pass
        raise argparse.ArgumentTypeError(f"{text!r} is not {wanted}")

    return convert


_COUNT = _number(int, 1, math.inf, "a whole number from 1 up")
_SEED = _number(int, 0, 2**31 - 1, f"a whole number from 0 to {2**31 - 1}")
_SCORE = _number(float, 0, 1, "a number from 0 to 1")
_SECONDS = _number(float, 0, 1e9, "a number of seconds from 0 up")


def _parser() -> argparse.ArgumentParser:
    parser = _Parser(
        prog="sarjax",
        description="Simulate SAR images of ships, train detectors on them, and find ships.",
        allow_abbrev=False,
    )
    version = f"sarjax {importlib.metadata.version('sarjax')}"
    parser.add_argument("--version", action="version", version=version)
    subparsers = parser.add_subparsers(dest="command", metavar="COMMAND", required=True)
    for run, add_options in (
        (commands.demo, _add_folder),
        (commands.describe, _add_describe),
        (commands.simulate, _add_simulate),
        (commands.focus, _add_focus),
        (commands.train, _add_train),
        (commands.evaluate, _add_evaluate),
        (commands.detect, _add_detect),
        (commands.benchmark, _add_json),
    ):
        command = subparsers.add_parser(
            run.__name__, help=run.__doc__, description=run.__doc__, allow_abbrev=False
        )
        command.set_defaults(run=run)
        add_options(command)
    return parser


def _add_folder(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--out", type=Path, required=True, metavar="DIR", help="a new or empty folder"
    )


def _add_json(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print JSON in place of a table")


def _add_source(parser: argparse.ArgumentParser) -> None:
    source = parser.add_mutually_exclusive_group(required=True)
    source.add_argument("--config", help=_CONFIG_HELP)
    source.add_argument("--scene", type=Path, metavar="FILE", help="a scene in YAML or JSON")


def _add_threshold(parser: argparse.ArgumentParser, meaning: str) -> None:
    parser.add_argument(
        "--threshold", type=_SCORE, default=THRESHOLD, help=f"{meaning} (default: %(default)s)"
    )


def _add_parts(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--parts", type=Path, metavar="FILE.py", help="run this first, to register your own blocks"
    )


def _add_describe(parser: argparse.ArgumentParser) -> None:
    _add_source(parser)
    _add_parts(parser)
    _add_json(parser)


def _add_simulate(parser: argparse.ArgumentParser) -> None:
    _add_source(parser)
    parser.add_argument("--seed", type=_SEED, help="replaces the config's or the scene's seed")
    parser.add_argument("--count", type=_COUNT, help="scenes to draw from --config (default: 1)")
    parser.add_argument("--raw", action="store_true", help="also write the ships' raw echoes")
    parser.add_argument("--tfds", action="store_true", help="also write a TFDS data set")
    parser.add_argument(
        "--out", type=Path, required=True, metavar="DIR", help="a new folder, or one to continue"
    )


def _add_focus(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("raw", type=Path, metavar="RAW", help="complex echoes, pulses by samples: .mat or .npy")
    add("--radar", type=Path, metavar="FILE", help="in YAML or JSON; simulated echoes need none")
    add("--out", type=Path, required=True, metavar="FILE.npz", help="the image to write")
    add("--variable", metavar="NAME", help="the matrix to read, if a .mat file has several")


def _add_train(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--config", required=True, help=_CONFIG_HELP)
    add("--workdir", type=Path, required=True, metavar="DIR", help="a new folder, or a run's")
    add("--time-limit", type=_SECONDS, metavar="SECONDS", help="save and stop after this long")
    add("--stage", choices=("screening", "classifying"), help="train only this one of the two")
    _add_parts(parser)


def _add_evaluate(parser: argparse.ArgumentParser) -> None:
    source = parser.add_mutually_exclusive_group(required=True).add_argument
    source("--workdir", type=Path, metavar="DIR", help="score a training run")
    source("--weights", metavar="NAME_OR_PATH", help="score bundled weights or a weights file")
    source("--predictions", type=Path, metavar="FILE", help="score a COCO results list")
    add = parser.add_argument
    add("--truth", type=Path, metavar="FILE", help="with --predictions: the COCO truth file")
    add("--config", help=f"with --weights, what to score on: {_CONFIG_HELP}")
    add("--count", type=_COUNT, help="how many scenes or images to score on")
    add("--split", choices=("test", "validation", "train"), help="which of them (default: test)")
    add("--inshore", type=Path, metavar="FILE", help="with --predictions: images to score apart")
    add("--figures", type=Path, metavar="DIR", help="a new folder for curves and Grad-CAM pictures")
    _add_parts(parser)
    _add_threshold(parser, "the lowest score counted in precision, recall and F1")
    _add_json(parser)


def _add_detect(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("inputs", type=Path, nargs="+", metavar="INPUT", help="complex images (.npz), JPEG or PNG")
    _add_folder(parser)
    add("--weights", metavar="NAME_OR_PATH", help="default: the bundled cascade")
    _add_threshold(parser, "the lowest score kept")
    _add_parts(parser)
