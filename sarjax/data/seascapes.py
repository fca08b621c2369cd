"""Batches of tiles that are each a whole seascape, simulated on the device as they are needed."""

import dataclasses
import functools
from dataclasses import dataclass

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Integer

from sarjax._backend import devices
from sarjax._backend.fourier import repeatable_jit
from sarjax.data.batches import Batch, Dataset, as_batch
from sarjax.data.examples import BYTES_PER_TILE_PIXEL
from sarjax.data.shares import Shares, first_rows, scene_numbers
from sarjax.data.simulated import Passes
from sarjax.data.stream import SPLITS
from sarjax.imaging.detected import WHITE
from sarjax.scenes.seascape.distribution import Seascapes
from sarjax.scenes.seascape.simulation import simulate_seascape

BYTES_PER_PIXEL, BYTES_PER_SCATTERER = 200, 200
PASSES = 3
FLIPPED = ("image", "boxes", "labels", "valid", "scene")
"""With reuse, a tile serves that many batches, flipped, and has only these keys."""


@dataclass(frozen=True)
class SeascapeTiles:
    """The seascapes' `rows` of each batch, of `side` pixels."""

    seascapes: Seascapes
    side: int
    seed: int
    rows: int
    reuse: bool = False

    classes = ("ship",)

    def open(self, split: str) -> Dataset:
        scatterers = self.seascapes.ships[1] * self.seascapes.scatterers
        each = BYTES_PER_PIXEL * self.side**2 + BYTES_PER_SCATTERER * scatterers
        kept = BYTES_PER_TILE_PIXEL * self.rows * self.side**2
        shares = Shares.within_memory(self.rows, each, kept, "Lower batch or size.")
        tiles = _Tiles(self, SPLITS[split], shares)
        return Passes(tiles, PASSES, ("SAR",)) if self.reuse and split == "train" else tiles


class _Tiles(Dataset):
    def __init__(self, source: SeascapeTiles, split: range, shares: Shares) -> None:
        self.source, self.split, self._shares = source, split, shares
        self.seascapes = source.seascapes
        if source.reuse:
            self.seascapes = dataclasses.replace(source.seascapes, masks=False)

    def batch(self, index: int) -> Batch:
        source = self.source
        scenes = scene_numbers(self.split, index * source.rows, source.rows)
        seed = jax.device_put(np.int32(source.seed))
        tiles = functools.partial(_simulated, self.seascapes, source.side, seed)
        shares = self._shares.here()
        batch = shares.joined(shares.map(tiles, shares.split(scenes)), first_rows, source.rows)
        return {key: batch[key] for key in FLIPPED} if source.reuse else batch


@functools.partial(repeatable_jit, static_argnums=(0, 1), effort=1)
def _simulated(
    seascapes: Seascapes, side: int, seed: Array, scenes: Integer[Array, " scenes"]
) -> Batch:
    def tile(seed: Array, scene: Array) -> Batch:
        image = simulate_seascape(jax.random.fold_in(jax.random.key(seed), scene), seascapes, side)
        ships = jax.tree.map(lambda column: column[None], image.labels)
        batch = jax.tree.map(lambda a: a[0], as_batch(image.grey[None, ..., None] / WHITE, ships))
        system = image.system
        batch |= {"scene": scene, "spacing_m": system.spacing_m, "looks": system.looks}
        batch |= {"resolution_m": system.resolution_m, "sigma0": image.sigma0}
        return batch if image.mask is None else batch | {"mask": image.mask, "land": image.land}

    return devices.each_in_parallel(tile, jnp.full(scenes.shape, seed), scenes)
