"""`make gpu-check` writes its report whatever becomes of a check."""

import json
import os
import subprocess
import sys

import gpu_check
import pytest

WORKER = """
import os, time
from gpu_check import serve

KINDS = {
    "good": lambda: print("chatter") or os.write(1, b"native chatter\\n") and {"error_db": -60.0},
    "inaccurate": lambda: {"passed": False, "error_db": -20.0},
    "raises": lambda: 1 / 0,
    "crashes": lambda: os._exit(9),
    "hangs": lambda: time.sleep(600),
}
serve({"device": "toy"}, {kind: KINDS[kind] for kind in %r})
"""


@pytest.fixture
def check(tmp_path, monkeypatch, pytestconfig):
    monkeypatch.setenv("PYTHONPATH", str(pytestconfig.rootpath / "tests"), prepend=os.pathsep)

    def run(program, *options):
        path = tmp_path / "report.json"
        status = gpu_check.main(["--report", str(path), *options], [sys.executable, "-c", program])
        report = json.loads(path.read_text())
        return status, report, [row["status"] for row in report["checks"]]

    return run


def test_a_passing_run_reports_its_machine_and_figures_and_is_not_overwritten(check):
    status, report, _ = check(WORKER % ["good"])
    assert (status, report["status"], report["machine"]) == (0, "passed", {"device": "toy"})
    assert report["checks"][0]["error_db"] == -60
    with pytest.raises(SystemExit):
        check(WORKER % ["good"])


def test_the_checks_after_a_failure_or_a_crash_still_run(check):
    status, report, statuses = check(WORKER % ["inaccurate", "raises", "crashes", "good"])
    assert (status, statuses) == (1, ["failed", "failed", "failed", "passed"])
    assert "ZeroDivisionError" in report["checks"][1]["error"]
    assert "status 9" in report["checks"][2]["error"]


def test_a_worker_that_cannot_start_is_a_failure(check):
    status, _, statuses = check("raise SystemExit(1)")
    assert (status, statuses) == (1, ["failed"])


@pytest.mark.slow
def test_a_check_that_hangs_is_stopped_at_the_time_limit(check):
    status, _, statuses = check(WORKER % ["good", "hangs", "raises"], "--time-limit", "3")
    assert (status, statuses) == (3, ["passed", "out of time", "out of time"])


@pytest.mark.slow
def test_make_installs_nothing_where_the_environment_works(pytestconfig, tmp_path):
    command = ["make", "--dry-run", "gpu-check", f"VENV={tmp_path}", f"PYTHON={sys.executable}"]
    command += ["CUDA=", "ARGS=", "--no-print-directory"]
    planned = subprocess.check_output(command, cwd=pytestconfig.rootpath, text=True)
    assert planned.split() == [sys.executable, "tests/gpu_check.py"]
