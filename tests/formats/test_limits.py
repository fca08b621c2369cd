"""Files past the stated limits get a short refusal before anything is built from them."""

import json

import pytest

from sarjax.errors import InputError
from sarjax.formats.documents import read_document
from sarjax.formats.scene_file import read_scene
from sarjax.scenes.distribution import Distribution

HEAD = "radar: short_cpi\nextent_m: [300, 60]\n"


def nested(levels, fan, form="[{}]"):
    lines = (f"- &a{n + 1} {form.format(', '.join([f'*a{n}'] * fan))}\n" for n in range(levels))
    return HEAD + "ships:\n- &a0 {hull: patrol}\n" + "".join(lines)


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("scene.yaml", nested(12, 9), "aliases expand to over 2,097,152"),
        ("scene.yaml", nested(12, 9, "{{<<: [{}]}}"), "aliases expand"),
        ("scene.yaml", nested(40, 1), "over 32 deep"),
        ("scene.yaml", HEAD + "ships: &ships [*ships]", "over 32 deep"),
        ("scene.yaml", "[" * 10**6, "over 32 deep|nesting depth"),
        ("scene.json", "[" * 10**6, "over 32 deep"),
        ("scene.json", "[" * 33 + "]" * 33, "over 32 deep"),
        ("scene.yaml", nested(5, 7) + "seed: *a5", "seed is"),
        ("scene.yaml", nested(5, 7) + "version: *a5", "version is"),
    ],
    ids=lambda text: text[-16:],
)
def test_nesting_gets_a_short_refusal(tmp_path, name, text, message):
    (tmp_path / name).write_text(text)
    with pytest.raises(InputError, match=message) as refusal:
        read_scene(tmp_path / name)
    assert len(str(refusal.value).replace(str(tmp_path), "")) < 200


@pytest.mark.parametrize("name", ["deep.yaml", "deep.json"])
def test_nesting_at_the_limit_is_read(tmp_path, name):
    (tmp_path / name).write_text(text := "[" * 32 + "]" * 32)
    assert read_document(tmp_path / name) == json.loads(text)


def test_ships_may_share_their_keys(tmp_path):
    (tmp_path / "two.yaml").write_text("[&ship {a: 1, b: a}, {<<: *ship, b: 2}]")
    assert read_document(tmp_path / "two.yaml") == [{"a": 1, "b": "a"}, {"a": 1, "b": 2}]


def test_too_many_scatterers_are_refused_in_a_file_and_in_a_config(tmp_path):
    (tmp_path / "hull.csv").write_text("x_m,y_m,z_m,rcs_m2\n" + "1,2,3,4\n" * 20_000)
    ships = "- {scatterers: hull.csv, position_m: [0, 0]}\n" * 256
    (tmp_path / "scene.yaml").write_text(f"{HEAD}ships:\n{ships}")
    message = "256 ships of up to 20,000 scatterers are over the limit of 500,000"
    with pytest.raises(InputError, match=message):
        read_scene(tmp_path / "scene.yaml")
    with pytest.raises(InputError, match=message):
        Distribution((128, 128), (128, 128), scatterers=20_000)
