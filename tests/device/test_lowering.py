"""The main programs lower for CUDA, and ask for full precision wherever accuracy needs it.

Nothing here runs on a device. A GPU rounds the inputs of a float32 matrix product to ten bits
unless it is told not to, and in a rotation or a range history that is radians of phase.
"""

import dataclasses
import functools

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from flax import nnx
from fleets import acquisition_of, scene_of, ship
from programs import equations, lowered_for_cuda, rounded_products
from small import TWO_BOATS

import sarjax
from sarjax._backend.devices import as_accelerator
from sarjax._backend.packing import Layout
from sarjax.analysis import fit, hardest_motion
from sarjax.detection.suppression import suppress
from sarjax.imaging.features import ChipSettings
from sarjax.imaging.margins import focus_recorded
from sarjax.models.parts import PRESETS
from sarjax.models.yolo import Architecture, Yolo
from sarjax.physics.echo import Echo
from sarjax.scenes.distribution import Distribution
from sarjax.scenes.draw import draw_scene
from sarjax.scenes.simulation import simulate
from sarjax.training.runs import Trainer
from sarjax.training.step import initial_state, step_function

pytestmark = pytest.mark.unoptimised

# The only files whose products a GPU may round to TensorFloat-32, and why that does no harm.
NETWORKS = {"_backend/convolutions.py"}  # Features, which training rounds further, to bfloat16.
SEARCHES = {
    "analysis/fit.py",  # Matched filters that only choose a start for the least-squares fit.
    "analysis/hardest_motion.py",  # A sum of positive blurs, which only steers a search.
}

SMALL_EXTENTS_M = {"short_cpi": (400.0, 130.0), "long_cpi": (5e3, 200.0)}
SMALL_CHIPS = ChipSettings(64, ((64, 32), (128, 64)), extras=("motion", "complex"))
EVERYTHING = Distribution(
    scatterers=16,
    riding_fraction=0.5,
    land_fraction=0.5,
    swell_height_m=(1, 2),
    swell_period_s=(8, 12),
    wake_db=(6, 6),
)
KEY = jax.ShapeDtypeStruct((), jax.random.key(0).dtype)


def test_a_product_is_found_at_any_depth_unless_it_asks_for_full_precision():
    def nested(precision, x):
        step = jax.checkpoint(lambda row: jnp.einsum("i,ij", row, x, precision=precision).sum())
        return jax.lax.map(jax.grad(step), x)

    for precision, files in (None, {"?"}), ("high", {"?"}), ("highest", set()):
        program = lowered_for_cuda(functools.partial(nested, precision), jnp.ones((2, 2)))
        assert rounded_products(program) == files


@pytest.mark.slow
@pytest.mark.parametrize(("regime", "gradient"), [("short_cpi", False), ("long_cpi", True)])
def test_a_stripmap_scene_with_its_chips_and_a_spotlights_with_their_gradient(regime, gradient):
    acquisition = acquisition_of(regime, SMALL_EXTENTS_M[regime])

    def loss(scene, key):
        return jnp.mean(simulate(acquisition, scene, key, SMALL_CHIPS).chips ** 2)

    def whole(key):
        scene = draw_scene(key, acquisition, EVERYTHING)
        return (jax.value_and_grad(loss, allow_int=True) if gradient else loss)(scene, key)

    program = lowered_for_cuda(whole, KEY)
    assert rounded_products(program) == set()
    primitives = {equation.primitive.name for equation, _ in equations(program.jaxpr)}
    assert {"optimization_barrier", "dot_general", "fft"} <= primitives


def test_focusing_recorded_echoes():
    acquisition = acquisition_of("radarsat1")
    radar, block = acquisition.sensor.radar, acquisition.block
    samples = jax.ShapeDtypeStruct(block.shape, jnp.complex64)
    program = lowered_for_cuda(lambda raw: focus_recorded(Echo(raw, radar, block)), samples)
    assert rounded_products(program) == set()


@pytest.mark.slow
def test_the_float32_products_of_the_analysis():
    """Its other products are in float64, which a GPU never rounds, or in NumPy."""
    acquisition, scene = acquisition_of("long_cpi", SMALL_EXTENTS_M["long_cpi"]), scene_of(ship())

    def analyse(pixels, key):
        lines = fit._range_compressed(acquisition, scene, pixels)
        vessel = jax.tree.map(lambda leaf: leaf[0], scene.ships)
        envelope = hardest_motion._envelope(acquisition, vessel, scene.sea)
        return fit._search(acquisition, scene, lines, 2, jnp.array([4.0, 16.0]), key), envelope

    pixels = jax.ShapeDtypeStruct(acquisition.grid.shape, jnp.complex64)
    assert rounded_products(lowered_for_cuda(analyse, pixels, KEY)) <= SEARCHES


@pytest.mark.slow
@pytest.mark.parametrize("preset", ["afn_yolo", "afn_yolo_mixer"])
def test_a_network_in_bfloat16_and_its_nms(preset):
    """Between them they have every block. A training step lowers YOLOv8 itself."""
    stem = preset == "afn_yolo"
    architecture = Architecture("n", 5, 2, "cbam", complex_stem=stem, **PRESETS[preset])
    model = nnx.eval_shape(lambda: Yolo(architecture, rngs=nnx.Rngs(0), dtype=jnp.bfloat16))
    model.eval()
    graph, state = nnx.split(model)

    def detect(state, images):
        found = nnx.merge(graph, state)(images)
        nms = functools.partial(suppress, threshold=0.1, iou_threshold=0.5, limit=10)
        return jax.vmap(nms)(found.boxes, found.scores)

    program = lowered_for_cuda(detect, state, jax.ShapeDtypeStruct((2, 64, 64, 5), jnp.float32))
    assert rounded_products(program) == NETWORKS


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["chips", "tiles"])
def test_a_data_sets_batch(kind):
    data = sarjax.dataset("short_cpi", kind, batch=4, negatives=True, overrides=TWO_BOATS)
    assert rounded_products(lowered_for_cuda(lambda: data[0])) == set()


@pytest.mark.slow
def test_a_training_step_in_bfloat16_with_muon(tmp_path):
    run = sarjax.load_config("short_cpi", TWO_BOATS).classifying
    with as_accelerator():
        network = Trainer(run, tmp_path, "chips").network
    assert network.dtype == jnp.bfloat16
    layout, schedule = Layout.of(network), dataclasses.replace(run.schedule, optimiser="muon")
    state = jax.eval_shape(lambda: initial_state(layout, *layout.zeros(), schedule))
    batch = {"image": np.zeros((2, 64, 64, 3), "f"), "boxes": np.zeros((2, 1, 4), "f")}
    batch |= {"labels": np.zeros((2, 1), int), "valid": np.ones((2, 1), bool)}
    program = lowered_for_cuda(step_function(layout, schedule, run.loss, 0.97), state, batch)
    assert rounded_products(program) == NETWORKS
