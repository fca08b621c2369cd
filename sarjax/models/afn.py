"""AFN-YOLO's modules: C2f_FF, which filters features by spatial frequency, and C2R.

The paper's text and the released modules differ, so each comes in both forms.
"""

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx
from jaxtyping import Array, Complex, Float

from sarjax._backend import fourier
from sarjax.models.attention import SqueezeExcite
from sarjax.models.blocks import Bottleneck, C2f, Layer
from sarjax.models.layers import BatchNorm, Convolution, Depthwise, Linear
from sarjax.models.operations import FeatureMap, convolve_depthwise


class FrequencyFilter(nnx.Module):
    """irfft2(alpha rfft2(x)), with a real weight alpha for each channel and frequency.

    What is learnt is alpha - 1, so that weight decay pulls towards no filter at all. It is kept
    for a map of `side` pixels, and interpolated in cycles per pixel for any other.
    """

    def __init__(self, channels: int, side: int) -> None:
        shape = (side, side // 2 + 1, channels)
        self.excess = nnx.Param(jax.device_put(np.zeros(shape, np.float32)))

    def alpha(self, height: int, width: int) -> Float[Array, "rows columns channels"]:
        """The weights at the frequencies of `rfft2`."""
        excess = self.excess[...]
        side = len(excess)
        if (height, width) != (side, side):
            rows = _interpolation(np.fft.fftfreq(height), np.fft.fftfreq(side), period=1)
            columns = _interpolation(np.fft.rfftfreq(width), np.fft.rfftfreq(side), period=None)
            excess = jnp.einsum("uh,vw,hwc->uvc", rows, columns, excess, precision="highest")
        return 1 + excess

    def __call__(self, features: FeatureMap) -> FeatureMap:
        _, height, width, _ = features.shape
        filtered = _spectrum(features) * self.alpha(height, width)[None]
        return _pixels(filtered, width).astype(features.dtype)


class FrequencyFusion(nnx.Module):
    """SiLU(irfft2(alpha rfft2(x))) + conv(x), where conv is a bottleneck's two convolutions."""

    def __init__(self, channels: int, side: int, *, rngs: nnx.Rngs) -> None:
        self.filter = FrequencyFilter(channels, side)
        self.spatial = Bottleneck(channels, shortcut=False, rngs=rngs)

    def __call__(self, features: FeatureMap) -> FeatureMap:
        return jax.nn.silu(self.filter(features)) + self.spatial(features)


class FourierUnit(nnx.Module):
    """x + irfft2(ReLU(norm(W [Re, Im] rfft2(x)))): channels mix alike at every frequency."""

    def __init__(self, channels: int, *, rngs: nnx.Rngs) -> None:
        self.mix = Linear(2 * channels, 2 * channels, rngs=rngs)
        self.norm = BatchNorm(2 * channels)

    def __call__(self, features: FeatureMap) -> FeatureMap:
        spectrum = _spectrum(features)
        parts = jnp.concatenate([spectrum.real, spectrum.imag], axis=-1).astype(features.dtype)
        mixed = jax.nn.relu(self.norm(self.mix(parts))).astype(jnp.float32)
        spectrum = jax.lax.complex(*jnp.split(mixed, 2, axis=-1))
        return features + _pixels(spectrum, features.shape[2]).astype(features.dtype)


class FourierMixer(nnx.Module):
    """Depthwise 3 x 3 and 5 x 5 halves, joined, mixed in frequency, narrowed and gated."""

    def __init__(self, channels: int, *, shortcut: bool, rngs: nnx.Rngs) -> None:
        def local(size: int) -> nnx.Sequential:
            return nnx.Sequential(
                Depthwise(channels, size, rngs=rngs), Convolution(channels, channels, rngs=rngs)
            )

        self.widen = Convolution(channels, 2 * channels, rngs=rngs)
        self.near, self.far = local(3), local(5)
        self.fourier = FourierUnit(2 * channels, rngs=rngs)
        self.narrow = Convolution(2 * channels, channels, rngs=rngs)
        self.smooth = Depthwise(channels, 3, rngs=rngs)
        self.gate = SqueezeExcite(channels, ratio=4, rngs=rngs)
        self.shortcut = shortcut

    def __call__(self, features: FeatureMap) -> FeatureMap:
        first, second = jnp.split(self.widen(features), 2, axis=-1)
        joined = jnp.concatenate([self.near(first), self.far(second)], axis=-1)
        result = self.gate(self.smooth(self.narrow(self.fourier(joined))))
        return features + result if self.shortcut else result


class C2fFusion(C2f):
    """C2f_FF as the paper's text has it: the first link of the chain is a `FrequencyFusion`."""

    def link(self, index: int, channels: int, shortcut: bool, side: int, rngs: nnx.Rngs) -> Layer:
        if index == 0:
            return FrequencyFusion(channels, side, rngs=rngs)
        return super().link(index, channels, shortcut, side, rngs)


class C2fMixer(C2f):
    """C2f_FF as the released modules have it: every link is a `FourierMixer`."""

    def link(self, index: int, channels: int, shortcut: bool, side: int, rngs: nnx.Rngs) -> Layer:
        return FourierMixer(channels, shortcut=shortcut, rngs=rngs)


def _spectrum(features: FeatureMap) -> Complex[Array, "batch rows columns channels"]:
    rows = fourier.rfft(features.astype(jnp.float32), axis=2, norm="ortho")
    return fourier.fft(rows, axis=1, norm="ortho")


def _pixels(spectrum: Complex[Array, "batch rows columns channels"], width: int) -> FeatureMap:
    """irfft2. A learnt spectrum need not be Hermitian, and devices differ on what they then
    return, so the imaginary parts that a real signal cannot have are dropped first.
    """
    rows = fourier.ifft(spectrum, axis=1, norm="ortho")
    is_real = 2 * np.arange(spectrum.shape[2]) % width == 0
    rows = jax.lax.complex(rows.real, jnp.where(is_real[None, None, :, None], 0, rows.imag))
    return fourier.irfft(rows, width, axis=2, norm="ortho")


def _interpolation(wanted: np.ndarray, known: np.ndarray, period: float | None) -> np.ndarray:
    """The matrix that interpolates linearly from the `known` frequencies to the `wanted`."""
    columns = [np.interp(wanted, known, unit, period=period) for unit in np.eye(len(known))]
    return np.stack(columns, axis=1).astype(np.float32)


class ParallelBranches(nnx.Module):
    """C2R as the paper's text has it: x + conv([b1(x), b3(x), b5(x)]).

    Each branch narrows to a quarter of the channels, and sees 1, 3 or 5 pixels.
    """

    def __init__(self, channels: int, *, rngs: nnx.Rngs) -> None:
        quarter = channels // 4

        def branch(depth: int) -> nnx.Sequential:
            narrow = Convolution(channels, quarter, rngs=rngs)
            return nnx.Sequential(
                narrow, *(Convolution(quarter, quarter, 3, rngs=rngs) for _ in range(depth))
            )

        self.branches = nnx.List([branch(depth) for depth in range(3)])
        self.merge = Convolution(3 * quarter, channels, rngs=rngs)

    def __call__(self, features: FeatureMap) -> FeatureMap:
        parts = [branch(features) for branch in self.branches]
        return features + self.merge(jnp.concatenate(parts, axis=-1))


class DilatedBranches(nnx.Module):
    """C2R as the released modules have it: SiLU(norm(sum of four depthwise convolutions)).

    They are 3 x 3, 5 x 5, and 3 x 3 dilated by 2 and by 3.
    """

    def __init__(self, channels: int, *, rngs: nnx.Rngs) -> None:
        shapes = (3, 1), (5, 1), (3, 2), (3, 3)
        self.branches = nnx.List([Depthwise(channels, *shape, rngs=rngs) for shape in shapes])
        self.norm = BatchNorm(channels)

    def __call__(self, features: FeatureMap) -> FeatureMap:
        kernels = [(branch.kernel[...], branch.dilation) for branch in self.branches]
        return jax.nn.silu(self.norm(convolve_depthwise(features, *kernels)))
