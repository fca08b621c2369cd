"""A global search for one oscillation of a known hull, to start the simulator's fit from.

A pulse's echo depends only on the displacement at that instant. So one table holds every pulse's
correlation with the hull at every displacement, and any motion's match is a sum along a path
through it. Paths that fit a moment at mid-aperture are bred to fit ever longer spans.
"""

import functools
import math
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Complex, Float, Int, PRNGKeyArray

from sarjax._backend import fourier
from sarjax.imaging.image import power
from sarjax.imaging.margins import focus_onto
from sarjax.physics.echo import Echo, pulse_spectrum
from sarjax.physics.geometry import Sight, crossing_pulse, sight
from sarjax.physics.phasor import cosine_and_sine, phasor
from sarjax.physics.ship import Oscillations
from sarjax.scenes.acquisition import Acquisition
from sarjax.scenes.scene import Scene

LARGEST = (3.0, 3.0, 3.0, math.radians(15), math.radians(5), math.radians(5))
"""The amplitude up to which each of the six motions is searched."""

POSES, STEPS = 16, 192
"""The table's displacements: so many exact poses, with so many first-order steps about each."""

UPSAMPLING = 8
HALF_SPAN, GROWTH = 24, 1.4
"""The first span's pulses on each side, which is also how many of a longer one's are used."""

DRAWS, LINEAGES, CHILDREN, GENERATIONS = 65_536, 512, 4, 6


class Lines(NamedTuple):
    """Range-compressed pulses, in spans that grow about one moment."""

    samples: Complex[Array, "pulse sample"]
    pulse: Float[Array, " pulse"]
    middle_s: Float[Array, ""]


@functools.partial(jax.jit, static_argnums=0)
def compressed(
    acquisition: Acquisition, scene: Scene, pixels: Complex[ArrayLike, "azimuth range"]
) -> Lines:
    """The pulses behind an image, by the adjoint of focusing."""
    sensor, block = acquisition.sensor, acquisition.block
    radar, (pulses, samples) = sensor.radar, block.shape
    _, pull_back = jax.vjp(
        lambda raw: focus_onto(Echo(raw, radar, block), acquisition.grid).pixels,
        jnp.zeros(block.shape, jnp.complex64),
    )
    ship = jax.tree.map(lambda array: array[0], scene.ships)
    middle = jnp.round(crossing_pulse(sensor, ship, scene.pointing_hz) - block.first_pulse)
    rows = jnp.clip(middle.astype(int) + _offsets(acquisition).ravel(), 0, pulses - 1)
    spectra = fourier.fft(pull_back(jnp.conj(pixels))[0][rows].conj())
    spectra *= jnp.asarray(pulse_spectrum(radar, samples).conj())[None]
    gap = jnp.zeros((rows.size, (UPSAMPLING - 1) * samples), spectra.dtype)
    rising, falling = jnp.split(spectra, [(samples + 1) // 2], axis=1)
    lines = fourier.ifft(jnp.concatenate([rising, gap, falling], axis=1))
    middle_s = (middle + block.first_pulse) / block.prf_hz(radar)
    return Lines(lines, rows.astype(float) + block.first_pulse, middle_s)


@functools.partial(jax.jit, static_argnums=0)
def search(
    acquisition: Acquisition,
    scene: Scene,
    lines: Lines,
    axis: Int[ArrayLike, ""],
    periods_s: Float[ArrayLike, " 2"],
    key: PRNGKeyArray,
) -> tuple[Float[Array, ""], Float[Array, " 3"]]:
    """The best match for one of the six motions, with its amplitude, period and phase."""
    table, per_unit = _table(acquisition, scene, lines, axis)
    offsets, rate = _offsets(acquisition), acquisition.block.prf_hz(acquisition.sensor.radar)
    spans = table.reshape(*offsets.shape, -1), jnp.asarray(offsets / rate)
    reach = jnp.asarray(LARGEST)[axis] * per_unit
    band, rigid = 1 / jnp.asarray(periods_s)[::-1], jnp.less(axis, 3)

    # A path is `c cos(2 pi f t) + s sin(2 pi f t)`, in radians of the typical scatterer's phase.
    def match(paths: Array, span: tuple[Array, Array]) -> Array:
        cosine, sine = cosine_and_sine(paths[:, 2:] * span[1][None])
        place = (paths[:, :1] * cosine + paths[:, 1:2] * sine) / reach
        column = jnp.floor((place + 1) * (POSES * STEPS / 2)).astype(int)
        met = span[0][jnp.arange(2 * HALF_SPAN)[None], jnp.clip(column, 0, POSES * STEPS - 1)]
        return power(jnp.where(jnp.abs(place) < 1, met, 0).sum(axis=1))

    def lengthen(paths: Array, inputs: tuple[tuple[Array, Array], Array]) -> tuple[Array, Array]:
        span, keys = inputs

        def generation(best: tuple[Array, Array], key: Array) -> tuple[tuple[Array, Array], None]:
            born = _varied(key, jnp.tile(best[0], (CHILDREN, 1)), span[1], rigid, band)
            family = jnp.concatenate([best[0], born]).reshape(-1, LINEAGES, 3)
            scores = jnp.concatenate([best[1], match(born, span)]).reshape(-1, LINEAGES)
            return (family[scores.argmax(axis=0), jnp.arange(LINEAGES)], scores.max(axis=0)), None

        (paths, scores), _ = jax.lax.scan(generation, (paths, match(paths, span)), keys)
        scores, better = jax.lax.top_k(scores, LINEAGES // 2)
        return jnp.tile(paths[better], (2, 1)), scores[0]

    draw_key, breed_key = jax.random.split(key)
    size, turn, place = jax.random.uniform(draw_key, (3, DRAWS))
    frequency = band[0] * (band[1] / band[0]) ** place
    # A swing of more than half a turn from pulse to pulse would leave the image.
    size *= jnp.minimum(reach, rate / (2 * frequency))
    drawn = jnp.stack([*(size * part for part in cosine_and_sine(turn)), frequency], axis=1)
    first = drawn[jax.lax.top_k(match(drawn, (spans[0][0], spans[1][0])), LINEAGES)[1]]
    keys = jax.random.split(breed_key, (len(offsets), GENERATIONS))
    paths, scores = jax.lax.scan(lengthen, first, (spans, keys))
    c, s, frequency = paths[0]
    phase = -jnp.arctan2(s, c) - 2 * jnp.pi * frequency * lines.middle_s
    return scores[-1], jnp.stack([jnp.hypot(c, s) / per_unit, 1 / frequency, phase])


def _offsets(acquisition: Acquisition) -> np.ndarray:
    """Each span's pulses from the middle one: in pairs, and uneven so that no motion aliases."""
    sensor = acquisition.sensor
    last = sensor.radar.aperture_s(sensor.range_m) * acquisition.block.prf_hz(sensor.radar) / 2 - 1
    first = min(HALF_SPAN, last)
    halves = np.geomspace(first, last, 2 + math.ceil(math.log(last / first, GROWTH)))
    places = np.arange(HALF_SPAN) + np.random.default_rng(0).random((halves.size, HALF_SPAN))
    after = np.ceil(places / HALF_SPAN * halves[:, None]).astype(int)
    return np.concatenate([-after, after], axis=1)


def _table(
    acquisition: Acquisition, scene: Scene, lines: Lines, axis: ArrayLike
) -> tuple[Array, Array]:
    """Pulses by displacements, and the root-mean-square phase that a unit of the motion gives."""
    sensor, block = acquisition.sensor, acquisition.block
    ship, largest = jax.tree.map(lambda array: array[0], scene.ships), jnp.asarray(LARGEST)[axis]
    steps = largest / POSES * jnp.asarray((2 * np.arange(STEPS) + 1) / STEPS - 1)

    def seen(displacement: Array, pulse: Array) -> Sight:
        amplitude = displacement * (jnp.arange(6) == axis)[:, None]
        held = Oscillations(amplitude, jnp.full((6, 1), 1e12), jnp.zeros((6, 1)))
        posed = ship.replace(oscillations=held)
        return sight(sensor, posed, scene.sea, scene.pointing_hz, pulse, block.prf_hz(sensor.radar))

    def about(pose: Array) -> tuple[Array, Array]:
        view = seen(pose, lines.pulse)
        column = (view.range + (sensor.range_m - block.near_range_m)) / sensor.radar.range_step_m
        index = jnp.round(UPSAMPLING * column).astype(int) % lines.samples.shape[1]
        heard = jnp.take_along_axis(lines.samples, index, 1) * view.amplitude * phasor(-view.turns)
        lever = jax.jacfwd(lambda pose: seen(pose, lines.pulse[:1]).turns[0])(pose)
        return heard @ phasor(-jnp.outer(lever, steps)), lever

    poses = largest * jnp.asarray((2 * np.arange(POSES) + 1) / POSES - 1)
    blocks, levers = jax.lax.map(about, poses)
    square = jnp.average(levers[POSES // 2] ** 2, weights=ship.scatterers.amplitude**2)
    return jnp.concatenate(blocks, axis=1), 2 * jnp.pi * jnp.sqrt(square) + 1e-6


def _varied(key: Array, paths: Array, time: Array, rigid: Array, band: Array) -> Array:
    """Paths of other frequencies that stay as close as they can to these over the span, and are
    then moved by up to a few radians. A `rigid` shift of the whole hull shows no constant.
    """
    # Triangular deviates of about unit size.
    jump, along, across, *sizes = jax.random.uniform(key, (5, len(paths), 2)).sum(-1) - 1
    c, s, frequency = paths.T
    finest = 1 / (1 + 2 * jnp.pi * frequency * time.max() * jnp.hypot(c, s))
    changed = jnp.clip(frequency * jnp.exp(2 * jump * finest ** (0.8 + sizes[0])), *band)
    half = time[None, HALF_SPAN:]
    old, new = (cosine_and_sine(f[:, None] * half) for f in (frequency, changed))
    cosines = [wave[0] - rigid * wave[0].mean(axis=1, keepdims=True) for wave in (old, new)]

    def refitted(size: Array, old: Array, new: Array, noise: Array) -> Array:
        square = jnp.mean(new**2, axis=1) + 1e-12
        moved = noise * 10 ** (sizes[1] - 0.2) * jnp.sqrt(square)
        return (size * jnp.mean(old * new, axis=1) + moved) / square

    moved = refitted(c, cosines[0], cosines[1], along), refitted(s, old[1], new[1], across)
    return jnp.stack([*moved, changed], axis=1)
