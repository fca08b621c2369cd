import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest
from flax import nnx

from sarjax._backend.packing import Layout
from sarjax.errors import InputError
from sarjax.training.optimiser import (
    Schedule,
    adamw,
    ema_decay,
    learning_rates,
    muon,
    optimiser_for,
    orthogonalised,
)


def test_the_rate_rises_linearly_then_follows_a_cosine():
    rates = learning_rates(Schedule(100, learning_rate=1, warmup_fraction=0.1, final_fraction=0.2))
    cosine = 0.2 + 0.8 * (1 + np.cos(np.pi * np.arange(91) / 90)) / 2
    expected = np.r_[np.arange(1, 11) / 11, cosine]
    np.testing.assert_allclose(rates(jnp.arange(101)), expected, rtol=1e-5)


def test_a_single_step_runs_at_the_full_rate():
    assert learning_rates(Schedule(1, learning_rate=0.5))(0) == pytest.approx(0.5)


def test_only_kernels_decay_and_the_gradient_is_clipped_as_a_whole():
    optimiser = adamw(Schedule(1, learning_rate=0.1, weight_decay=0.5, clip_norm=5))
    parameters = jnp.full(1, 2.0), jnp.full(1, 2.0)
    gradients = jnp.full(1, 30.0), jnp.full(1, 40.0)
    updates, state = optimiser.update(gradients, optimiser.init(parameters), parameters)
    # Adam's first update is the rate times the gradient's sign.
    np.testing.assert_allclose(np.ravel(updates), [-0.1 * (1 + 0.5 * 2), -0.1], rtol=1e-4)
    np.testing.assert_allclose(np.ravel(optax.tree.get(state, "mu")), [0.3, 0.4], rtol=1e-5)


@pytest.mark.slow
def test_muon_moves_each_kernel_alike_along_all_its_singular_directions():
    shapes = [(3, 3, 4, 8), (1, 1, 6, 16), (3, 3, 4, 8)]
    random = np.random.default_rng(0)
    layers = [random.normal(size=s).reshape(-1, s[-1]) * np.geomspace(1, 20, s[-1]) for s in shapes]
    gradients = jnp.concatenate([layer.ravel() for layer in layers]), jnp.full(1, 3.0)
    parameters = jnp.ones_like(gradients[0]), jnp.ones(1)
    optimiser = muon(Schedule(1, learning_rate=0.1, weight_decay=0.5), shapes)
    (kernels, bias), _ = optimiser.update(gradients, optimiser.init(parameters), parameters)
    np.testing.assert_allclose(bias, -0.1, rtol=1e-3)
    moves = np.split(-np.asarray(kernels) / 0.1 - 0.5, np.cumsum([x.size for x in layers])[:-1])
    for layer, move in zip(layers, moves, strict=True):
        u, _, vt = np.linalg.svd(layer, full_matrices=False)
        along = u.T @ move.reshape(layer.shape) @ vt.T / (0.2 * np.sqrt(max(layer.shape)))
        np.testing.assert_allclose(along, np.diag(np.diag(along)), atol=1e-3)
        assert 0.65 < np.diag(along).min() <= np.diag(along).max() < 1.25


@pytest.mark.parametrize("steps", [30, 1000, 100_000])
def test_the_average_forgets_the_random_start_and_lags_by_a_twentieth_of_the_run(steps):
    schedule = Schedule(steps)
    average = 1e9
    for step in range(steps):
        if step % max(step // 100, 1) == 0:
            keep = float(ema_decay(schedule, jnp.int32(step)))
        average = keep * average + (1 - keep) * step
    assert steps - 1 - average == pytest.approx((steps - 1) / 20, rel=0.02)


@pytest.mark.parametrize(
    ("field", "value"),
    [
        ("steps", 0),
        ("steps", 2.5),
        ("learning_rate", float("nan")),
        ("warmup_fraction", 1),
        ("final_fraction", 2),
        ("weight_decay", -1),
        ("clip_norm", 0),
        ("ema_decay", 1),
        ("ema_ramp", 0),
        ("optimiser", "adam"),
        ("decay", "step"),
        ("accumulate", 0),
        ("momentum", 1),
        ("loss_scale", 0),
    ],
)
def test_a_bad_setting_is_named(field, value):
    with pytest.raises(InputError, match=f"^{field} is"):
        Schedule(**{"steps": 10, field: value})


def test_the_rate_rises_and_then_falls_in_straight_lines():
    rates = learning_rates(Schedule(100, 1.0, 0.2, final_fraction=0.2, decay="linear"))
    np.testing.assert_allclose(rates(jnp.array([0, 20, 60, 100])), [1 / 21, 1, 0.6, 0.2], rtol=1e-5)


def test_sgd_sums_more_steps_as_it_warms_up_and_follows_nesterov():
    schedule = Schedule(
        24, 0.1, 0.25, weight_decay=0.3, clip_norm=2, optimiser="sgd", decay="linear", accumulate=4
    )
    gradients = np.random.default_rng(0).normal(size=(24, 2)).astype(np.float32)
    optimiser = optimiser_for(schedule, Layout.of(nnx.Sequential()))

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
        np.testing.assert_allclose(ours[index], weights, atol=1e-5)


@pytest.mark.parametrize("rank", [0, 1])
def test_muon_stays_bounded_for_a_kernel_of_low_rank(rank):
    random = np.random.default_rng(0)
    kernel = random.normal(size=(2304, rank)) @ random.normal(size=(rank, 256))
    (made,) = jax.jit(orthogonalised)(kernel[None].astype(np.float32))
    values = np.linalg.svd(made, compute_uv=False)
    assert 0.65 * rank <= values[0] <= 1.25 * rank and values[1] < 0.01
