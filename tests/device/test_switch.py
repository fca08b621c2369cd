"""The one switch between a CPU's forms and an accelerator's, and the loops that it chooses."""

import chex
import jax
import jax.numpy as jnp
import numpy as np
import pytest

from sarjax._backend.batching import accumulate, each, stored, switched
from sarjax._backend.devices import as_accelerator, on_cpu
from sarjax._backend.threefry import random_words

VALUES = np.arange(12.0, dtype=np.float32).reshape(4, 3)


def test_a_jitted_function_is_traced_once_for_each_side():
    @jax.jit
    @chex.assert_max_traces(2)
    def side():
        return on_cpu()

    for _ in range(2):
        assert side() == (jax.default_backend() == "cpu")
        with as_accelerator():
            assert not side()


def test_no_branch_in_the_source_goes_round_the_switch(pytestconfig):
    files = (pytestconfig.rootpath / "sarjax").rglob("*.py")
    asking = {path.name for path in files if "default_backend" in path.read_text()}
    # The others need the real device: to avoid its deadlock, and to name it in a result.
    assert asking - {"fourier.py", "environment.py"} == {"devices.py"}


@pytest.mark.usefixtures("either_side")
def test_both_sides_loop_sum_and_store_alike():
    def total(values):
        def add(total, rows):
            return total + rows.reshape(-1, 3).sum(0)

        return accumulate(add, jnp.ones(3), lambda row: stored(row) ** 2, values).sum()

    products = jax.jit(lambda values: each(jnp.multiply, values, values[:, 0]))(VALUES)
    np.testing.assert_array_equal(products, VALUES * VALUES[:, :1])
    value, gradient = jax.jit(jax.value_and_grad(total))(VALUES)
    assert value == 3 + np.sum(VALUES**2)
    np.testing.assert_array_equal(gradient, 2 * VALUES)
    assert ("scan" in str(jax.make_jaxpr(total)(VALUES))) == on_cpu()


@pytest.mark.usefixtures("either_side")
def test_each_item_takes_its_own_branch_or_none_and_so_does_its_gradient():
    index, values = np.array([1, 3, 0, 1, 1, 3, 0]), np.arange(1, 8, dtype=np.float32)

    def total(values):
        results = switched(
            jnp.asarray(index), [jnp.square, jnp.negative, jnp.exp], values, [4, 2, 1], 5
        )
        return results.sum(), results

    gradient, results = jax.jit(jax.grad(total, has_aux=True))(values)
    np.testing.assert_array_equal(results, [-1, 0, 9, -4, -5, 0, 49])
    np.testing.assert_array_equal(gradient, [-1, 0, 6, -1, -1, 0, 14])


def test_random_words_are_jaxs_own():
    for key in jax.random.key(7), jax.random.PRNGKey(2**31 - 1):
        np.testing.assert_array_equal(random_words(key, (5, 7)), jax.random.bits(key, (5, 7)))
