"""Trains and scores what tables still lack, and writes them. The same command resumes.

    python experiments/launch.py afn_ablation --budget cpu --data ssdd=SSDD
    python experiments/launch.py my_table.py --out my_results

docs/experiments.md describes the tables and how to write one.
"""

import argparse
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from sarjax.cli.main import INTERRUPTED, MISTAKE
from sarjax.cli.options import SECONDS
from sarjax.errors import InputError
from sarjax.formats.documents import known
from sarjax.progress import Deadline
from sarjax.runtime import tune_process

HERE, WORKDIR = Path(__file__).parent, Path("runs/tables")
TABLES = {path.stem: path for path in sorted(HERE.glob("tables/[!_]*.py"))}


def data_set(text: str) -> tuple[str, str]:
    name, _, folder = text.partition("=")
    if not (folder and Path(folder).expanduser().is_dir()):
        raise argparse.ArgumentTypeError(f"{text!r} is not NAME=FOLDER with a folder that exists")
    return name.lower(), folder


def parser(description: str | None) -> argparse.ArgumentParser:
    made = argparse.ArgumentParser(
        description=description, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add = made.add_argument
    add("--data", type=data_set, action="append", default=[], metavar="NAME=FOLDER")
    add("--workdir", type=Path, default=WORKDIR, help="for checkpoints")
    add("--out", type=Path, default=HERE / "results", help="for results and tables")
    add("--time-limit", type=SECONDS, metavar="SECONDS", help="stop training after this long")
    return made


def run_tables(names: list[str], budget: str, options: argparse.Namespace) -> bool:
    """Whether they are all finished. Those for which there is no time are still written."""
    tune_process()
    from sarjax.training.sweeps.launch import launch
    from sarjax.training.sweeps.plan import read_table

    paths = [Path(n) if n.endswith(".py") else TABLES[known(n, TABLES, "table")] for n in names]
    tables, deadline = [read_table(path, budget) for path in paths], Deadline(options.time_limit)
    places, data, finished = (options.workdir, options.out), dict(options.data), True
    for path, table in zip(paths, tables, strict=True):
        name = f"{path.stem}_{budget}"
        launched = launch(table, name, *places, data=data, time_limit_s=deadline.left_s)
        print(launched.markdown, flush=True)
        finished &= launched.finished
    if not finished:
        print("Some runs are not finished. Run the command again to resume.", file=sys.stderr)
    return finished


def main() -> None:
    made = parser(__doc__)
    made.add_argument("tables", nargs="+", help=f"{', '.join(TABLES)}, or a .py file of your own")
    made.add_argument("--budget", choices=("cpu", "full"), default="cpu")
    options = made.parse_args()
    run_tables(options.tables, options.budget, options)


@contextmanager
def exits_cleanly() -> Iterator[None]:
    """With the statuses of the `sarjax` command, and no traceback."""
    try:
        yield
    except InputError as error:
        print(error, file=sys.stderr)
        sys.exit(MISTAKE)
    except KeyboardInterrupt:
        sys.exit(INTERRUPTED)


if __name__ == "__main__":
    with exits_cleanly():
        main()
