"""Checks sarjax's accuracy and speed on whatever device JAX finds, and writes one report.

    make gpu-check

It needs no network, no data and no test extras. The exit status is 1 if a check fails, and 3 if
none fails but the time runs out. The checks are in device_checks.py. They run in a second process,
so that the report is written even if one of them hangs or crashes.
"""

import argparse
import json
import subprocess
import sys
import threading
import time
import traceback
from contextlib import redirect_stdout
from pathlib import Path

from sarjax.errors import InputError
from sarjax.formats.files import atomic
from sarjax.progress import Deadline

WORKER = [sys.executable, str(Path(__file__).with_name("device_checks.py"))]
TIME_LIMIT_S = 570.0
STATUSES = {"passed": 0, "failed": 1, "out of time": 3}


def serve(machine, checks):
    """The worker: prints a line of JSON for the machine, then one for each check from number
    `sys.argv[1]` on. A check returns its figures, and fails by raising or by `passed=False`.
    """
    print(json.dumps({"machine": machine, "names": list(checks)}), flush=True)
    for name in list(checks)[int(sys.argv[1]) :]:
        start = time.monotonic()
        try:
            with redirect_stdout(sys.stderr):
                figures = checks[name]()
        except Exception:
            figures = {"passed": False, "error": traceback.format_exc()}
        status = "passed" if figures.pop("passed", True) else "failed"
        row = {"name": name, "status": status, "took_s": round(time.monotonic() - start, 1)}
        print(json.dumps(row | figures, default=float), flush=True)


def supervise(worker, path, time_limit_s):
    """Runs every check, starting the worker again after a crash, and keeps the report current."""
    deadline, machine, names, rows = Deadline(time_limit_s), None, ["starting JAX"], []

    def write():
        waiting = [{"name": name, "status": "out of time"} for name in names[len(rows) :]]
        seen = {row["status"] for row in rows + waiting}
        status = next(status for status in ("failed", "out of time", "passed") if status in seen)
        report = {"status": status, "took_s": round(time_limit_s - deadline.left_s, 1)}
        report |= {"machine": machine, "checks": rows + waiting}
        with atomic(path) as temporary:
            temporary.write_text(json.dumps(report, indent=2) + "\n")
        return report

    def record(row):
        rows.append(row)
        print(_line(row), flush=True)
        write()

    write()
    while len(rows) < len(names) and not deadline.passed:
        process = subprocess.Popen([*worker, str(len(rows))], stdout=subprocess.PIPE, text=True)
        alarm = threading.Timer(deadline.left_s, process.kill)
        alarm.start()
        try:
            for message in _messages(process.stdout):
                if "names" in message:
                    machine, names = message["machine"], message["names"]
                    print(json.dumps(machine), flush=True)
                else:
                    record(message)
            process.wait()
        finally:
            alarm.cancel()
            process.kill()
        if len(rows) < len(names) and not deadline.passed:
            error = f"The process ended with status {process.returncode}."
            record({"name": names[len(rows)], "status": "failed", "error": error})
    return write()


def _messages(lines):
    """A native library may print between the worker's lines, and a killed worker leave half."""
    for line in lines:
        if line.startswith('{"') and line.endswith("}\n"):
            yield json.loads(line)
        else:
            sys.stderr.write(line)


def _line(row):
    figures = (
        f"{key} {value:.3g}" if isinstance(value, float) else f"{key} {value}"
        for key, value in row.items()
        if key not in ("name", "status")
    )
    return f"{row['status']:<7}{row['name']:<50}{', '.join(figures)}"


def main(arguments=None, worker=WORKER):
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    default = Path(time.strftime("runs/gpu-check-%Y%m%d-%H%M%S.json"))
    parser.add_argument("--report", type=Path, default=default, metavar="FILE")
    parser.add_argument("--time-limit", type=float, default=TIME_LIMIT_S, metavar="SECONDS")
    options = parser.parse_args(arguments)
    if not 0 < options.time_limit < threading.TIMEOUT_MAX:
        parser.error(f"--time-limit is {options.time_limit}. Give a number of seconds above 0.")
    if options.report.exists():
        parser.error(f"{options.report} exists. Give another --report.")
    try:
        report = supervise(worker, options.report, options.time_limit)
    except InputError as error:
        parser.error(str(error))
    print(f"{report['status'].capitalize()} after {report['took_s']:.0f} s: {options.report}")
    return STATUSES[report["status"]]


if __name__ == "__main__":
    sys.exit(main())
