import json
import shutil

import numpy as np
import pytest

from edge_fer import Recognizer
from edge_fer.perception.expression.bundle import SHIPPED_BUNDLE
from edge_fer.runtime import load_interpreter
from edge_fer.sources.portraits import portrait
from tests.support import command, data, json_lines, refusal


@pytest.fixture
def bundle(tmp_path):
    return shutil.copytree(SHIPPED_BUNDLE, tmp_path / "bundle")


def edit(bundle, **changes):
    path = bundle / "manifest.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))


def test_the_shipped_models_are_three_small_and_integer_throughout():
    files = list(SHIPPED_BUNDLE.glob("*.tflite"))
    assert len(files) == 3
    assert sum(file.stat().st_size for file in files) < 2_000_000
    for file in files:
        tensors = load_interpreter(file.read_bytes()).get_tensor_details()
        assert {tensor["dtype"] for tensor in tensors} == {np.int8, np.int32}


def test_a_bundle_of_the_first_release_still_reads_expressions():
    released = Recognizer(data("../released/bundle-1"))
    reading = released.recognize(portrait("smiling"))
    assert (reading.emotion, len(reading.scores)) == ("happiness", 7)
    assert reading.scores["happiness"] > 0.99


def test_the_input_tensor_holds_the_training_input_rounded_and_clipped(recognizer):
    face = recognizer.find(portrait("smiling"))
    for model, crop in zip(
        recognizer.bundle.models, recognizer.expressions.crops(face), strict=True
    ):
        model.run(crop)
        (taken,) = model.network.interpreter.get_input_details()
        scale, zero = taken["quantization"]
        expected = (model.voter.input.normalised(crop) / scale + zero).clip(-128, 127)
        assert (
            abs(model.network.interpreter.get_tensor(taken["index"])[0] - expected).max() <= 0.501
        )


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda bundle: edit(bundle, format_version=2, new_key=1), "upgrade edge-fer"),
        (lambda bundle: edit(bundle, labels=["a", "b"]), "damaged"),
        (lambda bundle: (bundle / "manifest.json").write_text("{"), "damaged"),
        (lambda bundle: (bundle / "mouth.tflite").write_bytes(b"cut"), "checksum"),
        (lambda bundle: (bundle / "mouth.tflite").unlink(), "No such file"),
        (shutil.rmtree, "No such file"),
    ],
)
def test_a_damaged_or_newer_bundle_is_named(bundle, damage, cause):
    damage(bundle)
    assert cause in refusal("demo", "--models", bundle)


def test_install_switches_only_to_a_sound_bundle_and_rollback_returns(tmp_path, bundle, demo_video):
    state = ("--state-dir", tmp_path / "state")

    def in_use():
        return json_lines("run", "--source", demo_video, *state)[0]["models"].partition("@")[0]

    assert "no bundle was installed" in refusal("models", "rollback", *state)
    for name in ("first", "second", "third", "third"):
        edit(bundle, name=name)
        command("models", "install", bundle, *state)
    (bundle / "mouth.tflite").write_bytes(b"cut")
    refusal("models", "install", bundle, *state)
    assert in_use() == "third"
    command("models", "rollback", *state)
    assert in_use() == "second"
    assert len(list((tmp_path / "state/models").glob("bundle-*"))) == 2
