import numpy as np
import pytest
from flax import nnx

from sarjax._backend.compiled import compiled

pytestmark = pytest.mark.usefixtures("full_precision")


def test_networks_of_one_structure_share_a_program_and_keep_their_own_weights():
    traces, inputs = [], np.ones((1, 2), np.float32)

    def scaled(network, gain, values):
        traces.append(gain)
        return gain * network(values)

    for seed, gain in (0, 2), (1, 2), (1, 3):
        network = nnx.Linear(2, 3, rngs=nnx.Rngs(seed))
        expected = gain * inputs @ np.asarray(network.kernel[...])
        np.testing.assert_allclose(compiled(scaled, network, gain)(inputs), expected, rtol=1e-6)
    assert traces == [2, 3]
