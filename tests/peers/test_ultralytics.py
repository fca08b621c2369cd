"""The same weights and batch through sarjax and through ultralytics, where that is installed."""

import copy
import types

import jax
import numpy as np
import pytest
from flax import nnx
from numpy.testing import assert_allclose, assert_array_equal

from sarjax import boxes as geometry
from sarjax.boxes import Boxes
from sarjax.detection.losses import LossSettings, detection_loss
from sarjax.models.blocks import C2f
from sarjax.models.layers import Convolution, Projection
from sarjax.models.losses import AssignmentSettings, assign
from sarjax.models.yolo import Architecture, Yolo

pytestmark = pytest.mark.usefixtures("full_precision")

HEIGHT, WIDTH, CLASSES = 128, 160, 2
IMAGES = np.random.default_rng(0).random((4, HEIGHT, WIDTH, 3), np.float32)


@pytest.fixture(scope="module")
def torch(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("YOLO_OFFLINE", "1")
        patch.setenv("YOLO_AUTOINSTALL", "false")
        patch.setenv("YOLO_CONFIG_DIR", str(tmp_path_factory.mktemp("ultralytics")))
        pytest.importorskip("ultralytics")
        yield pytest.importorskip("torch")


@pytest.fixture(scope="module")
def targets():
    """Overlapping ships of all sizes, a tiny one, a thin one, and an image with none."""
    random = np.random.default_rng(1)
    sides = random.uniform(20, 120, (4, 8, 2))
    corners = random.uniform(0, [WIDTH, HEIGHT] - sides)
    boxes = np.float32(np.dstack([corners, corners + sides]))
    boxes[0, :2] = [13, 5, 19, 11], [3, 61, 155, 67]
    valid = np.arange(8) < np.array([8, 5, 1, 0])[:, None]
    return Boxes(boxes, random.integers(0, CLASSES, (4, 8)), valid)


def new_peer(torch, size):
    from ultralytics.nn.tasks import DetectionModel

    torch.manual_seed(0)
    peer = DetectionModel(f"yolov8{size}.yaml", ch=3, nc=CLASSES, verbose=False)
    peer.args = types.SimpleNamespace(box=7.5, cls=0.5, dfl=1.5)
    return peer


def new_model(size):
    return Yolo(Architecture(size, 3, CLASSES, stretched_bins=False), rngs=nnx.Rngs(0))


def paired_weights(model, peer):
    """Each of the model's variables with the peer's tensor, matched by the order of creation."""

    def ours(module):
        if isinstance(module, Convolution):
            norm = module.norm
            yield from (module.kernel, norm.scale, norm.bias, norm.mean, norm.variance)
        elif isinstance(module, Projection):
            yield from (module.kernel, module.bias)
        elif isinstance(module, C2f):  # The peer makes its chain last.
            for child in (module.split, module.merge, module.chain):
                yield from ours(child)
        elif isinstance(module, nnx.Module):
            for child in module if isinstance(module, nnx.List) else vars(module).values():
                yield from ours(child)

    theirs = [
        tensor
        for name, tensor in peer.state_dict(keep_vars=True).items()
        if "num_batches" not in name and ".dfl." not in name
    ]
    return list(zip(ours(model), theirs, strict=True))


def channels_last(tensor):
    array = tensor.detach().numpy().copy()
    return array.transpose(2, 3, 1, 0) if array.ndim == 4 else array


def twins(torch, size):
    """A model and a peer with the same weights, disturbed so that no two norms are alike."""
    model, peer = new_model(size), new_peer(torch, size)
    pairs = paired_weights(model, peer)
    for variable, tensor in pairs:
        if tensor.ndim == 1:
            tensor.data += 0.2 * torch.rand_like(tensor)
        assert variable.shape == channels_last(tensor).shape
        variable.set_value(jax.device_put(channels_last(tensor)))
    return model, peer, pairs


def peer_images(torch):
    return torch.tensor(IMAGES).permute(0, 3, 1, 2)


def peer_labels(torch, targets):
    boxes = targets.boxes[targets.valid]
    centred = np.hstack([geometry.centre(boxes), geometry.size(boxes)])
    return {
        "batch_idx": torch.tensor(np.nonzero(targets.valid)[0]).float(),
        "cls": torch.tensor(targets.classes[targets.valid]).float(),
        "bboxes": torch.tensor(centred / np.float32([WIDTH, HEIGHT] * 2)),
    }


def assert_agree(name, ours, theirs):
    """Agreement to 1e-4 of the largest value. `pytest -s` shows how close it is."""
    ours, theirs = np.asarray(ours), np.asarray(theirs)
    assert ours.shape == theirs.shape
    difference = np.abs(ours - theirs).max() / np.abs(theirs).max()
    print(f"{name}: {difference:.1e}")
    assert difference < 1e-4, name


def assert_logits_agree(predictions, raw):
    theirs = {name: raw[name].detach().permute(0, 2, 1) for name in ("scores", "boxes")}
    assert_agree("class logits", predictions.class_logits, theirs["scores"])
    assert_agree(
        "distance logits", predictions.distance_logits, theirs["boxes"].unflatten(2, (4, 16))
    )


def test_initial_weights_have_the_same_distributions(torch):
    for variable, tensor in paired_weights(new_model("n"), new_peer(torch, "n")):
        ours, theirs = np.asarray(variable[...]), channels_last(tensor)
        if ours.ndim == 4:
            assert_allclose(np.abs(ours).max(), np.abs(theirs).max(), rtol=0.05)
        elif isinstance(variable, nnx.Param):
            assert_allclose(ours, theirs, rtol=1e-6)


@pytest.mark.parametrize("size", ["n", "m"])
def test_outputs_and_statistics_agree_in_both_modes(torch, size):
    model, peer, pairs = twins(torch, size)
    predict = nnx.jit(lambda model: model(IMAGES))
    assert_logits_agree(predict(model), peer.train()(peer_images(torch)))
    statistics = [(a[...], channels_last(b)) for a, b in pairs if isinstance(a, nnx.BatchStat)]
    assert_agree("batch statistics", *map(np.concatenate, zip(*statistics, strict=True)))

    # Until the statistics have settled the signal dies away, and only biases would be compared.
    for module in peer.modules():
        if isinstance(module, torch.nn.BatchNorm2d):
            module.momentum = 1.0
    peer(peer_images(torch))
    for variable, tensor in pairs:
        variable.set_value(jax.device_put(channels_last(tensor)))
    model.eval()
    predictions, (decoded, raw) = predict(model), peer.eval()(peer_images(torch))
    decoded = decoded.detach().permute(0, 2, 1).numpy()
    assert_logits_agree(predictions, raw)
    assert_agree(
        "boxes", predictions.boxes, geometry.from_centre(decoded[..., :2], decoded[..., 2:4])
    )
    assert_agree("scores", predictions.scores, decoded[..., 4:])


@pytest.mark.parametrize("least_side", [0.0, 16.0])
def test_assignment_losses_and_gradients_agree(torch, targets, least_side):
    """ultralytics widens small boxes to 16 pixels too: compare with that, and with neither."""
    model, peer, pairs = twins(torch, "n")
    for branch in model.head.distances:  # Boxes of a few cells, so that small ships count too.
        bias = branch.layers[-1].bias
        tensor = next(tensor for variable, tensor in pairs if variable is bias)
        tensor.data -= 0.5 * torch.arange(16).repeat(4)
        bias.set_value(jax.device_put(channels_last(tensor)))

    criterion, seen = peer.init_criterion(), []
    assert criterion.assigner.stride_val == 16
    criterion.assigner.stride_val = least_side
    criterion.assigner.register_forward_hook(lambda *call: seen.extend(copy.deepcopy(call[2])))
    their_terms = criterion(peer.train()(peer_images(torch)), peer_labels(torch, targets))[0]
    their_terms = their_terms / len(IMAGES)
    their_terms.sum().backward()

    settings = LossSettings(assignment=AssignmentSettings(least_side=least_side, least_overlap=0.0))

    def loss(model):
        predictions = model(IMAGES)
        terms = detection_loss(predictions, targets, settings)
        return terms.total, (terms, predictions)

    gradients, (terms, predictions) = nnx.jit(nnx.grad(loss, has_aux=True))(model)
    for name, theirs in zip(("box", "classification", "distribution"), their_terms, strict=True):
        assert_agree(name, getattr(terms, name), theirs.detach())

    assignment = jax.vmap(lambda *image: assign(predictions.anchors, *image, settings.assignment))(
        predictions.boxes, predictions.scores, targets.boxes, targets.classes, targets.valid
    )
    their_scores, their_slots = seen[2].sum(-1).numpy(), seen[4].numpy()
    positive = their_scores > 0
    assert positive.sum() > 50
    assert_array_equal(assignment.scores > 0, positive)
    assert_array_equal(assignment.slots[positive], their_slots[positive])
    assert np.any(their_slots[0, positive[0]] == 0) == (least_side > 0)  # The tiny box.
    assert_agree("target scores", assignment.scores, their_scores)

    nnx.update(model, gradients)
    flat = [
        (np.ravel(variable[...]), channels_last(tensor.grad).ravel())
        for variable, tensor in pairs
        if isinstance(variable, nnx.Param)
    ]
    assert_agree("gradients", *map(np.concatenate, zip(*flat, strict=True)))
