"""Ships are measured alike one at a time in NumPy, and in an accelerator's padded batches."""

import dataclasses
import threading
from concurrent.futures import ThreadPoolExecutor
from unittest import mock

import jax
import numpy as np
import pytest
from programs import lowered_for_cuda, rounded_products
from recordings import ANTENNA, PULSES, UNIFORM, box_at, focused
from scipy import ndimage
from threadpoolctl import threadpool_info, threadpool_limits

import sarjax
from sarjax._backend import patches
from sarjax._backend.devices import as_accelerator
from sarjax._backend.patches import Patch, over_patches
from sarjax._backend.portable import iterated, moving_sum, namespace, quantile, smoothed
from sarjax.detection.measure import measure
from sarjax.detection.raster import ArrayRaster, as_raster
from sarjax.detection.size import sizes_of

pytestmark = pytest.mark.unoptimised


def summary(item):
    patch, sigmas, reach = item
    xp, own = namespace(patch.values), patch.own(0)[:, None] & patch.own(1)
    blurred = smoothed(patch.values, sigmas, patch.shape)
    halved = iterated(lambda value: (value / 2, value > 2), 30 * patch.values[0, 0], 3)
    quartiles = quantile(blurred, own & (patch.values > 0.2), np.array([0.25, 0.75]))
    none = quantile(blurred, patch.values > 1, 0.5)
    return xp.array([*quartiles, none, moving_sum(patch.values[0], reach)[1], halved])


@pytest.mark.usefixtures("either_side")
def test_patches_of_any_size_come_back_in_order_whatever_pads_them():
    random = np.random.default_rng(0)
    arrays = [random.random((rows, 12), np.float32) for rows in random.integers(9, 40, 40)]
    items = [(Patch.of(a), random.uniform(0.2, 2, 2), random.integers(1, 5)) for a in arrays]
    found = over_patches(summary, items, least=(16, 16))
    for (patch, sigmas, reach), own in zip(items, found, strict=True):
        values, start = patch.values, 30 * patch.values[0, 0]
        quartiles = np.quantile(ndimage.gaussian_filter(values, sigmas)[values > 0.2], [0.25, 0.75])
        halved = start / 2 ** (1 + (start > 2) + (start > 4))
        expected = [*quartiles, np.nan, values[0, : reach + 2].sum(), halved]
        np.testing.assert_allclose(own, expected, rtol=1e-5)
    assert over_patches(summary, []) == []


def test_the_host_waits_once_however_many_patches_there_are():
    items = [(Patch.of(np.ones((rows, 12), "f")), np.ones(2), 1) for rows in [9, 30] * 20]
    with as_accelerator(), mock.patch("jax.device_get", wraps=jax.device_get) as wait:
        assert len(over_patches(summary, items, least=(16, 16))) == 40
    assert wait.call_count == 1


def measured(image, row):
    boxes = np.array([box_at(row), [-30, -30, -20, -20]])
    return measure(as_raster(image), sarjax.Boxes.of(boxes, scores=np.ones(2)), False)


@pytest.fixture
def in_twos(monkeypatch):
    """A CPU would spend most of its time on a whole batch's repeats."""
    monkeypatch.setattr(patches, "_at_once", lambda shapes: 2)


@pytest.mark.slow
@pytest.mark.usefixtures("in_twos")
@pytest.mark.parametrize(
    ("row", "radial_mps", "band"), [(600, 4.0, 1), (600, -2.0, 0.6), (PULSES - 140, -9.0, 1)]
)
def test_a_whole_a_narrowed_and_a_cut_aperture_are_measured_alike(row, radial_mps, band):
    image = focused(ANTENNA, row, radial_mps, band=band)
    with as_accelerator():
        forced = measured(image, row)
    own = measured(image, row)
    assert forced["radial_speed_mps"][0] == pytest.approx(radial_mps, abs=0.5)
    assert (forced["aperture_share"][0] < 1) == (row != 600)
    for name in "radial_speed", "drift":
        error = own[f"{name}_error_mps"][0]
        np.testing.assert_allclose(forced[f"{name}_mps"], own[f"{name}_mps"], atol=error / 4)
        np.testing.assert_allclose(forced[f"{name}_error_mps"], [error, np.nan], rtol=0.2)
    for name in "moving_probability", "aperture_share", "unambiguous_speed_mps", "length_px":
        np.testing.assert_allclose(forced[name], own[name], atol=0.02, err_msg=name)


@pytest.mark.slow
@pytest.mark.usefixtures("in_twos")
def test_hulls_side_by_side_at_an_edge_and_in_no_data_are_sized_alike():
    random = np.random.default_rng(0)
    amplitude, (y, x) = random.rayleigh(size=(120, 160)), np.mgrid[:120, :160]
    boxes = [[140.0, 2, 150, 12]]
    for middle, axis in (40 + 40j, 0.3), (43 + 52j, 0.3), (108 + 140j, 2.0):
        place = (y + 1j * x - middle) * np.exp(-1j * axis)
        hull = (abs(place.real) < 18) & (abs(place.imag) < 3)
        amplitude[hull] *= 15
        boxes.append([x[hull].min(), y[hull].min(), x[hull].max() + 1, y[hull].max() + 1])
    amplitude[:30, 120:] = 0
    with as_accelerator():
        forced = sizes_of(ArrayRaster(amplitude), np.array(boxes))
    own = sizes_of(ArrayRaster(amplitude), np.array(boxes))
    np.testing.assert_allclose(forced["axis_deg"], np.degrees([np.nan, 0.3, 0.3, 2]), atol=5)
    for name in "length_px", "beam_px", "axis_deg", "axis_error_deg", "corners":
        np.testing.assert_allclose(forced[name], own[name], atol=0.11, err_msg=name)


@pytest.mark.slow
def test_every_measurement_lowers_for_cuda_with_exact_products(monkeypatch):
    program, lowered = patches.program, set()

    def lowering(function):
        def lower(batch):
            assert rounded_products(lowered_for_cuda(program(function), batch)) == set()
            lowered.add(function.__name__)
            return jax.tree.map(jax.numpy.ones_like, jax.eval_shape(program(function), batch))

        return lower

    monkeypatch.setattr(patches, "program", lowering)
    image = focused(UNIFORM, 600)
    with as_accelerator():
        for mode in "stripmap", "spotlight":
            measured(image.replace(radar=dataclasses.replace(UNIFORM, mode=mode)), 600)
    assert lowered == {"fit_hull", "ends_in", "measured", "weighed"}


def test_threads_that_overlap_leave_blas_with_its_own_threads(request):
    def threads():
        return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}

    second_in, first_out = threading.Event(), threading.Event()

    def late(_):
        second_in.set()
        return first_out.wait(60)

    def early(_):
        started = pool.submit(over_patches, late, [0])
        second_in.wait(60)
        return started, threads()

    request.addfinalizer(threadpool_limits(2, "blas").restore_original_limits)
    with ThreadPoolExecutor(1) as pool:
        ((second, meanwhile),) = over_patches(early, [0])
        first_out.set()
    assert second.result() == [True] and meanwhile == {1} and threads() == {2}
