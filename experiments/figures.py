"""Redraws the docs' figures of the simulator, and prints the numbers that go with them.

python experiments/figures.py --out docs/images [apertures butterflies wakes sea_states]
"""

import math
from dataclasses import dataclass
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import scipy.signal
import scipy.special
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from saving import SCENES, parser, save
from scipy.ndimage import uniform_filter

from sarjax.analysis.sensitivity import Study
from sarjax.data.stream import Stream
from sarjax.formats.documents import known
from sarjax.formats.scene_file import read_scene
from sarjax.imaging.backtracking import backtrack, cut_patch, slow_time_s, spectrogram
from sarjax.imaging.image import Image
from sarjax.physics.radar import Sensor
from sarjax.physics.seakeeping import MOTIONS
from sarjax.runtime import tune_process
from sarjax.scenes.clutter import box_intensity, clutter_level
from sarjax.scenes.draw import draw_scene
from sarjax.scenes.labels import label
from sarjax.scenes.simulation import combine, layers, simulate
from sarjax.training.config import load_experiment

DRAWS = 32
THEORY = {"color": "tab:red", "linestyle": "--", "linewidth": 1.2}


COUNT = 300
SHOWN_M = (560.0, 130.0)
"""Azimuth and slant range of each ship's panel."""

WIDTH = "azimuth_width_m"
WINDS_MPS = np.array([2, 4, 5, 6, 7, 8, 10, 13, 16])
IMAGED_WINDS_MPS = (4, 7, 10, 16)
SEAS = {"short_cpi": 32, "long_cpi": 16, "ultra_long_cpi": 2}
"""A short aperture sees less of a sea, and so needs more of them."""


@dataclass(frozen=True)
class Point:
    """A scene's images, one for each seed, and its heave as the scene file gives it."""

    sensor: Sensor
    images: list[Image]
    motion: dict

    @classmethod
    def simulated(cls, name: str, draws: int = 1) -> "Point":
        files = [read_scene(SCENES / f"{name}.yaml", seed=seed) for seed in range(draws)]
        images = [simulate(file.acquisition, file.scene, file.key).image for file in files]
        return cls(files[0].acquisition.sensor, images, files[0].document["ships"][0]["motion"])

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
    for axes, point, window, span_hz, number in (a, short, 64, 90, 9), (b, long, 20, 6, 15):
        time = show_tfd(axes, point, window, span_hz)
        index, rate = point.sinusoid()
        angle = rate * time if point is short else np.sin(rate * time)
        axes.plot(time, -index * rate / (2 * math.pi) * angle, label=f"Eq. {number}", **line)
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


def apertures(out: Path) -> None:
    """The paper's Figures 2 and 3: a moving point under each aperture, with its theory."""
    points = Point.simulated("short"), Point.simulated("long"), Point.simulated("ultra_long", DRAWS)
    save(figure_2(*points), out / "figure-2.png")
    save(figure_3(*points), out / "figure-3.png")


def show_ships(panels: list[Axes]) -> None:
    written = read_scene(SCENES / "butterflies.yaml")
    grid = written.acquisition.grid
    result = simulate(written.acquisition, written.scene, written.key)
    level = 10 * np.log10(uniform_filter(np.abs(np.asarray(result.image.pixels)) ** 2, (4, 2)))
    sea = np.median(level)
    rows, columns = (round(side / step) for side, step in zip(SHOWN_M, grid.step_m, strict=True))
    for axes, (x0, y0, x1, y1) in zip(panels, np.asarray(result.labels.boxes), strict=True):
        top = int(np.clip((y0 + y1 - rows) / 2, 0, grid.shape[0] - rows))
        left = int(np.clip((x0 + x1 - columns) / 2, 0, grid.shape[1] - columns))
        shown = level[top : top + rows, left : left + columns].T
        extent = (0, SHOWN_M[0], 0, SHOWN_M[1])
        axes.imshow(shown, "gray", vmin=sea + 2, vmax=sea + 30, extent=extent, aspect="auto")
        axes.set(xlabel="azimuth (m)")


def contrasts_and_smears(stream: Stream) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each ship's in-box contrast in dB, its box's length in metres, and whether it moves."""
    acquisition = stream.acquisition

    @jax.jit
    def measure(index: jax.Array) -> tuple[jax.Array, ...]:
        scene = draw_scene(stream.keys(index)[0], acquisition, stream.distribution)
        labels = label(acquisition, scene)
        contrast = box_intensity(labels) / clutter_level(acquisition, scene.clutter, labels)
        length = (labels.boxes[:, 3] - labels.boxes[:, 1]) * acquisition.grid.step_m[0]
        return contrast, length, labels.moving, labels.valid

    contrast, length, moving, valid = np.hstack([measure(np.int32(i)) for i in range(COUNT)])
    valid = valid > 0
    return 10 * np.log10(contrast[valid]), length[valid], moving[valid] > 0


def butterflies(out: Path) -> None:
    """The simulated half of the paper's Figure 6, with Gaofen-3's spotlight."""
    figure = Figure((12, 5.6), layout="constrained")
    above, below = figure.subfigures(2, 1)
    above.suptitle("(a) Ships under way")
    panels = list(above.subplots(1, 4, sharey=True))
    show_ships(panels)
    panels[0].set(ylabel="slant range (m)")

    stream = load_experiment("gaofen3_spotlight").regimes[0].stream(0)
    contrast, length, moving = contrasts_and_smears(stream)
    c, d = below.subplots(1, 2)
    for axes, values, bins in (
        (c, contrast, np.arange(0, 52, 2)),
        (d, length, np.arange(0, 1020, 20)),
    ):
        for name, chosen in ("moving", moving), ("static", ~moving):
            axes.hist(values[chosen], bins, density=True, alpha=0.6, label=name)
            print(name, chosen.sum(), np.percentile(values[chosen], [5, 50, 95]).round(1))
        axes.legend()
    c.set(title="(c) Contrast", xlabel="mean intensity in the box, over the sea's (dB)")
    c.set(ylabel="probability density")
    d.set(title="(d) Smear", xlabel="length of the box in azimuth (m)")
    save(figure, out / "figure-6.png", colours=48)


def wakes(out: Path) -> None:
    """A scene with swell and wakes, beside the modulation that it was given."""
    written = read_scene(SCENES / "wakes.yaml")
    acquisition = written.acquisition
    parts = jax.jit(layers, static_argnums=0)(acquisition, written.scene, written.key)
    pixels = np.asarray(combine(acquisition, parts).image.pixels)
    level = 10 * np.log10(uniform_filter(np.abs(pixels) ** 2, (5, 3)))
    length, width = np.divide(acquisition.extent_m, 2)
    style = {"cmap": "gray", "origin": "lower", "extent": (-length, length, -width, width)}

    figure = Figure((12, 3.9), layout="constrained")
    seen, given = figure.subplots(1, 2, sharey=True)
    seen.imshow(level.T - np.median(level), vmin=-7, vmax=8, aspect="auto", **style)
    given.imshow(20 * np.log10(np.asarray(parts.gain).T), vmin=-7, vmax=5, aspect="auto", **style)
    seen.set(
        title="Image, averaged over 5 x 3 pixels", xlabel="azimuth (m)", ylabel="slant range (m)"
    )
    given.set(title="Modulation of the sea's power", xlabel="azimuth (m)")
    save(figure, out / "wakes.png", colours=80)


def doubling_wind(widths: np.ndarray) -> str:
    """The wind from which the image is twice as long as in a calm."""
    if widths.max() < 2 * widths[0]:
        return "never"
    rising = np.maximum.accumulate(np.log(widths))
    return f"{np.interp(np.log(2 * widths[0]), rising, WINDS_MPS):.1f} m/s"


def work_through(regime: str, axes: Axes) -> None:
    scene = read_scene(SCENES / f"study_{regime}.yaml")
    study = Study(scene, measures=[WIDTH], seas=SEAS[regime])
    rows = study.derivatives(["sea.wind_mps", *(f"rao_gain.{motion}" for motion in MOTIONS)])
    print(f"{regime}: {WIDTH} is {rows[0].value:.0f} ± {rows[0].value_error:.0f}")
    for row, alone in zip(rows, ("all", *MOTIONS), strict=True):
        gains = {f"rao_gain.{motion}": float(alone in (motion, "all")) for motion in MOTIONS}
        widths = study.values(WIDTH, [gains | {"sea.wind_mps": wind} for wind in WINDS_MPS]).mean
        axes.semilogy(WINDS_MPS, widths, "k" if alone == "all" else "-", label=alone)
        print(
            f"  by {row.parameter:15}{row.gradient:8.1f} ± {row.gradient_error:<7.1f}{alone:6}"
            f"from {widths[0]:.0f} to {widths[-1]:.0f} m, doubled at {doubling_wind(widths)}"
        )
    axes.set(title=regime, xlabel="sea.wind_mps", ylim=(25, 2e4))
    axes.grid(alpha=0.3)

    measures = ["peak_loss_db", *["detector_score"] * (regime == "short_cpi")]
    study = Study(scene, measures=measures, seas=min(SEAS[regime], 4), draws=32)
    for measure in measures:
        found = study.values(measure, [{"sea.wind_mps": wind} for wind in IMAGED_WINDS_MPS])
        cells = zip(IMAGED_WINDS_MPS, found.mean, found.error, strict=True)
        print(f"  {measure}:", ", ".join(f"{m:.3f} ± {e:.3f} at {w} m/s" for w, m, e in cells))


def sea_states(out: Path) -> None:
    """The smear from each motion alone against the wind, in each regime."""
    figure = Figure((10, 3.6), layout="constrained")
    panels = figure.subplots(1, len(SEAS), sharey=True)
    for regime, axes in zip(SEAS, panels, strict=True):
        work_through(regime, axes)
    panels[0].set_ylabel(WIDTH)
    panels[0].legend(ncols=2)
    save(figure, out / "sea-states.png", vivid=True)


if __name__ == "__main__":
    figures = {draw.__name__: draw for draw in (apertures, butterflies, wakes, sea_states)}
    arguments = parser(__doc__)
    arguments.add_argument("names", nargs="*", default=list(figures), help="by default, all")
    options = arguments.parse_args()
    tune_process()
    for draw in [figures[known(name, figures, "figure")] for name in options.names]:
        draw(options.out)
