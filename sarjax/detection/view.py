"""How a cascade looks at one kind of radar's images. Views are saved with the weights."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from sarjax.errors import InputError
from sarjax.imaging.features import ChipSettings
from sarjax.physics.radar import Radar

LIKENESS = 1.5
"""A view suits an image whose every scale is within this factor of those it was trained on."""


@dataclass(frozen=True)
class View:
    """The radar that the cascade was trained for, and the inputs made of its images."""

    name: str
    radar: Radar
    range_m: float
    looks: tuple[tuple[int, int], ...]
    """Azimuth and range looks of each scale that the first stage screens, finest first."""
    tile: int
    chips: ChipSettings
    moving_odds: float = 1.0
    """A ship is called moving if that scores more than so many times its score as static."""
    score_power: float = 1.0
    """Scores are raised to this. That keeps their order, and over 1 passes fewer at a threshold."""

    def __post_init__(self) -> None:
        if not self.looks or any(len(pair) != 2 or min(pair) < 1 for pair in self.looks):
            raise InputError(f"looks is {self.looks}; give pairs of whole numbers, as ((2, 2),)")
        for name in "moving_odds", "score_power":
            if not 0 < (value := getattr(self, name)) < math.inf:
                raise InputError(f"{name} is {value}; give a number above 0")
        if self.tile < 64 or self.tile % 32:
            raise InputError(f"tile is {self.tile}; give a multiple of 32 from 64 up")

    def unlikeness(self, radar: Radar, range_m: float) -> float:
        """The greatest factor by which another radar's scales differ from this view's."""
        if radar.mode != self.radar.mode:
            return math.inf
        pairs = zip(_scales(radar, range_m), _scales(self.radar, self.range_m), strict=True)
        return max(max(theirs / ours, ours / theirs) for theirs, ours in pairs)


def suitable_view(views: Sequence[View], radar: Radar, range_m: float) -> View | None:
    """The view that is most like a radar, if any is like it."""
    best = min(views, key=lambda view: view.unlikeness(radar, range_m))
    return best if best.unlikeness(radar, range_m) <= LIKENESS else None


def _scales(radar: Radar, range_m: float) -> tuple[float, ...]:
    """Pixels and resolution, which size a ship, and the radial speed that a TFD's width spans."""
    return (
        radar.azimuth_step_m,
        radar.range_step_m,
        radar.azimuth_resolution_m(range_m),
        radar.range_resolution_m,
        radar.wavelength_m * radar.prf_hz / 2,
    )
