import jax
import numpy as np
import pytest
from agreement import assert_same

TREE = {"pixels": np.array([1 + 1j, 1e-9, np.nan], np.complex64), "count": np.array([100_000])}


@pytest.mark.parametrize("backend", ["cpu", "gpu"])
def test_only_a_gpu_may_round_differently(backend, monkeypatch):
    monkeypatch.setattr(jax, "default_backend", lambda: backend)
    assert_same(TREE, TREE)
    rounded = TREE | {"pixels": TREE["pixels"] + 1e-6}
    wrong = [TREE | {"pixels": TREE["pixels"] + 1e-3}, TREE | {"count": TREE["count"] + 1}]
    if backend == "gpu":
        assert_same(rounded, TREE)
    for found in wrong + [rounded] * (backend == "cpu"):
        with pytest.raises(AssertionError):
            assert_same(found, TREE)
