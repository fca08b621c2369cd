"""A ship's image averaged over its scatterers' phases: the sum of each one's own intensity.

A scatterer's own image is a two-dimensional Fourier transform of its echo in keystone format,

    sum_f sum_u a(t) exp(-j 4 pi (f0 + f) r(t) / c) exp(j 4 pi f y / c - j 2 pi Ka u x / V),

with `t = u f0 / (f0 + f)`. Where a smear is too large for that, each pulse's energy is splatted
where it lands, which leaves out diffraction.
"""

import dataclasses
import functools
import math
from collections.abc import Iterable

import jax
import jax.numpy as jnp
import numpy as np
from flax import struct
from jaxtyping import Array, Float

from sarjax._backend import fourier
from sarjax.analysis.measures.range_history import History, Sampling
from sarjax.imaging.image import power
from sarjax.physics.phasor import phasor

GUARD_CELLS = (16, 4)
"""Room for sidelobes on each side in azimuth and range. Those beyond it fold back."""

FEWEST_CELLS = 128
MOST_PIXELS = 2**24
"""In all the scatterers' own images in all seas. Beyond it, a smear of `SPLAT_CELLS` splats."""

SPLAT_CELLS = 256
SPLAT_BINS = (384, 128)
CHUNK_PIXELS = 2**17


class ExpectedImage(struct.PyTreeNode):
    """Mean intensity about the ship's energy centroid. A still point peaks at its RCS."""

    intensity: Float[Array, "azimuth range"]
    step_m: tuple[float, float] = struct.field(pytree_node=False)

    @property
    def azimuth_m(self) -> np.ndarray:
        return self._axis(0)

    @property
    def range_m(self) -> np.ndarray:
        return self._axis(1)

    def _axis(self, axis: int) -> np.ndarray:
        count = self.intensity.shape[axis]
        return self.step_m[axis] * (np.arange(count) - count // 2)


@dataclasses.dataclass(frozen=True)
class Frame:
    """The size of an expected image in resolution cells, and how it is formed."""

    sampling: Sampling
    scatterers: int
    cells: tuple[int, int]
    own_cells: int | None
    """The range that one scatterer's image spans, or None to splat."""

    @classmethod
    def holding(cls, sampling: Sampling, histories: Iterable[History], seas: int) -> "Frame":
        """Sizes are rounded up, so that ships which differ a little share a compiled program."""
        spans = np.max([_spans(sampling, history) for history in histories], axis=0)
        scatterers, (smear, along, across, walk) = int(spans[0]), spans[1:]
        rows = _rounded(max(along + 2 * GUARD_CELLS[0], FEWEST_CELLS))
        # A few scatterers can afford to keep more of their sidelobes.
        own = _rounded(max(round(walk) + 2 * GUARD_CELLS[1], min(64, 256 // scatterers)))
        splat = smear > SPLAT_CELLS and 4 * seas * scatterers * rows * own > MOST_PIXELS
        columns = _rounded(across + 2 + (2 * GUARD_CELLS[1] if splat else own))
        return cls(sampling, scatterers, (rows, columns), None if splat else own)

    @property
    def cell_m(self) -> tuple[float, float]:
        sampling = self.sampling
        return sampling.metres_per_hz / sampling.aperture_s, sampling.sensor.cell_m[1]


def _rounded(cells: float) -> int:
    """The next of 8, 12, 16, 24, 32 and so on."""
    octave = 2 ** math.ceil(math.log2(cells))
    return 3 * octave // 4 if cells <= 3 * octave // 4 else octave


@functools.partial(jax.jit, static_argnums=0)
def _spans(sampling: Sampling, history: History) -> Array:
    """How many scatterers count, and the cells that hold the longest smear, the whole ship on each
    axis, and any one scatterer in range.
    """
    lit = history.energy(sampling) > 0
    along, across = history.landing(sampling)
    along, across = (
        along * sampling.aperture_s / sampling.metres_per_hz,
        across / sampling.sensor.cell_m[1],
    )
    offsets = along - along.mean(0)[None], along, across, across - across.mean(0)[None]
    count = lit.shape[1] - jnp.argmax(lit.any(0)[::-1])
    return jnp.stack([count, *(2 * jnp.max(abs(part), where=lit, initial=0) for part in offsets)])


def expected_image(frame: Frame, history: History) -> ExpectedImage:
    history = jax.tree.map(lambda array: array[..., : frame.scatterers], history)
    if frame.own_cells is None:
        return _splatted(frame, history)
    return _diffracted(frame, frame.own_cells, history)


def _diffracted(frame: Frame, own: int, history: History) -> ExpectedImage:
    """At two or more pixels a cell, which sample an intensity without aliasing."""
    sampling, radar, (rows, columns) = frame.sampling, frame.sampling.sensor.radar, frame.cells
    step_s, part = sampling.aperture_s / rows, radar.bandwidth_hz / radar.carrier_hz
    pulses = math.ceil(sampling.span_s * (1 + part / 2) / step_s) // 2 * 2 + 1
    length = max(2 * rows, _rounded(pulses))
    band = (np.arange(own) - (own - 1) / 2) / own
    time = np.outer(1 / (1 + part * band), step_s * (np.arange(pulses) - pulses // 2)).ravel()
    step_m = frame.cell_m[0] * rows / length, frame.cell_m[1] / 2

    @jax.checkpoint
    def add(total: Array, some: History) -> tuple[Array, None]:
        delay, amplitude = _interpolated(sampling, some, time)
        amplitude *= some.window(time, step_s)
        delay, amplitude = (values.T.reshape(-1, own, pulses) for values in (delay, amplitude))
        place = some.landing(sampling)[1].mean(0) / step_m[1] - own
        first = jnp.floor(place)
        turns = -2 / radar.wavelength_m * (1 + part * band)[None, :, None] * delay
        echo = amplitude * phasor(turns + (first[:, None] * band[None] / 2)[..., None])
        lines = power(fourier.fft(fourier.ifft(echo, 2 * own, axis=1, norm="forward"), length))
        # Its image is periodic in range. Sharing the seam between both ends keeps it continuous.
        seam = lines[:, :1] * (place - first)[:, None, None]
        column = first.astype(int) + columns
        total = total.at[column[:, None] + np.arange(2 * own)[None]].add(lines, mode="drop")
        ends = column[:, None] + np.array([[0, 2 * own]])
        return total.at[ends].add(jnp.concatenate([-seam, seam], axis=1), mode="drop"), None

    chunks = _chunks(history, max(CHUNK_PIXELS // (2 * own * length), 1))
    total, _ = jax.lax.scan(add, jnp.zeros((2 * columns, length), history.delay.dtype), chunks)
    gain = step_s / radar.aperture_s(sampling.sensor.range_m) / own
    return ExpectedImage(gain**2 * jnp.fft.fftshift(total, axes=1).T, step_m)


def _chunks(history: History, most: int) -> History:
    """Scatterers in equal groups that fit the cache, padded with silent ones."""
    count = history.half_s.size
    groups = math.ceil(count / most)

    def grouped(array: Array) -> Array:
        padded = jnp.pad(array, [(0, 0)] * (array.ndim - 1) + [(0, -count % groups)])
        return jnp.moveaxis(padded.reshape(*array.shape[:-1], groups, -1), -2, 0)

    return jax.tree.map(grouped, history)


def _interpolated(sampling: Sampling, history: History, time: np.ndarray) -> tuple[Array, Array]:
    """The delay by Hermite's cubic, which uses its rate, and the amplitude by straight lines."""
    place = np.clip(time / sampling.step_s + sampling.count // 2, 0, sampling.count - 1)
    index = np.minimum(place.astype(int), sampling.count - 2)
    s, step_s = jnp.asarray(place - index)[:, None], sampling.step_s
    samples = jnp.stack([history.delay, step_s * history.rate, history.amplitude], axis=1)
    pairs = jnp.concatenate([samples[:-1], samples[1:]], axis=1)[index]
    before, leaving, early, after, arriving, late = jnp.unstack(pairs, axis=1)
    rise = after - before
    bend = (1 - s) * (leaving - rise) - s * (arriving - rise)
    return before + s * (rise + (1 - s) * bend), early + s * (late - early)


def _splatted(frame: Frame, history: History) -> ExpectedImage:
    """With a quadratic B-spline, which on bins of one cell is about as wide as the response."""
    sampling = frame.sampling
    shape = np.minimum(frame.cells, SPLAT_BINS)
    step_m = np.multiply(frame.cell_m, frame.cells) / shape
    # Each scatterer is sampled at times of its own, so that together they fill in their path.
    stagger = (np.arange(frame.scatterers) * (math.sqrt(5) - 1) / 2 % 1)[None]
    *landings, energy = (
        (values[:-1] + stagger * jnp.diff(values, axis=0)).ravel()
        for values in (*history.landing(sampling), history.energy(sampling))
    )
    place = jnp.stack(landings, axis=1) / step_m[None] + (shape // 2)[None]
    nearest = jnp.round(place)
    offset = place - nearest
    taps = jnp.stack([(0.5 - offset) ** 2 / 2, 0.75 - offset**2, (0.5 + offset) ** 2 / 2], axis=-1)
    total = jax.lax.scatter_add(
        jnp.zeros(shape, energy.dtype),
        nearest.astype(jnp.int32) - 1,
        energy[:, None, None] * taps[:, 0, :, None] * taps[:, 1, None, :],
        jax.lax.ScatterDimensionNumbers((1, 2), (), (0, 1)),
        mode="drop",
    )
    sensor = sampling.sensor
    share = sampling.step_s / sensor.radar.aperture_s(sensor.range_m)
    gain = share * math.prod(sensor.cell_m) / step_m.prod()
    return ExpectedImage(gain * total, (float(step_m[0]), float(step_m[1])))
