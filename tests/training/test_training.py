"""Each method, from pictures through `train` and `convert` to `predict`."""

import itertools
import json
import shutil
import sys
from dataclasses import replace

import cv2
import numpy as np
import pytest

from edge_fer import Monitor, Recognizer
from edge_fer.errors import InputError, ModelError
from edge_fer.evaluation.datasets import load_examples
from edge_fer.evaluation.example import Example
from edge_fer.perception.expression.inputs import with_neutral
from edge_fer.perception.expression.labels import LABELS
from edge_fer.sources.pictures import read_picture
from edge_fer.sources.portraits import demo_stream, portrait
from tests.support import REPO, clip, command, data, json_lines, refusal, values

pytestmark = pytest.mark.training

METHODS = {
    "compact": {"method": "compact", "epochs": 60},
    "active-regions": {"method": "active-regions", "epochs": 4},
    "geometry": {"method": "geometry", "epochs": 15, "neutral_channel": True},
}


def script(name):
    return {"start": [sys.executable, "-m", f"training.{name}"], "cwd": REPO}


@pytest.fixture(scope="module")
def pictures(tmp_path_factory):
    """The two portraits, turned and dimmed, stand in for six people."""
    root, rng = tmp_path_factory.mktemp("pictures"), np.random.default_rng(0)
    for label, name in (("Happy", "smiling"), ("neutral", "formal")):
        (root / label).mkdir()
        for subject, take in itertools.product(range(6), range(3)):
            moving = cv2.getRotationMatrix2D((256, 200), rng.uniform(-9, 9), rng.uniform(0.8, 1.1))
            image = cv2.warpAffine(portrait(name), moving, (512, 450)) * rng.uniform(0.6, 1)
            cv2.imwrite(str(root / label / f"{subject}_{take}.png"), image.astype(np.uint8))
    return root


@pytest.mark.parametrize("name", METHODS)
def test_a_method_goes_from_pictures_to_the_device_pixel_for_pixel(name, pictures, tmp_path):
    from training.choices import Choices
    from training.prepare import prepare

    chosen = Choices(seed=0, **METHODS[name])
    flags = ["--method", name, "--epochs", chosen.epochs] + [
        "--neutral-channel"
    ] * chosen.neutral_channel
    run, bundle = tmp_path / "run", tmp_path / "bundle"
    command(pictures, *flags, "--out", run, **script("train"))
    assert {"metrics.json", "confusion.png", "curves.png"} <= {path.name for path in run.iterdir()}
    assert "training run" in refusal("demo", "--models", run)
    assert all(model["agreement"] > 0.9 for model in json_lines("convert", run, "--out", bundle))

    happy, neutral = pictures / "Happy/0_1.png", pictures / "neutral/0_0.png"
    given = ["--neutral", neutral] * chosen.neutral_channel
    (line,) = json_lines("predict", happy, "--models", bundle, *given, "--annotate", tmp_path / "a")
    assert line["emotion"] == "happiness"
    assert line["eyes_closed"] == Recognizer().recognize(read_picture(happy)).eyes_closed
    assert json_lines("evaluate", pictures, "--models", bundle)[0]["accuracy"] > 0.9

    examples = load_examples([pictures])
    method = chosen.make_method()
    kept = next(k for e, k in prepare(examples, method, False).kept.items() if e.path == happy)
    device = Recognizer(bundle)
    crops, at_rest = (
        device.expressions.crops(device.find(read_picture(path))) for path in (happy, neutral)
    )
    for trained_on, crop in zip(method.pixels(kept), crops, strict=True):
        assert np.array_equal(trained_on, with_neutral(crop, at_rest[0] if given else None))

    if given:
        assert "--neutral" in refusal("predict", happy, "--models", bundle)
        monitor = Monitor(bundle)  # It learns the neutral face from the stream's first scene.
        events = [event for t, image in demo_stream() for event in monitor.step(image, t)]
        assert values(events, "emotion") == ["neutral", "happiness"]


@pytest.fixture(scope="module")
def tuned(pictures, tmp_path_factory):
    run = tmp_path_factory.mktemp("tuned") / "run"
    command(pictures, "--from", "shipped", "--epochs", 20, "--out", run, **script("train"))
    return run


def test_fine_tuning_on_two_labels_keeps_the_other_five(tuned, tmp_path):
    command("convert", tuned, "--out", tmp_path / "bundle")
    ours = Recognizer(tmp_path / "bundle")
    assert ours.labels == LABELS
    assert "research" in ours.bundle.manifest.origin["terms"]
    kept = json.loads((tuned / "metrics.json").read_text())["kept_labels"]
    assert set(kept) == set(LABELS) - {"happiness", "neutral"}

    monitor = Monitor(tmp_path / "bundle")
    events = [e for t, image in clip("cry-to-smile.mp4") for e in monitor.step(image, t)]
    assert [e for e in values(events, "emotion") if e != "unknown"] == ["sadness", "happiness"]
    shipped, after = (
        json_lines("evaluate", data("taiwanese"), "--only", "^0[2468]_", *models)[0]["mean_recall"]
        for models in ((), ("--models", tmp_path / "bundle"))
    )
    assert after > shipped - 0.05


def test_a_run_of_the_first_release_converts_and_fine_tunes(pictures, tuned, tmp_path):
    """Its networks have two more outputs or three, on a branch of their own."""
    import keras

    run = shutil.copytree(tuned, tmp_path / "run")
    shutil.copy(data("../released/bundle-1/manifest.json"), run)
    manifest = json.loads((run / "manifest.json").read_text())
    for voter in manifest["voters"]:
        voter |= {"file": f"{voter['name'].rpartition('_')[2]}.keras", "sha256": ""}
        network = keras.saving.load_model(tuned / voter["file"])
        features = network.get_layer("expression_dense").input
        extras = keras.layers.Dense(len(voter["extra_outputs"]), name="extra_logits")(features)
        outputs = keras.layers.Concatenate()([network.output, extras])
        keras.Model(network.input, outputs).save(run / voter["file"])
    (run / "manifest.json").write_text(json.dumps(manifest))

    again = tmp_path / "again"
    command(pictures, "--from", run, "--epochs", 2, "--out", again, **script("train"))
    for folder in (run, again):
        command("convert", folder, "--out", tmp_path / "bundle")
        reading = Recognizer(tmp_path / "bundle").recognize(portrait("smiling"))
        assert (reading.emotion, len(reading.scores)) == ("happiness", 7)


def test_convert_refuses_a_bundle_that_lost_too_much_and_a_folder_in_use(tuned, tmp_path):
    import keras

    assert "other than a bundle" in refusal("convert", tuned, "--out", tuned)
    run = shutil.copytree(tuned, tmp_path / "run")
    network = keras.saving.load_model(run / "eye.keras")
    layer = network.get_layer("expression_logits")
    kernel, bias = layer.get_weights()
    layer.set_weights([kernel, bias + 1e4])  # The same answers in float, far too wide for int8.
    network.save(run / "eye.keras")
    assert "no bundle was written" in refusal("convert", run, "--out", tmp_path / "bundle")
    assert not (tmp_path / "bundle").exists()


def test_an_interrupted_training_resumes_to_the_same_weights(pictures, tmp_path, monkeypatch):
    from training.choices import Choices
    from training.fit import Trainer
    from training.prepare import prepare

    examples, labels = load_examples([pictures]), ("happiness", "neutral")
    method = Choices("compact", 0, epochs=3).make_method()
    samples = prepare(examples, method, False).samples(examples, labels)
    whole = Trainer(method, labels, samples, 0)
    whole.fit()

    save = Trainer._save
    with monkeypatch.context() as patch, pytest.raises(SystemExit):
        patch.setattr(Trainer, "_save", lambda *arguments: sys.exit(save(*arguments)))
        Trainer(method, labels, samples, 0).fit(checkpoint=tmp_path / "c.npz")
    with pytest.raises(ModelError, match="other data"):
        Trainer(method, labels, samples[1:], 0).fit(checkpoint=tmp_path / "c.npz")
    resumed = Trainer(method, labels, samples, 0)
    resumed.fit(checkpoint=tmp_path / "c.npz")
    assert resumed.logits(samples) == pytest.approx(whole.logits(samples), abs=1e-3)


def test_cross_validation_keeps_each_subject_in_one_fold(pictures, tmp_path):
    flags = ("--method", "geometry", "--folds", 3, "--epochs", 2, "--out", tmp_path)
    (result,) = json_lines(pictures, *flags, **script("cross_validate"))
    assert sorted(s for fold in result["folds"] for s in fold["subjects"]) == list("012345")
    assert result["pictures"] == 36
    assert len(json.loads((tmp_path / "metrics.json").read_text())["curves"]) == 3
    assert "lower --folds" in refusal(pictures, **script("cross_validate"))


def test_a_stopped_cross_validation_trains_only_the_folds_that_it_lacks(pictures, tmp_path):
    from training.choices import Choices
    from training.folds import Splitting, cross_validate

    def run(examples, max_folds):
        splitting = Splitting("subjects", 2, max_folds, neutral_label=True)
        results = cross_validate(examples, Choices("geometry", 0, epochs=1), splitting, tmp_path)
        return results["folds"], (tmp_path / "fold-1.json").stat().st_mtime_ns

    examples = load_examples([pictures])
    (first,), written = run(examples, 1)
    folds, after_resuming = run(examples, None)
    assert (folds[0], len(folds), after_resuming) == (first, 2, written)
    examples[-1] = replace(examples[-1], label="happiness")
    assert run(examples, 1)[1] != written


def test_neutral_pictures_can_serve_as_the_second_channel_without_being_a_label(pictures, tmp_path):
    from training.choices import Choices
    from training.folds import Splitting, cross_validate

    examples = [
        replace(e, label="fear") if e.path.match("Happy/*_0.png") else e
        for e in load_examples([pictures])
    ]
    chosen = Choices("geometry", 0, epochs=1, neutral_channel=True)
    results = cross_validate(examples, chosen, Splitting("subjects", 2, 1, False), tmp_path)
    assert results["pictures"] == 9
    assert set(results["confusion"]) == set(results["confusion"]["fear"]) == {"fear", "happiness"}


def test_leaky_copies_splits_the_eight_copies_of_each_picture(pictures, tmp_path):
    from training.choices import Choices
    from training.folds import Splitting, cross_validate

    examples, splitting = load_examples([pictures])[::9], Splitting("leaky-copies", 2, 1, True)
    results = cross_validate(examples, Choices("active-regions", 0, epochs=1), splitting, tmp_path)
    assert results["pictures"] == len(examples) * 8 / 2
    with pytest.raises(InputError, match="only with --method active-regions"):
        cross_validate(examples, Choices("geometry", 0), splitting, tmp_path)


@pytest.mark.parametrize(("count", "asked", "epochs"), [(192, None, 9), (2000, None, 5), (8, 2, 2)])
def test_a_small_set_gets_more_epochs_of_active_regions(recognizer, count, asked, epochs):
    from training.batches import Sample
    from training.choices import Choices
    from training.fit import Trainer

    method = Choices("active-regions", 0, epochs=asked).make_method()
    sample = Sample(method.keep(recognizer.find(portrait("smiling"))), np.array([0.5, 0.5]))
    assert Trainer(method, ("happiness", "neutral"), [sample] * count, 0).epochs == epochs


def test_fused_adam_takes_the_same_steps_as_keras():
    import keras

    from training.fast import FusedAdam

    ends = []
    for optimizer in (keras.optimizers.Adam(0.01), FusedAdam(0.01)):
        weights = keras.Variable(np.zeros(6, np.float32))
        for gradient in np.random.default_rng(0).standard_normal((5, 6), np.float32):
            optimizer.apply([keras.ops.convert_to_tensor(gradient)], [weights])
        ends.append(weights.numpy())
    assert abs(ends[0]).max() > 0.01
    assert ends[1] == pytest.approx(ends[0], abs=1e-6)


def test_files_named_by_their_label_are_not_taken_for_subjects():
    from training.prepare import hold_out

    labels = ("anger", "fear", "neutral")
    examples = [
        Example(REPO / f"{label}_{n}.jpg", label, label) for label in labels for n in range(9)
    ]
    training, _, how = hold_out(examples, 0)
    assert ({example.label for example in training}, "overstated" in how) == (set(labels), True)


def test_the_fused_experiment_reports_each_set_and_each_rule(pictures, tmp_path):
    flags = ("--method", "active-regions", "--protocol", "leaky-pictures", "--max-folds", 1)
    (result,) = json_lines(
        pictures, pictures, *flags, "--epochs", 1, "--out", tmp_path, **script("cross_validate")
    )
    assert (result["pictures"], len(result["accuracy_by_set"])) == (8, 2)
    assert {"mouth", "majority", "majority-right-eye", "majority-mouth"} < set(
        result["accuracy_by"]
    )


def test_the_four_way_comparison_tests_all_on_the_same_pictures(pictures, tmp_path):
    flags = ("--folds", 2, "--max-folds", 1, "--epochs", 1, "--out", tmp_path)
    results = json_lines(pictures, *flags, **script("compare_geometry"))
    assert len({(result["lines"], result["neutral_channel"]) for result in results}) == 4
    assert {result["pictures"] for result in results} == {15}


def test_the_eight_copies_differ_and_a_flip_swaps_the_eyes(recognizer):
    from training.methods.active_regions import ActiveRegions

    method, rng = ActiveRegions((120, 120, 96)), np.random.default_rng(1)
    kept = method.keep(recognizer.find(portrait("smiling")))
    copies = [np.array(method.augmented(kept, copy, rng)) for copy in range(8)]
    assert len({copy.tobytes() for copy in copies}) == 8
    assert np.array_equal(copies[0], method.pixels(kept))
    assert np.array_equal(copies[1], copies[0][[1, 0, 2], :, ::-1])


def test_the_size_search_is_the_papers_equations(pictures, tmp_path):
    from training.region_search import faces_by_subject, search

    def average_hash(square):
        cells = (
            np.kron(square, np.ones((4, 4))).reshape(8, len(square) // 2, 8, -1).sum(axis=(1, 3))
        )
        return cells > cells.mean()

    def region_hash(face, region, half):
        x, y = round(face.centres[region].real), round(face.centres[region].imag)
        equalised = cv2.LUT(face.grey, face.equalising_table())
        return average_hash(equalised[y - half : y + half, x - half : x + half])

    def limits(face, region):
        centre, nose = face.centres[region], {"left_eye": 193, "right_eye": 417}
        yield from (centre.real, centre.imag, 400 - centre.real, 400 - centre.imag)
        yield abs(face.points[nose[region]] - centre) if region in nose else 400

    faces = [
        face
        for subject in faces_by_subject(load_examples([pictures]), False)[0]
        for face in subject
    ]
    subjects = [faces[:3], faces[3:7]]
    found = search(subjects)
    for (region, similarity), edge_px in zip(found.similarity.items(), found.edges_px, strict=True):
        bound = int(min(limit for face in faces[:7] for limit in limits(face, region)))  # eq. 2
        expected = []
        for half in range(1, bound + 1):
            hashes = [[region_hash(face, region, half) for face in subject] for subject in subjects]
            sums = [
                sum((a != b).sum() for a, b in itertools.permutations(h, 2)) for h in hashes
            ]  # 3
            expected.append(np.mean([1 / (total + 1) for total in sums]))  # eq. 4
        assert similarity.tolist() == pytest.approx(expected)
        assert edge_px == 2 * (np.argmax(expected[23:]) + 24)

    (result,) = json_lines(pictures, "--repeats", 3, "--out", tmp_path, **script("search_regions"))
    assert [len(set(map(tuple, e))) > 1 for e in result["repeated_edges_px"].values()] == [True] * 2
    assert (result["pictures"], (tmp_path / "similarity.png").exists()) == (12, True)


def test_the_size_search_treats_both_eyes_alike(pictures):
    from training.region_search import faces_by_subject, search

    def mirrored(face):
        points = 400 - face.points.conj()
        points[[193, 417]] = points[[417, 193]]
        sources = {"left_eye": "right_eye", "right_eye": "left_eye", "mouth": "mouth"}
        centres = {name: 400 - face.centres[source].conjugate() for name, source in sources.items()}
        return face._replace(grey=np.fliplr(face.grey).copy(), points=points, centres=centres)

    subjects = faces_by_subject(load_examples([pictures]), False)[0]
    as_seen = search(subjects).similarity
    in_mirror = search([list(map(mirrored, faces)) for faces in subjects]).similarity
    assert as_seen["left_eye"].tolist() != as_seen["right_eye"].tolist()
    assert in_mirror["left_eye"] == pytest.approx(as_seen["right_eye"])
    assert in_mirror["right_eye"] == pytest.approx(as_seen["left_eye"])
