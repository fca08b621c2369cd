"""Attention: gates between 0 and 1 that reweight a feature map's channels or pixels."""

from collections.abc import Callable

import jax
import jax.numpy as jnp
from flax import nnx

from sarjax.models.blocks import Layer
from sarjax.models.layers import BatchNorm, Linear
from sarjax.models.operations import FeatureMap

# Called as `attention(channels, rngs=...)`.
Attention = Callable[..., Layer]


class NoAttention(nnx.Module):
    """Leaves the features as they are."""

    def __init__(self, channels: int, *, rngs: nnx.Rngs) -> None:
        pass

    def __call__(self, features: FeatureMap) -> FeatureMap:
        return features


class Excitation(nnx.Module):
    """A logit for each channel from a summary of all of them: W1 relu(W0 summary)."""

    def __init__(self, channels: int, ratio: int, *, rngs: nnx.Rngs) -> None:
        hidden = max(channels // ratio, 1)
        self.narrow = Linear(channels, hidden, rngs=rngs)
        self.widen = Linear(hidden, channels, rngs=rngs)

    def __call__(self, summary: FeatureMap) -> FeatureMap:
        return self.widen(jax.nn.relu(self.narrow(summary)))


class SqueezeExcite(nnx.Module):
    """SE: F sigmoid(MLP(mean F)), with the mean taken over pixels."""

    def __init__(self, channels: int, ratio: int = 16, *, rngs: nnx.Rngs) -> None:
        self.excite = Excitation(channels, ratio, rngs=rngs)

    def __call__(self, features: FeatureMap) -> FeatureMap:
        return features * jax.nn.sigmoid(self.excite(features.mean((1, 2), keepdims=True)))


class Cbam(nnx.Module):
    """The convolutional block attention module: a gate on channels, then one on pixels.

    F' = F sigmoid(MLP(mean F) + MLP(max F)),        pooling over pixels
    F'' = F' sigmoid(conv([mean F', max F'])),       pooling over channels
    """

    def __init__(self, channels: int, ratio: int = 16, size: int = 7, *, rngs: nnx.Rngs) -> None:
        self.excite = Excitation(channels, ratio, rngs=rngs)
        self.locate = Linear(2, 1, size, rngs=rngs)

    def __call__(self, features: FeatureMap) -> FeatureMap:
        mean, peak = features.mean((1, 2), keepdims=True), features.max((1, 2), keepdims=True)
        features = features * jax.nn.sigmoid(self.excite(mean) + self.excite(peak))
        summary = jnp.stack([features.mean(-1), features.max(-1)], axis=-1)
        return features * jax.nn.sigmoid(self.locate(summary))


class AxisGate(nnx.Module):
    """sigmoid(norm(conv([max F, mean F]))), pooling over one axis and convolving the other two."""

    def __init__(self, axis: int, size: int, *, rngs: nnx.Rngs) -> None:
        self.locate = Linear(2, 1, size, rngs=rngs)
        self.norm = BatchNorm(1)
        self.axis = axis

    def __call__(self, features: FeatureMap) -> FeatureMap:
        summary = jnp.stack([features.max(self.axis), features.mean(self.axis)], axis=-1)
        gate = jax.nn.sigmoid(self.norm(self.locate(summary)))
        return jnp.expand_dims(gate[..., 0], self.axis)


class Triplet(nnx.Module):
    """Triplet attention: F times the mean of three gates, pooling rows, columns and channels."""

    def __init__(self, channels: int, size: int = 7, *, rngs: nnx.Rngs) -> None:
        self.gates = nnx.List([AxisGate(axis, size, rngs=rngs) for axis in (1, 2, 3)])

    def __call__(self, features: FeatureMap) -> FeatureMap:
        rows, columns, channels = (gate(features) for gate in self.gates)
        return features * (rows + columns + channels) / 3


ATTENTION: dict[str, Attention] = {
    "none": NoAttention,
    "se": SqueezeExcite,
    "cbam": Cbam,
    "triplet": Triplet,
}
