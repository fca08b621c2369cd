"""What the earlier releases were asked to do. `make.py` and the tests ask it in the same words."""

import dataclasses
import inspect
import json
import tempfile
from pathlib import Path

import numpy as np

import sarjax
from sarjax.cli.main import main

HERE = Path(__file__).parent
FIXTURES = HERE / "fixtures"
CASCADE, IMAGES, SCENE = HERE / "tiny_cascade.py", HERE / "tiny_images.py", HERE / "scene.yaml"

# Version 0.2.0 had no passes. The second pass starts at step 64, just after the interruption.
PASSES = {f"regimes.short_cpi.{stage}.passes": 2 for stage in ("screening", "classifying")}
CHANGES = {"0.2.0": {}, "0.5.0": PASSES}


def _small(regime, extent_m, **scenes):
    scenes = {"static_ships": (1, 1), "moving_ships": (1, 1), "scatterers": 16} | scenes
    changes = {f"scenes.{key}": value for key, value in scenes.items()}
    changes |= {"extent_m": extent_m, "training_scenes": {}}
    return {f"regimes.{regime}.{key}": value for key, value in changes.items()}


# Between them they draw all that the tiny cascade does not.
SEEDED = {
    "radarsat1": _small(
        "radarsat1",
        (900, 900),
        ghost_ships=(1, 1),
        land_fraction=1.0,
        beside_fraction=0.5,
        sea_doppler_hz=300.0,
        kept_band=(0.6, 0.9),
    ),
    "long_cpi": _small(
        "long_cpi",
        (4000, 150),
        classes=("patrol", "destroyer"),
        swell_height_m=(1, 3),
        swell_period_s=(8, 14),
        wake_db=(3, 9),
    ),
}

# Land is placed otherwise since 0.6.0, so pixels are compared without it.
AT_SEA = SEEDED["radarsat1"] | {"regimes.radarsat1.scenes.land_fraction": 0.0}


def command(*words, changes=None):
    typed = [f"--config.{key}={value!r}" for key, value in (changes or {}).items()]
    assert main([*map(str, words), *typed]) == 0


def train_cascade(workdir, changes, *more):
    command("train", "--config", CASCADE, "--workdir", workdir, *more, changes=changes)


def train_on_images(workdir, folder):
    command("train", "--config", IMAGES, "--workdir", workdir, changes={"data.root": str(folder)})


def simulate(config, count, out, changes=None):
    command("simulate", "--config", config, "--count", count, "--out", out, changes=changes)


def table(release, only=None, **settings):
    """A row on scenes and a row on labelled images."""
    variants = [
        sarjax.Variant("scenes", str(CASCADE), CHANGES.get(release, {})),
        sarjax.Variant("images", str(IMAGES), data="boxes"),
    ]
    variants = [variant for variant in variants if only in (None, variant.name)]
    columns = ("map50", "map", "parameters_m", "minutes")
    return sarjax.Table("Tiny", variants, seeds=(3,), columns=columns, count=1, **settings)


def finished_table(release):
    """Each version of a trial's result with what that version added."""
    if release == "0.2.0":
        return table(release)
    if release == "0.3.0":
        stored = table(release, stored=True)
        cfar = sarjax.Variant("cfar", str(CASCADE), method="cfar")
        return dataclasses.replace(stored, variants=[*stored.variants, cfar])
    return table(release, split="validation")


def best_detections(path, weights, *options):
    """The five best entries of `detections.json`."""
    with tempfile.TemporaryDirectory() as out:
        command("detect", path, "--weights", weights, "--threshold", 0.02, "--out", out, *options)
        found = json.loads(Path(out, "detections.json").read_text())
    best = sorted(found, key=lambda entry: -entry["score"])[:5]
    return [{key: entry[key] for key in ("bbox", "score", "state")} for entry in best]


def scene_summary(path):
    """A scene's truth and boxes, its brightest pixel, and 16 more from all over its image."""
    with np.load(path) as scene:
        slc, truth = scene["slc"], json.loads(str(scene["truth"]))
        places = [np.abs(slc).argmax(), *np.linspace(0, slc.size - 1, 18).astype(int)[1:-1]]
        return {
            "shape": list(slc.shape),
            "ships": truth["ships"],
            "boxes": scene["boxes"].tolist(),
            "moving": scene["moving"].tolist(),
            "pixels": [[float(pixel.real), float(pixel.imag)] for pixel in slc.ravel()[places]],
        }


def parameters(function):
    """By name, each parameter's kind and any default. Exceptions and constants have none."""
    if not callable(function) or (inspect.isclass(function) and issubclass(function, Exception)):
        return {}
    return {
        name: {"kind": each.kind.name}
        | ({} if each.default is each.empty else {"default": _plain(each.default)})
        for name, each in inspect.signature(function).parameters.items()
    }


def _plain(value):
    """As JSON. Of a function or a list of them, only that there is a default is kept."""
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return {f.name: _plain(getattr(value, f.name)) for f in dataclasses.fields(value)}
    if isinstance(value, tuple | list) and not any(map(callable, value)):
        return [_plain(each) for each in value]
    if value is None or isinstance(value, bool | int | float | str):
        return value
    return value.__name__ if isinstance(value, type) else "..."
