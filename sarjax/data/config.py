"""The data that a config describes: regimes of SLCs, seascapes, a labelled folder, or a mixture."""

import dataclasses
import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from sarjax.data.augmentation import Augmentation
from sarjax.data.examples import Chips, Tiles
from sarjax.data.folder import DataSettings
from sarjax.data.images import Folder
from sarjax.data.layout import layout_for, own_keys
from sarjax.data.seascapes import SeascapeTiles
from sarjax.data.simulated import Sampling, Simulated
from sarjax.data.stream import Stream
from sarjax.detection.preprocessing import Preprocessing
from sarjax.errors import InputError
from sarjax.formats.config import section, typed
from sarjax.formats.documents import known
from sarjax.formats.radar_file import sensor_from
from sarjax.imaging.features import ChipSettings
from sarjax.scenes.acquisition import Acquisition
from sarjax.scenes.distribution import Distribution
from sarjax.scenes.seascape.distribution import Seascapes

STAGES = {"screening": "tiles", "classifying": "chips"}
"""A cascade's stages, and what each trains on."""
TILE, CHIP, FOLDER_TILE = 256, 96, 320
"""The sides, in pixels, where a config gives no `size`."""
MOST_ROWS = 2**16

Source = Simulated | SeascapeTiles | Folder


@dataclass(frozen=True)
class Regime:
    """One radar with its scenes, how its images are preprocessed, and its part of each batch."""

    acquisition: Acquisition
    distribution: Distribution
    training_distribution: Distribution
    view: Preprocessing
    screening: Sampling | None
    """None for a radar that only a cascade's second stage learns."""
    classifying: Sampling

    @property
    def name(self) -> str:
        return self.view.name

    def stream(self, seed: int) -> Stream:
        """The scenes that are exported and scored."""
        return Stream(self.acquisition, self.distribution, seed)

    def sampling(self, kind: str) -> Sampling | None:
        return self.classifying if kind == "chips" else self.screening


@dataclass(frozen=True)
class DataConfig:
    """The keys of a config that decide its batches."""

    seed: int
    regimes: tuple[Regime, ...]
    kind: str = "chips"
    batch: int | None = None
    """None for a cascade, whose regimes each say how many examples they add."""
    folder: Folder | None = None
    simulated_fraction: float = 1.0
    states: bool = False
    eight_bit: bool = False
    negatives: bool = False
    reuse: bool = False
    seascapes: SeascapeTiles | None = None

    def require_regimes(self, name: str) -> None:
        if not self.regimes and self.folder is None:
            raise InputError(
                f"{name} simulates no SLCs; give --kind tiles, or a config as short_cpi"
            )
        if not self.regimes:
            raise InputError(
                f"{name} is for labelled images; give one that simulates, as short_cpi"
            )

    def sources(
        self,
        kind: str,
        batch: int | None = None,
        size: int | None = None,
        negatives: bool = False,
        reuse: bool = False,
    ) -> tuple[Source, ...]:
        """The parts of each batch. The arguments are those of `sarjax.dataset`."""
        known(kind, STAGES.values(), "kind")
        if kind == "chips" and (self.folder or self.seascapes):
            source = "a labelled folder" if self.folder else "a seascape"
            raise InputError(f"{source} has no phase, and so no chips; give kind='tiles'")
        if size is not None:
            require_side("size", size)
        taking = self._taking(kind)
        shares: list[float] = [s.scenes * s.examples for _, s in taking]
        batch = self.rows(kind) if batch is None else batch
        if self.seascapes is not None:
            shares.append(sum(shares) or 1)
        if self.folder is not None:
            shares = [self.simulated_fraction * share / sum(shares) for share in shares]
            shares.append(1 - sum(shares))
        counts = apportion(batch, shares)
        sources: list[Source] = []
        for (regime, own), rows in zip(taking, counts, strict=False):
            cut = self._cutter(regime.view, kind, size, negatives)
            drawn = regime.acquisition, regime.distribution, regime.training_distribution
            sampling = _resized(regime, own, rows, cut.ships_only, reuse)
            sources.append(Simulated(*drawn, self.seed, cut, sampling, rows))
        if (tiles := self.seascapes) is not None:
            rows = counts[len(taking)]
            sources.append(
                SeascapeTiles(tiles.seascapes, size or tiles.side, self.seed, rows, reuse)
            )
        if (folder := self.folder) is not None:
            folder = dataclasses.replace(folder, seed=self.seed, rows=counts[-1])
            sources.append(folder if size is None else folder.with_side(size))
        return tuple(sources)

    def rows(self, kind: str) -> int:
        """The config's own batch size."""
        return self.batch or sum(s.scenes * s.examples for _, s in self._taking(kind))

    def _cutter(
        self, view: Preprocessing, kind: str, size: int | None, negatives: bool
    ) -> Chips | Tiles:
        if kind == "chips":
            return Chips(dataclasses.replace(view.chips, size=size or view.chips.size), negatives)
        # One network sees a raster at its own scale, and a cascade at those of its looks.
        looks = ((1, 1),) if self.eight_bit else view.looks
        return Tiles(size or view.tile, looks, self.states, self.eight_bit)

    def _taking(self, kind: str) -> list[tuple[Regime, Sampling]]:
        """The regimes that have a part in a batch."""
        return [(regime, own) for regime in self.regimes if (own := regime.sampling(kind))]


@dataclass(frozen=True)
class _RegimeKeys:
    radar: str | dict[str, Any]
    scenes: dict[str, Any]
    training_scenes: dict[str, Any]
    screening: Sampling | None
    classifying: Sampling
    extent_m: tuple[float, float] | None = None
    looks: tuple[tuple[int, int], ...] | None = None
    chips: dict[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class _CascadeKeys:
    seed: int
    tile: int
    chip: int
    regimes: dict[str, _RegimeKeys]
    screening: Any
    classifying: Any
    initial_weights: str = ""
    extras: tuple[str, ...] = ()
    screening_states: bool = False


@dataclass(frozen=True)
class _NetworkKeys:
    """A config of one network. The keys of type Any are for training to check."""

    seed: int = 0
    kind: str = ""
    size: int | None = None
    batch: int = 16
    regimes: dict[str, _RegimeKeys] = field(default_factory=dict)
    extras: tuple[str, ...] = ()
    negatives: bool = False
    reuse: bool = False
    seascapes: Seascapes | None = None
    data: DataSettings | None = None
    augmentation: Augmentation = field(default_factory=Augmentation)
    epochs: int = 30
    simulated_fraction: float = 0.5
    model: Any = None
    loss: Any = None
    schedule: Any = None
    checkpoint_every: Any = None
    initial_weights: str = ""


def is_cascade(values: dict[str, Any]) -> bool:
    return any(stage in values for stage in STAGES)


def data_config(values: dict[str, Any]) -> DataConfig:
    """Checks a config's plain values, but for its networks, losses and schedules."""
    data = _of_cascade(values) if is_cascade(values) else _of_network(values)
    if data.seed not in range(2**31):
        raise InputError(f"seed is {data.seed}; give 0 to {2**31 - 1}")
    return data


def apportion(batch: int, shares: Sequence[float]) -> list[int]:
    """Whole numbers in about these proportions, which add up to `batch`."""
    if not isinstance(batch, int | np.integer) or not 1 <= batch <= MOST_ROWS:
        raise InputError(f"batch is {batch!r}; give a whole number from 1 to {MOST_ROWS}")
    counts = np.diff(np.round(np.cumsum([0, *shares]) / sum(shares) * batch)).astype(int)
    if not counts.all():
        raise InputError(
            f"a batch of {batch} leaves out one of the {len(shares)} regimes or folders that it "
            "mixes; give a larger batch"
        )
    return counts.tolist()


def require_side(key: str, side: int) -> int:
    if side not in range(64, 4097, 32):
        raise InputError(f"{key} is {side}; give a multiple of 32 from 64 to 4096")
    return side


def _resized(regime: Regime, own: Sampling, rows: int, ships_only: bool, reuse: bool) -> Sampling:
    """The regime's sampling, with enough scenes for `rows`."""
    drawn = regime.distribution, regime.training_distribution
    examples = own.examples
    if ships_only:  # As many as half of the scenes have, so that no ship is cut twice.
        usual = min(sum(d.static_ships + d.moving_ships) // 2 for d in drawn)
        if not all(d.static_ships[1] + d.moving_ships[1] for d in drawn):
            raise InputError(f"regimes.{regime.name} draws no ships; give negatives=True")
        examples = math.ceil(rows / math.ceil(rows / max(usual, 1)))
    sized = dataclasses.replace(own, scenes=math.ceil(rows / examples), examples=examples)
    return sized if reuse else Sampling(sized.scenes, examples)


def _of_cascade(values: dict[str, Any]) -> DataConfig:
    keys = typed(_CascadeKeys, values)
    if not keys.regimes:
        raise InputError("regimes is empty; give at least one")
    sides = require_side("tile", keys.tile), require_side("chip", keys.chip)
    regimes = _regimes(keys.regimes, *sides, keys.extras)
    return DataConfig(keys.seed, regimes, states=keys.screening_states)


def _of_network(values: dict[str, Any]) -> DataConfig:
    keys = typed(_NetworkKeys, values)
    if not (keys.data or keys.regimes or keys.seascapes):
        raise InputError(
            "it has no data; give regimes or seascapes to simulate, or data.root for a folder"
        )
    detected = keys.data or keys.seascapes
    kind = known(keys.kind or ("tiles" if detected else "chips"), STAGES.values(), "kind")
    usual = CHIP if kind == "chips" else FOLDER_TILE if keys.data else TILE
    size = require_side("size", usual if keys.size is None else keys.size)
    if not 0 < keys.simulated_fraction < 1:
        raise InputError(f"simulated_fraction is {keys.simulated_fraction}; give between 0 and 1")
    folder = None
    if keys.data is not None:
        folder = Folder(keys.data, keys.augmentation, size, keys.epochs, keys.seed, keys.batch)
    sides = (TILE, size) if kind == "chips" else (folder.side if folder else size, CHIP)
    regimes = _regimes(keys.regimes, *sides, keys.extras)
    apportion(keys.batch, [1])
    tiles = None
    if keys.seascapes is not None:
        tiles = SeascapeTiles(keys.seascapes, sides[0], keys.seed, keys.batch)
    return DataConfig(
        keys.seed,
        regimes,
        kind,
        keys.batch,
        folder,
        keys.simulated_fraction,
        eight_bit=True,
        negatives=keys.negatives,
        reuse=keys.reuse,
        seascapes=tiles,
    )


def _regimes(
    regimes: dict[str, _RegimeKeys], tile: int, chip: int, extras: tuple[str, ...]
) -> tuple[Regime, ...]:
    common = dataclasses.asdict(ChipSettings(chip, extras=extras))

    def regime(name: str, keys: _RegimeKeys) -> Regime:
        at = f"regimes.{name}"
        with section(f"{at}.radar"):
            sensor = sensor_from(keys.radar)
        scenes = typed(Distribution, keys.scenes, f"{at}.scenes")
        training = typed(Distribution, keys.scenes | keys.training_scenes, f"{at}.training_scenes")
        for key, setting in ("size", "chip"), ("extras", "extras"):
            if key in keys.chips:
                raise InputError(f"{at}.chips.{key} cannot differ between regimes; set {setting}")
        cut = {key: value for key, value in keys.chips.items() if value is not None}
        chips = typed(ChipSettings, common | cut, f"{at}.chips")
        given = own_keys(name, sensor, cut | {"extent_m": keys.extent_m, "looks": keys.looks})
        with section(at):
            acquisition, looks, chips = layout_for(sensor, (scenes, training), tile, chips, given)
            view = Preprocessing(name, sensor.radar, sensor.range_m, looks, tile, chips)
            if keys.screening and keys.screening.examples < len(looks):
                raise InputError(
                    "screening.examples must give each scale in looks a tile; raise it"
                )
        return Regime(acquisition, scenes, training, view, keys.screening, keys.classifying)

    if regimes and not any(keys.screening for keys in regimes.values()):
        raise InputError("every regime's screening is None; give one of them a sampling")
    return tuple(map(regime, regimes, regimes.values()))
