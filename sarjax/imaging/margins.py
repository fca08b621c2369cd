"""Sizing and padding raw blocks, so that circular focusing wraps nothing into the image."""

import math

import jax.numpy as jnp
import numpy as np
from scipy.fft import next_fast_len

from sarjax.imaging.azimuth import chirp_mismatch, even_fast_length
from sarjax.imaging.chirp_scaling import focus, focused_grid
from sarjax.imaging.image import Grid, Image
from sarjax.physics.echo import Block, Echo, FoldedBlock, Gridded, Spot
from sarjax.physics.radar import Radar

GUARD = 16
"""Pixels beyond the image's edges from which a scatterer's sidelobes still reach it."""

FOLD_IMAGES, FOLD_CELLS, FOLD_EDGE = 2.7, 190, 1.55
"""A folded block's least length, in images and in cells, and the rounding of the beam that suits
it. Over a whole image, they leave an error of -50 dB in the worst place for a sharp point."""

FOLD_ZONES = 42
"""Its least length in Fresnel zones of a smear. The taper takes a twentieth of it."""

GUARD_FRACTION, GUARD_CELLS = 0.06, 24
"""A spotlight's guard at each end of the image: a fraction of it, plus resolution cells."""

GUARD_ZONES = 5.5
"""The least guard in Fresnel zones, for which the taper diffracts under -50 dB into the image."""


def filter_reach(radar: Radar, near_m: float, far_m: float) -> tuple[int, int]:
    """Half-lengths of the focusing filter, in pulses and range samples, with the guard."""
    angles = np.array([radar.squint(side * radar.prf_hz / 2) for side in (-1, 0, 1)])
    ranges, middle = np.array([[near_m], [far_m]]), (near_m + far_m) / 2
    along = np.abs(ranges * np.tan(angles) - middle * np.tan(angles[1])).max()
    across = np.abs(ranges * (1 / np.cos(angles) - 1) - middle * (1 / np.cos(angles[1]) - 1)).max()
    # The lowest frequency of the pulse has the widest beam.
    along *= 1 + radar.bandwidth_hz / (2 * radar.carrier_hz)
    return (
        math.ceil(along / radar.azimuth_step_m) + GUARD,
        math.ceil(across / radar.range_step_m) + GUARD,
    )


def block_for(radar: Radar, grid: Grid, spare_m: float = 0.0) -> Block:
    """The raw block that holds every sample whose energy can land on `grid`.

    A block whose image repeats keeps `spare_m` free before the next copy.
    """
    if radar.steered and radar.aliases:
        return _burst_for(radar, grid)
    if radar.spotlight or radar.steered:
        pulses, spot = spot_for(radar, grid, spare_m)
        _, samples = fast_shape((1, grid.shape[1] + 2 * GUARD + radar.pulse_samples))
        near = grid.origin_m[1] - GUARD * radar.range_step_m
        return Block((1 - pulses) / 2, near, (pulses, samples), spot)
    rows, columns = filter_reach(radar, grid.origin_m[1], float(grid.range_m[-1]))
    squint, middle = radar.squint(), grid.middle_range_m
    first = round((grid.origin_m[0] - middle * math.tan(squint)) / radar.azimuth_step_m) - rows
    migration = round(middle * (1 / math.cos(squint) - 1) / radar.range_step_m)
    shape = (grid.shape[0] + 2 * rows, grid.shape[1] + 2 * columns + radar.pulse_samples)
    near = grid.origin_m[1] + (migration - columns) * radar.range_step_m
    return Block(first, near, fast_shape(shape))


def _burst_for(radar: Radar, grid: Grid) -> Block:
    """A steered beam's own pulses, about t = 0.

    There are enough to hold all that lands on `grid`, and to unfold the Doppler that it has.
    The first and last cut a ship's echo off, and so lie some Fresnel zones beyond what lands.
    """
    range_m, half_s = grid.middle_range_m, np.abs(grid.azimuth_m).max() / radar.velocity_mps
    rate, pulse_rate = radar.azimuth_rate_hz_per_s(range_m), radar.pulse_rate_hz(range_m)
    highest = abs(radar.centroid_drift_hz_per_s(range_m)) * half_s + radar.prf_hz / 2
    mismatch = chirp_mismatch(radar, range_m, grid.shape[1] * grid.step_m[1], 2 * highest / rate)
    landing = (half_s + (pulse_rate + highest * mismatch) / (2 * rate)) * radar.prf_hz
    unfolding = highest * (1 + mismatch / 2) * pulse_rate / abs(radar.steering_hz_per_s)
    zone = pulse_rate / math.sqrt(rate + radar.steering_hz_per_s)
    pulses = even_fast_length(2 * (max(landing + GUARD_ZONES * zone, unfolding) + GUARD))
    # At broadside and beyond, an echo only ever migrates away from the radar.
    sine = min(highest * radar.wavelength_m / (2 * radar.velocity_mps), 0.5)
    migration = math.ceil(grid.range_m[-1] * (1 / math.sqrt(1 - sine**2) - 1) / grid.step_m[1])
    _, samples = fast_shape((1, grid.shape[1] + migration + 2 * GUARD + radar.pulse_samples))
    near = grid.origin_m[1] - GUARD * radar.range_step_m
    return Block(-pulses // 2, near, (pulses, samples), burst_prf_hz=pulse_rate)


def smallest_block_for(radar: Radar, grid: Grid, spare_m: float = 0.0) -> Block:
    """`block_for`, folded where that makes it shorter.

    The azimuth filter spans a whole PRF of Doppler, which can be many images. The block of a
    radar that aliases is never folded, as its ambiguities do land that far away.
    """
    block, range_m = block_for(radar, grid, spare_m), grid.middle_range_m
    if radar.mode != "stripmap" or radar.aliases:
        return block
    least_m = max(
        FOLD_IMAGES * grid.shape[0] * grid.step_m[0],
        FOLD_CELLS * radar.azimuth_resolution_m(range_m),
        FOLD_ZONES * radar.smear_zone_m(range_m),
    )
    least = math.ceil((least_m + 2 * spare_m) / radar.azimuth_step_m)
    rows, samples = fast_shape((least, block.shape[1]))
    if rows >= block.shape[0]:
        return block
    cut = filter_reach(radar, grid.origin_m[1], float(grid.range_m[-1]))[0]
    return FoldedBlock(
        block.first_pulse + cut - (rows - grid.shape[0]) // 2,
        block.near_range_m,
        (rows, samples),
        middle_m=float(grid.azimuth_m.mean()),
        edge_pulses=FOLD_EDGE * radar.prf_hz**2 / radar.azimuth_rate_hz_per_s(range_m) / rows,
    )


def fast_shape(shape: tuple[int, int]) -> tuple[int, int]:
    """The next shape whose sides have only the factors 2, 3 and 5."""
    return next_fast_len(shape[0], real=True), next_fast_len(shape[1], real=True)


def focus_onto(echo: Echo | Gridded, grid: Grid) -> Image:
    """Focus a block, and keep the part of it that `grid` covers."""
    whole = focused_grid(echo.radar, echo.block)
    row, column = (
        round((grid.origin_m[axis] - whole.origin_m[axis]) / grid.step_m[axis]) for axis in (0, 1)
    )
    strip = focus(echo, slice(column, column + grid.shape[1]))
    return strip.crop((row, 0), grid.shape).replace(grid=grid)


def padded_block(radar: Radar, block: Block) -> Block:
    """`block` with zero padding that takes the energy of targets outside it."""
    far = block.near_range_m + block.shape[1] * radar.range_step_m
    rows, columns = filter_reach(radar, block.near_range_m, far)
    shape = fast_shape((block.shape[0] + rows, block.shape[1] + columns + radar.pulse_samples))
    above, before = ((new - old) // 2 for new, old in zip(shape, block.shape, strict=True))
    return Block(block.first_pulse - above, block.near_range_m - before * radar.range_step_m, shape)


def focus_recorded(echo: Echo) -> Image:
    """Focus recorded stripmap data into an SLC of the same shape.

    Targets near the edges are only partly focused, and those beyond them do not wrap around.
    """
    block = padded_block(echo.radar, echo.block)
    spare = np.subtract(block.shape, echo.block.shape)
    samples = jnp.pad(echo.samples, [(extra // 2, extra - extra // 2) for extra in spare])
    return focus_onto(Echo(samples, echo.radar, block), focused_grid(echo.radar, echo.block))


def spot_for(radar: Radar, grid: Grid, spare_m: float = 0.0) -> tuple[int, Spot]:
    """The fewest pulses of a turning beam, and their sampling, that focus onto `grid`.

    The image is periodic in azimuth, so energy beyond its ends is tapered off before the next
    period. A further `spare_m` before that period is kept free.
    """
    range_m, step = grid.middle_range_m, radar.azimuth_step_m
    rate, aperture_s = radar.azimuth_rate_hz_per_s(range_m), radar.aperture_s(range_m)
    half, guard = float(np.abs(grid.azimuth_m).max()), _guard_m(radar, grid)
    if radar.steered:  # Each place has its own time, and all the Doppler that its lines can hold.
        crossing_s = 2 * (half + guard) * radar.doppler_gain(range_m) / radar.velocity_mps
        aperture_s = crossing_s + radar.prf_hz / rate
    # What deramping leaves of the chirp spreads the signal.
    band, swath_m = radar.bandwidth_hz / radar.carrier_hz, grid.shape[1] * grid.step_m[1]
    left = chirp_mismatch(radar, range_m, swath_m, aperture_s) * radar.velocity_mps * aperture_s
    room = max(2 * guard + left, guard / 2 + GUARD_ZONES * radar.smear_zone_m(range_m))
    lines = 2 * next_fast_len(math.ceil((half + (room + spare_m) / 2) / step) + 2, real=True)
    # The pulse's band blurs where an alias lands, and the line rate must hold its Doppler.
    before_copy = lines * step * (1 - band / 2) - spare_m - half - guard / 2
    in_band = (radar.prf_hz / (1 + band / 2) / rate - aperture_s) * radar.velocity_mps / 2
    limit = max(half + guard, before_copy if radar.steered else min(before_copy, in_band))
    pulses = round(rate * lines / radar.prf_hz * aperture_s)
    return pulses, Spot(
        pulses / aperture_s, lines, limit, min(limit - half - guard / 2, 2 * (limit - half) / 3)
    )


def doppler_span_hz(radar: Radar, grid: Grid) -> float:
    """The Doppler bandwidth of the whole image: a point's, and the drift from end to end."""
    range_m = grid.middle_range_m
    length_s = (grid.shape[0] * grid.step_m[0] + 2 * _guard_m(radar, grid)) / radar.velocity_mps
    span = radar.azimuth_rate_hz_per_s(range_m) * (radar.aperture_s(range_m) + length_s)
    return span * (1 + radar.bandwidth_hz / (2 * radar.carrier_hz))


def _guard_m(radar: Radar, grid: Grid) -> float:
    cell = radar.azimuth_resolution_m(grid.middle_range_m)
    return GUARD_FRACTION * grid.shape[0] * grid.step_m[0] + GUARD_CELLS * cell
