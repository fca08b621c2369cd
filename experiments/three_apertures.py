"""Redraws the paper's Figures 2 and 3: a moving point under each aperture, with its theory."""

import math
from dataclasses import dataclass

import jax.numpy as jnp
import numpy as np
import scipy.signal
import scipy.special
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from saving import SCENES, out_folder, save

from sarjax.formats.documents import read_document
from sarjax.formats.scenes.file import read_scene
from sarjax.imaging.backtracking import backtrack, cut_patch, slow_time_s
from sarjax.imaging.image import Image
from sarjax.imaging.time_frequency import spectrogram
from sarjax.physics.radar import Sensor
from sarjax.scenes.simulation import simulate

DRAWS = 32
THEORY = {"color": "tab:red", "linestyle": "--", "linewidth": 1.2}


@dataclass(frozen=True)
class Point:
    """A scene's images, one for each seed, and its heave as the scene file gives it."""

    sensor: Sensor
    images: list[Image]
    motion: dict

    @classmethod
    def simulated(cls, name: str, draws: int = 1) -> "Point":
        path = SCENES / f"{name}.yaml"
        files = [read_scene(path, seed=seed) for seed in range(draws)]
        images = [simulate(file.acquisition, file.scene, file.key).image for file in files]
        return cls(files[0].acquisition.sensor, images, read_document(path)["ships"][0]["motion"])

    @property
    def radians_per_m(self) -> float:
        return 4 * math.pi * math.cos(self.sensor.incidence) / self.sensor.radar.wavelength_m

    @property
    def metres_per_hz(self) -> float:
        radar = self.sensor.radar
        return radar.velocity_mps / radar.azimuth_rate_hz_per_s(self.sensor.range_m)

    def sinusoid(self) -> tuple[float, float]:
        """The modulation index and the angular frequency."""
        (term,) = self.motion["heave"]
        return self.radians_per_m * term["amplitude_m"], 2 * math.pi / term["period_s"]

    def half_width_hz(self) -> float:
        term = self.motion["random"]["heave"]
        return (self.radians_per_m * term["deviation_m"]) ** 2 / (
            2 * math.pi * term["correlation_s"]
        )

    def cut(self, draw: int = 0, finer: int = 1) -> tuple[np.ndarray, np.ndarray]:
        """Azimuth, and the intensity summed over range, across which a smear also spreads."""
        image = self.images[draw]
        rows = finer * image.grid.shape[0]
        pixels = scipy.signal.resample(np.asarray(image.pixels), rows)
        azimuth = image.grid.origin_m[0] + image.grid.step_m[0] * np.arange(rows) / finer
        return azimuth, np.sum(np.abs(pixels) ** 2, axis=1) / self.sensor.cell_pixels[1]


def figure_2(short: Point, long: Point, ultra_long: Point) -> Figure:
    figure = Figure((12, 3.4), layout="constrained")
    a, b, c = figure.subplots(1, 3)

    a.plot(*short.cut(finer=8), label="simulated")
    index, rate = short.sinusoid()
    swept_hz = index * rate**2 / (2 * math.pi) * short.sensor.radar.integration_s
    half = swept_hz * short.metres_per_hz / 2
    a.vlines([-half, half], 0, 1.3 * short.cut(finer=8)[1].max(), label="swept band", **THEORY)
    a.set(title="(a) Short CPI: defocus", xlim=(-80, 80), ylabel="intensity, of a still point's")

    b.plot(*long.cut(finer=8), label="simulated")
    index, rate = long.sinusoid()
    order = np.arange(-14, 15)
    ghosts = order * rate / (2 * math.pi) * long.metres_per_hz
    b.plot(ghosts, scipy.special.jv(order, index) ** 2, "o", c="tab:red", ms=3, label="Eq. 13, 14")
    b.set(title="(b) Long CPI: ghosts", xlim=(-550, 550), ylim=(0, 0.125))

    azimuth, one = ultra_long.cut()
    mean = np.mean([ultra_long.cut(draw)[1] for draw in range(DRAWS)], axis=0)
    width = ultra_long.half_width_hz() * ultra_long.metres_per_hz
    c.plot(azimuth, one, color="0.8", linewidth=0.5, label="one draw")
    c.plot(azimuth, mean, linewidth=0.7, label=f"mean of {DRAWS}")
    peak = ultra_long.sensor.cell_m[0] / (math.pi * width)
    c.plot(azimuth, peak / (1 + (azimuth / width) ** 2), label="Eq. 19", **THEORY)
    c.set(title="(c) Ultra-long CPI: Lorentzian", xlim=(-1200, 1200), ylim=(0, 2.2 * peak))
    for axes in (a, b, c):
        axes.set(xlabel="azimuth (m)")
        axes.legend(loc="upper right", fontsize="small")
    return figure


def figure_3(short: Point, long: Point, ultra_long: Point) -> Figure:
    figure = Figure((12, 3.4), layout="constrained")
    a, b, c = figure.subplots(1, 3)
    line = THEORY | {"color": "white"}
    for axes, point, window, span_hz, label in (a, short, 64, 90, 9), (b, long, 20, 6, 15):
        time = show_tfd(axes, point, window, span_hz)
        index, rate = point.sinusoid()
        angle = rate * time if point is short else np.sin(rate * time)
        axes.plot(time, -index * rate / (2 * math.pi) * angle, label=f"Eq. {label}", **line)
    time = show_tfd(c, ultra_long, 128, 1.5)
    width = ultra_long.half_width_hz()
    c.hlines([-width, width], time[0], time[-1], label="half-width of Eq. 19", **line)
    for axes, title in zip(
        (a, b, c), ("(a) Short CPI", "(b) Long CPI", "(c) Ultra-long CPI"), strict=True
    ):
        axes.set(title=title, xlabel="slow time (s)")
        axes.legend(loc="upper right", fontsize="small", facecolor="0.6")
    a.set(ylabel="Doppler (Hz)")
    return figure


def show_tfd(axes: Axes, point: Point, window: int, span_hz: float) -> np.ndarray:
    """Draws the TFD that is backtracked from the image, and returns times within the aperture."""
    image, radar = point.images[0], point.sensor.radar
    rows, columns = image.grid.shape
    signal = backtrack(cut_patch(image, jnp.zeros(2, int), (rows, columns)))
    time, hop = slow_time_s(radar, point.sensor.range_m, rows), max(window // 16, 1)
    power = np.asarray(spectrogram(signal, window, hop))
    doppler = np.fft.fftshift(np.fft.fftfreq(2 * window, time[1] - time[0]))
    level = 10 * np.log10(power.T / power.max() + 1e-6)
    axes.pcolormesh(time[::hop], doppler, level, cmap="jet", vmin=-25, vmax=0)
    half = radar.integration_s / 2
    axes.set(xlim=(-half, half), ylim=(-span_hz, span_hz))
    return np.linspace(-half, half, 200)


if __name__ == "__main__":
    out = out_folder(__doc__)
    points = Point.simulated("short"), Point.simulated("long"), Point.simulated("ultra_long", DRAWS)
    save(figure_2(*points), out / "figure-2.png")
    save(figure_3(*points), out / "figure-3.png")
