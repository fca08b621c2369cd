"""One function for each command, whose docstring is its help. Each imports only its own work."""

import dataclasses
import json
from argparse import Namespace
from collections.abc import Callable, Sequence
from typing import Any

from sarjax.cli.tables import table
from sarjax.errors import InputError


@dataclasses.dataclass(frozen=True)
class Outcome:
    """Text for standard output, and a message for each input that could not be used."""

    text: str
    failures: Sequence[str] = ()


def demo(options: Namespace) -> Outcome:
    """Train briefly on simulated scenes, then find and draw the ships of a new one."""
    from sarjax.workflows.demo import demo

    return Outcome(demo(options.out))


def describe(options: Namespace) -> Outcome:
    """Give a config's or a scene's figures, or a data set's counts and faults; run nothing."""
    from sarjax.workflows.describe import describe

    return _shown(describe(options.config, options.scene, options.overrides), options)


def simulate(options: Namespace) -> Outcome:
    """Write simulated scenes as complex images and pictures, with COCO and YOLO labels."""
    from sarjax.workflows.simulate import simulate_scene, simulate_scenes

    extras = {"raw": options.raw, "tfds": options.tfds}
    if options.scene is None:
        count = options.count or 1
        written = simulate_scenes(
            options.config, options.seed, count, options.out, options.overrides, **extras
        )
        held = f"{_counted(written.scenes, 'scene')} with {_counted(written.ships, 'ship')}"
        if written.simulated == written.scenes:
            return Outcome(f"Wrote {held} to {options.out}")
        return Outcome(f"Wrote {_counted(written.simulated, 'scene')}. {options.out} holds {held}")
    if options.count not in (None, 1):
        raise InputError("A scene file is one scene. Leave out --count, and vary --seed.")
    truth = simulate_scene(options.scene, options.out, options.seed, **extras)["ships"]
    unseen = [
        f"ships.{ship['ship']} lands outside the image and has no box. "
        "sarjax describe gives its shift."
        for ship in truth
        if ship["box"] is None
    ]
    seen = _counted(len(truth) - len(unseen), "ship")
    return Outcome("\n".join([f"Wrote 1 scene with {seen} to {options.out}", *unseen]))


def focus(options: Namespace) -> Outcome:
    """Focus raw echoes into a complex image, with a picture beside it."""
    from sarjax.workflows.focus import focus_file, picture_path

    if options.radar is None and options.variable is not None:
        raise InputError("--variable is for a recording, which needs its radar. Give --radar.")
    image = focus_file(options.raw, options.radar, options.out, options.variable)
    rows, columns = image.grid.shape
    return Outcome(
        f"Wrote {options.out} and {picture_path(options.out)}: {rows} x {columns} pixels"
    )


def train(options: Namespace) -> Outcome:
    """Train a cascade on streamed scenes or a network on labelled images, or resume a run."""
    from sarjax.workflows.recipe import load_config
    from sarjax.workflows.train import train

    experiment = load_config(options.config, options.overrides)
    weights = train(
        experiment, options.workdir, time_limit_s=options.time_limit, stage=options.stage
    )
    if weights is None:
        whole = "" if options.stage is None else ", without --stage,"
        return Outcome(f"The run is not finished. Run the command again{whole} to resume.")
    return Outcome(f"The weights are in {weights}")


def evaluate(options: Namespace) -> Outcome:
    """Score a run, weights or a file of detections by COCO's rules."""
    if (options.predictions is None) != (options.truth is None):
        raise InputError("--predictions and --truth go together. Give both, or neither.")
    if options.config is not None and options.weights is None:
        raise InputError("--config goes with --weights only. Leave it out.")
    if options.predictions is not None and (options.count or options.split):
        raise InputError("--count and --split do not apply to --predictions. Leave them out.")
    if options.predictions is None and options.inshore is not None:
        raise InputError("--inshore goes with --predictions only. Leave it out.")

    from sarjax.workflows.evaluate import evaluate_predictions, evaluate_run, evaluate_weights
    from sarjax.workflows.recipe import load_config

    chosen = {"threshold": options.threshold, "figures": options.figures}
    if options.predictions is not None:
        files = options.predictions, options.truth
        return _shown(evaluate_predictions(*files, inshore=options.inshore, **chosen), options)
    chosen |= {"count": options.count, "split": options.split or "test"}
    if options.workdir is not None:
        return _shown(evaluate_run(options.workdir, options.overrides, **chosen), options)
    config = None if options.config is None else load_config(options.config, options.overrides)
    return _shown(evaluate_weights(options.weights, config, options.overrides, **chosen), options)


def detect(options: Namespace) -> Outcome:
    """Find the ships in images and, where there is phase, tell the moving from the static."""
    from sarjax.workflows.detect import detect_files

    report = detect_files(
        options.inputs, options.out, weights=options.weights, threshold=options.threshold
    )
    lines = [
        f"{path}: {', '.join(f'{n} {name}' for name, n in counts.items())} (weights: {weights})"
        for path, weights, counts in report.found
    ]
    if lines:
        lines.append(f"Wrote {options.out / 'detections.json'} and a picture of each image")
    return Outcome("\n".join(lines), report.failures)


def benchmark(options: Namespace) -> Outcome:
    """Time each stage beside its baseline or peer."""
    from sarjax.workflows.benchmark import benchmark, format_table

    return _shown(benchmark(), options, format_table)


def _shown(result: Any, options: Namespace, as_table: Callable[[Any], str] = table) -> Outcome:
    return Outcome(json.dumps(result, indent=2) if options.json else as_table(result))


def _counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
