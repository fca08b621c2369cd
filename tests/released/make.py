"""Remakes `fixtures/` by running earlier releases of sarjax, taken from this clone's history.

    python tests/released/make.py [COMMIT ...]

It takes about ten minutes on two cores. Afterwards two things are changed in what the releases
wrote: the working folder is cut from each path, and the host's name from each event file's.
"""

import argparse
import configparser
import contextlib
import importlib
import json
import os
import pkgutil
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from unittest import mock

import numpy as np
import PIL.Image

HERE = Path(__file__).resolve().parent
FIXTURES = HERE / "fixtures"
FOLDER = FIXTURES / "labelled"


def write_labelled_folder():
    """Bright rectangles on noise, with YOLO labels."""
    for number in range(11):
        split = "train" if number < 8 else "test"
        pixels = np.random.default_rng(number).integers(5, 30, (48, 64), np.uint8)
        boxes = [[4 + number, 4, 24 + number, 14], [44, 18 + number, 54, 34 + number]]
        lines = []
        for x0, y0, x1, y1 in boxes[: 1 + number % 2]:
            pixels[y0:y1, x0:x1] += 200
            lines.append(
                f"0 {(x0 + x1) / 128} {(y0 + y1) / 96} {(x1 - x0) / 64} {(y1 - y0) / 48}\n"
            )
        for kind in "images", "labels":
            (FOLDER / kind / split).mkdir(parents=True, exist_ok=True)
        PIL.Image.fromarray(pixels).save(FOLDER / "images" / split / f"{number:02}.png")
        (FOLDER / "labels" / split / f"{number:02}.txt").write_text("".join(lines))


def write_json(name, values):
    """One line for each key, so that a change shows in a diff."""
    lines = (f"{json.dumps(key)}: {json.dumps(value)}" for key, value in values.items())
    Path(name).write_text("{\n" + ",\n".join(lines) + "\n}\n")


# From here to `RELEASES`, functions run under a release, and write in the current folder.


@contextlib.contextmanager
def interrupted(folder=""):
    """Stops a training, as Ctrl-C would, after the first checkpoint in a folder of such a name."""
    from sarjax.training import checkpoints

    class Stopped(BaseException):
        pass

    def save_and_stop(workdir, *arguments, save=checkpoints.save):
        save(workdir, *arguments)
        if Path(workdir).name.startswith(folder):
            raise Stopped

    with mock.patch.object(checkpoints, "save", save_and_stop), contextlib.suppress(Stopped):
        yield
        raise AssertionError("The run finished.")


def scenes(cases, release):
    cases.simulate(cases.CASCADE, 1, "scenes")
    cases.command("simulate", "--scene", cases.SCENE, "--out", "scene")


def runs(cases, release):
    """Interrupted runs, and the weights that this release reaches from them."""
    changes = cases.CHANGES[release]
    for stage in "screening", "classifying":
        with interrupted():
            cases.train_cascade("cascade_run", changes, "--stage", stage)
    with interrupted():
        cases.train_on_images("images_run", "labelled")
    cases.train_cascade(shutil.copytree("cascade_run", "scratch/cascade"), changes)
    cases.train_on_images(shutil.copytree("images_run", "scratch/images"), "labelled")
    shutil.copy("scratch/cascade/weights.npz", "cascade.npz")
    shutil.copy("scratch/images/weights.npz", "detector.npz")


def weights(cases, release):
    """What its weights find. The cascade takes two steps, as a trained one proposes nothing."""
    changes = {f"{stage}.schedule.steps": 2 for stage in ("screening", "classifying")}
    changes["regimes.short_cpi.moving_odds"] = 1.01
    if release != "0.2.0":
        changes |= {"extras": ("motion",), "regimes.short_cpi.score_power": 1.5}
    cases.train_cascade("scratch/untrained", changes)
    shutil.copy("scratch/untrained/weights.npz", "untrained_cascade.npz")
    found = {
        "untrained_cascade.npz": "scenes/scene_0000.npz",
        "detector.npz": "labelled/images/test/09.png",
    }
    write_json(
        "found.json", {name: cases.best_detections(path, name) for name, path in found.items()}
    )


def results(cases, release):
    import sarjax

    table = cases.finished_table(release)
    sarjax.launch(table, "tiny", "scratch/results", "results", data={"boxes": "labelled"})


def sweep(cases, release):
    """An interrupted working folder, and the table that this release reaches from it."""
    import sarjax

    data = {"boxes": "labelled"}
    for variant, run in ("scenes", "classifying"), ("images", "boxes"):
        with interrupted(run):
            sarjax.launch(cases.table(release, variant), "tiny", "sweep", "scratch/no", data=data)
    workdir = shutil.copytree("sweep", "scratch/sweep")
    sarjax.launch(cases.table(release), "tiny", workdir, "scratch/swept", data=data)
    shutil.copy("scratch/swept/tiny.csv", "sweep.csv")


def seeded(cases, release):
    cases.simulate(cases.CASCADE, 3, "scratch/tiny")
    for config, changes in cases.SEEDED.items():
        cases.simulate(config, 3, f"scratch/{config}", changes)
    paths = [f"{name}/scene_000{i}.npz" for name in ("tiny", *cases.SEEDED) for i in range(3)]
    write_json("seeded.json", {path: cases.scene_summary(f"scratch/{path}") for path in paths})


def seeded_at_sea(cases, release):
    cases.simulate("radarsat1", 3, "scratch/sea", cases.AT_SEA)
    names = [f"scene_000{index}.npz" for index in range(3)]
    write_json("seeded_at_sea.json", {n: cases.scene_summary(f"scratch/sea/{n}") for n in names})


def bundled(cases, release):
    found = {"cascade": "scenes/scene_0000.npz", "ssdd": "scenes/scene_0000.png"}
    write_json(
        "bundled.json", {name: cases.best_detections(path, name) for name, path in found.items()}
    )


def interface(cases, release):
    import sarjax
    from sarjax.cli.arguments import _parser
    from sarjax.formats.config import config_names, read_config

    names = {name: getattr(sarjax, name) for name in sarjax.__all__}
    for name in "benchmark", "demo":
        names[name] = getattr(importlib.import_module(f"sarjax.workflows.{name}"), name)
    write_json("names.json", {name: cases.parameters(value) for name, value in names.items()})
    write_json("configs.json", {name: read_config(name, {})[1] for name in config_names()})

    (commands,) = (action.choices for action in _parser()._actions if action.dest == "command")
    options = {
        name: {
            option: list(a.choices or ()) for a in parser._actions for option in a.option_strings
        }
        for name, parser in commands.items()
    }
    write_json("commands.json", options)

    documented = set()
    for page in Path(sarjax.__file__).parent.parent.rglob("*.md"):
        documented |= {*_dotted_names(page.read_text())}
    for name in documented:
        pkgutil.resolve_name(name)
    Path("documented.txt").write_text("".join(f"{name}\n" for name in sorted(documented)))


def _dotted_names(text):
    yield from re.findall(r"\bsarjax(?:\.\w+)+", text)
    for module, names in re.findall(r"from (sarjax[\w.]*) import (.*)", text):
        yield from (f"{module}.{name}" for name in names.split(", "))
    for name, module in re.findall(r"`(\w+)(?:\([^`]*\))?` in\s`(sarjax[\w.]+)`", text):
        yield f"{module}.{name}"
    # A table whose last column is headed "Python, in `sarjax.x`" holds `module.name`, `name`.
    for package, rows in re.findall(r"Python, in `(sarjax[\w.]+)` \|\n((?:\|.*\n)+)", text):
        for row in rows.splitlines():
            for prefix, name in re.findall(r"`(?:(\w+)\.)?(\w+)`", row.split("|")[-2]):
                module = prefix or module
                yield f"{package}.{module}.{name}"


RELEASES = {
    "616961b": ("0.2.0", (scenes, runs, weights)),
    "04bf2b7": ("0.2.0", (results,)),  # The last to write results of version 1.
    "745c290": ("0.3.0", (results,)),
    "dc6d99c": (
        "0.5.0",
        (scenes, runs, weights, results, sweep, seeded, seeded_at_sea, bundled, interface),
    ),
}


def write_under_release(commit):
    from released import cases, tiny_network

    release, jobs = RELEASES[commit]
    for job in jobs:
        with contextlib.nullcontext() if job is bundled else tiny_network.registered():
            job(cases, release)


def check_out(commit, folder):
    """Lays a commit out as it is installed."""
    folder.mkdir()
    paths = "sarjax", "configs", "docs", "README.md", "setup.cfg"
    archive = subprocess.check_output(["git", "archive", commit, *paths], cwd=HERE.parent.parent)
    subprocess.run(["tar", "-x"], input=archive, cwd=folder, check=True)
    (folder / "configs").rename(folder / "sarjax" / "configs")
    setup = configparser.ConfigParser()
    setup.read(folder / "setup.cfg")
    version = setup["metadata"]["version"]
    (record := folder / f"sarjax-{version}.dist-info").mkdir()
    (record / "METADATA").write_text(f"Metadata-Version: 2.1\nName: sarjax\nVersion: {version}\n")


def keep(work, destination):
    for name in "scratch", "labelled":
        shutil.rmtree(work / name)
    for path in [path for path in work.rglob("*") if path.is_file()]:
        if path.suffix in (".json", ".txt"):
            path.write_text(path.read_text().replace(f"{work}/", ""))
        if str(work).encode() in path.read_bytes():
            raise SystemExit(f"{path} names the working folder.")
        if events := re.match(r"events\.out\.tfevents\.\d+", path.name):
            path.rename(path.with_name(f"{events[0]}.host"))
    for entry in work.iterdir():
        if (destination / entry.name).is_dir():
            shutil.rmtree(destination / entry.name)
    shutil.copytree(work, destination, dirs_exist_ok=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("commits", nargs="*", default=list(RELEASES), metavar="COMMIT")
    parser.add_argument("--under-release", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.under_release:
        write_under_release(options.under_release)
        return
    write_labelled_folder()
    for commit in options.commits:
        with tempfile.TemporaryDirectory() as temporary:
            code, work = Path(temporary).resolve() / "code", Path(temporary).resolve() / "work"
            check_out(commit, code)
            shutil.copytree(FOLDER, work / "labelled")
            path = os.pathsep.join([str(code), str(HERE.parent)])
            subprocess.run(
                [sys.executable, "-P", HERE / "make.py", "--under-release", commit],
                cwd=work,
                env=os.environ | {"PYTHONPATH": path, "JAX_PLATFORMS": "cpu"},
                check=True,
            )
            keep(work, FIXTURES / RELEASES[commit][0])


if __name__ == "__main__":
    main()
