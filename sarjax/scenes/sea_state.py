"""The clutter's shape and level, from the wind or from a patch of real sea."""

import dataclasses
import math

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from sarjax.errors import InputError
from sarjax.imaging.image import Image
from sarjax.physics.radar import Sensor
from sarjax.scenes.acquisition import Acquisition
from sarjax.scenes.clutter import SHAPES, sea_level

CALM, ROUGH = (3.0, 10.0), (16.0, 1.0)
"""Wind in m/s and the K distribution's shape, which falls geometrically between the two."""

FEWEST_PIXELS = 1000


def clutter_shape(wind: Array) -> Array:
    winds, shapes = zip(CALM, ROUGH, strict=True)
    return jnp.exp(jnp.interp(wind, jnp.array(winds), jnp.log(jnp.array(shapes))))


def sea_sigma0_db(sensor: Sensor, wind: Float[Array, ""]) -> Float[Array, ""]:
    """`sigma0 = 0.1 (U / 10 m/s)^1.5 (tan 30 deg / tan incidence)^3.4`, with U at least 1 m/s.

    Round figures of the order of a C-band, VV sea at 20 to 50 degrees. They are fitted to no data,
    and know nothing of the carrier, the polarisation or the wind's direction.
    """
    slant = math.log10(math.tan(math.radians(30)) / math.tan(sensor.incidence))
    return -10 + 15 * jnp.log10(jnp.maximum(wind, 1.0) / 10) + 34 * slant


@dataclasses.dataclass(frozen=True)
class ClutterFit:
    """A patch's K shape and mean intensity. Both take in the patch's thermal noise."""

    shape: float
    intensity: float
    sigma0_db: float
    """True if the image is scaled as sarjax's are, with a point's peak intensity its RCS in m^2."""


def fit_clutter(image: Image, box: tuple[int, int, int, int], incidence: float) -> ClutterFit:
    """Fits the pixels in `box`, as x0, y0, x1, y1, leaving out zeros and NaN.

    For single-look K intensity, `E[z ln z] / E[z] - E[ln z] = 1 + 1 / shape`, which one bright
    pixel upsets far less than it does the second moment.
    """
    (x0, y0, x1, y1), (rows, columns) = box, image.grid.shape
    if not (0 <= x0 < x1 <= columns and 0 <= y0 < y1 <= rows):
        raise InputError(
            f"box is {list(box)}. Give [x0, y0, x1, y1] within the image's {columns} columns (x) "
            f"and {rows} rows (y)."
        )
    z = np.abs(np.asarray(image.pixels)[y0:y1, x0:x1].astype(complex)) ** 2
    if (z := z[z > 0]).size < FEWEST_PIXELS:
        raise InputError(f"box has {z.size} pixels with data. Give {FEWEST_PIXELS} or more.")
    mean = float(z.mean())
    spikiness = np.mean((z / mean - 1) * np.log(z / mean)) - 1
    shape = 1 / np.clip(spikiness, 1 / SHAPES[1], 1 / SHAPES[0])
    range_m = float(image.grid.range_m[(x0 + x1) // 2])
    sensor = Sensor(image.radar, range_m * math.cos(incidence), incidence)
    smallest = Acquisition(sensor, (2 * sensor.cell_m[0], 2 * sensor.cell_m[1]))
    return ClutterFit(float(shape), mean, 10 * math.log10(mean / float(sea_level(smallest, 0.0))))
