"""Draws a scene with swell and wakes beside the modulation that it was given."""

import jax
import numpy as np
from matplotlib.figure import Figure
from saving import SCENES, out_folder, save
from scipy.ndimage import uniform_filter

from sarjax.formats.scenes.file import read_scene
from sarjax.scenes.simulation import combine, layers

if __name__ == "__main__":
    out = out_folder(__doc__)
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
