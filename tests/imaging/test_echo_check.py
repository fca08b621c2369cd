"""Echoes that do not match their radar, from the textbook's sum over point targets."""

import dataclasses

import numpy as np
import pytest

from sarjax.errors import InputError
from sarjax.imaging.echo_check import checked
from sarjax.physics.radar import SPEED_OF_LIGHT, Radar

RADAR = Radar(5.3e9, 1250, 32e6, -1e13, 2.4e-6, 7062, 15, doppler_centroid_hz=-1500)
NEAR_M, SHAPE = 2e5, (256, 192)


def noise(seed=0):
    return np.random.default_rng(seed).normal(size=(*SHAPE, 2)).astype("f4").view("c8")[..., 0]


def point(pulse, sample, acceleration=0.0):
    time = (np.arange(SHAPE[0])[:, None] - pulse) / RADAR.prf_hz
    closest = NEAR_M + sample * RADAR.range_step_m
    ahead = closest * np.tan(RADAR.squint()) - RADAR.velocity_mps * time
    distance = np.hypot(closest, ahead) + acceleration * time**2 / 2
    delay = np.arange(SHAPE[1]) / RADAR.sample_rate_hz - 2 * (distance - NEAR_M) / SPEED_OF_LIGHT
    delay -= RADAR.pulse_s / 2
    phase = np.pi * RADAR.chirp_rate_hz_per_s * delay**2 - 4 * np.pi * distance / RADAR.wavelength_m
    beam = np.sinc(time / RADAR.aperture_s(closest)) ** 2
    return beam * (abs(delay) < RADAR.pulse_s / 2) * np.exp(1j * phase)


# Each target is under the noise until it is focused.
ECHOES = (0.5 * (point(110, 30) + point(150, 80)) + noise()).astype("c8")


def swapped(samples):
    return samples.imag + 1j * samples.real


def with_rate(factor):
    return dataclasses.replace(RADAR, chirp_rate_hz_per_s=factor * RADAR.chirp_rate_hz_per_s)


@pytest.mark.parametrize(
    ("samples", "factor", "named"),
    [
        (ECHOES, 1, []),
        (ECHOES.T.copy(), 1, ["transposed"]),
        (swapped(ECHOES), 1, ["I and Q"]),
        (ECHOES, -1, ["wrong sign"]),
        (1e-20 * swapped(ECHOES).T.copy(), -1, ["transposed", "I and Q", "wrong sign"]),
    ],
)
def test_a_mistake_with_one_cure_is_corrected_and_named(samples, factor, named):
    found, radar, corrections = checked(samples, with_rate(factor), NEAR_M)
    np.testing.assert_allclose(found / abs(found).max(), ECHOES / abs(ECHOES).max(), atol=1e-6)
    assert radar == RADAR
    assert all(word in words for word, words in zip(named, corrections, strict=True))


@pytest.mark.parametrize("factor", [0.5, 0.8, 1.2])
def test_a_wrong_chirp_rate_is_refused_with_the_right_one(factor):
    with pytest.raises(InputError, match="chirp_rate_hz_per_s is") as refusal:
        checked(ECHOES, with_rate(factor), NEAR_M)
    stated = float(str(refusal.value).split("rate of ")[1].split()[0])
    assert stated == pytest.approx(RADAR.chirp_rate_hz_per_s, rel=0.01)


def test_a_wrong_velocity_is_refused():
    with pytest.raises(InputError, match=r"azimuth FM rate of 8\d\d\d .*velocity_mps"):
        checked(ECHOES, dataclasses.replace(RADAR, velocity_mps=7800), NEAR_M)


def sea():
    bands = [np.fft.fftfreq(side) for side in SHAPE]
    beam = np.sinc(((bands[0] + 0.7) % 1 - 0.5) / 0.75) ** 2
    return np.fft.ifft2(np.fft.fft2(noise(1)) * np.outer(beam, abs(bands[1]) < 0.375)) + 0.3


def interference():
    samples = noise(2) * np.linspace(0.2, 3, SHAPE[1])[None]
    samples[40] *= 30
    samples[90, 17] = 500
    return samples


@pytest.mark.parametrize(
    "samples",
    [noise(), sea(), interference(), point(128, 50, acceleration=3.5), np.ones(SHAPE), 0 * noise()],
    ids=["noise", "sea", "interference", "a heaving ship", "constant", "zero"],
)
def test_what_shows_no_mistake_is_left_alone(samples):
    found, radar, corrections = checked(samples.astype("c8"), RADAR, NEAR_M)
    assert np.array_equal(found, samples.astype("c8")) and radar == RADAR and not corrections


def test_an_error_that_one_ship_could_explain_is_refused_if_three_share_it(monkeypatch):
    monkeypatch.setattr("sarjax.imaging.echo_check.LONGEST_SHIP_M", 100.0)
    places = (110, 10), (150, 50), (130, 90)
    lone = (noise() + point(*places[0], acceleration=-3.9)).astype("c8")
    checked(lone, RADAR, NEAR_M)
    monkeypatch.setattr("sarjax.imaging.echo_check.SHIP_MPS2", 100.0)
    fast = dataclasses.replace(RADAR, velocity_mps=7800)
    checked(lone, fast, NEAR_M)
    with pytest.raises(InputError, match="azimuth FM rate"):
        checked((noise() + sum(point(*place) for place in places)).astype("c8"), fast, NEAR_M)
