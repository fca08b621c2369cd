"""Training images a second on SSDD at the short budget, beside ultralytics if it is given.

    python experiments/network_speed.py SSDD ssdd_short --ultralytics path/to/its/python

Each trainer runs whole, with its own loading and augmentation, one after the other. The first steps
are left out, so that starting and compiling do not count. SSDD must be in YOLO's form.
"""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from sarjax.runtime import tune_process

WARM_UP, STEPS, BATCH = 8, 40, 16

ULTRALYTICS = f"""
import os, pathlib, sys, time
import torch
from ultralytics import YOLO

model, times = YOLO("yolov8n.yaml"), []

def note(trainer):
    times.append(time.perf_counter())
    if len(times) > {WARM_UP + STEPS}:
        pathlib.Path("seconds").write_text(str(times[-1] - times[{WARM_UP}]))
        sys.exit()

model.add_callback("on_train_start", lambda _: torch.set_num_threads(os.cpu_count()))
model.add_callback("on_train_batch_end", note)
model.train(data="data.yaml", imgsz=320, batch={BATCH}, epochs=30, optimizer="AdamW", lr0=0.002,
            device="cpu", amp=False, val=False, plots=False, cache="ram", project=".")
"""


def own_seconds(config: str, root: Path) -> float:
    from supply_share import seconds_a_step

    from sarjax.training.config import ONLY, load_config

    run = load_config(config, {"data.root": root, "batch": BATCH}).runs[ONLY]
    return STEPS * seconds_a_step(run, WARM_UP, STEPS)


def peer_seconds(python: Path, root: Path) -> float:
    """On a copy of the data, since ultralytics writes beside its labels."""
    with tempfile.TemporaryDirectory() as folder:
        for part in "images/train", "labels/train":
            shutil.copytree(root / part, Path(folder) / part, copy_function=shutil.copyfile)
        data = f"path: {folder}\ntrain: images/train\nval: images/train\nnames: [ship]\n"
        Path(folder, "data.yaml").write_text(data)
        Path(folder, "Ultralytics").mkdir()
        for font in "Arial.ttf", "Arial.Unicode.ttf":  # Or it would fetch them.
            Path(folder, "Ultralytics", font).touch()
        settings = os.environ | {"YOLO_OFFLINE": "true", "YOLO_CONFIG_DIR": folder}
        command = [python.absolute(), "-c", ULTRALYTICS]
        subprocess.run(command, cwd=folder, env=settings, stdout=sys.stderr, check=True)
        return float(Path(folder, "seconds").read_text())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("root", type=Path)
    parser.add_argument("configs", nargs="+")
    parser.add_argument("--ultralytics", type=Path, metavar="PYTHON")
    options = parser.parse_args()
    seconds = {}
    if options.ultralytics:
        seconds["ultralytics"] = peer_seconds(options.ultralytics, options.root)
    tune_process()
    seconds |= {config: own_seconds(config, options.root) for config in options.configs}
    for name, spent in seconds.items():
        print(f"{name}: {STEPS * BATCH / spent:.1f} images a second")


if __name__ == "__main__":
    main()
