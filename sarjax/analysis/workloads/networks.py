"""YOLOv8n alone, in a whole scene and in training, beside PyTorch and ONNX Runtime on a CPU."""

import functools
from collections.abc import Iterator

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx

from sarjax._backend.devices import on_cpu
from sarjax._backend.process import cores
from sarjax.analysis.workloads.timing import Job, Workload
from sarjax.analysis.workloads.training import training_job
from sarjax.data.batches import Batch
from sarjax.detection.detector import SIDE, scale_for
from sarjax.detection.tiling import tile_corners
from sarjax.formats.rasters.limits import installed
from sarjax.formats.weights import read_detector
from sarjax.inference import WITHOUT_PHASE, detect
from sarjax.models.cost import bare
from sarjax.models.operations import stock_operations
from sarjax.models.yolo import Architecture, Yolo
from sarjax.training.optimiser import Schedule

PEERS = {"PyTorch": ("torch",), "ONNX Runtime": ("onnx", "onnxruntime")}
"""And the packages that each needs."""

SPACING_M, LOOKS, SHAPE = 10.0, 4.4, 8.0
STRIP, BORDER, PIXELS_PER_SHIP = 500, 150, 2**20


def network_workload(side: int = SIDE) -> Workload:
    """One image. Every side has the bundled weights, and the peers fold their batch norms."""
    network = _bundled()
    images = np.random.default_rng(0).random((1, side, side, 1), np.float32)
    others: dict[str, Job] = {}
    if _has("PyTorch"):
        from sarjax.analysis.workloads.pytorch import inference_jobs

        others |= inference_jobs(network, images)
    if _has("ONNX Runtime"):
        others["ONNX Runtime"] = onnx_job(network, images)
    job = functools.partial(bare(network), jax.device_put(images))
    return Workload(f"YOLOv8n, {side} px", job, others=others)


def search_workload(columns: int = 6250, rows: int = 4250) -> Workload:
    """A sixteenth of a Sentinel-1 GRD in memory, to measured ships. The peer only runs the network,
    once for each tile.
    """
    pixels = np.concatenate([strip for strip, _ in grd_strips(columns, rows)])
    others: dict[str, Job] = {}
    if _has("ONNX Runtime"):
        tile = onnx_job(_bundled(), np.zeros((1, SIDE, SIDE, 1), np.float32))
        count = grd_tiles(columns, rows)
        others[f"ONNX Runtime, {count} tiles"] = lambda: [tile() for _ in range(count)]
    job = functools.partial(detect, pixels, values="amplitude", spacing_m=SPACING_M)
    return Workload(f"detect, {rows} x {columns} GRD", job, others=others)


def step_workload(batch: int = 16, side: int = 320) -> Workload:
    """Both sides take an AdamW step on the logits' sum of squares, from the same weights."""
    dtype = jnp.float32 if on_cpu() else jnp.bfloat16
    network = Yolo(Architecture(), rngs=nnx.Rngs(0), dtype=dtype)
    images = np.random.default_rng(0).random((batch, side, side, 1), np.float32)
    others: dict[str, Job] = {}
    if _has("PyTorch"):
        from sarjax.analysis.workloads.pytorch import training_jobs

        others |= training_jobs(network, images)
    schedule = Schedule(10_000)
    job = training_job(network, schedule, _squares, {"image": jax.device_put(images)})
    return Workload(f"training step, {batch} at {side} px", job, others=others)


def onnx_job(network: Yolo, images: np.ndarray) -> Job:
    """Each call gives ONNX Runtime's boxes and scores."""
    import onnxruntime

    from sarjax.formats.onnx_graph import onnx_model

    def predict(images: jax.Array) -> dict[str, jax.Array]:
        found = network(images)
        return {"boxes": found.boxes, "scores": found.scores}

    with stock_operations():
        model = onnx_model(predict, "images", images.shape)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = cores()
    session = onnxruntime.InferenceSession(model.SerializeToString(), options)
    return functools.partial(session.run, None, {"images": images})


def grd_strips(
    columns: int, rows: int, ships: int | None = None
) -> Iterator[tuple[np.ndarray, list[list[int]]]]:
    """A uint16 scene of K clutter with bright hulls and a slanted border of zeros, a strip at a
    time, with the x and y of each strip's ships. In all there are about `ships`.
    """
    random, size = np.random.default_rng(0), (STRIP, columns)
    power = random.gamma(SHAPE, 1 / SHAPE, size) * random.gamma(LOOKS, 1 / LOOKS, size)
    sea = (100 * np.sqrt(power) + 1).astype(np.uint16)
    y, x = np.mgrid[-24:24, -24:24] + 0.5
    each = sea.size / PIXELS_PER_SHIP if ships is None else ships * STRIP / rows
    for top in range(0, rows, STRIP):
        strip, places = np.roll(sea, random.integers(columns), 1)[: rows - top], []
        for _ in range(max(round(each), 1) * (len(strip) > 48)):
            row, column = random.integers([24, BORDER + 24], [len(strip) - 23, columns - 24])
            angle, half = random.uniform(0, np.pi), random.uniform(8, 20)
            along = (x + 1j * y) * np.exp(-1j * angle)
            hull = along.real**2 + (5 * along.imag) ** 2 < half**2
            patch = strip[row - 24 : row + 24, column - 24 : column + 24]
            patch[hull] = random.rayleigh(1200, hull.sum()) + 1
            places.append([column, top + row])
        edge = BORDER * np.arange(top, top + len(strip)) / rows
        strip[np.arange(columns)[None] < edge[:, None]] = 0
        yield strip, places


def grd_tiles(columns: int, rows: int) -> int:
    """How many tiles cover such a scene."""
    return len(tile_corners((rows, columns), round(SIDE / scale_for(SPACING_M))))


def _has(peer: str) -> bool:
    return on_cpu() and installed(*PEERS[peer])


def _bundled() -> Yolo:
    network = read_detector(WITHOUT_PHASE)[0].network
    assert isinstance(network, Yolo)
    return network


def _squares(network: Yolo, batch: Batch) -> jax.Array:
    found = network(batch["image"])
    return jnp.square(found.class_logits).sum() + jnp.square(found.distance_logits).sum()
