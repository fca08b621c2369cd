"""What `make gpu-check` runs, most useful first. gpu_check.py starts this file.

Nothing here sets the precision of matrix products, so the figures are those that a user gets.
"""

import functools
import itertools
import tempfile
from pathlib import Path
from unittest import mock

import jax
import jax.numpy as jnp
import numpy as np
from accuracy import TARGET_DB, corner_db, gradient_errors, six_motions_db, waves_db
from fleets import REGIMES, SIX_MOTIONS, acquisition_of, imaged_at, run, ship
from gpu_check import serve
from oracle import error_db

import sarjax
from sarjax._backend.batching import each
from sarjax.analysis.benchmark import machine, time_workload
from sarjax.analysis.workloads.simulator import (
    ACCELERATOR_BATCH,
    echo_workload,
    focus_workload,
    scene_workload,
)
from sarjax.analysis.workloads.timing import Workload
from sarjax.analysis.workloads.training import training_job
from sarjax.boxes import iou
from sarjax.detection.measure import measure
from sarjax.detection.raster import as_raster
from sarjax.training.runs import Trainer

REPEATS, BATCH, STEPS = 3, 64, 30


def within_target(error_of, regime):
    error = error_of(regime)
    return {"passed": error < TARGET_DB, "error_db": error, "target_db": TARGET_DB}


def gradients():
    single, double, _ = gradient_errors("long_cpi", "under way")
    return {
        "passed": max(single, double) < 0.01,
        "error": single,
        "float64": double,
        "target": 0.01,
    }


@functools.cache
def simulated():
    """A destroyer under way in clutter, by the program that the oracle has checked."""
    acquisition = acquisition_of("short_cpi")
    vessel = imaged_at(acquisition, ship(6.0, 0.7, **SIX_MOTIONS), 0, 0)
    return run(acquisition, vessel, sigma0_db=-50.0)


@jax.jit
def cut_chips(image, regions):
    return each(functools.partial(sarjax.chip, image, settings=sarjax.ChipSettings()), regions)


def chips_db(_):
    """Against the same code in float64, where a GPU rounds no product."""
    image, regions = jax.device_get((simulated().image, simulated().labels.boxes))
    with jax.enable_x64(True):
        wide = image.replace(pixels=image.pixels.astype(complex)), regions.astype(float)
        expected = np.asarray(cut_chips(*wide))
    return error_db(cut_chips(image, regions), expected)


def timed(make, *arguments):
    """Seconds for one of the workload's items, without compiling."""
    row = time_workload(make(*arguments), REPEATS)
    row["job"] = row.pop("name")
    return {key: value for key, value in row.items() if value is not None}


def chips_workload():
    regions = jnp.tile(simulated().labels.boxes, (BATCH, 1))
    return Workload("a chip", functools.partial(cut_chips, simulated().image, regions), items=BATCH)


def batch_workload(data, name):
    indices = itertools.count()
    return Workload(name, lambda: data[next(indices)])


@functools.cache
def chip_data():
    return sarjax.dataset("short_cpi", "chips", batch=BATCH)


def chip_batches():
    """Every row is a finite chip of a ship, and a batch can be read again."""
    first, again = (jax.device_get(chip_data()[0]) for _ in range(2))
    repeat_db = error_db(again["image"], first["image"])
    passed = first["valid"].all() and repeat_db < TARGET_DB
    figures = timed(batch_workload, chip_data(), f"a batch of {BATCH} chips from new scenes")
    return {"passed": passed, "repeat_db": repeat_db} | figures


def training():
    """The classifying stage's network and optimiser, in the precision that training gives it."""
    stage = sarjax.load_config("short_cpi", {"classifying.schedule.steps": 2 * STEPS}).classifying
    with tempfile.TemporaryDirectory() as folder:
        network = Trainer(stage, Path(folder), "check").network
    step = training_job(network, stage.schedule, stage.loss, chip_data()[0])
    first, *_, last = (float(step()) for _ in range(STEPS))
    figures = {"dtype": network.dtype.name, "first_loss": first, "last_loss": last}
    return {"passed": last < 0.8 * first} | figures | timed(Workload, f"{BATCH} chips", step)


def detection():
    """The bundled cascade must find most ships of a few scenes that it was not trained on."""
    stream = sarjax.load_experiment("short_cpi").regimes[0].stream(0)
    cascade, found = sarjax.read_cascade("cascade")[0], []
    for index in range(4):
        simulation = stream(index)[1]
        detect = functools.partial(sarjax.detect, simulation.image, weights=cascade)
        truth = np.asarray(simulation.labels.boxes)[np.asarray(simulation.labels.valid)]
        overlaps = np.asarray(iou(truth[:, None], detect().boxes[None]))
        found.extend(overlaps.max(axis=1, initial=0) > 0.5)
    figures = {"recall": np.mean(found), "target": 0.7, "ships": len(found)}
    return {"passed": np.mean(found) >= 0.7} | figures | timed(Workload, "a scene", detect)


def measurement():
    """On this device against NumPy, in a scene's true boxes. Speeds may differ by a part of their
    stated errors, since a padded patch has other Doppler bins.
    """
    simulation = sarjax.load_experiment("short_cpi").regimes[0].stream(0)(0)[1]
    raster, labels = as_raster(simulation.image).described(None, 0.6), simulation.labels.unpadded()
    ships = sarjax.Boxes.of(labels.boxes, scores=np.ones(len(labels)))
    job = functools.partial(measure, raster, ships, False)
    with mock.patch("sarjax._backend.patches.on_cpu", lambda: True):
        expected, numpy_s = job(), timed(Workload, "", job)["seconds"]
    found = job()
    off = abs(found["radial_speed_mps"] - expected["radial_speed_mps"])
    figures = {
        "speed_in_errors": np.nanmax(off / expected["radial_speed_error_mps"]),
        "length_error": np.nanmax(abs(found["length_m"] / expected["length_m"] - 1)),
    }
    measured = "radial_speed_mps", "length_m"
    passed = all((np.isnan(found[key]) == np.isnan(expected[key])).all() for key in measured)
    passed = passed and figures["speed_in_errors"] < 0.5 and figures["length_error"] < 0.02
    figures |= timed(Workload, f"{len(ships)} ships", job)
    return {"passed": passed, "numpy_seconds": numpy_s} | figures


def checks():
    def against_oracle(motion, error_of, regimes):
        check = functools.partial(functools.partial, within_target, error_of)
        return {f"oracle: {regime}, {motion}": check(regime) for regime in regimes}

    def speed(make, *arguments):
        return functools.partial(timed, make, *arguments)

    return {
        **against_oracle("six motions", six_motions_db, REGIMES),
        **against_oracle("in waves", waves_db, ["short_cpi", "long_cpi"]),
        **against_oracle("in the corner", corner_db, ["long_cpi", "ultra_long_cpi"]),
        "float64: chips": functools.partial(within_target, chips_db, None),
        "data set": chip_batches,
        "training step": training,
        "detection": detection,
        "measurement": measurement,
        "speed: echo": speed(echo_workload),
        "speed: focusing": speed(focus_workload),
        "speed: chips": speed(chips_workload),
        **{f"speed: {name} scenes": speed(scene_workload, name) for name in ACCELERATOR_BATCH},
        "float64: gradients": gradients,
    }


if __name__ == "__main__":
    sarjax.tune_process()
    described = machine("sarjax", "jax", "jaxlib", "flax", "optax", "numpy")
    described |= {"backend": jax.default_backend(), "devices": jax.device_count()}
    serve(described | {"runtime": jax.devices()[0].client.platform_version}, checks())
