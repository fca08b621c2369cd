import dataclasses
import json

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from flax import nnx
from numpy.testing import assert_allclose, assert_array_equal

from sarjax.errors import InputError
from sarjax.models import operations
from sarjax.models.head import STRETCHED_BINS, Predictions
from sarjax.models.yolo import Architecture, Yolo, parameter_count

CHIPS = Architecture(channels=3, classes=2, attention="cbam")
IMAGES = np.random.default_rng(0).random((4, 64, 32, 3), np.float32)


def predict(model):
    return nnx.jit(lambda model, images: model(images))(model, IMAGES)


@pytest.fixture(scope="module")
def first_predictions():
    return predict(Yolo(CHIPS, rngs=nnx.Rngs(0)))


@pytest.mark.parametrize(
    ("architecture", "count"),
    [
        (Architecture("n", channels=3), 3_011_027),
        (Architecture("n", channels=3, stretched_bins=False), 3_011_027),
        (Architecture("n", channels=1), 3_011_027 - 2 * 9 * 16),
        (Architecture("n", channels=3, attention="se"), 3_011_027 + (64**2 + 128**2 + 256**2) // 8),
        (Architecture("s", channels=3, classes=80), 11_166_544),
        (Architecture("m", channels=3, classes=80), 25_902_624),
    ],
)
def test_parameter_counts_are_yolov8s(architecture, count):
    assert parameter_count(architecture) == count


def test_an_architecture_survives_json():
    assert Architecture(**json.loads(json.dumps(dataclasses.asdict(CHIPS)))) == CHIPS


@pytest.mark.parametrize(
    "field", [{"size": "xl"}, {"attention": "CBAM"}, {"channels": 0}, {"classes": -1}]
)
def test_a_bad_architecture_is_refused_by_name(field):
    with pytest.raises(InputError, match=next(iter(field))):
        Architecture(**field)


def test_images_of_the_wrong_shape_are_refused():
    network = Yolo(Architecture(), rngs=nnx.Rngs(0))
    for shape in (1, 50, 64, 1), (1, 64, 50, 1), (1, 64, 64, 3):
        with pytest.raises(InputError, match="multiples of 32"):
            network(np.zeros(shape, np.float32))


@pytest.mark.slow
def test_a_new_model_expects_few_ships_of_a_few_cells(first_predictions):
    boxes, scores = np.asarray(first_predictions.boxes), np.asarray(first_predictions.scores)
    assert boxes.shape == (4, 32 + 8 + 2, 4)
    assert scores.shape == (4, 32 + 8 + 2, 2)
    assert scores.max() < 0.05
    cells = (boxes[..., 2:] - boxes[..., :2]) / first_predictions.strides[:, None]
    assert 2 < np.median(cells) < 5


@pytest.mark.slow
def test_tuned_and_stock_operations_make_the_same_model(first_predictions):
    with operations.stock_operations():
        predictions = predict(Yolo(CHIPS, rngs=nnx.Rngs(0)))
    assert_allclose(predictions.class_logits, first_predictions.class_logits, atol=1e-3)
    assert_allclose(predictions.distance_logits, first_predictions.distance_logits, atol=1e-3)


@pytest.mark.slow
def test_bfloat16_is_used_for_features_alone():
    def outputs():
        model = Yolo(CHIPS, rngs=nnx.Rngs(0), dtype=jnp.bfloat16)
        pyramid = model.neck(model.backbone(jnp.asarray(IMAGES, model.dtype)))
        return pyramid, model(IMAGES), nnx.state(model)

    pyramid, *rest = jax.eval_shape(outputs)
    assert {leaf.dtype.name for leaf in pyramid} == {"bfloat16"}
    assert {leaf.dtype.name for leaf in jax.tree.leaves(rest)} == {"float32"}


def test_boxes_decode_from_cell_centres_in_strides():
    distances = [-1, 2, 10, 64]
    logits = np.where(np.array(distances)[:, None] == STRETCHED_BINS, 0.0, -100.0)
    predictions = Predictions(
        jnp.zeros((42, 1)), jnp.broadcast_to(logits, (42, 4, 16)), (32, 64), STRETCHED_BINS
    )
    assert_array_equal(predictions.anchors[[1, 8, 32, 41]], [[12, 4], [4, 12], [8, 8], [48, 16]])
    assert_allclose(predictions.boxes[1], [12 + 8, 4 - 16, 12 + 80, 4 + 512])
    assert_allclose(predictions.boxes[41], [48 + 32, 16 - 64, 48 + 320, 16 + 2048])
    assert_allclose(predictions.distances_to(predictions.boxes), np.tile(distances, (42, 1)))


def test_an_ignored_channel_never_reaches_the_backbone():
    architecture = Architecture(channels=3, ignored_channels=[1])
    assert architecture == Architecture(channels=3, ignored_channels=(1,))
    assert parameter_count(architecture) == 3_011_027 - 3 * 3 * 16
    model = nnx.eval_shape(lambda: Yolo(architecture, rngs=nnx.Rngs(0)))
    images, seen = np.ones((1, 32, 32, 1), "f") * np.float32([[[[5, 6, 7]]]]), []

    def backbone(features):
        seen.append(features)
        raise StopIteration

    model.backbone = backbone
    with pytest.raises(StopIteration):
        model(images)
    np.testing.assert_array_equal(seen[0], images[..., ::2])
    for ignored in (0, 1, 2), (3,):
        with pytest.raises(InputError, match="ignored_channels"):
            Architecture(channels=3, ignored_channels=ignored)
