"""Measures of a ship's expected image, and their derivatives, in float64.

The work has two compiled stages: the range history, whose shapes all the ships of a scene share,
and the image, whose frame fits one ship. The moments need only the first.
"""

import dataclasses
import functools
import itertools
import math
import operator
from collections.abc import Callable, Mapping
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Float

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
from sarjax.physics.ship import Ship

PEAK_LOSS = "peak_loss_db"
SHARPNESS = (PEAK_LOSS, "entropy", "contrast")
ImageMeasure = Callable[[ExpectedImage], Any]

WAVE_RATE_HZ, PER_PERIOD, PER_PIECE = 10.0, 16, 2
"""How often motion is sampled: in waves, in a prescribed period, and in a piece of a record."""

STEP, STEP_HOLDS_S = 1e-4, 50.0
"""A finite difference's step, in typical changes. A longer aperture takes a smaller one."""

Case = tuple[Sampling, bool | None, Body, Values]
"""The arguments of `_history`."""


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

    frame: Frame
    soft_peak: bool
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
        self._losses = np.array([what == PEAK_LOSS for what in self.of_image.values()])
        self._remembered: dict[tuple[Any, ...], Any] = {}

    def measure(self, values: Values, draw: int) -> Float[np.ndarray, " measure"]:
        with jax.enable_x64(True):
            moments, history = _history(self.sampling, True, self.subject.in_sea(draw), values)
            found = np.array(_of_image(self._imaging, history)[0] if self.of_image else ())
            if self._losses.any():
                found[self._losses] -= self._at_rest(_loss, values)
            return np.concatenate([np.asarray(moments)[self._moments], found])

    def gradients(self, values: Values, draw: int) -> list[Values]:
        """Each measure's derivatives by all the values, from one reverse pass a measure."""
        with jax.enable_x64(True):
            case = self.sampling, True, self.subject.in_sea(draw), values
            _, history = _history(*case)
            nothing = jax.tree.map(lambda array: np.zeros(array.shape), history)
            found = [_history_vjp(*case, np.eye(len(MOMENTS))[i], nothing) for i in self._moments]
            of_image = _slopes(self._imaging, case) if self.of_image else []
            for place in np.flatnonzero(self._losses):
                (at_rest,) = self._at_rest(_slopes, values)
                of_image[place] = jax.tree.map(np.subtract, of_image[place], at_rest)
            return jax.device_get(found) + of_image

    def image(self, values: Values, draw: int = 0) -> ExpectedImage:
        with jax.enable_x64(True):
            _, history = _history(self.sampling, True, self.subject.in_sea(draw), values)
            return jax.device_get(_of_image(self._imaging, history)[1])

    @property
    def frame(self) -> Frame:
        with jax.enable_x64(True):
            return self._imaging.frame

    @functools.cached_property
    def _imaging(self) -> _Imaging:
        frame = self._holding(self.sampling, True, self.draws)
        acquisition, measures = self.subject.written.acquisition, tuple(self.of_image.values())
        soft = frame.own_cells is None
        return _Imaging(frame, soft, measures, acquisition.grid.step_m, acquisition.extent_m)

    @functools.cached_property
    def _still(self) -> tuple[_Imaging, Sampling, bool | None]:
        sparse = dataclasses.replace(self.sampling, rate_hz=0.0)
        moving = False if sparse == self.sampling else None
        frame = self._holding(sparse, moving, 1)
        imaging = dataclasses.replace(self._imaging, frame=frame, measures=(PEAK_LOSS,))
        return imaging, sparse, moving

    def _holding(self, sampling: Sampling, moving: bool | None, seas: int) -> Frame:
        cases = itertools.product(map(self.subject.in_sea, range(seas)), self.settings)
        return Frame.holding(sampling, (_history(sampling, moving, *c)[1] for c in cases), seas)

    def _at_rest(self, function: Callable[[_Imaging, Case], Any], values: Values) -> Any:
        """Of the ship lying still, which is the same in every sea."""
        key = function, *(np.asarray(array).tobytes() for array in jax.tree.leaves(values))
        if key not in self._remembered:
            imaging, sampling, moving = self._still
            case = sampling, moving, self.subject.in_sea(0), values
            self._remembered[key] = jax.device_get(function(imaging, case))
        return self._remembered[key]


def _loss(imaging: _Imaging, case: Case) -> Array:
    return _of_image(imaging, _history(*case)[1])[0]


def _slopes(imaging: _Imaging, case: Case) -> list[Values]:
    pulled = _of_image_slopes(imaging, _history(*case)[1])
    return jax.device_get([_history_vjp(*case, np.zeros(len(MOMENTS)), each) for each in pulled])


@functools.partial(jax.jit, static_argnums=0)
def _history(
    sampling: Sampling, moving: ArrayLike | None, body: Body, values: Values
) -> tuple[Array, History]:
    """`moving` is traced, so that the ship lying still shares the program of the moving one. None
    is still too, and makes a smaller program where their samplings differ.
    """
    ship, sea = body.varied(values)
    if moving is None:
        ship = ship.replace(oscillations=None, seaway=None, recording=None)
    ship = _scaled_motion(ship, jnp.asarray(0 if moving is None else moving, float))
    return range_history(sampling, ship, sea, values["integration"])


def _scaled_motion(ship: Ship, gain: Array) -> Ship:
    if (terms := ship.oscillations) is not None:
        ship = ship.replace(oscillations=terms.replace(amplitude=gain * terms.amplitude))
    if (seaway := ship.seaway) is not None:
        ship = ship.replace(seaway=seaway.replace(gain=gain * seaway.gain))
    if (record := ship.recording) is not None:
        ship = ship.replace(recording=record.replace(coefficients=gain * record.coefficients))
    return ship.replace(speed=gain * ship.speed)


@functools.partial(jax.jit, static_argnums=0)
def _history_vjp(
    sampling: Sampling, moving: ArrayLike | None, body: Body, values: Values, *cotangents: Any
) -> Values:
    _, back = jax.vjp(functools.partial(_history, sampling, moving, body), values)
    return back(cotangents)[0]


@functools.partial(jax.jit, static_argnums=0)
def _of_image(imaging: _Imaging, history: History) -> tuple[Array, ExpectedImage]:
    """Its peak loss is from a peak of one, and so needs that of the ship at rest taken off."""
    image = expected_image(imaging.frame, history)
    pixel_m2, found = math.prod(image.step_m), []
    for measure in imaging.measures:
        if measure == PEAK_LOSS:
            found.append(-10 * jnp.log10((_soft_peak if imaging.soft_peak else _peak)(image)))
        elif measure == "entropy":  # As it would be on the scene's own pixels.
            scale = math.log(pixel_m2 / math.prod(imaging.pixel_m))
            found.append(entropy(image.intensity) + scale)
        elif measure == "contrast":
            found.append(_contrast(image, imaging.extent_m))
        elif callable(measure):
            found.append(measure(image))
    return jnp.array(found, float), image


@functools.partial(jax.jit, static_argnums=0)
def _of_image_slopes(imaging: _Imaging, history: History) -> list[History]:
    """Each measure's, from one forward pass. A loop, as `vmap` would enlarge `fourier`'s pieces."""
    found, back = jax.vjp(lambda history: _of_image(imaging, history)[0], history)
    (slopes,) = jax.lax.map(back, jnp.eye(len(found)))
    return [jax.tree.map(operator.itemgetter(place), slopes) for place in range(len(found))]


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
