import json
import types

import numpy as np
import pytest
from oracle import Oracle, error_db

from sarjax.analysis import benchmark as timing
from sarjax.analysis.workloads.simulator import AIRBORNE, echo_workload, focus_workload
from sarjax.analysis.workloads.timing import Workload
from sarjax.errors import InputError

RADAR = AIRBORNE.radar
# A chirp of unit amplitude, over one that compresses to a unit peak.
UNIT_CHIRP = np.sqrt(RADAR.bandwidth_hz * RADAR.pulse_s) * np.exp(1j * np.pi / 4)


@pytest.fixture
def toy(monkeypatch):
    """A workload on a clock that only its own jobs advance, each slowly the first time."""
    calls = []
    clock = types.SimpleNamespace(perf_counter=lambda: sum(calls), sleep=lambda _: None)
    monkeypatch.setattr("sarjax.analysis.workloads.timing.time", clock)

    def job(seconds):
        return lambda: calls.extend([seconds] if seconds in calls else [seconds, 64.0])

    return [lambda: Workload("toy", job(0.375), job(0.25), job(7.5))], calls


def test_jobs_take_turns_and_their_first_calls_do_not_count(toy, monkeypatch):
    workloads, calls = toy
    monkeypatch.setattr(timing, "peer_is_installed", lambda: True)
    monkeypatch.setattr(timing.importlib.metadata, "version", lambda name: "1.0")
    result = json.loads(json.dumps(timing.benchmark(2, workloads)))
    assert calls[6:] == [0.375, 0.25, 7.5] * 2
    assert (result["rows"][0]["times_ffts"], result["rows"][0]["speed_up"]) == (1.5, 20.0)
    row = timing.format_table(result).splitlines()[1]
    assert row.split() == ["toy", "375.00", "250.00", "1.50", "7500.00", "20.00"]


def test_without_the_peer_the_table_says_how_to_install_it(toy, monkeypatch):
    workloads, calls = toy
    monkeypatch.setattr(timing, "peer_is_installed", lambda: False)
    result = timing.benchmark(1, workloads)
    assert 7.5 not in calls
    assert result["rows"][0]["speed_up"] is None
    assert "pip install" in timing.format_table(result)


def test_any_other_job_is_timed_beside_a_row(toy):
    (make,), _ = toy
    row = Workload("toy", make().job, others={"another": make().floor})
    result = timing.benchmark(1, [lambda: row])
    assert result["rows"][0]["other_seconds"] == {"another": 0.25}
    line = timing.format_table(result).splitlines()[2]
    assert line.split() == ["beside", "another", "250.00", "0.67"]


def test_no_repeats_is_refused():
    with pytest.raises(InputError, match="repeats"):
        timing.benchmark(0)


def pulses_apart_db():
    """How far a chirp cut off in time, as in fastsar, is from one cut off in frequency."""
    count, rate = 4096, RADAR.chirp_rate_hz_per_s
    time = np.fft.fftfreq(count, RADAR.sample_rate_hz / count)
    frequency = np.fft.fftfreq(count, 1 / RADAR.sample_rate_hz)
    cut_in_time = (np.abs(time) <= RADAR.pulse_s / 2) * np.exp(1j * np.pi * rate * time**2)
    band = (np.abs(frequency) <= RADAR.bandwidth_hz / 2) * RADAR.sample_rate_hz / RADAR.bandwidth_hz
    cut_in_frequency = UNIT_CHIRP * band * np.exp(-1j * np.pi * frequency**2 / rate)
    return error_db(cut_in_frequency, np.fft.fft(cut_in_time))


@pytest.mark.slow
def test_both_sides_simulate_the_same_echo(record_property):
    pytest.importorskip("fastsar")
    workload = echo_workload()
    error = error_db(UNIT_CHIRP * np.asarray(workload.job().samples), workload.peer())
    record_property("echo against fastsar, dB", f"{error:.1f} (pulses {pulses_apart_db():.1f})")
    assert error < pulses_apart_db() + 1


@pytest.mark.slow
def test_both_sides_focus_the_same_image(record_property):
    pytest.importorskip("fastsar")
    workload, oracle = focus_workload(), Oracle(AIRBORNE)
    image = workload.job()
    swath = image.grid.shape[1] - RADAR.pulse_samples
    closest = image.grid.range_m[:swath]
    # fastsar keeps the carrier's phase, sums pulses, and compresses a unit chirp to a unit peak.
    carrier = np.exp(-4j * np.pi * closest / oracle.wavelength)
    scale = UNIT_CHIRP * carrier / (oracle.dwell(closest) * oracle.prf)
    peer = workload.peer()[:, RADAR.pulse_samples // 2 :][:, :swath] * scale
    error = error_db(np.asarray(image.pixels)[:, :swath], peer)
    record_property("focus against fastsar, dB", f"{error:.1f}")
    assert error < pulses_apart_db()
