import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest
from numpy.testing import assert_allclose

from sarjax.errors import InputError
from sarjax.training.optimiser import Schedule, learning_rates, optimiser_for


def test_the_rate_rises_and_then_falls_in_straight_lines():
    rates = learning_rates(Schedule(100, 1.0, 0.2, final_fraction=0.2, decay="linear"))
    assert_allclose(rates(jnp.array([0, 20, 60, 100])), [1 / 21, 1, 0.6, 0.2], rtol=1e-5)


def test_sgd_sums_more_steps_as_it_warms_up_and_follows_nesterov():
    schedule = Schedule(
        24, 0.1, 0.25, weight_decay=0.3, clip_norm=2, optimiser="sgd", decay="linear", accumulate=4
    )
    gradients = np.random.default_rng(0).normal(size=(24, 2)).astype(np.float32)
    optimiser = optimiser_for(schedule)

    def step(carry, gradient):
        updates, state = optimiser.update(tuple(gradient), carry[1], carry[0])
        pair = optax.apply_updates(carry[0], updates)
        return (pair, state), jnp.stack(pair)

    start = jnp.float32(1), jnp.float32(1)
    _, ours = jax.lax.scan(step, (start, optimiser.init(start)), gradients)

    # Updates gather round(1 + 3 step / 6) steps: 1, 2, 2, 4, and 4 from then on.
    due, weights, velocity, total = (0, 2, 4, 8, 12, 16, 20), np.ones(2), 0, 0
    for index, gradient in enumerate(gradients):
        total = total + gradient
        if index in due:
            total = total * min(1, 2 / np.linalg.norm(total)) + [0.3, 0] * weights
            velocity = 0.9 * velocity + total
            weights = weights - float(learning_rates(schedule)(index)) * (total + 0.9 * velocity)
            total = 0
        assert_allclose(ours[index], weights, atol=1e-5)


@pytest.mark.parametrize(
    "change",
    [
        {"optimiser": "adam"},
        {"decay": "step"},
        {"accumulate": 0},
        {"momentum": 1},
        {"loss_scale": 0},
    ],
)
def test_a_bad_setting_is_refused_by_name(change):
    with pytest.raises(InputError, match=f"{next(iter(change))} is"):
        Schedule(10, **change)
