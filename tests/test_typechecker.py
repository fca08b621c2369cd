"""The suite does check sarjax's annotations."""

import numpy as np
import pytest
from beartype.roar import BeartypeCallHintViolation
from jaxtyping import Float
from typechecker import checked

from sarjax.detection.tiling import distinct


def test_a_wrong_type_or_an_axis_of_two_lengths_is_refused():
    assert len(distinct(np.zeros((0, 4)), np.zeros(0), 1)) == 0
    for scores, most_shared in (np.zeros(1), 0.5), (np.zeros(0), "half"):
        with pytest.raises(BeartypeCallHintViolation):
            distinct(np.zeros((0, 4)), scores, most_shared=most_shared)


def test_closures_of_one_piece_of_code_keep_their_own_values_and_have_their_results_checked():
    def repeating(times):
        @checked
        def repeated(values: Float[np.ndarray, " n"]) -> Float[np.ndarray, " n"]:
            return values.repeat(times)

        return repeated

    assert repeating(1)(np.ones(2)).shape == (2,)
    with pytest.raises(BeartypeCallHintViolation):
        repeating(2)(np.ones(2))
