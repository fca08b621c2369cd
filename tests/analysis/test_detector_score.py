"""`--hardest` and the bundled cascade's gradient, for real. They share every compiled program."""

import json
import re

import jax
import pytest

from sarjax.analysis.hardest_motion import MotionBounds
from sarjax.analysis.sensitivity import Study
from sarjax.cli.main import main
from sarjax.formats.scene_file import read_scene, scene_from

pytestmark = [pytest.mark.slow, pytest.mark.unoptimised]

SCORE = "detector_score"


def scene(roll_deg, pitch_deg, **ship):
    """With one sinusoid in a motion, as the search's own ships have."""
    motion = {
        "roll": [{"amplitude_deg": roll_deg, "period_s": 7.2, "phase_deg": 310}],
        "pitch": [{"amplitude_deg": pitch_deg, "period_s": 19.4, "phase_deg": 54}],
    }
    ship |= {"hull": "patrol", "position_m": [90, 0], "motion": motion}
    clutter = {"sigma0_db": -26.0}
    return {"radar": "short_cpi", "extent_m": [600, 200], "clutter": clutter, "ships": [ship]}


def test_the_hardest_motion_lowers_the_score_within_its_bounds(tmp_path, capsys):
    faint = scene(0, 0, heading_deg=30) | {"clutter": {"sigma0_db": -18.0}}
    (path := tmp_path / "scene.json").write_text(json.dumps(faint))
    command = ["sensitivity", "--scene", str(path), "--out", str(tmp_path / "out"), "--hardest"]
    assert main([*command, "--steps", "12", "--draws", "3"]) == 0
    before, after = map(float, re.findall(r"([\d.]+) ± ", capsys.readouterr().out))
    assert 0 < after < before - 0.1 < 0.9
    study = Study(read_scene(tmp_path / "out" / "hardest.yaml"), measures=[SCORE], draws=3)
    assert study.values(SCORE, [{}]).mean[0] == pytest.approx(after, abs=0.05)
    for name, (least, most) in MotionBounds().spans(20).items():
        assert least <= study.subject.parameter(name).value <= most


def test_the_scores_gradient_is_its_finite_difference(record_property):
    """On one draw, with the proposed box held as the gradient holds it.

    No one step suits the whole chain: the simulator needs a long one to rise over its rounding,
    and the score, which is smooth only in pieces, a short one. So the image is differenced by the
    parameter, and then the score along that direction. Heading moves the beam's edges.
    """
    swinging = scene_from(scene(9.7, 2.9, heading_deg=179, speed_mps=15), "scene")
    study = Study(swinging, measures=[SCORE], draws=1)
    (estimator,) = study.estimators([SCORE], study.subject.values)
    score, image = estimator.function, estimator.simulated(study.subject.values, 0)[0]
    proposed, classified = jax.jit(type(score).proposed), jax.jit(type(score).classified)
    _, region = proposed(score, image)

    def held(change):
        changed = image.replace(pixels=image.pixels + change)
        product = float(proposed(score, changed)[0]) * float(classified(score, changed, region))
        return product**0.5

    def central(row, step):
        ends = ({row.parameter: row.parameter_value + by} for by in (step, -step))
        after, before = (estimator.simulated(study.subject.changed(end), 0)[0] for end in ends)
        return (after.pixels - before.pixels) / (2 * step)

    steps = {"heading_deg": 1.2, "particulars.beam_m": 0.3, "motion.roll.0.amplitude_deg": 0.9}
    for row in study.derivatives(steps):
        step, short = steps[row.parameter], steps[row.parameter] / 300
        direction = (4 * central(row, step) - central(row, 2 * step)) / 3  # Richardson's.
        slope = (held(short * direction) - held(-short * direction)) / (2 * short)
        record_property(f"score by {row.parameter}", f"{row.gradient:.5f}, against {slope:.5f}")
        assert row.value == pytest.approx(held(0), rel=1e-3)
        assert row.gradient == pytest.approx(slope, rel=0.1)
