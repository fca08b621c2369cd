"""Seascapes, through `sarjax.dataset` and the export, from one compiled program."""

import json

import jax
import jax.numpy as jnp
import numpy as np
import PIL.Image
import pytest
import shapely
from agreement import assert_same
from pycocotools.coco import COCO
from scipy import ndimage

import sarjax
from sarjax.data.export import BATCH
from sarjax.errors import InputError
from sarjax.imaging.reflectivity import System
from sarjax.physics.sea import draw_waves
from sarjax.physics.ship import Seaway
from sarjax.physics.vessels import HULL_NAMES, VESSELS, draw_particulars
from sarjax.scenes.seascape.draw import solidified

pytestmark = pytest.mark.unoptimised

SIDE = 96
SMALL = {"size": SIDE, "seascapes.ships": (1, 5), "seascapes.length_px": (12, 50)}
SMALL |= {"seascapes.scatterers": 256, "seascapes.looks": (1, 2), "seascapes.wind_mps": (0, 0)}


@pytest.fixture(scope="module")
def data():
    return sarjax.dataset("seascapes", batch=BATCH, overrides=SMALL)


@pytest.fixture(scope="module")
def tiles(data):
    batch = jax.device_get(data[0])
    return [{key: array[row] for key, array in batch.items()} for row in range(BATCH)]


def ships(tiles):
    return [(tile, slot) for tile in tiles for slot in np.flatnonzero(tile["valid"])]


@pytest.mark.slow
def test_a_batch_depends_on_its_index_and_split_alone(data):
    first, other, again = data[0], data[1], data[0]
    assert_same(first["image"], again["image"])
    held_out = sarjax.dataset("seascapes", batch=BATCH, split="test", overrides=SMALL)[0]
    assert len({int(scene) for b in (first, other, held_out) for scene in b["scene"]}) == 3 * BATCH
    assert 0 <= first["image"].min() < first["image"].max() <= 1
    assert all(np.isfinite(array).all() for array in first.values())


@pytest.mark.slow
def test_labels_lie_on_bright_ships_of_the_stated_size(tiles):
    contrasts, spare = [], []
    for tile, slot in ships(tiles):
        low, high = VESSELS[tile["hull"][slot] - HULL_NAMES.index("tanker")].length
        assert low <= tile["length_m"][slot] <= high
        sides = np.linalg.norm(np.diff(tile["corners"][slot, :3], axis=0), axis=1)
        spare.append(sides[0] - tile["length_m"][slot] / tile["spacing_m"])
        own, sea = tile["mask"] == slot + 1, (tile["mask"] == 0) & ~tile["land"]
        if own.any() and sea.any():
            contrasts.append(tile["sigma0"][own].mean() / np.median(tile["sigma0"][sea]))
    assert len(spare) > BATCH
    assert np.quantile(contrasts, 0.05) > 3
    assert min(spare) > 0 and np.median(spare) < 7


@pytest.mark.slow
def test_box_oriented_box_outline_and_mask_agree(tiles):
    y, x = np.indices((SIDE, SIDE)) + 0.5
    for tile, slot in ships(tiles):
        outline, oriented = (shapely.Polygon(tile[key][slot]) for key in ("outline", "corners"))
        assert oriented.buffer(0.01).contains(shapely.MultiPoint(tile["outline"][slot]))
        assert outline.area > 0.6 * oriented.area
        inside = shapely.contains_xy(outline.convex_hull.buffer(0.3), x, y)
        assert not (tile["mask"] == slot + 1)[~inside].any()
        assert tile["mask"][shapely.contains_xy(outline.convex_hull.buffer(-0.3), x, y)].all()
        box = shapely.box(*tile["boxes"][slot])
        assert box.intersection(outline.convex_hull).area > 0.5 * box.intersection(oriented).area


@pytest.mark.slow
def test_ships_are_afloat_and_some_lie_at_the_shore(tiles):
    ashore, off_shore = [], []
    for tile, slot in ships(tiles):
        if tile["land"].any() and (own := tile["mask"] == slot + 1).any():
            ashore.append(tile["land"][own].mean())
            off_shore.append(ndimage.distance_transform_edt(~tile["land"])[own].min())
    assert np.quantile(ashore, 0.9) < 0.45
    assert 0.25 < np.mean(np.array(off_shore) < 3) < 0.9


@pytest.mark.slow
def test_an_export_has_the_batchs_ships_as_coco_yolo_dota_and_masks(tiles, tmp_path):
    sarjax.export_dataset("seascapes", "tiles", 6, tmp_path, overrides=SMALL)
    coco = COCO(tmp_path / "annotations/train.json")
    for row, tile in enumerate(tiles[:6]):
        name, valid = f"train/tile_{row:07d}", tile["valid"]
        image = np.asarray(PIL.Image.open(tmp_path / f"images/{name}.png"))
        np.testing.assert_allclose(image, 255 * tile["image"][..., 0], atol=0.51)
        lines = [
            line.split() for line in (tmp_path / f"labelTxt/{name}.txt").read_text().splitlines()
        ]
        corners = np.array([line[:8] for line in lines], float).reshape(-1, 4, 2)
        np.testing.assert_allclose(corners, tile["corners"][valid], atol=0.01)
        assert len((tmp_path / f"labels/{name}.txt").read_text().splitlines()) == valid.sum()
        mask = np.asarray(PIL.Image.open(tmp_path / f"masks/{name}.png"))
        for number, annotation in enumerate(coco.imgToAnns[row], 1):
            assert coco.annToMask(annotation)[mask == number].sum() >= 0.8 * (mask == number).sum()
    assert json.loads((tmp_path / "annotations/train.json").read_text())["annotations"]
    back = sarjax.describe(
        "images", overrides={"data.root": tmp_path, "data.validation_fraction": 0}
    )
    assert back["splits"]["train"]["images"] == 6


@pytest.mark.parametrize(
    "settings",
    [{"looks": (0, 2)}, {"vessels": ("yacht",)}, {"land_fraction": 2}, {"ships": (3, 1)}],
)
def test_a_bad_setting_is_named(settings):
    with pytest.raises(InputError, match=next(iter(settings))):
        sarjax.Seascapes(**settings)


def test_a_seascape_has_no_chips():
    with pytest.raises(InputError, match="kind='tiles'"):
        sarjax.dataset("seascapes", kind="chips")


def test_a_solid_hull_keeps_its_place_and_nearly_its_cross_section():
    to_pixels = np.array([[0, 0.5], [0.5, 0]], np.float32)
    system = System(to_pixels, np.full(2, 3.0), 1.0, 1, 0.6, 0.055, 8e5, 7200.0)

    @jax.jit
    def solid(key):
        hull = draw_particulars(key, jnp.array(0), jnp.array(100.0))
        points = sarjax.Scatterers.isotropic(jnp.zeros((4, 3)), jnp.full(4, 25.0))
        seaway = Seaway(hull, draw_waves(key, 4), jnp.zeros(()))
        ship = sarjax.Ship(
            points, jnp.array([20.0, -10]), jnp.array(0.5), jnp.zeros(()), None, seaway
        )
        fleet = jax.tree.map(lambda leaf: leaf[None], ship)
        return solidified(system, sarjax.Sea(*jnp.zeros(2)), SIDE, fleet, 1, jnp.array(0.75))

    fleet, decks = jax.device_get(solid(jax.random.key(0)))
    assert np.sum(fleet.scatterers.amplitude**2) == pytest.approx(25)
    assert 0.7 * 75 < decks.sum() * 2**2 <= 75  # Its ends are rounded.
    np.testing.assert_allclose(ndimage.center_of_mass(decks), [57.5, 42.5], atol=0.6)
