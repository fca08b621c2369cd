"""A complex image of any size that is read a window at a time, and the chips of its regions."""

import dataclasses
import functools
from dataclasses import dataclass
from typing import Any

import jax
import numpy as np
from jaxtyping import Array, Float

from sarjax.detection.blocks import data_box
from sarjax.detection.scanning import Pair, Read
from sarjax.imaging.backtracking import still_turns
from sarjax.imaging.features import ChipSettings, chip, chip_frame, patch_index
from sarjax.imaging.image import Grid, Image
from sarjax.physics.radar import Radar


@dataclass(frozen=True, eq=False)
class Windows:
    """`read` gives complex pixels, and `inside` is the box x0, y0, x1, y1 that holds the data."""

    read: Read
    grid: Grid
    radar: Radar
    inside: np.ndarray

    @classmethod
    def of(cls, image: Image) -> "Windows":
        pixels = np.asarray(image.pixels, np.complex64)
        pixels = np.where(np.isfinite(pixels), pixels, 0)

        def read(corner: Pair, shape: Pair) -> np.ndarray:
            first, last = (np.clip(at, 0, pixels.shape) for at in (corner, np.add(corner, shape)))
            window = np.zeros(shape, np.complex64)
            if (last > first).all():
                part = pixels[tuple(map(slice, first, last))]
                window[tuple(map(slice, first - corner, last - corner))] = part
            return window

        return cls(read, image.grid, image.radar, data_box(np.any(pixels, 1), np.any(pixels, 0)))

    @property
    def cell_m(self) -> tuple[float, float]:
        """The resolution in azimuth and slant range."""
        radar = self.radar
        return radar.azimuth_resolution_m(self.grid.middle_range_m), radar.range_resolution_m

    def amplitude(self, corner: Pair, shape: Pair) -> np.ndarray:
        return np.abs(self.read(corner, shape))

    def chips(
        self,
        regions: Float[np.ndarray, "regions 4"],
        settings: ChipSettings,
        radar: Radar,
        range_m: float,
    ) -> tuple[Float[np.ndarray, "regions size size channels"], Float[np.ndarray, "regions 4"]]:
        """Each region's chip, and the box of the image that it shows.

        An image's radar and axes are compiled in. So each patch is given the phase that it would
        have at `range_m` from `radar`, and one program serves every place in every image.
        """
        chips = np.empty((len(regions), *[settings.size] * 2, len(settings.channels)), np.float32)
        frames = np.empty((len(regions), 4))
        sizes = np.array([_patch_index(region, settings) for region in regions.astype(np.float32)])
        for index in np.unique(sizes):
            own = dataclasses.replace(settings, patches=(settings.patches[index],))
            chosen = sizes == index
            chips[chosen], frames[chosen] = self._cut(regions[chosen], own, radar, range_m)
        return chips, frames

    def _cut(
        self, regions: np.ndarray, settings: ChipSettings, radar: Radar, range_m: float
    ) -> tuple[np.ndarray, np.ndarray]:
        (shape,), step = settings.patches, (radar.azimuth_step_m, radar.range_step_m)
        middle = np.array(shape) // 2
        grid = Grid((-middle[0] * step[0], range_m - middle[1] * step[1]), step, shape)
        corners = np.round((regions[:, :2] + regions[:, 2:]) / 2).astype(int)[:, ::-1] - middle
        reference = still_turns(radar, shape[0], 0.0, range_m)

        def one(region: np.ndarray, corner: np.ndarray) -> tuple[Array, Array]:
            pixels = self.read(tuple(corner.tolist()), shape)
            place = np.add(self.grid.origin_m, (corner + middle) * self.grid.step_m)
            turns = still_turns(self.radar, shape[0], *place) - reference
            # With a peak of one, squaring is safe in any unit.
            pixels = (pixels / (np.abs(pixels).max() or 1)).astype(np.complex64, copy=False)
            patch: Any = pixels * np.exp(2j * np.pi * turns).astype(np.complex64)[:, None]
            return _chip(Image(patch, grid, radar), region.astype(np.float32), settings)

        offsets = np.tile(corners[:, ::-1], 2)
        cut = jax.device_get(list(map(one, regions - offsets, corners)))
        chips, frames = map(np.stack, zip(*cut, strict=True))
        return chips, frames + offsets


@functools.partial(jax.jit, static_argnums=2)
def _chip(patch: Image, region: Array, settings: ChipSettings) -> tuple[Array, Array]:
    return chip(patch, region, settings), chip_frame(region, settings)


_patch_index = jax.jit(patch_index, static_argnums=1)
