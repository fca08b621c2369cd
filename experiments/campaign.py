"""Everything that wants a GPU, most useful first, in pieces that each fit a time limit.

    python experiments/campaign.py --data ssdd=SSDD --data hrsid=HRSID --time-limit 3000

The checks of `make gpu-check` come first, until they have passed once, and then the tables at their
full budget. Run it again until it says that it is finished.
"""

import subprocess
import sys
from pathlib import Path

from launch import HERE, exits_cleanly, parser, run_tables

from sarjax.errors import InputError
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


def check(folder: Path) -> None:
    """In a process of its own, which has the whole GPU while this one has not started JAX."""
    passed, latest = folder / "gpu-check.json", folder / "failed-gpu-check.json"
    if passed.exists():
        return
    latest.unlink(missing_ok=True)
    script = HERE.parent / "tests" / "gpu_check.py"
    command = [sys.executable, str(script), "--report", str(latest), "--time-limit", "3600"]
    if subprocess.run(command, stdout=sys.stderr, check=False).returncode:
        raise InputError(f"A check failed, so no table was begun. See {latest}.")
    latest.replace(passed)


def main() -> None:
    options = parser(__doc__).parse_args()
    deadline = Deadline(options.time_limit)
    check(options.workdir / "checks")
    options.time_limit = deadline.left_s
    if run_tables(TABLES, "full", options):
        print("Everything that has its data is finished.")


if __name__ == "__main__":
    with exits_cleanly():
        main()
