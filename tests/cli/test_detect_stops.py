"""`sarjax detect` keeps what is finished, goes on after any stop, and never mixes two runs."""

import json
import os
import random
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import PIL.Image
import pytest
from stops import contents, failing, what_kills_leave

import sarjax
from sarjax.cli.main import main
from sarjax.inference import Search

INPUTS = ["0.npy", "1.npy", "2.npy"]
UNTUNED = """
import sarjax.cli.main, sarjax.runtime
sarjax.runtime.tune_process = lambda: None
sarjax.cli.main.main()
"""
FREEZE = """
import os, signal, sys

def watch(event, arguments):
    if event == "os.rename" and str(arguments[1]) == "out/1.png":
        os.kill(os.getpid(), signal.SIGSTOP)

if os.environ.get("FREEZE"):
    sys.addaudithook(watch)
"""


def write_input(name, x):
    amplitude = np.random.default_rng(0).rayleigh(size=(128, 128))
    amplitude[40:70, x : x + 8] = 30
    np.save(name, amplitude)


@pytest.fixture(autouse=True)
def searched(tmp_path, monkeypatch):
    """Makes the inputs, and lists each that is searched."""
    monkeypatch.chdir(tmp_path)
    for number, name in enumerate(INPUTS):
        write_input(name, 20 * (number + 1))
    names, run = [], Search.run

    def counted(self, raster, choice, image_id, file_name, **options):
        names.append(file_name)
        return run(self, raster, choice, image_id, file_name, **options)

    monkeypatch.setattr(Search, "run", counted)
    return names


def words(out, *more, inputs=INPUTS):
    return ["detect", *inputs, "--method", "cfar", "--out", str(out), *more]


def detect(*arguments, **options):
    return main(words(*arguments, **options))


def lefts(out):
    return [entry["bbox"][0] for entry in json.loads(Path(out, "detections.json").read_text())]


def stop_at_third(out, *more, **options):
    """The writes are the task, and then a picture and a record for each input."""
    with failing(out, 5, KeyboardInterrupt):
        assert detect(out, *more, **options) == 130


def test_ctrl_c_keeps_the_finished_inputs(searched):
    assert detect("whole") == 0 and lefts("whole") == [20, 40, 60]
    stop_at_third("out")
    assert sorted(path.name for path in Path("out").glob("[!.]*")) == ["0.png", "1.png"]
    searched.clear()
    assert detect("out") == 0 and searched == ["2.npy"]
    assert contents("out") == contents("whole")
    assert detect("out") == 2, "a finished folder is refused"


def test_a_kill_at_a_random_moment_leads_to_the_same_folder(searched):
    killed = what_kills_leave(detect, "whole")
    for folder in random.Random(0).sample(killed[:-1], 6):
        finished = len(list(folder.glob(".unfinished/[!.]*")))
        searched.clear()
        assert detect(folder) == 0 and len(searched) == 3 - finished
        assert contents(folder) == contents("whole")


@pytest.mark.slow
def test_a_running_command_keeps_a_second_out_and_a_killed_one_does_not(searched, capsys):
    Path("freeze.py").write_text(FREEZE)
    command = words("out", "--parts", "freeze.py")
    environment = os.environ | {"FREEZE": "1"}
    with subprocess.Popen([sys.executable, "-c", UNTUNED, *command], env=environment) as first:
        try:
            assert os.WIFSTOPPED(os.waitpid(first.pid, os.WUNTRACED)[1])
            assert main(command) == 2 and "Another run is writing" in capsys.readouterr().err
        finally:
            first.kill()
    assert first.returncode == -signal.SIGKILL and list(Path("out").glob(".partial-*.png"))
    assert main(command) == 0 and searched == INPUTS[1:]
    assert lefts("out") == [20, 40, 60] and not list(Path("out").glob(".*"))


@pytest.mark.parametrize(("write", "name", "left"), [(3, "1.png", 2), (9, "report.html", 0)])
def test_a_full_disk_gives_one_message_and_loses_nothing(searched, capsys, write, name, left):
    with failing("out", write):
        assert detect("out") == 2
    (message,) = capsys.readouterr().err.splitlines()
    assert f"Cannot write out/{name}: No space left" in message
    if name == "report.html":
        assert lefts("out") == [20, 40, 60] and Path("out/detections.csv").exists()
    searched.clear()
    assert detect("out") == 0 and len(searched) == left and lefts("out") == [20, 40, 60]


def test_an_input_that_changed_is_searched_again_whatever_its_date(searched):
    stop_at_third("out")
    before = Path("0.npy").stat()
    write_input("0.npy", 90)
    os.utime("0.npy", ns=(before.st_atime_ns, before.st_mtime_ns))
    Path("1.npy").touch()
    searched.clear()
    assert detect("out") == 0 and searched == ["0.npy", "2.npy"] and lefts("out") == [90, 40, 60]


def test_a_mended_input_is_the_only_one_searched_again(searched):
    Path("1.npy").write_text("cut off")
    assert detect("out") == 2 and lefts("out") == [20, 60]
    write_input("1.npy", 70)
    searched.clear()
    assert detect("out") == 0 and searched == ["1.npy"] and lefts("out") == [20, 70, 60]


def test_other_options_inputs_or_a_changed_mask_are_refused(capsys):
    def write_mask(rows):
        mask = np.zeros((128, 128), np.uint8)
        mask[:rows] = 255
        PIL.Image.fromarray(mask).save("land.png")

    write_mask(10)
    stop_at_third("out", "--land", "land.png")
    before = contents("out")
    for more, inputs, rows, key in (
        (["--threshold", "0.5"], INPUTS, 10, "threshold = 0.25"),
        (["--values", "power"], INPUTS, 10, "options.values"),
        (["--false-alarm-rate", "1e-5"], INPUTS, 10, "cfar"),
        ([], INPUTS[::-1], 10, 'inputs.0 = "0.npy"'),
        ([], INPUTS, 11, "digest_of.land"),
    ):
        write_mask(rows)
        assert detect("out", "--land", "land.png", *more, inputs=inputs) == 2
        assert key in capsys.readouterr().err
    assert contents("out") == before


@pytest.mark.parametrize("made_from", [[], ["mine.txt"]])
def test_a_detector_in_memory_is_trusted_only_with_its_files(searched, made_from):
    def run(x):
        def mine(raster, threshold):
            return sarjax.Boxes.of([[x, 0, x + 5, 5]], scores=[1.0])

        Path("mine.txt").write_text(str(x))
        return sarjax.detect_files(INPUTS, "out", weights=mine, made_from=made_from)

    with failing("out", 5), pytest.raises(sarjax.InputError):
        run(1)
    searched.clear()
    if made_from:
        with pytest.raises(sarjax.InputError, match=r"digest_of\.parts"):
            run(2)
        assert [ship.x for ship in run(1).ships] == [1] * 3 and searched == ["2.npy"]
    else:
        assert [ship.x for ship in run(2).ships] == [2] * 3


def test_results_inside_a_folder_of_inputs_are_no_inputs():
    stop_at_third("out", inputs=["."])
    Path("0.npy").unlink()
    assert detect("out", inputs=["."]) == 0 and lefts("out") == [40, 60]
    assert sorted(path.name for path in Path("out").glob("*.png")) == ["1.png", "2.png"]
