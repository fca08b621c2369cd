import itertools

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from agreement import assert_same
from fleets import acquisition_of
from oracle import error_db

from sarjax.data.stream import SPLITS, Stream
from sarjax.errors import InputError
from sarjax.scenes.distribution import Distribution

pytestmark = pytest.mark.unoptimised

ACQUISITION = acquisition_of("short_cpi", (500.0, 200.0))
DISTRIBUTION = Distribution(static_ships=(0, 4), moving_ships=(0, 4), scatterers=16)
STREAM = Stream(ACQUISITION, DISTRIBUTION, seed=3)


def pixels(stream, index):
    return np.asarray(stream(index)[1].image.pixels)


@pytest.mark.slow
def test_any_number_of_ships_any_wind_and_a_resume_compile_nothing_more(caplog):
    first = pixels(STREAM, 7)
    counts = set()
    with jax.log_compiles():
        for index in range(60):
            scene, simulation = jax.device_get(STREAM(index))
            assert np.isfinite(simulation.image.pixels).all()
            counts.add(int(simulation.labels.valid.sum()))
        resumed = pixels(Stream(ACQUISITION, DISTRIBUTION, seed=3), 7)
        assert "ompil" not in caplog.text
        jax.jit(lambda x: x + 1)(scene.sea.wind)
        assert "ompil" in caplog.text, "a compilation would have gone unseen"
    assert counts == set(range(9))
    assert_same(resumed, first)


@pytest.mark.slow
def test_a_scene_is_the_same_in_a_batch_and_in_any_order(record_property):
    indices = [SPLITS["train"][-1], 5, SPLITS["validation"][0]]
    scenes, batch = jax.device_get(jax.jit(jax.vmap(STREAM))(jnp.array(indices)))
    errors = []
    for place, index in reversed(list(enumerate(indices))):
        scene, alone = STREAM(index)
        np.testing.assert_allclose(scenes.ships.position[place], scene.ships.position, atol=1e-2)
        np.testing.assert_allclose(batch.labels.boxes[place], alone.labels.boxes, atol=1e-2)
        errors.append(error_db(batch.image.pixels[place], np.asarray(alone.image.pixels)))
    record_property("a scene in a batch against the same alone, dB", f"{max(errors):.0f}")
    assert max(errors) < -45


def test_seeds_and_splits_share_no_scene():
    for one, other in itertools.combinations(SPLITS.values(), 2):
        assert one.stop <= other.start or other.stop <= one.start
    streams = STREAM, Stream(ACQUISITION, DISTRIBUTION, seed=4)
    indices = [split[place] for split in SPLITS.values() for place in (0, 1, -1)]
    winds = {float(stream(index)[0].sea.wind) for stream in streams for index in indices}
    assert len(winds) == 2 * len(indices)


@pytest.mark.parametrize("seed", [-1, 2**31])
def test_a_seed_out_of_range_is_refused(seed):
    with pytest.raises(InputError, match="seed"):
        Stream(ACQUISITION, DISTRIBUTION, seed)
