"""YOLOv8's blocks: the C2f stage and spatial pyramid pooling."""

from collections.abc import Callable

import jax.numpy as jnp
from flax import nnx

from sarjax.models.layers import Convolution
from sarjax.models.operations import FeatureMap, max_pool

Layer = Callable[[FeatureMap], FeatureMap]

# Called as `block(inputs, outputs, depth, shortcut=..., side=..., rngs=...)`, as `C2f` is. `side`
# is that of the block's map when the image has the architecture's `nominal_side`.
Block = Callable[..., Layer]


class Bottleneck(nnx.Module):
    """Two 3 x 3 convolutions, added to their input if there is a shortcut."""

    def __init__(self, channels: int, *, shortcut: bool, rngs: nnx.Rngs) -> None:
        self.first = Convolution(channels, channels, 3, rngs=rngs)
        self.second = Convolution(channels, channels, 3, rngs=rngs)
        self.shortcut = shortcut

    def __call__(self, features: FeatureMap) -> FeatureMap:
        result = self.second(self.first(features))
        return features + result if self.shortcut else result


class C2f(nnx.Module):
    """YOLOv8's cross-stage partial block: split, run a chain of bottlenecks, concatenate, merge."""

    def __init__(
        self,
        inputs: int,
        outputs: int,
        depth: int,
        *,
        shortcut: bool,
        side: int = 1,
        rngs: nnx.Rngs,
    ) -> None:
        half = outputs // 2
        self.split = Convolution(inputs, 2 * half, rngs=rngs)
        self.chain = nnx.List([self.link(i, half, shortcut, side, rngs) for i in range(depth)])
        self.merge = Convolution((2 + depth) * half, outputs, rngs=rngs)

    def link(self, index: int, channels: int, shortcut: bool, side: int, rngs: nnx.Rngs) -> Layer:
        """Build one bottleneck of the chain. Override it to use another kind."""
        return Bottleneck(channels, shortcut=shortcut, rngs=rngs)

    def __call__(self, features: FeatureMap) -> FeatureMap:
        parts = list(jnp.split(self.split(features), 2, axis=-1))
        for link in self.chain:
            parts.append(link(parts[-1]))
        return self.merge(jnp.concatenate(parts, axis=-1))


class PyramidPooling(nnx.Module):
    """SPPF: features beside their maxima over 5, 9 and 13 pixels, from pooling three times."""

    def __init__(self, channels: int, *, rngs: nnx.Rngs) -> None:
        self.narrow = Convolution(channels, channels // 2, rngs=rngs)
        self.merge = Convolution(4 * (channels // 2), channels, rngs=rngs)

    def __call__(self, features: FeatureMap) -> FeatureMap:
        parts = [self.narrow(features)]
        for _ in range(3):
            parts.append(max_pool(parts[-1], 5))
        return self.merge(jnp.concatenate(parts, axis=-1))
