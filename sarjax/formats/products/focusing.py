"""How an SLC product was focused, and converting its windows to sarjax's conventions.

Its radar comes from what the product states, with the user's parameters on top.
"""

import dataclasses
import json
import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Annotated, Any, Protocol, runtime_checkable

import numpy as np
import pydantic
import scipy.fft
from jaxtyping import Complex, Float

from sarjax.errors import InputError
from sarjax.formats.documents import (
    Number,
    Positive,
    Whole,
    naming,
    read_document,
    refuse_newer,
)
from sarjax.formats.products.options import ProductOptions
from sarjax.formats.radar_file import FORMAT_VERSION, Ambiguity, NearRange, RadarFields
from sarjax.imaging.centroid import centroid_line
from sarjax.imaging.image import Grid, Image
from sarjax.physics.presets import PULSE_S
from sarjax.physics.radar import Radar

Pair = tuple[int, int]
Pixels = Complex[np.ndarray, "rows columns"]

LEAST_WEIGHT = 0.1
"""A window is undone only down to this part of its middle. Below it there is mostly rounding."""


TAG = "SARJAX_RADAR"
"""Under this name an exported file holds its parameters, as JSON."""

STRIPS, STRIP_SHAPE = 32, (128, 2048)
"""What is read of a product to measure its centroid."""

GEOID_M = 110.0
"""The furthest that the sea lies from the WGS84 ellipsoid."""

_NEEDED = ("carrier_hz", "prf_hz", "sample_rate_hz", "velocity_mps", "near_range_m")
_ALTERNATIVES = (
    {"bandwidth_hz", "chirp_rate_hz_per_s"},
    {"doppler_bandwidth_hz", "integration_s"},
    {"doppler_centroid_hz", "doppler_ambiguity"},
)


@dataclass(frozen=True)
class Weighting:
    """A spectral amplitude window across the processed band, `band` of the sampling rate."""

    weights: tuple[float, ...]
    band: float
    centre: float = 0.0

    @classmethod
    def hamming(cls, coefficient: float, band: float) -> "Weighting":
        """`a + (1 - a) cos(2 pi f / B)`."""
        weights = coefficient + (1 - coefficient) * np.cos(np.linspace(-np.pi, np.pi, 129))
        return cls(tuple(weights), band)

    @classmethod
    def kaiser(cls, beta: float, band: float) -> "Weighting":
        return cls(tuple(np.kaiser(129, beta)), band)

    @classmethod
    def taylor(cls, sidelobe_db: float, band: float, level_sidelobes: int = 4) -> "Weighting":
        from scipy.signal.windows import taylor  # scipy.signal takes a second to import.

        return cls(tuple(taylor(129, level_sidelobes, abs(sidelobe_db))), band)

    @property
    def is_flat(self) -> bool:
        return len(set(self.weights)) == 1

    def without_beam(self, beam: float) -> "Weighting":
        """This window over the two-way pattern `sinc^2(f / beam)`, in parts of the rate."""
        pattern = np.sinc(np.linspace(-0.5, 0.5, len(self.weights)) * self.band / beam) ** 2
        weights = np.divide(self.weights, np.maximum(pattern, LEAST_WEIGHT))
        return dataclasses.replace(self, weights=tuple(weights))

    def inverse(self, count: int) -> Float[np.ndarray, " count"]:
        """What undoes it in each bin of an FFT. Outside the band, the spectrum is left as it is."""
        weights = np.array(self.weights) / self.weights[len(self.weights) // 2]
        across = np.linspace(-self.band / 2, self.band / 2, weights.size)
        at_bins = np.interp(
            (np.fft.fftfreq(count) - self.centre + 0.5) % 1 - 0.5, across, weights, left=1, right=1
        )
        return (1 / np.maximum(at_bins, LEAST_WEIGHT)).astype(np.float32)


@dataclass(frozen=True)
class Focusing:
    """A product's radar and axes, and how its spectrum departs from that of sarjax's images."""

    radar: Radar
    grid: Grid
    """For an orbit, azimuth is time by the effective velocity: some 5 % more than the ground."""
    centroid_hz: Callable[[np.ndarray, np.ndarray], np.ndarray] | None = None
    """A still target's Doppler at a column of row numbers and a row of column numbers, if it is
    not the radar's."""
    weighting: tuple[Weighting | None, Weighting | None] = (None, None)
    """In azimuth and in range."""
    doppler_gain: float = 1.0
    """A ship's Doppler centroid in a window, from the radar's, is this times `-2 v_r / lambda`.

    It is `1 - drift / Ka`, since radial speed also moves the ship to where the scene's centroid
    has drifted: 1 in stripmap, about a quarter in TOPS, and 0 in a staring spotlight.
    """

    def with_taylor(self, azimuth_db: float, range_db: float) -> "Focusing":
        """The same with Taylor windows of these sidelobe levels. One above -14 dB means none."""
        radar = self.radar
        doppler = min(radar.doppler_bandwidth_hz(self.grid.middle_range_m) / radar.prf_hz, 1.0)
        bands = (azimuth_db, doppler), (range_db, radar.bandwidth_hz / radar.sample_rate_hz)
        azimuth, slant = (
            Weighting.taylor(level, band) if -100 <= level <= -14 else None for level, band in bands
        )
        return dataclasses.replace(self, weighting=(azimuth, slant))

    def window(self, corner: Pair, shape: Pair) -> Grid:
        (azimuth, slant), step = self.grid.origin_m, self.grid.step_m
        return Grid((azimuth + corner[0] * step[0], slant + corner[1] * step[1]), step, shape)

    def radar_centroid_hz(self, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        """Where backtracking expects a still target: at `f_dc`, plus `Ka x / V` in a spotlight."""
        radar, (azimuth, slant), step = self.radar, self.grid.origin_m, self.grid.step_m
        if not radar.spotlight:
            return np.full((len(rows), 1), radar.doppler_centroid_hz)
        rate = radar.azimuth_rate_hz_per_s(1.0) / (slant + step[1] * columns)
        return radar.doppler_centroid_hz + rate * (azimuth + step[0] * rows) / radar.velocity_mps

    def levelled(self, samples: Pixels, corner: Pair) -> Pixels:
        """`samples` with zeros for no data, shifted from the product's centroid to the radar's."""
        samples[~np.isfinite(samples)] = 0
        if self.centroid_hz is None:
            return samples
        at = _indices(corner, samples.shape)
        return samples * self._carrier(self.radar_centroid_hz(*at) - self.centroid_hz(*at))

    def unweighted(self, pixels: Pixels, corner: Pair) -> Pixels:
        """`levelled` pixels with the processor's windows divided out of their spectrum."""
        if self.weighting == (None, None):
            return pixels
        carrier = self._carrier(self.radar_centroid_hz(*_indices(corner, pixels.shape)))
        flat = pixels * carrier.conj()
        for axis, weighting in enumerate(self.weighting):
            if weighting is not None:
                # Padded, so that a ship at one edge leaves no sidelobes at the other.
                count = pixels.shape[axis]
                padded = scipy.fft.next_fast_len(count + min(count, 128))
                spectrum = scipy.fft.fft(flat, padded, axis)
                spectrum *= np.expand_dims(weighting.inverse(padded), 1 - axis)
                flat = np.split(scipy.fft.ifft(spectrum, axis=axis), [count], axis)[0]
        return np.where(pixels == 0, 0, flat * carrier)

    def _carrier(self, doppler_hz: np.ndarray) -> np.ndarray:
        """`exp(2 pi j integral(f dt))` down the rows, from the middle one."""
        steps = doppler_hz / self.radar.prf_hz
        turns = np.cumsum(steps, axis=0) - steps / 2
        turns = turns - turns[len(turns) // 2]
        angle = (2 * np.pi * (turns - np.round(turns))).astype(np.float32)
        return np.cos(angle) + 1j * np.sin(angle)


def _indices(corner: Pair, shape: tuple[int, ...]) -> tuple[np.ndarray, np.ndarray]:
    rows, columns = (first + np.arange(count) for first, count in zip(corner, shape, strict=True))
    return rows[:, None], columns[None]


class _Parameters(RadarFields):
    version: Whole = FORMAT_VERSION
    near_range_m: NearRange | None = None
    first_azimuth_m: Number | None = None
    doppler_bandwidth_hz: Positive | None = None
    doppler_ambiguity: Ambiguity | None = None
    sidelobe_db: Annotated[Number, pydantic.Field(ge=-100, le=-14)] | None = None
    height_m: Annotated[Number, pydantic.Field(ge=-1000, le=10_000)] | None = None


@runtime_checkable
class _Samples(Protocol):
    """What is needed of a product to measure its Doppler centroid."""

    shape: Pair

    def samples(self, corner: Pair, shape: Pair) -> np.ndarray: ...


def _checked(document: Any) -> dict[str, Any]:
    refuse_newer(document, FORMAT_VERSION)
    values = _Parameters.checked(document).model_dump(exclude_none=True, exclude={"version"})
    for keys in _ALTERNATIVES:
        if keys <= values.keys():
            raise InputError(f"{' and '.join(sorted(keys))} set the same thing. Keep one.")
    return values


def _over(below: dict[str, Any], above: dict[str, Any]) -> dict[str, Any]:
    replaced = {key for keys in _ALTERNATIVES if keys & above.keys() for key in keys}
    return {key: value for key, value in below.items() if key not in replaced} | above


def given(options: ProductOptions) -> dict[str, Any]:
    """The user's parameters, checked."""
    from_file = {}
    if options.radar is not None:
        document = read_document(options.radar)
        with naming(options.radar):
            from_file = _checked(document)
    with naming("--set"):
        return _over(from_file, _checked(dict(options.parameters)))


def water_height(users: Mapping[str, Any], scene_m: float) -> float:
    """The user's `height_m`, or a scene's one height if the sea can lie there. Otherwise that is
    the mean of its hills, and the sea is put on the ellipsoid.
    """
    return float(users.get("height_m", scene_m if abs(scene_m) <= GEOID_M else 0.0))


def tag_of(image: Image) -> str:
    first_azimuth_m, near_range_m = image.grid.origin_m
    place = {"first_azimuth_m": first_azimuth_m, "near_range_m": near_range_m}
    return json.dumps({"version": FORMAT_VERSION} | dataclasses.asdict(image.radar) | place)


def from_tag(text: str) -> dict[str, Any]:
    with naming(TAG):
        try:
            document = json.loads(text)
        except (RecursionError, ValueError) as error:
            raise InputError("it is not JSON. Export the scene again.") from error
        return _checked(document)


def focusing_of(
    product: _Samples,
    stated: Mapping[str, Any],
    users: dict[str, Any],
    *,
    offset_hz: Callable[[np.ndarray, np.ndarray], np.ndarray] | None = None,
    drift_hz_per_s: float = 0.0,
    weighting: tuple[Weighting | None, Weighting | None] = (None, None),
) -> Focusing:
    """A product's `Focusing`, from its `stated` parameters and the user's.

    `stated` has the keys of a radar file, with None where the product is silent. `offset_hz` is
    a static target's Doppler less `doppler_centroid_hz`. Without either, the centroid is estimated.
    """
    stated = {key: value for key, value in stated.items() if value is not None}
    values = _over(_checked(stated), users)
    radar, (rows, _) = _radar(values, product.shape[1]), product.shape
    step = radar.azimuth_step_m, radar.range_step_m
    origin = values.get("first_azimuth_m", -(rows // 2) * step[0]), values["near_range_m"]
    grid = Grid(origin, step, product.shape)
    centroid_hz = None
    if "doppler_centroid_hz" not in values and offset_hz is None:
        centroid_hz = _measured(product, radar)
    elif offset_hz is not None:
        middle_hz = values.get("doppler_centroid_hz", stated.get("doppler_centroid_hz", 0.0))
        radar = dataclasses.replace(radar, doppler_centroid_hz=middle_hz)
        centroid_hz = lambda rows, columns: middle_hz + offset_hz(rows, columns)  # noqa: E731
    gain = 1 - drift_hz_per_s / radar.azimuth_rate_hz_per_s(grid.middle_range_m)
    focusing = Focusing(radar, grid, centroid_hz, weighting, 0.0 if radar.spotlight else gain)
    level = values.get("sidelobe_db")
    return focusing if level is None else focusing.with_taylor(level, level)


def _radar(values: dict[str, Any], columns: int) -> Radar:
    missing = [key for key in _NEEDED if key not in values]
    if "chirp_rate_hz_per_s" in values:
        missing += ["pulse_s"] * ("pulse_s" not in values)
    elif "bandwidth_hz" not in values:
        missing.append("bandwidth_hz")
    spotlight = values.get("mode") == "spotlight"
    if not {"doppler_bandwidth_hz", "integration_s"} & values.keys() and (
        spotlight or "antenna_m" not in values
    ):
        missing.append(f"doppler_bandwidth_hz (or {'integration_s' if spotlight else 'antenna_m'})")
    if missing:
        raise InputError(
            f"it does not state {', '.join(missing)}. Give each as --set NAME=VALUE, or in a "
            "file with --radar."
        )
    # The pulse's length and, given an aperture, the antenna's leave no mark on a focused image.
    pulse_s = values.get("pulse_s", PULSE_S)
    radar = Radar(
        carrier_hz=values["carrier_hz"],
        prf_hz=values["prf_hz"],
        sample_rate_hz=values["sample_rate_hz"],
        chirp_rate_hz_per_s=values.get("chirp_rate_hz_per_s")
        or math.nextafter(values.get("bandwidth_hz", 0.0) / pulse_s, 0),
        pulse_s=pulse_s,
        velocity_mps=values["velocity_mps"],
        antenna_m=values.get("antenna_m", 1.0),
        doppler_centroid_hz=values.get(
            "doppler_centroid_hz", values.get("doppler_ambiguity", 0) * values["prf_hz"]
        ),
        integration_s=values.get("integration_s"),
    )
    range_m = values["near_range_m"] + columns // 2 * radar.range_step_m
    if (band_hz := values.get("doppler_bandwidth_hz")) is not None:
        radar = dataclasses.replace(
            radar, integration_s=band_hz / radar.azimuth_rate_hz_per_s(range_m)
        )
    band_hz = radar.doppler_bandwidth_hz(range_m)
    if radar.integration_s is not None and band_hz > 1.05 * radar.prf_hz:
        raise InputError(
            f"its Doppler bandwidth of {band_hz:.0f} Hz is more than prf_hz {radar.prf_hz:.0f}. "
            "Give the image's line rate, which is not always the pulse rate, as --set prf_hz=VALUE."
        )
    if radar.aperture_s(range_m) * radar.prf_hz < 2:
        raise InputError(
            f"at near_range_m {values['near_range_m']:g} the beam lights a point for under two "
            "lines, which is no aperture. Check the units of near_range_m and prf_hz."
        )
    antenna_m = values.get("antenna_m", 2 * radar.velocity_mps / band_hz)
    return dataclasses.replace(radar, antenna_m=antenna_m, mode=values.get("mode", "stripmap"))


def _measured(product: _Samples, radar: Radar) -> Callable[[np.ndarray, np.ndarray], np.ndarray]:
    """The Doppler centroid estimated from strips at mid-swath: constant, or linear in a spotlight.

    The pixels do not show its ambiguity number, which is not needed.
    """
    rows, columns = product.shape
    shape = min(max(rows // STRIPS, 8), STRIP_SHAPE[0]), min(columns, STRIP_SHAPE[1])
    firsts = np.unique(np.linspace(0, max(rows - shape[0], 0), STRIPS).astype(int))
    strips = [product.samples((int(row), (columns - shape[1]) // 2), shape) for row in firsts]
    line = centroid_line(np.stack(strips), firsts + (shape[0] - 1) / 2, drifts=radar.spotlight)
    if line is None:
        raise InputError(
            "it does not state doppler_centroid_hz, and its pixels do not show one. Give it as "
            "--set doppler_centroid_hz=VALUE."
        )
    first, slope = line
    return lambda rows, _: radar.prf_hz * (first + slope * rows)
