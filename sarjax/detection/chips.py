"""The chips of a raster's regions. The host reads each patch, and the device does the rest."""

import dataclasses
import functools
from typing import Any, NamedTuple

import jax
import numpy as np
from jaxtyping import Array, Float

from sarjax.detection.aperture import NO_ENDS, Ends, ends_of
from sarjax.detection.raster import Pair, Raster
from sarjax.imaging.backtracking import still_turns
from sarjax.imaging.features import CHANNELS, ChipSettings, chip, chip_frame, patch_index
from sarjax.imaging.image import Grid, Image
from sarjax.physics.radar import Radar

Chip = Float[Array | np.ndarray, "size size _channels"]

AT_ONCE = 32
"""The regions whose patches are chosen in one call. It is fixed, so that the call compiles once."""


class Cut(NamedTuple):
    """Some regions' chips, which stay on the device."""

    chips: list[Chip]
    shown: list[Chip]
    """Their SAR, TFD and RID for a reader. This RID follows the ship, whatever a network takes."""
    frames: Float[np.ndarray, "regions 4"]
    """The box of the raster that each chip shows."""


def cut_chips(
    raster: Raster,
    regions: Float[np.ndarray, "regions 4"],
    settings: ChipSettings,
    radar: Radar,
    range_m: float,
) -> Cut:
    """Each region's chip. None of them is waited for.

    An image's radar and axes are compiled in. So each patch is given the phase that it would have
    at `range_m` from `radar`, and one program serves every place in every image.
    """
    step = radar.azimuth_step_m, radar.range_step_m

    def cut(region: np.ndarray, shape: Pair, ends: Ends) -> tuple[Array, Array]:
        middle = np.array(shape) // 2
        corner = np.round((region[:2] + region[2:]) / 2).astype(int)[::-1] - middle
        place = np.add(raster.grid.origin_m, (corner + middle) * raster.grid.step_m)
        turns = still_turns(raster.radar, shape[0], *place)
        turns = turns - still_turns(radar, shape[0], 0.0, range_m)
        pixels = np.asarray(raster.image(tuple(corner.tolist()), shape).pixels)
        # With a peak of one, squaring is safe in any unit.
        pixels = (pixels / (np.abs(pixels).max() or 1)).astype(np.complex64, copy=False)
        patch: Any = pixels * np.exp(2j * np.pi * turns).astype(np.complex64)[:, None]
        grid = Grid((-middle[0] * step[0], range_m - middle[1] * step[1]), step, shape)
        own = dataclasses.replace(settings, patches=(shape,))
        within = (region - np.tile(corner[::-1], 2)).astype(np.float32)
        recorded = ends.recorded_share(raster.beam)
        return _chip(Image(patch, grid, radar), within, np.float32(recorded), own)

    ends = ends_of(raster, regions) if "radar" in settings.extras else [NO_ENDS] * len(regions)
    # About their centres, where float32 is exact enough in a scene of any size.
    centres = np.tile((regions[:, :2] + regions[:, 2:]) / 2, 2)
    chips, shown, frames = list[Chip](), list[Chip](), np.empty((len(regions), 4))
    for first in range(0, len(regions), AT_ONCE):
        some = np.resize((regions - centres)[first : first + AT_ONCE], (AT_ONCE, 4))
        patches, about = jax.device_get(_framed(some.astype(np.float32), settings))
        for index, patch, frame in zip(range(first, len(regions)), patches, about, strict=False):
            values, three = cut(regions[index], settings.patches[patch], ends[index])
            chips.append(values)
            shown.append(three)
            frames[index] = centres[index] + frame
    return Cut(chips, shown, frames)


@functools.partial(jax.jit, static_argnums=1)
def _framed(regions: Array, settings: ChipSettings) -> tuple[Array, Array]:
    patches = jax.vmap(functools.partial(patch_index, settings=settings))(regions)
    return patches, chip_frame(regions, settings)


@functools.partial(jax.jit, static_argnums=3)
def _chip(
    patch: Image, region: Array, recorded: Array, settings: ChipSettings
) -> tuple[Array, Array]:
    values = chip(patch, region, settings, recorded)
    if settings.rid_follows_ship or patch.radar.spotlight:
        return values, values[..., : len(CHANNELS)]
    # The RID of a still point's instant is blank for a fast ship. The two share most of their work.
    following = dataclasses.replace(settings, rid_follows_ship=True, extras=())
    return values, chip(patch, region, following)
