"""The first tutorial, whole, in a process of its own as a reader would run it."""

import json
import os
import subprocess
import sys

import pytest
from manual import examples

pytestmark = pytest.mark.slow

REPORT = """
import json
print(json.dumps([float(accuracy), isinstance(trained, Classifier), record["steps"]]))
"""


def test_an_own_network_learns_moving_from_static(tmp_path, record_property):
    program = "".join(examples("tutorials/train-your-own")) + REPORT
    environment = os.environ | {"XLA_FLAGS": "", "JAX_NUMPY_RANK_PROMOTION": "allow"}
    done = subprocess.run(
        [sys.executable, "-c", program],
        cwd=tmp_path,
        env=environment,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    accuracy, read_back, steps = json.loads(done.stdout.splitlines()[-1])
    record_property("the tutorial's test accuracy", f"{accuracy:.3f}")
    assert accuracy > 0.8
    assert read_back and steps == 4
