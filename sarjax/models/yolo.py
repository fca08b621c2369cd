"""YOLOv8 and its relatives: a backbone, a neck and a head, in three sizes."""

import dataclasses
from collections.abc import Mapping

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx
from jax.typing import DTypeLike
from jaxtyping import ArrayLike, Float

from sarjax.errors import InputError
from sarjax.models.attention import ATTENTION
from sarjax.models.head import STRETCHED_BINS, STRIDES, UNIFORM_BINS, Head, Predictions
from sarjax.models.layers import WIDTH, ComplexStem
from sarjax.models.parts import BLOCKS, NECKS, REFINEMENTS
from sarjax.models.pyramid import Backbone

# The channels of P1 to P5, and the bottlenecks in a shallow stage.
_SIZES = {
    "n": ((16, 32, 64, 128, 256), 1),
    "s": ((32, 64, 128, 256, 512), 1),
    "m": ((48, 96, 192, 384, 576), 2),
}
_CHOICES: dict[str, Mapping[str, object]] = {
    "size": _SIZES,
    "attention": ATTENTION,
    "block": BLOCKS,
    "refinement": REFINEMENTS,
    "neck": NECKS,
    "neck_block": BLOCKS,
    "neck_attention": ATTENTION,
}


@dataclasses.dataclass(frozen=True)
class Architecture:
    """The architecture of a `Yolo`. A weights file stores it, to rebuild the network.

    Attributes:
        size: "n", "s" or "m".
        channels: Channels of the input images.
        classes: Number of object classes.
        attention: "none", "se", "cbam" or "triplet", after the backbone's P3, P4 and P5.
        stretched_bins: Whether distances use bins that can fit long smears and tiny boxes, in
            place of YOLOv8's own. The weights have the same shapes either way.
        block: The backbone's stages: "c2f", "c2f_ff" or "c2f_ff_mixer".
        refinement: After each of those stages: "none", "c2r" or "c2r_depthwise".
        neck: "pan", or "top_down" for one without the path back up.
        neck_block: As `block`, in the neck.
        neck_attention: As `attention`, on each level of the neck's path down.
        nominal_side: The side of the images for which "c2f_ff" keeps one weight a frequency.
        ignored_channels: Input channels to drop, counted from 0, as for an ablation.
        complex_stem: Whether the last two channels are one complex image, which complex-valued
            layers take first.

    Example:
        >>> import sarjax
        >>> sar_and_rid = sarjax.Architecture("s", channels=3, classes=2, ignored_channels=(1,))
        >>> sar_and_rid.inputs
        (0, 2)
    """

    size: str = "n"
    channels: int = 1
    classes: int = 1
    attention: str = "none"
    stretched_bins: bool = True
    block: str = "c2f"
    refinement: str = "none"
    neck: str = "pan"
    neck_block: str = "c2f"
    neck_attention: str = "none"
    nominal_side: int = 640
    ignored_channels: tuple[int, ...] = ()
    complex_stem: bool = False

    def __post_init__(self) -> None:
        for name, known in _CHOICES.items():
            if (value := getattr(self, name)) not in list(known):
                own = "" if name == "size" else " A part of your own must be registered first."
                raise InputError(
                    f"The model's {name} is {value!r}; use one of {', '.join(known)}.{own}"
                )
        if type(side := self.nominal_side) is not int or side not in range(32, 4097, 32):
            raise InputError(
                f"The model's nominal_side is {side!r}; use a multiple of 32 up to 4096."
            )
        for name in ("channels", "classes"):
            if type(value := getattr(self, name)) is not int or value < 1:
                raise InputError(f"The model's {name} is {value!r}; use a whole number from 1 up.")
        ignored = tuple(sorted(set(self.ignored_channels)))  # JSON has lists, and no tuples.
        object.__setattr__(self, "ignored_channels", ignored)
        if not set(ignored) < set(range(self.channels)):
            raise InputError(
                f"The model's ignored_channels is {ignored}; use numbers under {self.channels}, "
                "and leave at least one out."
            )
        for name in ("stretched_bins", "complex_stem"):
            if not isinstance(value := getattr(self, name), bool):
                raise InputError(f"The model's {name} is {value!r}; use true or false.")
        if self.complex_stem and max(ignored, default=-1) >= self.channels - 2:
            raise InputError(
                "The model's complex_stem needs the last two channels, for a real and an imaginary "
                "part; give it both, and do not ignore them."
            )

    @property
    def inputs(self) -> tuple[int | str, ...]:
        """What the backbone takes: channels by their number, then the maps of any complex stem."""
        plain = range(self.channels - 2 * self.complex_stem)
        made = (f"modulus {index}" for index in range(WIDTH * self.complex_stem))
        return *(channel for channel in plain if channel not in self.ignored_channels), *made


class Yolo(nnx.Module):
    """YOLOv8 or AFN-YOLO, a one-stage anchor-free detector, as a Flax NNX module.

    Call it on `[batch, height, width, channels]` images whose sides are multiples of 32. The result
    has `boxes` (`[batch, anchors, 4]`, in pixels) and `scores` (`[batch, anchors, classes]`),
    before non-maximum suppression (NMS). It starts in training mode, and `eval()` freezes its
    batch statistics.

    Args:
        architecture: Its size, inputs, classes and parts.
        rngs: Seeds the weights.
        dtype: Precision of the features, for which bfloat16 suits a GPU. Weights, batch
            statistics and predictions stay float32.

    Example:
        >>> import sarjax
        >>> import jax.numpy as jnp
        >>> from flax import nnx
        >>> model = sarjax.Yolo(sarjax.Architecture(channels=3, classes=2), rngs=nnx.Rngs(0))
        >>> nnx.eval_shape(lambda model: model(jnp.zeros((1, 64, 64, 3))).scores, model).shape
        (1, 84, 2)
    """

    def __init__(
        self, architecture: Architecture, *, rngs: nnx.Rngs, dtype: DTypeLike = jnp.float32
    ) -> None:
        widths, depth = _SIZES[architecture.size]
        bins = STRETCHED_BINS if architecture.stretched_bins else UNIFORM_BINS
        self.architecture = architecture
        self.dtype = jnp.dtype(dtype)
        self.backbone = Backbone(
            len(architecture.inputs),
            widths,
            depth,
            block=BLOCKS[architecture.block],
            refinement=REFINEMENTS[architecture.refinement],
            attention=ATTENTION[architecture.attention],
            side=architecture.nominal_side,
            rngs=rngs,
        )
        self.neck = NECKS[architecture.neck](
            widths[2:],
            depth,
            block=BLOCKS[architecture.neck_block],
            attention=ATTENTION[architecture.neck_attention],
            side=architecture.nominal_side,
            rngs=rngs,
        )
        self.head = Head(widths[2:], architecture.classes, bins, rngs=rngs)
        self.complex_stem = ComplexStem(rngs=rngs) if architecture.complex_stem else None

    def __call__(self, images: Float[ArrayLike, "batch height width channels"]) -> Predictions:
        shape, channels, multiple = jnp.shape(images), self.architecture.channels, STRIDES[-1]
        if len(shape) != 4 or shape[3] != channels or shape[1] % multiple or shape[2] % multiple:
            raise InputError(
                f"The images have shape {shape}; this model takes [batch, height, width, "
                f"{channels}], with a height and width that are multiples of {multiple}."
            )
        features = jnp.asarray(images, self.dtype)
        if ignored := self.architecture.ignored_channels:
            features = jnp.delete(features, np.array(ignored), axis=-1)
        if self.complex_stem is not None:
            moduli = self.complex_stem(features[..., -2:])
            features = jnp.concatenate([features[..., :-2], moduli], axis=-1)
        return self.head(self.neck(self.backbone(features)))


def parameter_count(architecture: Architecture) -> int:
    """The number of trainable parameters, found without allocating them."""
    shapes = jax.eval_shape(lambda: nnx.state(Yolo(architecture, rngs=nnx.Rngs(0)), nnx.Param))
    return sum(shape.size for shape in jax.tree.leaves(shapes))
