"""A user's own module, loss and optax transformation, through the one loop."""

import dataclasses
import json

import chex
import jax
import jax.numpy as jnp
import labelled
import numpy as np
import optax
import pytest
from flax import nnx
from tiny_run import Made, logged

import sarjax
from sarjax.cli.main import main
from sarjax.errors import InputError
from sarjax.models.parts import OWN, Own
from sarjax.training import loop
from sarjax.training.optimiser import Schedule, learning_rates

pytestmark = pytest.mark.unoptimised

SCHEDULE = Schedule(steps=4, learning_rate=0.05, ema_decay=0)
CONFIG = """
import optax
from flax import nnx
from ml_collections import ConfigDict


class Counter(nnx.Module):
    def __init__(self, width, rngs):
        self.layers = nnx.Sequential(
            nnx.Conv(1, width, (3, 3), 4, rngs=rngs), nnx.relu, nnx.Dropout(0.2, rngs=rngs)
        )

    def __call__(self, images):
        return self.layers(images).mean((1, 2, 3))


def loss(model, batch):
    error = model(batch["image"]) - batch["valid"].sum(1)
    return (error**2).mean(), {"error": abs(error)}


def get_config():
    return ConfigDict(
        {
            "data": {"root": ROOT, "records": False},
            "size": 64,
            "batch": 2,
            "epochs": 2,
            "model": {"build": Counter, "width": 4},
            "loss": loss,
            "schedule": {"optimiser": optax.chain(optax.clip(1.0), optax.lion(0.01))},
        }
    )
"""


class Odd(nnx.Module):
    """Dropout, Flax's batch norm, a complex parameter, an integer state and a bare array."""

    def __init__(self, rngs):
        self.linear, self.norm = nnx.Linear(3, 4, rngs=rngs), nnx.BatchNorm(4, rngs=rngs)
        self.dropout = nnx.Dropout(0.5, rngs=rngs)
        self.phasor = nnx.Param(jnp.full(4, 1 + 0.5j))
        self.calls, self.offset = nnx.Variable(jnp.zeros((), int)), jnp.ones(4)

    def __call__(self, values):
        self.calls[...] += 1
        hidden = self.dropout(self.norm(self.linear(values))) + self.offset[None]
        return jnp.abs((hidden * self.phasor[...][None]).sum(1) - 1j)


def squared(model, batch):
    return jnp.mean((model(batch["x"]) - batch["x"][:, 0]) ** 2)


def batches(index):
    return {"x": jnp.asarray(np.random.default_rng(index).normal(size=(8, 3)), jnp.float32)}


def trained(model, optimiser, workdir, **options):
    schedule = dataclasses.replace(SCHEDULE, optimiser=Own("test:optimiser", value=optimiser))
    return loop.train(model, Made(batches), schedule, workdir, loss=squared, log_every=1, **options)


def numbers(model):
    return nnx.as_pure(nnx.state(model, nnx.Not(nnx.RngKey)))


@pytest.mark.slow
@pytest.mark.parametrize(
    "optimiser", [optax.lamb, optax.noisy_sgd(0.05, key=0)], ids=["lamb", "noisy"]
)
def test_a_stopped_run_ends_where_a_plain_nnx_loop_does(optimiser, tmp_path):
    model = Odd(nnx.Rngs(0))
    made = optimiser(learning_rates(SCHEDULE)) if callable(optimiser) else optimiser
    plain = nnx.Optimizer(model, made, wrt=nnx.Param)

    @nnx.jit
    def step(model, plain, batch):
        loss, gradients = nnx.value_and_grad(squared)(model, batch)
        plain.update(model, jax.tree.map(jnp.conj, gradients))
        return loss

    losses = {index + 1: float(step(model, plain, batches(index))) for index in range(4)}
    assert not trained(Odd(nnx.Rngs(0)), optimiser, tmp_path, time_limit_s=0).finished
    result = trained(Odd(nnx.Rngs(1)), optimiser, tmp_path)
    assert logged(tmp_path, "train/loss") == pytest.approx(losses, rel=1e-4)
    assert result.model.calls[...] == 4 and result.model.dropout.deterministic
    # Batch norm removes the bias, whose gradient is therefore rounding, which LAMB would amplify.
    for network in model, result.model:
        del network.linear.bias, network.norm.mean
    chex.assert_trees_all_close(numbers(result.model), numbers(model), atol=1e-4)


@pytest.mark.slow
def test_a_line_search_gets_the_loss_that_it_asks_for(tmp_path):
    def error(model, batch):
        return jnp.mean((model(batch["x"])[:, 0] - batch["x"][:, 0]) ** 2)

    schedule = Schedule(8, ema_decay=0, optimiser=Own("test:lbfgs", value=optax.lbfgs()))
    model, same = nnx.Linear(3, 1, rngs=nnx.Rngs(0)), Made(lambda _: batches(0))
    result = loop.train(model, same, schedule, tmp_path, loss=error)
    np.testing.assert_allclose(result.model.kernel[...].ravel(), [1, 0, 0], atol=1e-2)


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    home = tmp_path_factory.mktemp("own")
    (home / "mine.py").write_text(f"ROOT = {str(labelled.yolo(home / 'data'))!r}\n{CONFIG}")
    command = ["train", "--config", str(home / "mine.py"), "--workdir", str(home / "run")]
    assert main([*command, "--time-limit", "0"]) == main(command) == 0
    return home


@pytest.mark.slow
def test_a_config_file_trains_scores_and_reads_back_its_own_model(home):
    model, record = sarjax.read_model(home / "run")
    assert type(model).__name__ == "Counter" and record["steps"] == 7
    assert logged(home / "run", "train/error").keys() == {1, 7}
    batches = sarjax.dataset(home / "mine.py", split="test", batch=3)
    error = abs(model(batches[0]["image"]) - batches[0]["valid"].sum(1)).mean()
    by_weights = sarjax.evaluate_weights(home / "run", home / "mine.py")
    for scores in sarjax.evaluate_run(home / "run"), by_weights:
        assert scores["examples"] == 3 and scores["error"] == pytest.approx(float(error), rel=1e-2)
    assert sarjax.describe(home / "mine.py")["network"]["parameters"] == 40
    with pytest.raises(InputError, match=r"model\.width = 4, and this config has 8"):
        sarjax.train(sarjax.load_config(home / "mine.py", {"model.width": 8}), home / "run")


@pytest.mark.slow
def test_a_stored_run_names_its_code_but_never_runs_it(home, monkeypatch, capsys):
    for name in [name for name in OWN if name.startswith("mine:")]:
        monkeypatch.delitem(OWN, name)
    command = ["evaluate", "--weights", str(home / "run"), "--json"]
    command.append(f"--config.data.root={home / 'data'}")
    assert main(command) == 2 and "--parts" in capsys.readouterr().err
    assert main([*command, "--parts", str(home / "mine.py")]) == 0
    assert json.loads(capsys.readouterr().out)["loss"] > 0


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"model": lambda: None}, "unexpected keyword argument 'rngs'"),
        ({"model": lambda rngs: 3}, "it made a int"),
        ({"model": "Counter"}, "an NNX class"),
        ({"schedule": {"steps": 1, "optimiser": "lion"}}, "one of optax's"),
        ({"schedule": {}}, "schedule.steps"),
        ({"lsos": squared}, "Did you mean loss"),
    ],
)
def test_a_mistake_in_own_parts_is_named_before_the_folder_is_made(changes, words, tmp_path):
    config = {"regimes": "short_cpi", "model": Odd, "loss": squared, "schedule": {"steps": 1}}
    with pytest.raises(InputError, match=words):
        sarjax.train(config | changes, tmp_path / "run")
    assert not any(tmp_path.iterdir())
