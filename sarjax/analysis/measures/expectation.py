"""Measures of a ship's expected image, and their derivatives, in float64.

The work has two compiled stages: the range history, whose shapes all the ships of a scene share,
and the image, whose frame fits one ship. The moments need only the first.
"""

import dataclasses
import functools
import itertools
import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from sarjax.analysis.measures.expected_image import (
    MOMENTS,
    ExpectedImage,
    Frame,
    History,
    Sampling,
    expected_image,
    range_history,
)
from sarjax.analysis.quality import entropy
from sarjax.analysis.subject import Body, Subject, Values

SHARPNESS = ("peak_loss_db", "entropy", "contrast")
ImageMeasure = Callable[[ExpectedImage], Any]

WAVE_RATE_HZ, PER_PERIOD, PER_PIECE = 10.0, 16, 2
"""How often motion is sampled: in waves, in a prescribed period, and in a piece of a record."""

STEP, STEP_HOLDS_S = 1e-4, 50.0
"""A finite difference's step, in typical changes. A longer aperture takes a smaller one."""

Histories = tuple[History, History]
"""Of the ship, and of the same ship lying still."""


def sampling_for(subject: Subject, *settings: Values) -> Sampling:
    """Times that resolve the motion of every ship of the scene, and of this one in each setting.

    They grow by doubling, so that values which differ a little share a compiled program.
    """
    written, ships, given = subject.written, subject.written.scene.ships, subject.values
    rate_hz = WAVE_RATE_HZ
    if (terms := ships.oscillations) is not None:
        periods = np.asarray(terms.period)[np.asarray(terms.amplitude) != 0].tolist()
        own = (p for p in subject.parameters.values() if p.group == "terms" and p.unit == "s")
        periods += [values["terms"][parameter.index] for parameter in own for values in settings]
        rate_hz *= _doubled(max(PER_PERIOD / min(periods, default=math.inf) / rate_hz, 1))
    if (record := ships.recording) is not None:
        span_s = np.min(np.asarray(record.end) - np.asarray(record.start)[:, 0])
        rate_hz = max(rate_hz, PER_PIECE * record.start.shape[1] / span_s)
    most = jax.tree.map(lambda *arrays: np.max(arrays, axis=0), *settings)
    aperture_s = given["integration"] * _doubled(most["integration"] / given["integration"])
    stretch = _doubled(max(*(most["particulars"] / given["particulars"])[:2], 1))
    sampling = Sampling(subject.sensor, float(aperture_s), stretch * written.acquisition.reach_m)
    if rate_hz * sampling.step_s <= 1:
        return sampling
    return dataclasses.replace(sampling, rate_hz=float(rate_hz))


def _doubled(ratio: float) -> float:
    return 2.0 ** math.ceil(math.log2(ratio))


@dataclasses.dataclass(frozen=True)
class _Imaging:
    """What is compiled into the second stage."""

    frames: tuple[Frame, Frame]
    measures: tuple[str | ImageMeasure, ...]
    pixel_m: tuple[float, float]
    extent_m: tuple[float, float]


class Expectation:
    """Measures that are exact over the scatterers' phases, and sampled over the waves alone.

    The frame holds the ship's whole image in each of the `settings`, and so serves near them too.
    """

    def __init__(
        self,
        subject: Subject,
        measures: Mapping[str, str | ImageMeasure],
        seas: int,
        *settings: Values,
    ) -> None:
        self.subject, self.settings = subject, settings
        self.sampling = sampling_for(subject, *settings)
        self.draws = seas if subject.rides else 1
        self.step = STEP * min(1.0, STEP_HOLDS_S / self.sampling.aperture_s)
        self._moments = [MOMENTS.index(name) for name in measures if name in MOMENTS]
        self.of_image = {name: what for name, what in measures.items() if name not in MOMENTS}
        self.names = (*(MOMENTS[index] for index in self._moments), *self.of_image)
        self._bodies = [subject.in_sea(draw) for draw in range(self.draws)]

    def measure(self, values: Values, draw: int) -> Float[np.ndarray, " measure"]:
        with jax.enable_x64(True):
            moments, histories = _histories(self.sampling, self._bodies[draw], values)
            found = _of_image(self._imaging, histories)[0] if self.of_image else ()
            return np.concatenate([np.asarray(moments)[self._moments], found])

    def gradients(self, values: Values, draw: int) -> list[Values]:
        """Each measure's derivatives by all the values, from one reverse pass a measure."""
        with jax.enable_x64(True):
            back = functools.partial(_histories_vjp, self.sampling, self._bodies[draw], values)
            _, histories = _histories(self.sampling, self._bodies[draw], values)
            still = jax.tree.map(lambda array: np.zeros(array.shape), histories)
            found = [back(np.eye(len(MOMENTS))[index], still) for index in self._moments]
            for weights in np.eye(len(self.of_image)):
                pulled = _of_image_vjp(self._imaging, histories, weights)
                found.append(back(np.zeros(len(MOMENTS)), pulled))
            return jax.device_get(found)

    def image(self, values: Values, draw: int = 0) -> ExpectedImage:
        with jax.enable_x64(True):
            _, histories = _histories(self.sampling, self._bodies[draw], values)
            return jax.device_get(_of_image(self._imaging, histories)[1])

    @property
    def frame(self) -> Frame:
        with jax.enable_x64(True):
            return self._imaging.frames[0]

    @functools.cached_property
    def _imaging(self) -> _Imaging:
        def frame(which: int, sampling: Sampling, bodies: Sequence[Body]) -> Frame:
            cases = itertools.product(bodies, self.settings)
            seen = (_histories(self.sampling, *case)[1][which] for case in cases)
            return Frame.holding(sampling, seen, len(bodies))

        frames = (
            frame(0, self.sampling, self._bodies),
            frame(1, _sparse(self.sampling), self._bodies[:1]),
        )
        acquisition = self.subject.written.acquisition
        measures = tuple(self.of_image.values())
        return _Imaging(frames, measures, acquisition.grid.step_m, acquisition.extent_m)


def _sparse(sampling: Sampling) -> Sampling:
    return dataclasses.replace(sampling, rate_hz=0.0)


@functools.partial(jax.jit, static_argnums=0)
def _histories(sampling: Sampling, body: Body, values: Values) -> tuple[Array, Histories]:
    ship, sea = body.varied(values)
    moments, history = range_history(sampling, ship, sea, values["integration"])
    still = ship.replace(speed=0 * ship.speed, oscillations=None, seaway=None, recording=None)
    _, at_rest = range_history(_sparse(sampling), still, sea, values["integration"])
    return moments, (history, at_rest)


@functools.partial(jax.jit, static_argnums=0)
def _histories_vjp(
    sampling: Sampling, body: Body, values: Values, moments: Array, histories: Histories
) -> Values:
    _, back = jax.vjp(functools.partial(_histories, sampling, body), values)
    return back((moments, histories))[0]


@functools.partial(jax.jit, static_argnums=0)
def _of_image(imaging: _Imaging, histories: Histories) -> tuple[Array, ExpectedImage]:
    image = expected_image(imaging.frames[0], histories[0])
    pixel_m2, found = math.prod(image.step_m), []
    for measure in imaging.measures:
        if measure == "peak_loss_db":
            still = expected_image(imaging.frames[1], histories[1])
            height = _soft_peak if imaging.frames[0].own_cells is None else _peak
            found.append(10 * jnp.log10(height(still) / height(image)))
        elif measure == "entropy":  # As it would be on the scene's own pixels.
            scale = math.log(pixel_m2 / math.prod(imaging.pixel_m))
            found.append(entropy(image.intensity) + scale)
        elif measure == "contrast":
            found.append(_contrast(image, imaging.extent_m))
        elif callable(measure):
            found.append(measure(image))
    return jnp.array(found, float), image


@functools.partial(jax.jit, static_argnums=0)
def _of_image_vjp(imaging: _Imaging, histories: Histories, weights: Array) -> Histories:
    return jax.grad(lambda histories: weights @ _of_image(imaging, histories)[0])(histories)


def _contrast(image: ExpectedImage, extent_m: tuple[float, float]) -> Array:
    """Deviation over mean in the scene's extent, widened where the smear would overfill that."""
    share, pixels = image.intensity / image.intensity.sum(), jnp.ones(()) / math.prod(image.step_m)
    for axis, place in enumerate((image.azimuth_m, image.range_m)):
        pixels *= jnp.maximum(extent_m[axis], 8 * jnp.sqrt(share.sum(1 - axis) @ place**2))
    return jnp.sqrt(pixels * jnp.sum(share**2) - 1)


def _soft_peak(image: ExpectedImage) -> Array:
    """The 8-norm, a smooth stand-in for a splatted image's peak.

    The brightest bin lacks the fringes of the true peak, and is not smooth in the parameters.
    """
    top = jax.lax.stop_gradient(image.intensity.max())
    return top * (math.prod(image.step_m) * jnp.sum((image.intensity / top) ** 8)) ** (1 / 8)


def _peak(image: ExpectedImage) -> Array:
    """The sinc-interpolated peak, which does not ripple as it crosses the pixels."""
    intensity, offsets = image.intensity, np.linspace(-1, 1, 33)
    place = jnp.stack(jnp.unravel_index(intensity.argmax(), intensity.shape)).astype(float)
    for reach in (0.75, 0.05):
        rows, columns = (
            jnp.sinc((place[axis] + reach * offsets)[:, None] - np.arange(count)[None])
            for axis, count in enumerate(intensity.shape)
        )
        near = rows @ intensity @ columns.T
        place += reach * (jnp.stack(jnp.unravel_index(near.argmax(), near.shape)) / 16 - 1)
    return near.max()
