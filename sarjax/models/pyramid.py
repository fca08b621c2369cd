"""The backbone that makes a feature pyramid and the neck that mixes its levels.

A pyramid is the maps P3, P4 and P5, at 1/8, 1/16 and 1/32 of the image's size.
"""

from collections.abc import Sequence

import jax.numpy as jnp
from flax import nnx

from sarjax.models.attention import Attention, NoAttention
from sarjax.models.blocks import Block, C2f, PyramidPooling
from sarjax.models.layers import Convolution
from sarjax.models.operations import FeatureMap, upsample

Pyramid = tuple[FeatureMap, FeatureMap, FeatureMap]


class Backbone(nnx.Module):
    """A stem and four stages, each halving the map. `widths` are the channels of P1 to P5."""

    def __init__(
        self,
        channels: int,
        widths: Sequence[int],
        depth: int,
        *,
        block: Block = C2f,
        refinement: Attention = NoAttention,
        attention: Attention = NoAttention,
        side: int = 640,
        rngs: nnx.Rngs,
    ) -> None:
        def stage(inputs: int, outputs: int, depth: int, stride: int) -> nnx.Sequential:
            return nnx.Sequential(
                Convolution(inputs, outputs, 3, stride=2, rngs=rngs),
                block(outputs, outputs, depth, shortcut=True, side=side // stride, rngs=rngs),
                refinement(outputs, rngs=rngs),
            )

        p1, p2, p3, p4, p5 = widths
        self.stem = Convolution(channels, p1, 3, stride=2, rngs=rngs)
        self.stage2 = stage(p1, p2, depth, stride=4)
        self.stage3 = stage(p2, p3, 2 * depth, stride=8)
        self.stage4 = stage(p3, p4, 2 * depth, stride=16)
        self.stage5 = stage(p4, p5, depth, stride=32)
        self.pooling = PyramidPooling(p5, rngs=rngs)
        self.attention3 = attention(p3, rngs=rngs)
        self.attention4 = attention(p4, rngs=rngs)
        self.attention5 = attention(p5, rngs=rngs)

    def __call__(self, images: FeatureMap) -> Pyramid:
        p3 = self.attention3(self.stage3(self.stage2(self.stem(images))))
        p4 = self.attention4(self.stage4(p3))
        p5 = self.attention5(self.pooling(self.stage5(p4)))
        return p3, p4, p5


class TopDown(nnx.Module):
    """A top-down feature pyramid network (FPN). With triplet attention it is TAS-FPN.

    `widths` are the channels of P3 to P5, the same going in and coming out.
    """

    def __init__(
        self,
        widths: Sequence[int],
        depth: int,
        *,
        block: Block = C2f,
        attention: Attention = NoAttention,
        side: int = 640,
        rngs: nnx.Rngs,
    ) -> None:
        p3, p4, p5 = widths
        self.down4 = block(p5 + p4, p4, depth, shortcut=False, side=side // 16, rngs=rngs)
        self.down3 = block(p4 + p3, p3, depth, shortcut=False, side=side // 8, rngs=rngs)
        self.attention3 = attention(p3, rngs=rngs)
        self.attention4 = attention(p4, rngs=rngs)
        self.attention5 = attention(p5, rngs=rngs)

    def __call__(self, pyramid: Pyramid) -> Pyramid:
        p3, p4, p5 = pyramid
        p5 = self.attention5(p5)
        p4 = self.attention4(self.down4(jnp.concatenate([upsample(p5), p4], axis=-1)))
        p3 = self.attention3(self.down3(jnp.concatenate([upsample(p4), p3], axis=-1)))
        return p3, p4, p5


class PathAggregation(TopDown):
    """YOLOv8's neck, a path aggregation network (PAN): top-down, then bottom-up."""

    def __init__(
        self,
        widths: Sequence[int],
        depth: int,
        *,
        block: Block = C2f,
        attention: Attention = NoAttention,
        side: int = 640,
        rngs: nnx.Rngs,
    ) -> None:
        super().__init__(widths, depth, block=block, attention=attention, side=side, rngs=rngs)
        p3, p4, p5 = widths
        self.halve3 = Convolution(p3, p3, 3, stride=2, rngs=rngs)
        self.up4 = block(p3 + p4, p4, depth, shortcut=False, side=side // 16, rngs=rngs)
        self.halve4 = Convolution(p4, p4, 3, stride=2, rngs=rngs)
        self.up5 = block(p4 + p5, p5, depth, shortcut=False, side=side // 32, rngs=rngs)

    def __call__(self, pyramid: Pyramid) -> Pyramid:
        p3, p4, p5 = super().__call__(pyramid)
        p4 = self.up4(jnp.concatenate([self.halve3(p3), p4], axis=-1))
        p5 = self.up5(jnp.concatenate([self.halve4(p4), p5], axis=-1))
        return p3, p4, p5
