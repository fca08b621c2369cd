"""Kills each long command at random moments, takes away its room, and starts it twice at once.

    python experiments/interruptions.py [detect simulate train sweep] [--kills 3] [--disk DIR]

Each is then run again, and must end with the files of an unbroken run. By default the kernel limits
the size of files. With `--disk`, an empty folder on a small file system, that is really filled.
"""

import argparse
import contextlib
import random
import resource
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import PIL.Image
from array_record.python.array_record_module import ArrayRecordReader
from tensorflow_datasets.proto import tf_example_pb2

SMALL = {"size": 64, "batch": 4, "epochs": 12, "checkpoint_every": 6, "data.records": False}
SMALL |= {"model.block": "pointwise", "model.neck": "none", "augmentation.closing_epochs": 0}
PARTS = """
from sarjax.models.layers import Convolution
from sarjax.models.parts import BLOCKS, NECKS

def unchanged(pyramid):
    return pyramid

BLOCKS["pointwise"] = lambda wide, out, *_, rngs, **__: Convolution(wide, out, 1, rngs=rngs)
NECKS["none"] = lambda *_, **__: unchanged
"""
TABLE = f"""{PARTS}
import sarjax

def get_table(budget):
    variants = [sarjax.Variant("small", "images", {SMALL}, "boxes")]
    return sarjax.Table("Stops", variants, seeds=(0, 1), columns=("map50",))
"""
SARJAX, LAUNCH = ["-m", "sarjax"], str(Path(__file__).resolve().with_name("launch.py"))
COMMANDS = {
    "detect": [*SARJAX, "detect", "data/images", "--method", "cfar", "--out", "{}"],
    "simulate": [
        *(*SARJAX, "simulate", "--config", "short_cpi", "--count", "12", "--tfds", "--out", "{}"),
        *(
            "--config.regimes.short_cpi.extent_m=(520,200)",
            "--config.regimes.short_cpi.scenes.scatterers=16",
        ),
    ],
    "train": [
        *(*SARJAX, "train", "--config", "images", "--parts", "parts.py", "--workdir", "{}"),
        *(f"--config.{key}={value}" for key, value in (SMALL | {"data.root": "data"}).items()),
    ],
    "sweep": [
        LAUNCH,
        "table.py",
        "--data",
        "boxes=data",
        "--workdir",
        "{}/runs",
        "--out",
        "{}/out",
    ],
}
TIMED = ("checkpoints", "events", "trials")
"""Folders whose files record how long a run took. A sweep's `runs/*.json` record its commits."""


def write_inputs() -> None:
    generator = np.random.default_rng(0)
    for number in range(24):
        name, x = f"{'test' if number > 19 else 'train'}/{number:02}", 4 + 2 * number
        pixels = np.minimum(generator.rayleigh(12, (64, 64)), 255).astype(np.uint8)
        pixels[20:44, x : x + 6] = 255
        for kind in "images", "labels":
            Path("data", kind, name).parent.mkdir(parents=True, exist_ok=True)
        PIL.Image.fromarray(pixels).save(f"data/images/{name}.png")
        Path(f"data/labels/{name}.txt").write_text(f"0 {(x + 3) / 64} 0.5 {6 / 64} {24 / 64}")
    Path("parts.py").write_text(PARTS)
    Path("table.py").write_text(TABLE)


def start(command: list[str], out: Path, most_bytes: int | None = None) -> subprocess.Popen[str]:
    def limit() -> None:
        if most_bytes is not None:
            resource.setrlimit(resource.RLIMIT_FSIZE, (most_bytes, most_bytes))

    words = [sys.executable, *(word.replace("{}", str(out)) for word in command)]
    streams = {"stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE}
    return subprocess.Popen(words, text=True, preexec_fn=limit, **streams)


def finish(run: subprocess.Popen[str], status: int = 0) -> str:
    """Its last line on standard error."""
    said = run.communicate()[1]
    assert run.returncode == status and "Traceback" not in said, f"{run.returncode}: {said}"
    return said.strip().rpartition("\n")[2]


def results(out: Path) -> dict[str, object]:
    found: dict[str, object] = {}
    for path in filter(Path.is_file, out.rglob("*")):
        name = path.relative_to(out)
        if path.name.startswith((".partial", ".unfinished", ".sarjax")):
            found[str(name)] = "left behind"
        elif path.suffix == ".npz":
            with np.load(path) as arrays:
                found[str(name)] = [arrays[key].tobytes() for key in arrays if key != "metadata"]
        elif ".array_record" in path.name:  # Each process writes a record's keys in its own order.
            records = ArrayRecordReader(str(path)).read_all()
            found[str(name)] = list(map(tf_example_pb2.Example.FromString, records))
        elif not set(TIMED) & set(name.parts) and not name.match("runs/*.json"):
            found[str(name)] = path.read_bytes()
    return found


@contextlib.contextmanager
def filled(disk: Path, spare_bytes: int) -> Iterator[None]:
    ballast = disk / "ballast"
    ballast.write_bytes(bytes(shutil.disk_usage(disk).free - spare_bytes))
    try:
        yield
    finally:
        ballast.unlink()


def check(name: str, kills: int, chance: random.Random, disk: Path | None) -> None:
    command = COMMANDS[name]
    # One of two at once is refused, and the other is the unbroken run.
    first = start(command, whole := Path(f"{name}-whole"))
    second = start(command, whole)
    said = [run.communicate()[1] for run in (first, second)]
    expected = results(whole)
    assert sorted([first.returncode, second.returncode]) == [0, 2], said
    print(f"{name}, twice at once: {said[first.returncode == 0].strip()}", flush=True)

    def go_on(out: Path) -> None:
        finish(start(command, out))
        found = results(out)
        wrong = [key for key in expected | found if expected.get(key) != found.get(key)]
        assert not wrong, wrong

    # Each kill comes after so many files, so that it falls in the work and not in the start.
    out, files = Path(f"{name}-killed"), sum(1 for _ in whole.rglob("*"))
    for count in sorted(chance.sample(range(1, files), kills)):
        run = start(command, out)
        while run.poll() is None and count_of(out) < count:
            time.sleep(0.002)
        run.kill()
        run.communicate()
        print(f"{name}, killed at {count} of {files} files: status {run.returncode}", flush=True)
    go_on(out)

    sizes = [path.stat().st_size for path in whole.rglob("*") if path.is_file()]
    if disk is None:
        run = start(command, out := Path(f"{name}-full"), max(sizes) // 2)
        message = finish(run, 2)
    else:
        with filled(disk, int(sum(sizes) * chance.uniform(0.3, 0.8))):
            message = finish(start(command, out := disk / name), 2)
    print(f"{name}, with no room: {message}", flush=True)
    go_on(out)
    shutil.rmtree(out)
    print(f"{name}: the same {len(expected)} files each time", flush=True)


def count_of(out: Path) -> int:
    with contextlib.suppress(FileNotFoundError):
        return sum(1 for _ in out.rglob("*"))
    return 0


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("commands", nargs="*", default=list(COMMANDS))
    parser.add_argument("--kills", type=int, default=3)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--disk", type=lambda text: Path(text).resolve())
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
        write_inputs()
        for name in options.commands:
            check(name, options.kills, random.Random(options.seed), options.disk)


if __name__ == "__main__":
    main()
