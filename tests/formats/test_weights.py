import json

import jax
import numpy as np
import pytest
from flax import nnx

from sarjax._backend.packing import Layout
from sarjax.errors import InputError
from sarjax.formats.weights import (
    borrow_weights,
    read_description,
    read_weights,
    write_weights,
)
from sarjax.models.yolo import Architecture, Yolo

DESCRIPTION = {"radar": "short_cpi", "scaling": {"floor_db": -3.5}, "classes": ["static", "moving"]}
VARIANCES = np.geomspace(1e-12, 1e12, 16, dtype=np.float32)


@pytest.fixture(scope="module")
def networks():
    """A cascade with Gaussian weights, which compress no better than trained ones."""
    random, networks = np.random.default_rng(0), {}
    for name, fields in (
        ("tiles", {}),
        ("chips", {"channels": 3, "classes": 2, "attention": "cbam"}),
    ):
        network = networks[name] = Yolo(Architecture(**fields), rngs=nnx.Rngs(0))
        state = nnx.state(network)
        nnx.update(
            network, jax.tree.map(lambda a: np.float32(random.normal(0, 0.05, a.shape)), state)
        )
    first_norm(networks["chips"]).variance.set_value(VARIANCES)
    return networks


@pytest.fixture(scope="module")
def path(networks, tmp_path_factory):
    path = tmp_path_factory.mktemp("weights") / "cascade.npz"
    write_weights(path, networks, DESCRIPTION)
    return path


def first_norm(network):
    norms = (module for _, module in nnx.iter_modules(network) if hasattr(module, "variance"))
    return next(norm for norm in norms if norm.variance.shape == (16,))


@pytest.mark.slow
def test_networks_come_back_to_half_precision_with_exact_variances(networks, path):
    loaded, description = read_weights(path)
    assert description == read_description(path) == DESCRIPTION
    assert list(loaded) == list(networks)
    for name, network in loaded.items():
        assert network.architecture == networks[name].architecture
        assert first_norm(network).use_running_average
        ours, theirs = (jax.tree.leaves(nnx.state(n)) for n in (network, networks[name]))
        for got, wanted in zip(ours, theirs, strict=True):
            assert isinstance(got, jax.Array) and got.dtype == np.float32
            np.testing.assert_allclose(got, wanted, rtol=2**-11, atol=2**-25)
    np.testing.assert_array_equal(first_norm(loaded["chips"]).variance[...], VARIANCES)
    # Equal layouts let training go on from a file, and share one compiled step.
    assert Layout.of(loaded["chips"]) == Layout.of(networks["chips"])


def test_two_cascades_fit_in_25_megabytes(path):
    assert 2 * path.stat().st_size < 25_000_000


@pytest.mark.parametrize("value", [1e5, np.nan])
def test_a_kernel_that_half_precision_cannot_hold_is_refused(networks, tmp_path, value):
    network = nnx.clone(networks["tiles"])
    kernel = network.head.classes[0].layers[-1].kernel
    kernel.set_value(np.full(kernel.shape, value, np.float32))
    with pytest.raises(InputError, match=r"tiles/head/classes/0/.*kernel is not finite"):
        write_weights(tmp_path / "w.npz", {"tiles": network}, {})
    assert not any(tmp_path.iterdir())


def test_a_missing_empty_truncated_or_corrupt_file_is_named(path, tmp_path):
    bad, whole = tmp_path / "bad.npz", path.read_bytes()
    with pytest.raises(InputError, match=r"bad\.npz: No such file"):
        read_description(bad)
    for contents in b"", b"text", whole[:5_000_000], whole[:100_000] + bytes(99) + whole[100_099:]:
        bad.write_bytes(contents)
        with pytest.raises(InputError, match=r"bad\.npz is damaged"):
            read_weights(bad)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"version": 4}, "format version is 4"),
        ({"format": None}, "holds no weights"),
        ({"networks": {"tiles": {"size": "x"}}}, "size is 'x'"),
        ({"networks": {"tiles": {"channels": 3}}}, "should be finite and of shape"),
    ],
)
def test_metadata_that_does_not_fit_is_refused(path, tmp_path, change, message):
    with np.load(path) as arrays:
        metadata = json.dumps(json.loads(str(arrays["metadata"])) | change)
        np.savez(tmp_path / "bad.npz", **{**arrays, "metadata": metadata})
    with pytest.raises(InputError, match=rf"bad\.npz.*{message}"):
        read_weights(tmp_path / "bad.npz")


def test_a_pickle_is_never_loaded(tmp_path):
    metadata = json.dumps({"format": "sarjax weights", "version": 1, "description": {}})
    np.savez(tmp_path / "bad.npz", metadata=np.array(metadata, object))
    with pytest.raises(InputError, match="damaged or holds no weights"):
        read_description(tmp_path / "bad.npz")


def test_borrowed_weights_follow_their_channels(tmp_path):
    def network(**fields):
        return Yolo(Architecture(neck="top_down", **fields), rngs=nnx.Rngs(fields["channels"]))

    write_weights(tmp_path / "three.npz", {"net": network(channels=3)}, {})
    theirs = read_weights(tmp_path / "three.npz")[0]["net"].backbone.stem.kernel[...]
    ours = network(channels=6, ignored_channels=(1,))
    assert borrow_weights(ours, tmp_path / "three.npz") == 1
    expected = np.pad(theirs[:, :, ::2], [(0, 0), (0, 0), (0, 3), (0, 0)])
    np.testing.assert_array_equal(ours.backbone.stem.kernel[...], expected)
