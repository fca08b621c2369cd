import pytest

from sarjax.errors import InputError
from sarjax.formats.config import config_names, differences, read_config
from sarjax.models import parts
from sarjax.models.yolo import Architecture
from sarjax.training.config import load_config, load_experiment

REGIME = "regimes.short_cpi"


def test_the_papers_regimes_are_known_by_name():
    assert {"short_cpi", "long_cpi", "ultra_long_cpi", "mixed"} <= set(config_names())
    regimes = load_experiment("mixed").regimes
    assert [r.acquisition.sensor.radar.integration_s for r in regimes] == [0.1, 10.0, 500.0]


@pytest.mark.parametrize("stage", ["screening", "classifying"])
def test_the_papers_budget_gives_each_aperture_a_third_of_its_hundred_epochs(stage):
    run = load_experiment("mixed_paper").runs[stage]
    each = 100 * 3000 * (1 if stage == "screening" else 6)
    assert [source.rows * run.schedule.steps for source in run.sources] == [each] * 3


def test_overrides_reach_typed_values():
    changes = {
        f"{REGIME}.extent_m": "(2000, 300)",
        f"{REGIME}.radar.mode": "spotlight",
        f"{REGIME}.scenes.wind_mps": "[5, 5]",
        "classifying.model.attention": "se",
        "screening.schedule.learning_rate": "1e-4",
    }
    experiment = load_experiment("short_cpi", changes)
    (regime,) = experiment.regimes
    assert regime.acquisition.extent_m == (2000.0, 300.0)
    assert regime.acquisition.sensor.radar.spotlight
    assert regime.distribution.wind_mps == regime.training_distribution.wind_mps == (5.0, 5.0)
    assert experiment.classifying.architecture.attention == "se"
    assert experiment.screening.schedule.learning_rate == 1e-4


@pytest.mark.parametrize(
    ("key", "value", "words"),
    [
        ("screening.schedule.stpes", "5", ["screening.schedule", "stpes", "steps?"]),
        ("screning.schedule.steps", "5", ["screning", "screening?"]),
        (f"{REGIME}.scenes.wind", "(3, 4)", ["scenes", "wind_mps?"]),
        (f"{REGIME}.radar.carier_hz", "5e9", ["radar", "carrier_hz?"]),
        ("screening.schedule.steps", "many", ["screening.schedule.steps", "many"]),
        ("screening.schedule.steps", "0", ["screening.schedule", "steps is 0"]),
        (f"{REGIME}.scenes.wind_mps", "(9, 3)", ["wind_mps", "lowest, highest"]),
        (f"{REGIME}.extent_m", "(0, 400)", [REGIME, "extent_m"]),
        ("seed.value", "1", ["seed", "no keys"]),
        ("seed", "-1", ["seed is -1"]),
        ("tile", "100", ["tile is 100", "multiple of 32"]),
    ],
)
def test_a_mistake_names_its_key(key, value, words):
    with pytest.raises(InputError) as caught:
        load_experiment("short_cpi", {key: value})
    assert all(word in str(caught.value) for word in words), caught.value


def own_config(tmp_path, line):
    path = tmp_path / "mine.py"
    path.write_text(
        "from sarjax.configs import short_cpi\n\n"
        f"def get_config():\n    config = short_cpi.get_config()\n    {line}\n    return config\n"
    )
    return path


def test_a_users_own_file_builds_on_a_named_config(tmp_path):
    experiment = load_experiment(own_config(tmp_path, "config.seed = 7"))
    assert (experiment.name, experiment.seed) == ("mine", 7)


@pytest.mark.parametrize(
    ("line", "words"), [("config.sead = 7", "sead.*seed"), ("1 / 0", "ZeroDivisionError")]
)
def test_a_mistake_in_a_users_file_names_the_file(tmp_path, line, words):
    with pytest.raises(InputError, match=f"mine.py.*{words}"):
        load_experiment(own_config(tmp_path, line))


def test_an_unknown_config_lists_the_known():
    with pytest.raises(InputError, match="short_cpi"):
        read_config("shortcpi", {})


def test_differences_name_nested_keys():
    old, new = {"a": {"b": 1, "c": 2}}, {"a": {"b": 1, "c": 3}, "d": 4}
    assert list(differences(old, new)) == [("a.c", 2, 3), ("d", None, 4)]


@pytest.mark.parametrize("name", [n for n in config_names() if n.startswith(("ssdd", "hrsid"))])
def test_a_config_for_images_names_no_folder_and_cannot_be_simulated(name):
    assert load_config(name).data.folder.settings.root == ""
    with pytest.raises(InputError, match="for labelled images"):
        load_experiment(name)


@pytest.mark.parametrize(
    ("key", "value", "words"),
    [
        ("augmentation.mosiac", "0", "Did you mean mosaic"),
        ("schedule.learning_rte", "0.1", "Did you mean learning_rate"),
        ("schedule.steps", "5", "set epochs"),
        ("model.preset", "afn", "Did you mean afn_yolo"),
        ("size", "100", "multiple of 32"),
    ],
)
def test_a_mistake_in_a_config_names_its_key(key, value, words):
    with pytest.raises(InputError, match=words):
        load_config("ssdd", {key: value})


def test_a_preset_serves_as_a_stage_of_the_cascade():
    stage = load_experiment("short_cpi", {"classifying.model.preset": "afn_yolo"}).classifying
    assert stage.architecture == Architecture(
        "n", 3, 2, "cbam", nominal_side=96, **parts.PRESETS["afn_yolo"]
    )
