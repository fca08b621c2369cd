"""A network, batches and a run small enough to train in a test."""

import os
import signal
import struct
import sys

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx
from tensorboardX.proto.event_pb2 import Event

from sarjax.boxes import Boxes
from sarjax.data.batches import Dataset, as_batch
from sarjax.models.head import STRIDES, UNIFORM_BINS, Predictions
from sarjax.models.layers import Convolution, Projection
from sarjax.training.loop import train
from sarjax.training.optimiser import Schedule

SIDE = 32
SCHEDULE = Schedule(steps=6, learning_rate=0.02, warmup_fraction=0.4, weight_decay=0.5, ema_ramp=2)


class Tiny(nnx.Module):
    """One convolution with batch norm, pooled to each stride."""

    def __init__(self, width=8, seed=0):
        rngs = nnx.Rngs(seed)
        self.stem = Convolution(1, width, 3, rngs=rngs)
        self.head = Projection(width, np.r_[-4, np.zeros(4 * len(UNIFORM_BINS))], rngs=rngs)

    def __call__(self, images):
        features, (batch, side, _, _) = self.stem(images), images.shape
        pooled = [features.reshape(batch, side // s, s, side // s, s, -1) for s in STRIDES]
        levels = [self.head(level.mean((2, 4))) for level in pooled]
        logits = jnp.concatenate([level.reshape(batch, -1, level.shape[-1]) for level in levels], 1)
        distances = logits[..., 1:].reshape(batch, -1, 4, len(UNIFORM_BINS))
        return Predictions(logits[..., :1], distances, (side, side), UNIFORM_BINS)


@jax.jit
def batches(step):
    """Four images, each with from 0 to 8 bright squares."""
    place, count = jax.random.split(jax.random.fold_in(jax.random.key(0), step))
    corners = jax.random.uniform(place, (4, 8, 2), maxval=SIDE - 10)
    valid = jnp.arange(8)[None] < jax.random.randint(count, (4, 1), 0, 9)
    offsets = jnp.arange(SIDE)[None, None, None] - corners[..., None]
    x, y = jnp.unstack((offsets >= 0) & (offsets < 10), axis=2)
    images = (valid[..., None, None] & y[..., None] & x[..., None, :]).any(1)[..., None]
    boxes = jnp.concatenate([corners, corners + 10], axis=-1)
    return as_batch(images.astype(jnp.float32), Boxes(boxes, jnp.zeros((4, 8), int), valid))


class Made(Dataset):
    def __init__(self, function):
        self.function = function

    def batch(self, index):
        return self.function(index)


def run(workdir, source=batches, *, schedule=SCHEDULE, model=None, **options):
    return train(
        model or Tiny(), Made(source), schedule, workdir, **{"checkpoint_every": 3} | options
    )


def logged(workdir, tag):
    """A tag's values by step. A record is its length, a checksum, an event and a checksum."""
    values = {}
    for path in (workdir / "events").iterdir():
        data = path.read_bytes()
        while data:
            (length,) = struct.unpack("<Q", data[:8])
            event, data = Event.FromString(data[12 : 12 + length]), data[16 + length :]
            values.update((event.step, v.simple_value) for v in event.summary.value if v.tag == tag)
    return values


def run_until_killed(workdir, moment):
    """Ends this process during the fifth step, or with the last checkpoint all but written."""

    def source(step):
        if moment == "stepping" and step == 4:
            os.kill(os.getpid(), signal.SIGKILL)
        return batches(step)

    def watch(event, arguments):
        if event == "os.rename" and str(arguments[1]).endswith("checkpoints/6"):
            os.kill(os.getpid(), signal.SIGKILL)

    sys.addaudithook(watch)
    run(workdir, source)


if __name__ == "__main__":
    run_until_killed(*sys.argv[1:])
