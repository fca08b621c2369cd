"""Networks as ONNX, run by ONNX Runtime."""

import json

import jax
import jax.numpy as jnp
import numpy as np
import onnx
import onnxruntime
import pytest
from flax import nnx

import sarjax
from sarjax._backend import fourier
from sarjax.cli.main import main
from sarjax.detection.raster import as_raster
from sarjax.detection.suppression import suppress
from sarjax.formats.onnx_graph import onnx_model
from sarjax.models import afn, attention
from sarjax.models.operations import stock_operations

SIDE = 160


def session(model):
    return onnxruntime.InferenceSession(model, providers=["CPUExecutionProvider"])


@pytest.mark.slow
def test_onnx_runtime_gives_the_boxes_that_detect_does(tmp_path):
    grey = np.random.default_rng(0).rayleigh(19, (SIDE, SIDE)).clip(1, 255).astype(np.uint8)
    grey[30:38, 20:70] = grey[90:130, 100:107] = 255
    path = tmp_path / "ssdd.onnx"
    assert main(["export", "--weights", "ssdd", "--size", str(SIDE), "--out", str(path)]) == 0
    onnx.checker.check_model(path, full_check=True)
    runtime = session(path)
    stated = {k: json.loads(v) for k, v in runtime.get_modelmeta().custom_metadata_map.items()}
    how = stated["preprocessing"]
    images = np.float32(grey[None, ..., None] / how["white"])
    (boxes,), (scores,) = runtime.run(["boxes", "scores"], {"images": images})
    theirs = suppress(
        boxes, scores, threshold=stated["threshold"], iou_threshold=how["nms_iou"], limit=8
    ).unpadded()
    # At 12.5 m, a pixel is not resized.
    raster = as_raster(np.float32(grey), "amplitude")
    raster.eight_bit = True
    ours = sarjax.detect(raster, weights="ssdd", spacing_m=12.5)
    assert stated["classes"] == ["ship"] and len(ours) == 2
    np.testing.assert_allclose(theirs.boxes, ours.boxes, atol=0.02)
    np.testing.assert_allclose(theirs.scores, ours.scores, atol=1e-3)


@pytest.mark.slow
def test_a_cascade_states_what_its_stages_need(tmp_path):
    first = sarjax.export_onnx("cascade", tmp_path / "1.onnx", stage="screening", size=64)
    assert first["threshold"] == 0.25 and first["preprocessing"]["nms_iou"] == 0.5
    chips = json.loads(json.dumps(first))["preprocessing"]["radars"][0]["chips"]
    assert sarjax.ChipSettings(**chips) == sarjax.read_cascade("cascade")[0].views[0].chips


PARTS = {
    "cbam": lambda rngs: attention.Cbam(16, rngs=rngs),
    "triplet": lambda rngs: attention.Triplet(16, rngs=rngs),
    "frequency filter": lambda rngs: afn.FrequencyFilter(16, 8),
    "fourier mixer": lambda rngs: afn.FourierMixer(16, shortcut=True, rngs=rngs),
}


@pytest.mark.slow
@pytest.mark.parametrize("name", PARTS)
def test_attention_and_frequency_blocks_are_translated(name):
    random, part = np.random.default_rng(0), PARTS[name](nnx.Rngs(0))
    state = nnx.state(part, nnx.Param)
    nnx.update(part, jax.tree.map(lambda a: jnp.float32(random.normal(0, 0.3, a.shape)), state))
    part.eval()
    features = jnp.float32(random.normal(size=(2, 6, 8, 16)))
    with stock_operations(), fourier.undivided():
        model = onnx_model(lambda x: {"y": part(x)}, "x", features.shape)
        expected = nnx.jit(type(part).__call__)(part, features)
    (found,) = session(model.SerializeToString()).run(["y"], {"x": np.asarray(features)})
    np.testing.assert_allclose(found, expected, atol=2e-5)


def test_an_operation_with_no_translation_is_named():
    with pytest.raises(sarjax.InputError, match="sort"):
        onnx_model(lambda x: {"y": jnp.sort(x)}, "x", (4,))


@pytest.mark.parametrize(
    ("arguments", "words"),
    [(["--weights", "cascade"], "--stage screening or"), (["--batch", "9999"], "batch is")],
)
def test_a_mistake_is_named_and_writes_nothing(tmp_path, capsys, arguments, words):
    assert main(["export", *arguments, "--out", str(tmp_path / "new.onnx")]) == 2
    assert words in capsys.readouterr().err and not list(tmp_path.iterdir())


def test_a_file_is_not_written_over(tmp_path, capsys):
    (path := tmp_path / "old.onnx").write_text("kept")
    assert main(["export", "--out", str(path)]) == 2
    assert "already exists" in capsys.readouterr().err and path.read_text() == "kept"
