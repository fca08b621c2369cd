import dataclasses

import chex
import jax
import numpy as np
import pytest
from stops import room_for
from tiny_run import SCHEDULE, Tiny

from sarjax._backend.packing import Layout
from sarjax.errors import InputError
from sarjax.training import checkpoints
from sarjax.training.step import initial_state

pytestmark = pytest.mark.unoptimised


@pytest.mark.parametrize("room", [10, 2000], ids=["for Python's files", "for TensorStore's"])
def test_no_room_gives_one_message_and_the_last_checkpoint_loads(tmp_path, room, caplog):
    layout = Layout.of(model := Tiny())
    state = jax.device_get(initial_state(layout, *layout.pack(model, np), SCHEDULE))

    def save(step):
        at_step = dataclasses.replace(state, step=np.int32(step))
        checkpoints.save(tmp_path, layout, checkpoints.Checkpoint(at_step, 1.0))

    save(1)
    with pytest.raises(InputError, match=r"checkpoints: File too large. Make room"), room_for(room):
        save(2)
    assert not caplog.records
    restored = checkpoints.restore(tmp_path, layout, SCHEDULE).state
    assert restored.step == 1
    chex.assert_trees_all_equal(restored.weights, state.weights)
    save(3)
    assert checkpoints.latest_step(tmp_path) == 3
