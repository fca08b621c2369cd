"""The `sarjax` command, and what becomes of its errors."""

import importlib
import os
import sys
from collections.abc import Sequence
from contextlib import redirect_stdout

from sarjax import runtime
from sarjax.cli.arguments import parse
from sarjax.errors import InputError

MISTAKE = 2
# As a shell reports the signals SIGINT and SIGPIPE.
INTERRUPTED, PIPE_CLOSED = 130, 141


def main(argv: Sequence[str] | None = None) -> int:
    """Runs one command, and returns its exit status."""
    try:
        options = parse(sys.argv[1:] if argv is None else argv)
        runtime.tune_process()
        # Standard output holds the result alone, whatever a library prints on the way.
        with redirect_stdout(sys.stderr):
            if parts := getattr(options, "parts", None):
                from sarjax.formats.config import run_parts

                run_parts(parts)
            outcome = importlib.import_module(f"sarjax.cli.{options.command}").run(options)
        if outcome.text:
            print(outcome.text, flush=True)
        for failure in outcome.failures:
            _complain(failure)
        return MISTAKE if outcome.failures else 0
    except SystemExit as stop:  # After --help or --version.
        return int(stop.code or 0)
    except InputError as error:
        _complain(str(error))
        return MISTAKE
    except KeyboardInterrupt:
        _complain("Stopped. What was finished is kept, and the same command goes on from there.")
        return INTERRUPTED
    except BrokenPipeError:
        # Python flushes standard output once more as it exits.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return PIPE_CLOSED


def _complain(message: str) -> None:
    print("sarjax:", *message.splitlines(), file=sys.stderr)
