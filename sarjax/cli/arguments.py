"""Parsing the command line. Nothing here imports JAX, so that help is instant."""

import argparse
import importlib.metadata
from collections.abc import Sequence
from typing import NoReturn

from sarjax.cli.options import COMMANDS
from sarjax.errors import InputError

OVERRIDE = "--config."


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message}. See {self.prog} --help.")


def parse(argv: Sequence[str]) -> argparse.Namespace:
    """The options, with the `command`'s name, and `overrides`, as {"a.b": "value"}."""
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


def _parser() -> argparse.ArgumentParser:
    parser = _Parser(
        prog="sarjax",
        description="Simulate SAR images of ships, train detectors on them, and find ships.",
        allow_abbrev=False,
    )
    version = f"sarjax {importlib.metadata.version('sarjax')}"
    parser.add_argument("--version", action="version", version=version)
    subparsers = parser.add_subparsers(dest="command", metavar="COMMAND", required=True)
    for name, add_options in COMMANDS.items():
        summary = add_options.__doc__
        command = subparsers.add_parser(name, help=summary, description=summary, allow_abbrev=False)
        add_options(command)
    return parser
