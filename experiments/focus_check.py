"""What `sarjax focus` says of right and wrong readings of a recording, and of simulated scenes.

python experiments/focus_check.py english_bay_raw.mat radar.yaml
python experiments/focus_check.py scenes/raw/scene_0000.npy scenes/raw/scene_0000.yaml
"""

import dataclasses
import sys
import time

import numpy as np

from sarjax.errors import InputError
from sarjax.formats.radar_file import read_radar
from sarjax.formats.raw import read_raw
from sarjax.imaging.echo_check import checked

if __name__ == "__main__":
    for raw, path in zip(sys.argv[1::2], sys.argv[2::2], strict=True):
        samples, recording = read_raw(raw), read_radar(path)
        radar, swapped = recording.radar, samples.imag + 1j * samples.real
        rate, generator = radar.chirp_rate_hz_per_s, np.random.default_rng(0)
        noise = generator.standard_normal((*samples.shape, 2), np.float32).view(np.complex64)
        cases = {
            "as recorded": (samples, {}),
            "noise": (noise[..., 0], {}),
            "transposed": (samples.T.copy(), {}),
            "I and Q swapped": (swapped, {}),
            "chirp rate x 0.8": (samples, {"chirp_rate_hz_per_s": 0.8 * rate}),
            "chirp rate x 1.2": (
                samples,
                {"chirp_rate_hz_per_s": 1.2 * rate, "pulse_s": radar.pulse_s / 1.2},
            ),
            "velocity x 1.1": (samples, {"velocity_mps": 1.1 * radar.velocity_mps}),
            "centroid left out": (samples, {"doppler_centroid_hz": 0.0}),
        }
        for name, (echoes, changes) in cases.items():
            changed, start = dataclasses.replace(radar, **changes), time.process_time()
            try:
                said = "; ".join(checked(echoes, changed, recording.near_range_m)[2]) or "as given"
            except InputError as error:
                said = f"refused: {str(error).split('. ')[0]}"
            print(f"{raw}, {name}: {said} ({time.process_time() - start:.1f} CPU s)", flush=True)
