"""Everything that wants a GPU, most useful first, in pieces that each fit a time limit.

    python experiments/campaign.py --data ssdd=SSDD --data hrsid=HRSID --time-limit 3000

The accuracy checks come first, a file at a time, then the benchmark, then the tables at their full
budget. Run it again until it says that it is finished. It needs the extra `test`.
"""

import subprocess
import sys
from pathlib import Path

from launch import HERE, exits_cleanly, parser, run_tables

from sarjax.errors import InputError
from sarjax.formats.files import atomic
from sarjax.progress import Deadline

TABLES = [
    "fusion_methods",
    "fusion_cost",
    "afn_presets",
    "fusion_aligned",
    "fusion_modalities",
    "ssdd_pretraining",
    "fusion_attention",
    "afn_ablation",
    "fusion_harder",
    "afn_methods",
    "fusion_steps",
]


def checks() -> dict[str, list[str]]:
    """By the name of its log, each check's arguments to Python."""
    folders = (HERE.parent / "tests" / name for name in ("scenes", "imaging", "physics", "models"))
    files = [path for folder in folders for path in sorted(folder.glob("test_*.py"))]
    tests = {f"{p.parent.name}-{p.stem}.txt": ["-m", "pytest", "--figures", str(p)] for p in files}
    return tests | {"benchmark.json": ["-m", "sarjax", "benchmark", "--json"]}


def check(log: Path, arguments: list[str]) -> None:
    """In a process of its own, which has the whole GPU while this one has not started JAX."""
    done = subprocess.run([sys.executable, *arguments], cwd=HERE.parent, stdout=subprocess.PIPE)
    kept = log.with_name(f"failed-{log.name}") if done.returncode else log
    with atomic(kept) as temporary:
        temporary.write_bytes(done.stdout)
    if done.returncode:
        raise InputError(f"A check failed, so no table was begun. See {kept}.")


def main() -> None:
    options = parser(__doc__).parse_args()
    deadline = Deadline(options.time_limit)
    for name, arguments in checks().items():
        if not (log := options.workdir / "checks" / name).exists():
            print(f"Checking {name}", file=sys.stderr)
            check(log, arguments)
            if deadline.passed:
                return print("The checks are not finished. Run the command again to resume.")
    options.time_limit = deadline.left_s
    if run_tables(TABLES, "full", options):
        print("Everything that has its data is finished.")


if __name__ == "__main__":
    with exits_cleanly():
        main()
