"""The exchangeable parts of a detector by name, and the published ways of combining them.

To add a part, put it in one of these tables before naming it in an `Architecture`. A weights file
holds only the name, so reading one never runs code.
"""

from collections.abc import Callable
from typing import Any

from sarjax.models.attention import Attention, NoAttention
from sarjax.models.blocks import Block, C2f
from sarjax.models.frequency import C2fFusion, C2fMixer
from sarjax.models.pyramid import PathAggregation, Pyramid, TopDown
from sarjax.models.refinement import DilatedBranches, ParallelBranches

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
