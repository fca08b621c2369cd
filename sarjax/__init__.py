"""A differentiable SAR ship simulator that streams labelled tensors into Flax detectors.

The names below are the public interface. Each is imported on first use, so that the command
line starts at once and can configure JAX before it loads.
"""

import importlib
from typing import Any

_MODULES = {
    "errors": ("InputError",),
    "devices": ("join_hosts",),
    "physics.radar": ("Radar", "Sensor"),
    "physics.presets": ("PRESETS",),
    "physics.sea": ("Sea",),
    "physics.ship": ("Oscillations", "Scatterers", "Ship"),
    "imaging.image": ("Image",),
    "imaging.features": ("ChipSettings", "chip"),
    "scenes.acquisition": ("Acquisition",),
    "scenes.distribution": ("Distribution",),
    "scenes.scene": ("Clutter", "Scene"),
    "scenes.simulation": ("simulate",),
    "models.yolo": ("Architecture", "Yolo"),
    "detection.cascade": ("Cascade",),
    "detection.cfar": ("Cfar",),
    "formats.cascade_file": ("read_cascade",),
    "detection.detector": ("Detector",),
    "formats.detector_file": ("read_detector",),
    "formats.grey_image": ("read_grey",),
    "formats.image_file": ("read_image", "write_image"),
    "formats.scene_file": ("read_scene",),
    "formats.products.opening": ("open_product", "products_in"),
    "formats.products.options": ("ProductOptions",),
    "data.stream": ("Stream",),
    "analysis.sensitivity": ("Study",),
    "analysis.measures.coherent": ("Sampled",),
    "analysis.hardest_motion": ("MotionBounds",),
    "analysis.refocus": ("refocus",),
    "analysis.fit": ("fit_oscillation",),
    "analysis.fit_bounds": ("fit_parameters",),
    "workflows.experiment": ("load_experiment",),
    "workflows.recipe": ("load_config",),
    "workflows.describe": ("describe",),
    "workflows.simulate": ("simulate_scene", "simulate_scenes"),
    "workflows.focus": ("focus_file",),
    "workflows.train": ("train",),
    "workflows.evaluate": ("evaluate_predictions", "evaluate_run", "evaluate_weights"),
    "workflows.detect": ("detect_files",),
    "workflows.sensitivity": ("study_scene",),
    "workflows.hardest_motion": ("find_hardest_motion",),
    "workflows.refocus": ("refocus_file",),
    "workflows.fit": ("fit_file",),
    "sweeps.plan": ("Table", "Variant"),
    "sweeps.launch": ("launch",),
}
_HOMES = {name: module for module, names in _MODULES.items() for name in names}
__all__ = sorted(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'sarjax' has no attribute {name!r}")
    return getattr(importlib.import_module(f"sarjax.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
