"""A direction in which to change a ship, from one image, for a measure that speckle makes rough.

A network's exact gradient through a coherent image is tens of times its trend. Here the speckle is
held as it is, and the gradient flows through the ship's blurred envelope and its Doppler centroid.
It understates what sharp edges and finer detail do, so it steers a search and is no derivative.
"""

import functools
import math
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array

from sarjax.analysis.measures.coherent import Average, aperture, rcs_mean
from sarjax.analysis.subject import Body, Values
from sarjax.imaging.image import Image
from sarjax.physics.geometry import doppler_offset_hz, landing
from sarjax.physics.phasor import phasor
from sarjax.physics.sea import Sea
from sarjax.physics.ship import Ship
from sarjax.scenes.acquisition import Acquisition
from sarjax.scenes.simulation import Layers, combine

ENVELOPE_CELLS, ENVELOPE_NODES = 1.5, 64
"""The envelope's blur in resolution cells, and the side of the grid on which it is worked out."""

FLOOR = 1e-3
"""Of the envelope's peak. It stands for the sidelobes, where there is no clutter."""


def value_and_trend(average: Average, values: Values, draw: int) -> tuple[float, Values]:
    """The measure of one draw, and its gradient with the speckle held."""
    (parts, floor), body = average.simulated(values, draw), average.subject.in_sea(draw)
    found = _through_envelope(average.acquisition, average.function, parts, floor, body, values)
    return float(found[0]), jax.device_get(found[1])


@functools.partial(jax.jit, static_argnums=0)
@functools.partial(jax.value_and_grad, argnums=5)
def _through_envelope(
    acquisition: Acquisition,
    function: Callable[[Image], Any],
    parts: Layers,
    floor: Array,
    body: Body,
    values: Values,
) -> Array:
    """The measure of the image, times a gain and a Doppler shift that are nil at `values`."""
    radar, grid = acquisition.sensor.radar, acquisition.grid
    envelope, centroid_hz = _envelope(acquisition, *body.varied(values))
    level = jnp.log(envelope + floor + FLOOR * envelope.max())
    level, centroid_hz = (value - jax.lax.stop_gradient(value) for value in (level, centroid_hz))
    ramp = phasor(centroid_hz * grid.azimuth_m / radar.velocity_mps)[:, None]
    targets = parts.targets.replace(pixels=parts.targets.pixels * ramp)
    image = combine(acquisition, parts.replace(targets=targets)).image
    gain = jnp.exp(jax.image.resize(level, grid.shape, "linear") / 2)
    return function(image.replace(pixels=image.pixels * gain))


def _envelope(acquisition: Acquisition, ship: Ship, sea: Sea) -> tuple[Array, Array]:
    """The blurred mean intensity about the ship's centroid, and the Doppler that it has there."""
    sensor, radar = acquisition.sensor, acquisition.sensor.radar
    seen, rcs = aperture(sensor, ship, sea), ship.scatterers.amplitude**2
    blurs = []
    for place, extent, cell in zip(
        landing(sensor, seen), acquisition.extent_m, sensor.cell_m, strict=True
    ):
        nodes = extent * ((np.arange(ENVELOPE_NODES) + 0.5) / ENVELOPE_NODES - 0.5)
        width = max(ENVELOPE_CELLS * cell, extent / ENVELOPE_NODES)
        offsets = ((place - rcs_mean(place, rcs))[..., None] - nodes[None, None]) / width
        blurs.append(jnp.exp(-(offsets**2) / 2) * cell / (math.sqrt(2 * math.pi) * width))
    envelope = jnp.einsum("tsa,tsr->ar", blurs[0] * rcs[None, :, None], blurs[1]) / len(seen.range)
    # A spotlight's centroid depends only on where the image is.
    return envelope, (not radar.spotlight) * rcs_mean(doppler_offset_hz(radar, seen), rcs)
