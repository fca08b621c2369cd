import jax.numpy as jnp
import numpy as np
import pytest

from sarjax import fourier


@pytest.mark.parametrize("in_pieces", [False, True])
@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("fft", {"axis": 1}),
        ("ifft", {"n": 400, "norm": "ortho"}),
        ("rfft", {"axis": 1}),
        ("irfft", {"n": 500, "norm": "forward"}),
        ("fft2", {}),
        ("ifft2", {"norm": "ortho"}),
    ],
)
def test_transforms_are_numpys(monkeypatch, in_pieces, name, options):
    monkeypatch.setattr(fourier, "can_deadlock", lambda: in_pieces)
    values = np.random.default_rng(0).normal(size=(2, 150, 251)).astype(np.float32)
    expected = getattr(np.fft, name)(values.astype(float), **options)
    found = getattr(fourier, name)(jnp.asarray(values), **options)
    np.testing.assert_allclose(found, expected, atol=1e-5 * np.abs(expected).max())
