"""What sarjax's own Muon, batch norm and parameter packing gain over the libraries' parts.

    python experiments/twins.py

Each pair works on YOLOv8n with a batch of chips, and takes turns. A ratio above 1 favours sarjax.
Compiling is timed at the first call, tracing included, with no compilation cache.
"""

import argparse
import functools
import time
from collections.abc import Iterator

import jax
import jax.numpy as jnp
import numpy as np
import optax
from flax import nnx

from sarjax._backend.packing import Layout
from sarjax.analysis.benchmark import machine
from sarjax.analysis.workloads.timing import Job, time_in_turns
from sarjax.analysis.workloads.training import training_job
from sarjax.data.batches import Batch
from sarjax.models import layers
from sarjax.models.losses import LossSettings
from sarjax.models.yolo import Architecture, Yolo
from sarjax.runtime import tune_process
from sarjax.training.optimiser import Schedule, learning_rates, optimiser_for
from sarjax.training.step import measure

SCHEDULE, LOSS = Schedule(steps=10_000), LossSettings()


def network() -> Yolo:
    return Yolo(Architecture(channels=3, classes=2), rngs=nnx.Rngs(0))


def chips(count: int, side: int) -> Batch:
    image = np.random.default_rng(0).random((count, side, side, 3), np.float32)
    boxes = np.tile(side * np.float32([0.3, 0.2, 0.6, 0.8]), (count, 1, 1))
    labels, valid = np.zeros((count, 1), int), np.ones((count, 1), bool)
    return jax.device_put({"image": image, "boxes": boxes, "labels": labels, "valid": valid})


def update_job(optimiser: optax.GradientTransformation, parameters: object) -> Job:
    """One update, with the parameters standing for their own gradient."""
    parameters = jax.device_put(parameters)
    state = jax.jit(optimiser.init)(parameters)
    return functools.partial(jax.jit(optimiser.update), parameters, state, parameters)


def muon_updates() -> tuple[Job, Job]:
    """Both take a kernel as a matrix with a column for each output, and the rest by Adam."""
    model = network()
    layout = Layout.of(model)
    own = optimiser_for(Schedule(SCHEDULE.steps, optimiser="muon"), layout)
    arrays = map(np.asarray, jax.tree.leaves(nnx.state(model, nnx.Param)))
    matrices = [each.reshape(-1, each.shape[-1]) if each.ndim > 1 else each for each in arrays]
    theirs = optax.chain(
        optax.clip_by_global_norm(SCHEDULE.clip_norm),
        optax.contrib.muon(learning_rates(SCHEDULE), weight_decay=SCHEDULE.weight_decay),
    )
    return update_job(own, layout.pack(model, np)[0][:2]), update_job(theirs, matrices)


def with_flax_norms(model: Yolo) -> Yolo:
    options = {"momentum": layers.MOMENTUM, "epsilon": layers.EPSILON, "rngs": nnx.Rngs(0)}
    for _, module in list(nnx.iter_modules(model)):
        if isinstance(module, layers.Convolution):
            module.norm = nnx.BatchNorm(module.kernel.shape[-1], **options)
    return model


def plain_step(model: Yolo, batch: Batch) -> Job:
    """The same clipping, AdamW and EMA, array by array. The module is split once, outside `jit`,
    which is the fast form that Flax recommends.
    """
    graph, parameters, rest = nnx.split(model, nnx.Param, ...)
    decays = functools.partial(jax.tree.map, lambda array: array.ndim > 1)
    optimiser = optax.chain(
        optax.clip_by_global_norm(SCHEDULE.clip_norm),
        optax.adamw(learning_rates(SCHEDULE), weight_decay=SCHEDULE.weight_decay, mask=decays),
    )
    state = parameters, rest, (parameters, rest), optimiser.init(parameters)
    leaves, tree = jax.tree.flatten(jax.tree.map(jnp.array, state))

    @functools.partial(jax.jit, donate_argnums=0)
    def step(leaves: list[jax.Array], batch: Batch) -> tuple[list[jax.Array], jax.Array]:
        parameters, rest, average, moments = tree.unflatten(leaves)

        def objective(parameters: nnx.State) -> tuple[jax.Array, nnx.State]:
            model = nnx.merge(graph, parameters, rest, copy=True)
            return measure(LOSS, model, batch)[0], nnx.state(model, nnx.Not(nnx.Param))

        (loss, after), gradients = jax.value_and_grad(objective, has_aux=True)(parameters)
        updates, moments = optimiser.update(gradients, moments, parameters)
        weights = optax.apply_updates(parameters, updates), after
        average = optax.incremental_update(weights, average, 1 - SCHEDULE.ema_decay)
        return jax.tree.leaves((*weights, average, moments)), loss

    def job() -> jax.Array:
        leaves[:], loss = step(leaves, batch)
        return loss

    return job


def pairs(batch: Batch) -> Iterator[tuple[str, Job, Job]]:
    yield "Muon's update, against optax.contrib.muon", *muon_updates()
    own = training_job(network(), SCHEDULE, LOSS, batch)
    flax_norms = training_job(with_flax_norms(network()), SCHEDULE, LOSS, batch)
    yield "A step, against one with nnx.BatchNorm", own, flax_norms
    yield "A step, against one with unpacked parameters", own, plain_step(network(), batch)


@functools.cache
def first_call_s(job: Job) -> float:
    start = time.perf_counter()
    jax.block_until_ready(job())
    return time.perf_counter() - start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--batch", type=int, default=32)
    parser.add_argument("--side", type=int, default=96)
    parser.add_argument("--repeats", type=int, default=15)
    options = parser.parse_args()
    tune_process()
    jax.config.update("jax_enable_compilation_cache", False)
    print(machine("jax", "flax", "optax"))
    for name, own, theirs in pairs(chips(options.batch, options.side)):
        first = first_call_s(own), first_call_s(theirs)
        ours, library = time_in_turns({"own": own, "theirs": theirs}, options.repeats).values()
        print(
            f"{name}: {1e3 * ours:.1f} and {1e3 * library:.1f} ms, ratio {library / ours:.2f}; "
            f"compiling {first[0]:.1f} and {first[1]:.1f} s, ratio {first[1] / first[0]:.2f}",
            flush=True,
        )


if __name__ == "__main__":
    main()
