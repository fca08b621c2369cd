"""How a cascade prepares one kind of radar's images, and downsampling a finer SLC to suit it."""

import dataclasses
import math
from collections.abc import Sequence
from dataclasses import dataclass

import jax.numpy as jnp
import numpy as np
import scipy.fft
from jaxtyping import Array, Float

from sarjax.detection.raster import Pair, Raster
from sarjax.errors import InputError
from sarjax.imaging.backtracking import still_turns
from sarjax.imaging.detected import sea_amplitude
from sarjax.imaging.features import ChipSettings
from sarjax.imaging.image import Grid
from sarjax.physics.radar import Radar

RUN = 16
"""So many downsampled pixels span a whole number of fine ones. As many are read on each side."""

LIKENESS = 1.5
"""Weights suit an image whose every scale is within this factor of those they were trained on."""

EVEN_DB, DEEPEST_DB = 3.0, 60.0
"""A sea within the first of its tile's is even. Further than the second below the tile's peak,
there may be no sea, but only the ships' sidelobes."""

STRIDE = 8
MARGIN_CELLS, LEAST_MARGIN = 2.4, 12


@dataclass(frozen=True)
class Preprocessing:
    """A radar that a cascade was trained on, and how its images become the networks' inputs."""

    name: str
    radar: Radar
    range_m: float
    looks: tuple[tuple[int, int], ...]
    """Azimuth and range looks of each scale that the first stage screens, finest first."""
    tile: int
    chips: ChipSettings

    def __post_init__(self) -> None:
        if not self.looks or any(len(pair) != 2 or min(pair) < 1 for pair in self.looks):
            raise InputError(f"looks is {self.looks}; give pairs of whole numbers, as ((2, 2),)")
        if self.tile < 64 or self.tile % 32:
            raise InputError(f"tile is {self.tile}; give a multiple of 32 from 64 up")

    def unlikeness(self, radar: Radar, range_m: float) -> float:
        """The greatest factor by which another radar's scales differ from this one's."""
        if radar.mode != self.radar.mode:
            return math.inf
        pairs = zip(_scales(radar, range_m), _scales(self.radar, self.range_m), strict=True)
        return max(max(theirs / ours, ours / theirs) for theirs, ours in pairs)


def best_preprocessing(
    candidates: Sequence[Preprocessing], radar: Radar, range_m: float
) -> Preprocessing | None:
    """The candidate whose radar is most like this one, if any is within `LIKENESS` of it."""
    best = min(candidates, key=lambda candidate: candidate.unlikeness(radar, range_m))
    return best if best.unlikeness(radar, range_m) <= LIKENESS else None


def _scales(radar: Radar, range_m: float) -> tuple[float, ...]:
    """Pixels and resolution, which size a ship, and the radial speed that a TFD's width spans."""
    return (
        radar.azimuth_step_m,
        radar.range_step_m,
        radar.azimuth_resolution_m(range_m),
        radar.range_resolution_m,
        radar.wavelength_m * radar.prf_hz / 2,
    )


def margin_for(radar: Radar, range_m: float) -> Pair:
    """The `ChipSettings.margin` that suits a radar."""
    along = radar.azimuth_resolution_m(range_m) / radar.azimuth_step_m
    across = radar.range_resolution_m / radar.range_step_m
    rows, columns = (max(round(MARGIN_CELLS * cell), LEAST_MARGIN) for cell in (along, across))
    return rows, columns


def levelled(amplitude: Float[Array, "rows columns"]) -> Float[Array, "rows columns"]:
    """A tile with its sea at one level, as in the scenes that a cascade is trained on.

    What is even already is left as it is, and what is twice as far off is corrected in full. Its
    peak must be one.
    """
    level = jnp.maximum(20 * jnp.log10(sea_amplitude(amplitude)), -DEEPEST_DB)
    # The level is smooth, so a few of its pixels give the median.
    some = jnp.where(amplitude > 0, level, jnp.nan)[STRIDE // 2 :: STRIDE, STRIDE // 2 :: STRIDE]
    off = jnp.nan_to_num(level - jnp.nanmedian(some))
    return amplitude * 10 ** (-off * jnp.clip(jnp.abs(off) / EVEN_DB - 1, 0, 1) / 20)


class Staring(Raster):
    """A sliding spotlight's SLC, with the Doppler ramp of a staring one of the same aperture."""

    values = "complex"

    def __init__(self, source: Raster) -> None:
        self._source, self.shape, self.grid = source, source.shape, source.grid
        aperture_s = source.radar.aperture_s(source.grid.middle_range_m)
        self.radar = dataclasses.replace(
            source.radar, mode="spotlight", steering_hz_per_s=0.0, integration_s=aperture_s
        )

    @property
    def inside(self) -> np.ndarray:
        return self._source.inside

    def read(self, rows: slice, columns: slice) -> np.ndarray:
        shape = rows.stop - rows.start, columns.stop - columns.start
        return self._slc((rows.start, columns.start), shape)

    def _slc(self, corner: Pair, shape: Pair) -> np.ndarray:
        image = self._source.image(corner, shape)
        place = shape[0], image.grid.azimuth_m[shape[0] // 2], image.grid.middle_range_m
        theirs, ours = (still_turns(r, *place, deramp=False) for r in (image.radar, self.radar))
        return image.pixels * np.exp(2j * np.pi * (theirs - ours)).astype(np.complex64)[:, None]


class Downsampled(Raster):
    """A stripmap SLC, downsampled toward the resolution that a cascade was trained on.

    The middle of an image's spectrum is exactly the image of a radar with a shorter chirp and a
    lower PRF. The beam's Doppler band is kept whole, since its shift is the cue for motion. The
    first pixel lies on the fine image's.
    """

    values = "complex"

    def __init__(self, source: Raster, toward: Radar) -> None:
        radar, self._source = source.radar, source
        spare = radar.prf_hz / radar.doppler_bandwidth_hz(source.grid.middle_range_m)
        along = round(RUN * toward.azimuth_step_m / radar.azimuth_step_m)
        rows = max(min(along, math.floor(RUN * spare)), RUN) if radar.mode == "stripmap" else RUN
        columns = max(round(RUN * toward.range_step_m / radar.range_step_m), RUN)
        self.fine = np.array([rows, columns])
        """The source's rows and columns in each `RUN` of these."""
        sample_rate = radar.sample_rate_hz * RUN / columns
        bandwidth = min(radar.bandwidth_hz, toward.bandwidth_hz, 0.99 * sample_rate)
        self.radar = dataclasses.replace(
            radar,
            prf_hz=radar.prf_hz * RUN / rows,
            sample_rate_hz=sample_rate,
            pulse_s=radar.pulse_s * bandwidth / radar.bandwidth_hz,
        )
        self.shape = (
            math.ceil(source.shape[0] * RUN / rows),
            math.ceil(source.shape[1] * RUN / columns),
        )
        step = self.radar.azimuth_step_m, self.radar.range_step_m
        self.grid = Grid(source.grid.origin_m, step, self.shape)

    @property
    def inside(self) -> np.ndarray:
        return np.ceil((self._source.inside - 0.5) * RUN / np.tile(self.fine[::-1], 2)).astype(int)

    def to_input(self, boxes: Float[np.ndarray, "boxes 4"]) -> Float[np.ndarray, "boxes 4"]:
        """Its boxes in the source's pixels."""
        return (boxes - 0.5) * np.tile(self.fine[::-1], (1, 2)) / RUN + 0.5

    def read(self, rows: slice, columns: slice) -> np.ndarray:
        shape = rows.stop - rows.start, columns.stop - columns.start
        return self._slc((rows.start, columns.start), shape)

    def _slc(self, corner: Pair, shape: Pair) -> np.ndarray:
        radar, fine = self.radar, self.fine
        centres = radar.doppler_centroid_hz / radar.prf_hz, 0.0
        bands = 1.0, radar.bandwidth_hz / radar.sample_rate_hz
        first = np.array(corner) // RUN - 1
        runs = -(-np.add(corner, shape) // RUN) + 1 - first
        window = tuple((first * fine).tolist()), tuple((runs * fine).tolist())
        pixels = np.asarray(self._source.image(*window).pixels)
        valid = pixels != 0
        for axis, count in enumerate((RUN * runs).tolist()):
            wanted = corner[axis] - RUN * first[axis] + np.arange(shape[axis])
            pixels = _resampled(pixels, axis, count, centres[axis], bands[axis]).take(wanted, axis)
            valid = valid.take(np.round(wanted * fine[axis] / RUN).astype(int), axis)
        return np.where(valid, pixels, 0)


def _resampled(pixels: np.ndarray, axis: int, count: int, centre: float, band: float) -> np.ndarray:
    """`count` samples over the same length, of `band` cycles a sample about `centre`."""
    width = round(band * count)
    cycles = round(centre * count) + np.arange(width) - width // 2
    spectrum = np.moveaxis(scipy.fft.fft(pixels, axis=axis, norm="forward"), axis, 0)
    kept = np.zeros((count, spectrum.shape[1]), spectrum.dtype)
    kept[cycles % count] = spectrum[cycles % len(spectrum)]
    return np.moveaxis(scipy.fft.ifft(kept, axis=0, norm="forward"), 0, axis)
