"""`sarjax simulate`."""

from argparse import Namespace

from sarjax.cli.output import Outcome, counted
from sarjax.data.export import export_dataset
from sarjax.data.scene_export import simulate_scene, simulate_scenes
from sarjax.errors import InputError


def run(options: Namespace) -> Outcome:
    if options.scene is not None and (options.kind != "scenes" or options.split):
        raise InputError("--kind and --split go with --config. Leave them out for a scene file.")
    if options.kind != "scenes":
        return _examples(options)
    extras = {"raw": options.raw, "tfds": options.tfds, "export": options.export}
    exported = [f"Exported to {options.out / kind}" for kind in dict.fromkeys(options.export)]
    if options.scene is None:
        count = options.count or 1
        written = simulate_scenes(
            options.config,
            options.seed,
            count,
            options.out,
            options.overrides,
            split=options.split,
            **extras,
        )
        held = f"{counted(written.scenes, 'scene')} with {counted(written.ships, 'ship')}"
        wrote = f"Wrote {counted(written.simulated, 'scene')}. {options.out} holds {held}"
        if written.simulated == written.scenes:
            wrote = f"Wrote {held} to {options.out}"
        return Outcome("\n".join([wrote, *exported]))
    if options.count not in (None, 1):
        raise InputError("A scene file is one scene. Leave out --count, and vary --seed.")
    truth = simulate_scene(options.scene, options.out, options.seed, **extras)["ships"]
    unseen = [
        f"ships.{ship['ship']} lands outside the image and has no box. "
        "sarjax describe gives its shift."
        for ship in truth
        if ship["box"] is None
    ]
    seen = counted(len(truth) - len(unseen), "ship")
    return Outcome("\n".join([f"Wrote 1 scene with {seen} to {options.out}", *exported, *unseen]))


def _examples(options: Namespace) -> Outcome:
    if options.raw or options.tfds or options.export:
        raise InputError("--raw, --tfds and --export are for whole scenes. Leave them out.")
    chosen = {
        "split": options.split or "train",
        "seed": options.seed,
        "overrides": options.overrides,
    }
    held = export_dataset(options.config, options.kind, options.count or 1, options.out, **chosen)
    return Outcome(
        f"{options.out} holds {counted(held, options.kind[:-1])} of the {chosen['split']} split"
    )
