import jax
import jax.numpy as jnp
import numpy as np
import pytest
from agreement import assert_same

from sarjax._backend import fourier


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
    found = jax.jit(lambda values: getattr(fourier, name)(values, **options))(values)
    np.testing.assert_allclose(found, expected, atol=1e-5 * np.abs(expected).max())


def test_a_repeatable_program_gives_the_same_bits_every_time_and_can_be_nested():
    def concurrent(scale, x):
        rows, columns = jnp.fft.fft(jnp.exp(scale * x)), jnp.fft.fft(jnp.sin(scale * x).T)
        return jnp.fft.ifft(rows * columns.T)

    x = jnp.asarray(np.random.default_rng(0).normal(size=(203, 384)), jnp.complex64)
    run = fourier.repeatable_jit(concurrent, static_argnums=(0,))
    assert_same([run(0.1, x) for _ in range(99)], [run(0.1, x)] * 99)
    np.testing.assert_allclose(jax.jit(lambda x: run(0.1, x))(x), run(0.1, x), atol=1e-2)
    assert jax.eval_shape(jax.jit(lambda: run(0.1, x))).shape == x.shape
