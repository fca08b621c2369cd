import jax
import jax.numpy as jnp
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit

from sarjax.boxes import generalised_iou
from sarjax.detection import losses
from sarjax.detection.losses import LossSettings, Targets, detection_loss, focal_loss
from sarjax.errors import InputError
from sarjax.models.head import UNIFORM_BINS, Predictions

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


def test_giou_of_worked_pairs():
    others = np.float32([[0, 0, 2, 2], [1, 1, 3, 3], [8, 0, 10, 2], [0, 0, 0, 0]])
    ours = generalised_iou(np.float32([[0, 0, 2, 2]]), others)
    assert_allclose(ours, [1, 1 / 7 - 2 / 9, -12 / 20, 0], atol=1e-6)
    assert jnp.isfinite(jax.grad(lambda box: generalised_iou(box, box))(jnp.zeros(4))).all()


def test_the_settings_choose_each_term_and_take_a_users_own(monkeypatch):
    monkeypatch.setitem(losses.BOX_LOSSES, "twice", lambda a, b: 2 - 2 * generalised_iou(a, b))
    logits = (jnp.asarray(RANDOM.normal(size=(1, 21, *shape))) for shape in ((1,), (4, 16)))
    found = Predictions(*logits, (32, 32), UNIFORM_BINS)
    targets = Targets(np.float32([[[2, 4, 30, 20]]]), np.int32([[0]]), np.array([[True]]))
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
