"""The exchangeable parts of a detector by name, and the published ways of combining them.

To add a part, put it in one of these tables before naming it in an `Architecture`. A weights file
holds only the name, so reading one never runs code. The same goes for a whole network, a loss or
an optimiser of the user's own, which reading its config file puts in `OWN`.
"""

import json
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from sarjax.errors import InputError
from sarjax.models.afn import C2fFusion, C2fMixer, DilatedBranches, ParallelBranches
from sarjax.models.attention import Attention, NoAttention
from sarjax.models.blocks import Block, C2f
from sarjax.models.pyramid import PathAggregation, Pyramid, TopDown

# Called as `neck(widths, depth, block=..., attention=..., side=..., rngs=...)`.
Neck = Callable[..., Callable[[Pyramid], Pyramid]]

BLOCKS: dict[str, Block] = {"c2f": C2f, "c2f_ff": C2fFusion, "c2f_ff_mixer": C2fMixer}
REFINEMENTS: dict[str, Attention] = {
    "none": NoAttention,
    "c2r": ParallelBranches,
    "c2r_depthwise": DilatedBranches,
}
NECKS: dict[str, Neck] = {"pan": PathAggregation, "top_down": TopDown}

# Fields of `Architecture`.
PRESETS: dict[str, dict[str, Any]] = {
    "yolov8": {},
    "afn_yolo": {
        "block": "c2f_ff",
        "refinement": "c2r",
        "neck": "top_down",
        "neck_attention": "triplet",
    },
    "afn_yolo_mixer": {
        "block": "c2f_ff_mixer",
        "refinement": "c2r_depthwise",
        "neck_block": "c2f_ff_mixer",
        "neck_attention": "triplet",
    },
}

OWN: dict[str, Any] = {}
"""The classes, functions and optax transformations that configs have held, as `config:name`."""


@dataclass(frozen=True)
class Own:
    """A user's network, loss or optimiser, with the keyword arguments that its config gives it.

    `value` is None where a stored run names it, and its config file has not been read.
    """

    name: str
    options: str = "{}"
    """As JSON."""
    value: Any = field(default=None, repr=False)

    @classmethod
    def of(cls, entry: Any) -> "Own | None":
        """From a config's `"config:name"`, or `{"build": "config:name", **options}`."""
        options = dict(entry) if isinstance(entry, dict) else {"build": entry}
        name = options.pop("build", None)
        if not isinstance(name, str) or ":" not in name:
            return None
        return cls(name, json.dumps(options, sort_keys=True), OWN.get(name))

    @property
    def entry(self) -> dict[str, Any]:
        return {"build": self.name} | json.loads(self.options)

    def resolved(self) -> Any:
        if self.value is None:
            raise InputError(
                f"{self.name} is your own code, which sarjax does not store. Give its config file "
                "with --parts, or in Python call sarjax.load_config on that config first."
            )
        return self.value

    def __call__(self, *arguments: Any, **keywords: Any) -> Any:
        return self.resolved()(*arguments, **keywords, **json.loads(self.options))
