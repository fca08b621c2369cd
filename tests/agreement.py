"""One comparison for results that a CPU repeats bit for bit, and a GPU only to rounding."""

import chex
import jax
import jax.numpy as jnp
import numpy as np

ROUNDING = 1e-4
"""For one program run twice. A GPU's scatters and reductions add in no fixed order."""

TRAINING = 2e-2
"""For a few training steps, which amplify that rounding, and on a GPU compute in bfloat16."""


def assert_same(found, expected, tolerance=ROUNDING):
    """Two arrays or pytrees are equal on a CPU. Elsewhere integers and booleans are equal, and
    each array of floats is within `tolerance` times its largest expected magnitude.
    """
    assert_close(found, expected, 0.0 if jax.default_backend() == "cpu" else tolerance)


def assert_close(found, expected, tolerance):
    """The same comparison with `tolerance` on any device, for two forms of one computation."""

    def compare(ours, theirs):
        ours, theirs = _on_host(ours), _on_host(theirs)
        chex.assert_equal_shape([ours, theirs])
        if tolerance and jnp.issubdtype(theirs.dtype, jnp.inexact):
            scale = float(np.abs(theirs[np.isfinite(theirs)]).max(initial=0))
            np.testing.assert_allclose(ours, theirs, rtol=0, atol=tolerance * scale)
        else:
            np.testing.assert_array_equal(ours, theirs)

    jax.tree.map(compare, found, expected)


def _on_host(leaf):
    is_key = isinstance(leaf, jax.Array) and jnp.issubdtype(leaf.dtype, jax.dtypes.prng_key)
    return np.asarray(jax.random.key_data(leaf) if is_key else leaf)
