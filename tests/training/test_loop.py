import dataclasses
import io
import json
import os
import shutil
import signal
import subprocess
import sys

import chex
import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest
import tiny_run
from agreement import assert_same
from flax import nnx
from tiny_run import SCHEDULE, Tiny, batches, logged, run

from sarjax._backend.packing import Layout
from sarjax.data.batches import targets_of
from sarjax.detection.losses import LossSettings, detection_loss
from sarjax.errors import InputError
from sarjax.models.layers import MOMENTUM
from sarjax.models.operations import convolve
from sarjax.training import checkpoints
from sarjax.training.optimiser import learning_rates
from sarjax.training.step import statistics_momentum, step_function


@pytest.fixture(scope="module")
def whole(tmp_path_factory):
    """The folder and result of six steps without a break."""
    workdir = tmp_path_factory.mktemp("whole")
    return workdir, run(workdir, log_every=1)


@pytest.fixture
def compiled():
    """The names of the programs compiled so far in this test."""
    names = []

    def listen(event, duration, fun_name="", **_):
        if event.endswith("backend_compile_duration"):
            names.append(fun_name)

    jax.monitoring.register_event_duration_secs_listener(listen)
    yield names
    jax.monitoring.unregister_event_duration_listener(listen)


def state_of(workdir):
    return checkpoints.restore(workdir, Layout.of(Tiny())).state


def kept(workdir):
    return sorted(path.name for path in (workdir / "checkpoints").iterdir())


@pytest.mark.slow
def test_the_packed_step_equals_one_taken_array_by_array(whole):
    model, rates = Tiny(), learning_rates(SCHEDULE)
    decays = jax.tree.map(lambda leaf: leaf.ndim > 1, nnx.as_pure(nnx.state(model, nnx.Param)))
    adamw = optax.adamw(rates, weight_decay=SCHEDULE.weight_decay, mask=lambda _: decays)
    optimiser = nnx.Optimizer(
        model, optax.chain(optax.clip_by_global_norm(10), adamw), wrt=nnx.Param
    )

    @nnx.jit
    def take_step(model, optimiser, batch):
        loss, gradients = nnx.value_and_grad(
            lambda model: detection_loss(model(batch["image"]), targets_of(batch)).total
        )(model)
        optimiser.update(model, gradients)
        return loss

    initial = average = jax.tree.map(np.array, nnx.state(model))
    losses = {}
    for step in range(6):
        losses[step + 1] = float(take_step(model, optimiser, batches(step)))
        now, left = jax.tree.map(np.array, nnx.state(model)), MOMENTUM ** (step + 1)
        for name in "mean", "variance":
            statistic, start = now["stem"]["norm"][name], initial["stem"]["norm"][name]
            statistic.set_value((statistic.get_value() - left * start.get_value()) / (1 - left))
        average = optax.incremental_update(now, average, 2 / (step + 2))

    workdir, result = whole
    assert logged(workdir, "train/loss") == pytest.approx(losses, rel=1e-4)
    chex.assert_trees_all_close(nnx.state(result.model), average, atol=1e-4)
    assert (result.step, result.finished) == (6, True)
    assert result.model.stem.norm.use_running_average


@pytest.mark.slow
@pytest.mark.parametrize("moment", ["stepping", "saving"])
def test_a_killed_run_resumes_exactly_from_its_last_whole_checkpoint(tmp_path, whole, moment):
    command = [sys.executable, tiny_run.__file__, "relative", moment]
    killed = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    workdir = tmp_path / "relative"
    assert killed.returncode == -signal.SIGKILL, killed.stderr
    assert killed.stdout == ""
    assert all(line.startswith("training: step") for line in killed.stderr.splitlines())
    assert any((workdir / "checkpoints").glob("6?*")) == (moment == "saving")
    assert checkpoints.latest_model(nnx.eval_shape(Tiny), workdir)[1] == 3

    asked = []
    run(workdir, lambda step: asked.append(int(step)) or batches(step), model=Tiny(seed=1))
    assert asked == [3, 4, 5]
    assert kept(workdir) == ["3", "6"]
    assert_same(state_of(workdir), state_of(whole[0]), 1e-3)


@pytest.mark.slow
def test_twenty_steps_and_a_resume_compile_once_and_learn(tmp_path, compiled):
    options = {"schedule": dataclasses.replace(SCHEDULE, steps=20), "checkpoint_every": 8}
    first = run(tmp_path, time_limit_s=0, **options)
    assert (first.step, first.finished) == (1, False)
    assert sum("train_step" in name for name in compiled) == 1
    compiled.clear()
    second = run(tmp_path, **options)
    assert compiled == []
    assert (second.step, second.finished) == (20, True)
    assert second.seconds > first.seconds > 0
    assert kept(tmp_path) == ["16", "20"]
    losses = logged(tmp_path, "train/loss")
    assert losses[8] > losses[16] > losses[20]


def test_a_finished_run_returns_its_model_without_compiling(whole, compiled):
    workdir, result = whole
    model = nnx.eval_shape(Tiny)
    compiled.clear()
    again = run(workdir, lambda step: pytest.fail("asked for a batch"), model=model)
    assert compiled == []
    assert (again.step, again.finished, again.seconds) == (6, True, result.seconds)
    chex.assert_trees_all_equal(nnx.state(again.model), nnx.state(result.model))


def test_validation_sees_the_average_and_a_log_file_gets_plain_lines(tmp_path, capsys):
    model, seen = Tiny(), []
    result = run(
        tmp_path, model=model, name="chips", validate=lambda m: seen.append(m) or {"map50": 0.5}
    )
    chex.assert_trees_all_equal(nnx.state(seen[-1]), nnx.state(result.model))
    chex.assert_trees_all_equal(nnx.state(model), nnx.state(Tiny()))
    assert logged(tmp_path, "validation/map50") == {3: 0.5, 6: 0.5}
    out, err = capsys.readouterr()
    assert out == ""
    assert "\r" not in err
    assert err.splitlines()[2].startswith("chips: step 6/6")
    assert err.splitlines()[3:] == ["chips: validation at step 6: map50 0.500"]


def test_a_terminal_gets_a_bar(tmp_path, monkeypatch):
    terminal = type("Terminal", (io.StringIO,), {"isatty": lambda self: True})()
    monkeypatch.setattr(sys, "stderr", terminal)
    run(tmp_path)
    assert "\rtraining: 100%" in terminal.getvalue()


def test_a_loss_that_is_not_finite_stops_the_run_and_spares_the_checkpoint(tmp_path):
    def poisoned(step):
        batch = batches(step)
        return batch | {"image": batch["image"] * (jnp.nan if step == 5 else 1.0)}

    with pytest.raises(InputError, match=r"not finite. The checkpoint of step 3 is kept"):
        run(tmp_path, poisoned)
    assert int(state_of(tmp_path).step) == 3
    chex.assert_tree_all_finite(state_of(tmp_path))


def test_a_checkpoint_whose_next_loss_is_not_finite_is_set_aside(tmp_path):
    def poisoned(step):
        batch = batches(step)
        return batch | {"image": batch["image"] * (jnp.nan if step == 4 else 1.0)}

    with pytest.raises(InputError, match="checkpoint of step 2 is kept"):
        run(tmp_path, poisoned, checkpoint_every=2)
    assert kept(tmp_path) == ["2"] and (tmp_path / "diverged-4").is_dir()


def squares(model, batch):
    """Far quicker to compile than YOLO's loss."""
    return jnp.square(model.head(model.stem(batch["image"]))).mean()


def test_a_frozen_layer_keeps_its_weights_and_statistics_while_the_rest_learn(tmp_path):
    before, schedule = Tiny(), dataclasses.replace(SCHEDULE, frozen=("stem",))
    after = run(tmp_path, schedule=schedule, loss=squares, checkpoint_every=6).model
    chex.assert_trees_all_equal(nnx.state(after.stem), nnx.state(before.stem))
    assert np.abs(after.head.kernel[...] - before.head.kernel[...]).max() > 0.01


def test_pretrained_statistics_move_by_their_momentum_and_missing_ones_are_replaced(tmp_path):
    model = Tiny()
    model.stem.norm.mean[...] = jnp.full(8, 5.0)
    features = np.asarray(convolve(batches(0)["image"], model.stem.kernel[...])).reshape(-1, 8)
    norm = run(tmp_path, model=model, loss=squares, pretrained=True, time_limit_s=0).model.stem.norm
    expected = MOMENTUM * 5 + (1 - MOMENTUM) * features.mean(0)
    np.testing.assert_allclose(norm.mean[...], expected, rtol=1e-3)
    np.testing.assert_allclose(norm.variance[...], features.var(0, ddof=1), rtol=1e-2)


def test_ctrl_c_keeps_the_last_checkpoint_and_frees_the_folder(tmp_path):
    def interrupted(step):
        if step == 4:
            raise KeyboardInterrupt
        return batches(step)

    with pytest.raises(KeyboardInterrupt):
        run(tmp_path, interrupted)
    assert checkpoints.latest_step(tmp_path) == 3
    assert run(tmp_path).finished


def test_two_runs_cannot_share_a_folder(tmp_path):
    with checkpoints.exclusive(tmp_path), pytest.raises(InputError, match="Another run"):
        run(tmp_path)


def test_a_missing_foreign_damaged_or_newer_checkpoint_is_refused(tmp_path, whole):
    with pytest.raises(InputError, match="holds no checkpoint"):
        checkpoints.latest_model(Tiny(), tmp_path)
    shutil.copytree(whole[0], tmp_path, dirs_exist_ok=True)
    with pytest.raises(InputError, match="holds another network"):
        run(tmp_path, model=Tiny(width=4))

    last = tmp_path / "checkpoints" / "6"
    for path in filter(os.path.isfile, (last / "state").rglob("d/*")):
        path.write_bytes(b"")
    with pytest.raises(InputError, match=r"Cannot read the checkpoint .*6\. Move"):
        run(tmp_path)
    (last / "run" / "metadata").write_text(json.dumps({"version": 2}))
    with pytest.raises(InputError, match="format version 2"):
        run(tmp_path)


@pytest.mark.parametrize("field", ["checkpoint_every", "log_every"])
def test_an_interval_of_no_steps_is_refused(tmp_path, field):
    with pytest.raises(InputError, match=field):
        run(tmp_path, **{field: 0})


@pytest.mark.slow
def test_a_step_moves_nothing_between_the_host_and_the_device(whole):
    model, batch = Tiny(), batches(0)
    layout = Layout.of(model)
    step = step_function(
        layout, SCHEDULE, LossSettings(), statistics_momentum(model, layout), False
    )
    state, on_host = (
        jax.device_put(jax.tree.map(np.array, state_of(whole[0]))),
        jax.device_get(batch),
    )
    with jax.transfer_guard("disallow"):
        for _ in range(3):
            state, _ = step(state, batch)
        with pytest.raises(jax.errors.JaxRuntimeError, match="Disallowed host-to-device"):
            step(state, on_host)
    assert state.step == SCHEDULE.steps + 3
