"""The benchmark's peers do the same work as sarjax, where PyTorch is installed."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from sarjax.analysis.workloads.networks import network_workload, step_workload

pytest.importorskip("torch")
pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("full_precision")]


def test_every_side_gives_the_same_scores():
    workload = network_workload(96)
    boxes, scores = workload.job()
    logits = np.concatenate([level.ravel() for level in workload.others["PyTorch"]()[:3]])
    assert_allclose(1 / (1 + np.exp(-logits)), np.ravel(scores), rtol=1e-3)
    their_boxes, their_scores = workload.others["ONNX Runtime"]()
    assert_allclose(their_boxes, boxes, atol=1e-2)
    assert_allclose(their_scores, scores, rtol=5e-2, atol=1e-6)


def test_both_sides_train_from_the_same_loss_and_lower_it():
    workload = step_workload(4, 64)
    ours, theirs = ([job() for _ in range(4)] for job in (workload.job, workload.others["PyTorch"]))
    assert_allclose(ours[0], theirs[0], rtol=1e-4)
    assert ours[-1] < ours[0] and theirs[-1] < theirs[0]
