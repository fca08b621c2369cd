"""AFN-YOLO's blocks against their equations, written again in float64 NumPy."""

import contextlib

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from flax import nnx
from numpy.testing import assert_allclose
from scipy import ndimage
from scipy.special import expit

from sarjax.errors import InputError
from sarjax.models.afn import (
    DilatedBranches,
    FourierMixer,
    FrequencyFilter,
    FrequencyFusion,
    ParallelBranches,
)
from sarjax.models.attention import Triplet
from sarjax.models.cost import flop_count
from sarjax.models.operations import convolve_depthwise, stock_operations
from sarjax.models.parts import PRESETS
from sarjax.models.pyramid import TopDown
from sarjax.models.yolo import Architecture, Yolo, parameter_count

pytestmark = pytest.mark.usefixtures("full_precision")

RANDOM = np.random.default_rng(0)
X = RANDOM.normal(0.5, 1, (2, 6, 6, 8)).astype(np.float32)
run = nnx.jit(lambda block, features: block(features))


def silu(x):
    return x * expit(x)


def norm(x):
    return (x - x.mean((0, 1, 2))) / np.sqrt(x.var((0, 1, 2)) + 1e-3)


def linear(layer, x):
    kernel = np.asarray(layer.kernel[...], float)
    size = len(kernel)
    padded = np.pad(x, [(0, 0), *[(size // 2, size // 2)] * 2, (0, 0)])
    windows = np.lib.stride_tricks.sliding_window_view(padded, (size, size), (1, 2))
    return np.einsum("bhwiyx,yxio->bhwo", windows, kernel)


def unit(layer, x):
    return silu(norm(linear(layer, x)))


def depthwise(kernel, x, dilation=1):
    kernel = np.asarray(kernel[...], float)
    spread = np.zeros(((len(kernel) - 1) * dilation + 1,) * 2 + (x.shape[-1],))
    spread[::dilation, ::dilation] = kernel[:, :, 0]
    planes = [
        ndimage.correlate(x[..., c].astype(float), spread[None, :, :, c], mode="constant")
        for c in range(x.shape[-1])
    ]
    return np.stack(planes, axis=-1)


def test_frequency_fusion_is_the_filtered_features_plus_the_convolved():
    block = FrequencyFusion(8, 6, rngs=nnx.Rngs(0))
    spatial = unit(block.spatial.second, unit(block.spatial.first, X))
    assert_allclose(run(block, X), silu(X) + spatial, atol=1e-4)

    alpha = RANDOM.uniform(0, 2, (6, 4, 8))
    block.filter.excess[...] = jnp.asarray(alpha - 1)
    filtered = np.fft.irfft2(alpha * np.fft.rfft2(X, axes=(1, 2)), axes=(1, 2))
    assert_allclose(run(block, X), silu(filtered) + spatial, atol=1e-4)


def test_alpha_keeps_its_meaning_in_cycles_per_pixel_at_any_size():
    def response(height, width):
        return np.abs(np.fft.fftfreq(height))[:, None] + 2 * np.fft.rfftfreq(width)

    block = FrequencyFilter(1, 8)
    block.excess[...] = jnp.asarray(response(8, 8)[..., None])
    for height, width in (16, 12), (3, 5), (1, 1):
        assert_allclose(block.alpha(height, width)[..., 0], 1 + response(height, width), atol=1e-6)


@pytest.mark.parametrize("width", [5, 6])
def test_the_mixer_follows_its_steps(width):
    block, x = FourierMixer(8, shortcut=True, rngs=nnx.Rngs(0)), X[:, :, :width]
    halves = np.split(unit(block.widen, x), 2, axis=-1)
    joined = np.concatenate(
        [
            unit(local.layers[1], depthwise(local.layers[0].kernel, half))
            for local, half in zip((block.near, block.far), halves, strict=True)
        ],
        axis=-1,
    )
    spectrum = np.fft.rfft2(joined, axes=(1, 2), norm="ortho")
    parts = np.concatenate([spectrum.real, spectrum.imag], axis=-1)
    real, imaginary = np.split(np.maximum(norm(linear(block.fourier.mix, parts)), 0), 2, axis=-1)
    joined += np.fft.irfft2(real + 1j * imaginary, (6, width), axes=(1, 2), norm="ortho")
    smooth = depthwise(block.smooth.kernel, unit(block.narrow, joined))
    hidden = np.maximum(linear(block.gate.excite.narrow, smooth.mean((1, 2), keepdims=True)), 0)
    expected = x + smooth * expit(linear(block.gate.excite.widen, hidden))
    assert [local.layers[0].kernel.shape[0] for local in (block.near, block.far)] == [3, 5]
    assert_allclose(run(block, x), expected, atol=1e-4)


def test_c2r_merges_parallel_branches_onto_its_input():
    block, parts = ParallelBranches(8, rngs=nnx.Rngs(0)), []
    for branch in block.branches:
        parts.append(X)
        for layer in branch.layers:
            parts[-1] = unit(layer, parts[-1])
    assert_allclose(run(block, X), X + unit(block.merge, np.concatenate(parts, -1)), atol=1e-4)


def test_depthwise_c2r_sums_four_branches():
    block = DilatedBranches(8, rngs=nnx.Rngs(0))
    kernels = [branch.kernel for branch in block.branches]
    assert [kernel.shape[0] for kernel in kernels] == [3, 5, 3, 3]
    total = sum(depthwise(k, X, d) for k, d in zip(kernels, (1, 1, 2, 3), strict=True))
    assert_allclose(run(block, X), silu(norm(total)), atol=1e-4)


@pytest.mark.parametrize("form", [contextlib.nullcontext, stock_operations])
def test_both_forms_of_depthwise_convolution_agree_with_scipy(form):
    kernel = RANDOM.normal(size=(3, 3, 1, 8)).astype(np.float32)
    with form():
        result = jax.jit(lambda x, k: convolve_depthwise(x, (k, 2)))(X[:, 1:], kernel)
    assert_allclose(result, depthwise(kernel, X[:, 1:], 2), atol=1e-5)


def triplet(block, x):
    """As its paper has it: rotate, pool the last axis, gate, rotate back, and average."""
    branches = []
    for gate, axis in zip(block.gates, (1, 2, 3), strict=True):
        turned = np.moveaxis(x, axis, -1)
        pooled = np.stack([turned.max(-1), turned.mean(-1)], axis=-1)
        branches.append(np.moveaxis(turned * expit(norm(linear(gate.locate, pooled))), -1, axis))
    return np.mean(branches, axis=0)


def test_tas_fpn_attends_to_each_level_on_the_way_down():
    def add_halves(inputs, outputs, depth, **_):
        return lambda x: x[..., :outputs] + 2 * x[..., outputs:]

    neck = TopDown((8, 8, 8), 1, block=add_halves, attention=Triplet, rngs=nnx.Rngs(0))
    levels = tuple(RANDOM.normal(size=(2, n, 2 * n, 8)).astype(np.float32) for n in (8, 4, 2))
    expected = [triplet(neck.attention5, levels[2])]
    for attention, level in (neck.attention4, levels[1]), (neck.attention3, levels[0]):
        expected.insert(0, triplet(attention, expected[0].repeat(2, 1).repeat(2, 2) + 2 * level))
    for ours, theirs in zip(run(neck, levels), expected, strict=True):
        assert_allclose(ours, theirs, atol=1e-4)


def test_the_frequency_weights_of_four_stages_make_3_41_million_parameters():
    alphas = sum(c * n * (n // 2 + 1) for c, n in ((16, 160), (32, 80), (64, 40), (128, 20)))
    assert parameter_count(Architecture(channels=3, block="c2f_ff")) == 3_011_027 + alphas


@pytest.mark.slow
def test_yolov8n_costs_what_its_makers_count():
    assert flop_count(Architecture(channels=3), 640) == pytest.approx(8.1e9, rel=0.005)


@pytest.mark.parametrize(("preset", "size"), [("afn_yolo", "m"), ("afn_yolo_mixer", "n")])
@pytest.mark.slow
def test_a_preset_keeps_bfloat16_features_and_float32_predictions(preset, size):
    def forward(chips):
        architecture = Architecture(size, 3, 2, "cbam", **PRESETS[preset])
        model = Yolo(architecture, rngs=nnx.Rngs(0), dtype=jnp.bfloat16)
        pyramid = model.neck(model.backbone(chips))
        return pyramid, model.head(pyramid).class_logits

    with stock_operations():
        pyramid, logits = jax.eval_shape(forward, jnp.zeros((2, 96, 64, 3), jnp.bfloat16))
    assert {level.dtype for level in pyramid} == {jnp.dtype(jnp.bfloat16)}
    assert (logits.shape, logits.dtype) == ((2, 126, 2), jnp.float32)


@pytest.mark.parametrize("field", ["block", "refinement", "neck", "neck_block", "nominal_side"])
def test_an_unknown_part_is_refused_by_name(field):
    with pytest.raises(InputError, match=f"{field} is 'os.system'"):
        Architecture(**{field: "os.system"})
