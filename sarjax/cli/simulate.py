"""`sarjax simulate`."""

from argparse import Namespace

from sarjax.cli.output import Outcome, counted
from sarjax.errors import InputError


def run(options: Namespace) -> Outcome:
    from sarjax.data.scene_export import simulate_scene, simulate_scenes

    extras = {"raw": options.raw, "tfds": options.tfds, "export": options.export}
    exported = [f"Exported to {options.out / kind}" for kind in dict.fromkeys(options.export)]
    if options.scene is None:
        count = options.count or 1
        written = simulate_scenes(
            options.config, options.seed, count, options.out, options.overrides, **extras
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
