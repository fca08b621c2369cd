"""A point and its sea in a short recording, whose echoes are made and focused in NumPy."""

import dataclasses

import numpy as np
from scipy.signal import fftconvolve

import sarjax
from sarjax.imaging.image import Grid, Image

RANGE_M, PULSES, COLUMNS = 995e3, 1200, 40
ANTENNA = sarjax.PRESETS["radarsat1"].radar
UNIFORM = dataclasses.replace(ANTENNA, integration_s=0.35, doppler_centroid_hz=0.0)


def focused(radar, row, radial_mps=0.0, sea=1.0, noise=0.3, blank=np.s_[:0], band=1.0):
    """A point that is imaged at `row`, from the pulses 0 to `PULSES` less those that are blank."""
    rate, doppler_hz = radar.azimuth_rate_hz_per_s(RANGE_M), -2 * radial_mps / radar.wavelength_m

    def echo(pulses, doppler_hz=0.0):
        t = pulses / radar.prf_hz
        off = (t + doppler_hz / rate) / radar.aperture_s(RANGE_M)
        beam = np.sinc(off) ** 2 if radar.integration_s is None else np.abs(off) <= 0.5
        return beam * np.exp(2j * np.pi * (radar.doppler_centroid_hz * t - rate * t**2 / 2))

    def white(seed, rows):
        return np.random.default_rng(seed).normal(size=(rows, COLUMNS, 2)) @ [1, 1j]

    raw = fftconvolve(white(0, PULSES + 1200), echo(np.arange(-600, 601))[:, None], "valid", 0)
    raw = sea * raw / raw.std() + noise * white(1, PULSES)
    across = np.sinc(0.93 * (np.arange(COLUMNS) - 20.3))
    raw += 10 * np.outer(echo(np.arange(PULSES) - row, doppler_hz), across)
    raw[blank] = 0
    offset = (np.fft.fftfreq(2400) - radar.doppler_centroid_hz / radar.prf_hz + 0.5) % 1 - 0.5
    matched = np.exp(-1j * np.pi * (offset * radar.prf_hz) ** 2 / rate) * (abs(offset) <= band / 2)
    pixels = np.fft.ifft(np.fft.fft(raw, 2400, 0) * matched[:, None], axis=0)[:PULSES]
    assert abs(np.abs(pixels[:, 20]).argmax() - row) <= 1
    step = radar.azimuth_step_m, radar.range_step_m
    return Image(pixels.astype(np.complex64), Grid((0.0, RANGE_M), step, pixels.shape), radar)


def box_at(row):
    return np.array([16.0, row - 5, 25, row + 6])
