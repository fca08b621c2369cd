import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit, log_softmax

from sarjax.boxes import Boxes, generalised_iou, iou
from sarjax.detection import losses
from sarjax.detection.losses import LossSettings, detection_loss
from sarjax.errors import InputError
from sarjax.models.head import STRETCHED_BINS, UNIFORM_BINS, Predictions, _distance_prior
from sarjax.models.losses import AssignmentSettings, distribution_focal_loss, focal_loss

pytestmark = pytest.mark.unoptimised

PLAIN = LossSettings(assignment=AssignmentSettings(least_side=0.0, least_overlap=0.0))


@jax.jit
def loss_and_gradient(predictions, targets):
    gradient = jax.grad(lambda predictions: detection_loss(predictions, targets).total)
    return detection_loss(predictions, targets), gradient(predictions)


def padded(images, slots):
    """Targets of class 0, whose padding is as harmful as it could be."""
    shape = (len(images), slots)
    boxes, valid = np.full((*shape, 4), np.nan, np.float32), np.zeros(shape, bool)
    for index, image in enumerate(images):
        boxes[index, : len(image)] = np.reshape(image, (-1, 4))
        valid[index, : len(image)] = True
    return Boxes(boxes, np.where(valid, 0, 99), valid)


@pytest.fixture(scope="module")
def noise():
    random = np.random.default_rng(0)
    logits = (jnp.asarray(random.normal(size=(2, 84, *shape))) for shape in ([2], [4, 16]))
    return Predictions(*logits, (64, 64), STRETCHED_BINS)


@pytest.mark.parametrize("slots", [0, 8])
@pytest.mark.slow
def test_without_ships_only_the_scores_are_pushed_down(noise, slots):
    terms, gradient = loss_and_gradient(noise, padded([[], []], slots))
    assert terms.box == terms.distribution == 0
    assert_allclose(terms.total, 0.5 * np.logaddexp(0, noise.class_logits).sum(), rtol=1e-5)
    assert_allclose(gradient.class_logits, 0.5 * noise.scores, atol=1e-6)
    assert not np.any(gradient.distance_logits)


@pytest.mark.parametrize("ships", [[], [[5, 5, 11, 11], [10, 20, 60, 50], [30, 9, 30, 9]]])
@pytest.mark.slow
def test_padding_changes_nothing(noise, ships):
    few, many = (loss_and_gradient(noise, padded([ships, ships[:1]], slots)) for slots in (8, 64))
    assert (few[0].box > 0) == bool(ships)
    for a, b in zip(jax.tree.leaves(few), jax.tree.leaves(many), strict=True):
        assert np.isfinite(a).all()
        assert_allclose(a, b, rtol=1e-5, atol=1e-7)


def test_the_terms_of_a_worked_example():
    # Every anchor predicts one stride each way with a score of 1/2. Only the anchor at (12, 12)
    # is inside the ship, whose sides are half a stride away, so its target is (8 / 16)^2.
    odds = np.r_[1e-6, 1, 1e-6, np.full(13, 1e-20)]
    logits = jnp.broadcast_to(np.log(odds), (1, 21, 4, 16))
    predictions = Predictions(jnp.zeros((1, 21, 1)), logits, (32, 32), UNIFORM_BINS)
    terms = jax.jit(detection_loss, static_argnums=2)(
        predictions, padded([[[8, 8, 16, 16]]], 1), PLAIN
    )
    assert_allclose(terms.box, 7.5 * 0.25 * (1 - 0.25), rtol=1e-4)
    assert_allclose(terms.classification, 0.5 * 21 * np.log(2), rtol=1e-4)
    assert_allclose(terms.distribution, 1.5 * 0.25 * -np.log(1e-6) / 2, rtol=1e-4)


@pytest.mark.parametrize("bins", [UNIFORM_BINS, STRETCHED_BINS])
def test_distribution_loss_interpolates_between_the_bins(bins):
    random = np.random.default_rng(0)
    logits, distances = random.normal(size=(200, 16)), random.uniform(-3, bins[-1] + 3, 200)
    expected = [
        np.interp(min(distance, bins[-1] - 0.01), bins, -log_softmax(row))
        for row, distance in zip(logits, distances, strict=True)
    ]
    result = jax.jit(distribution_focal_loss, static_argnums=2)(logits, distances, bins)
    assert_allclose(result, expected, rtol=1e-5)


def fitted(ships, bins, settings):
    """The score and IoU of each image's top box, once free logits have descended the loss."""
    targets, anchors = padded([[ship] for ship in ships], 1), 21 * 20
    prior = jnp.broadcast_to(_distance_prior(bins).reshape(4, 16), (len(ships), anchors, 4, 16))
    start = Predictions(jnp.full((len(ships), anchors, 1), -7.0), prior, (32, 640), bins)
    optimiser = optax.adam(optax.linear_schedule(0.3, 0.0, 300), b2=0.9)

    def step(_, state):
        predictions, moments = state
        gradient = jax.grad(lambda p: detection_loss(p, targets, settings).total)(predictions)
        updates, moments = optimiser.update(gradient, moments)
        return optax.apply_updates(predictions, updates), moments

    @jax.jit
    def descend():
        end, _ = jax.lax.fori_loop(0, 300, step, (start, optimiser.init(start)))
        best = end.boxes[np.arange(len(ships)), end.scores[..., 0].argmax(1)]
        return end.scores.max((1, 2)), iou(best, targets.boxes[:, 0])

    return np.asarray(descend())


@pytest.mark.slow
def test_the_remedies_let_tiny_boxes_and_long_smears_be_fitted():
    # The first holds no anchor of the finest level, and the second none of any level.
    ships = [[5, 5, 11, 11], [13, 5, 19, 11], [20, 1, 620, 13], [20, 18, 620, 30]]
    scores, overlaps = fitted(ships, STRETCHED_BINS, LossSettings())
    assert (scores > 0.8).all()
    assert (overlaps > 0.9).all()
    assert (fitted(ships, UNIFORM_BINS, PLAIN)[1] < 0.81).all()


def test_a_negative_gain_is_refused_by_name():
    with pytest.raises(InputError, match="box_gain"):
        LossSettings(box_gain=-1.0)


RANDOM = np.random.default_rng(0)
LOGITS, SOFT = jnp.asarray(RANDOM.normal(0, 3, 50)), jnp.asarray(RANDOM.random(50))


def test_focal_loss_without_gamma_or_class_weight_is_cross_entropy():
    p, t = expit(np.float64(LOGITS)), np.float64(SOFT)
    expected = -t * np.log(p) - (1 - t) * np.log1p(-p)
    assert_allclose(focal_loss(LOGITS, SOFT, 0, None), expected, rtol=1e-5)


@pytest.mark.parametrize("label", [0.0, 1.0])
def test_focal_loss_on_hard_labels_is_the_papers_equation(label):
    p = expit(np.float64(LOGITS))
    p_t, alpha_t = (p, 0.25) if label else (1 - p, 0.75)
    ours = focal_loss(LOGITS, jnp.full(50, label), 2, 0.25)
    assert_allclose(ours, -alpha_t * (1 - p_t) ** 2 * np.log(p_t), rtol=1e-4)


def test_focal_loss_has_a_finite_gradient_when_it_is_sure():
    logits, targets = jnp.array([-200.0, 200, -200, 200]), jnp.array([0.0, 1, 1, 0])
    assert jnp.isfinite(jax.grad(lambda x: focal_loss(x, targets, 0.5, None).sum())(logits)).all()


def test_the_settings_choose_each_term_and_take_a_users_own(monkeypatch):
    monkeypatch.setitem(losses.BOX_LOSSES, "twice", lambda a, b: 2 - 2 * generalised_iou(a, b))
    logits = (jnp.asarray(RANDOM.normal(size=(1, 21, *shape))) for shape in ((1,), (4, 16)))
    found = Predictions(*logits, (32, 32), UNIFORM_BINS)
    targets = Boxes(np.float32([[[2, 4, 30, 20]]]), np.int32([[0]]), np.array([[True]]))
    choices = [
        LossSettings(),
        LossSettings(box="giou", classification="focal"),
        LossSettings(box="twice", classification="focal", focal_gamma=0, focal_alpha=None),
    ]
    plain, afn, own = jax.jit(lambda p: [detection_loss(p, targets, s) for s in choices])(found)
    assert afn.box != plain.box and own.box == pytest.approx(2 * afn.box)
    assert afn.classification < plain.classification == pytest.approx(own.classification)


@pytest.mark.parametrize(
    "change", [{"box": "siou"}, {"classification": "x"}, {"focal_gamma": -1}, {"focal_alpha": 1}]
)
def test_a_bad_choice_is_refused_by_name(change):
    with pytest.raises(InputError, match=f"loss's {next(iter(change))} is"):
        LossSettings(**change)


@pytest.mark.parametrize(
    ("boxes", "valid"), [((3, 4), (3,)), ((2, 3, 4), (2, 3)), ((1, 3, 4), (1, 2))]
)
def test_targets_of_the_wrong_shape_are_refused(boxes, valid):
    logits = jnp.zeros((1, 21, 1)), jnp.zeros((1, 21, 4, 16))
    targets = Boxes(np.zeros(boxes), np.zeros(boxes[:-1], int), np.ones(valid, bool))
    with pytest.raises(AssertionError, match="Chex"):
        detection_loss(Predictions(*logits, (32, 32), UNIFORM_BINS), targets)
