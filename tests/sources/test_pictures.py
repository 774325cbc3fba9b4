"""`predict` and `Recognizer`, on pictures as people save them."""

import os
import struct
import sys
import zlib

import cv2
import numpy as np
import PIL.Image
import pytest

from edge_fer import EdgeFerError, Recognizer
from edge_fer.cli.predictor import Predictor, list_pictures
from edge_fer.service.settings import Settings
from edge_fer.sources.pictures import pictures_under, read_picture
from edge_fer.sources.portraits import portrait
from tests.support import command, json_lines, refusal

SMILING = portrait("smiling")[:400]
GREY = cv2.cvtColor(SMILING, cv2.COLOR_BGR2GRAY)
# For each EXIF orientation, what a camera did to the upright picture.
STORED_AS = dict(enumerate((None, 0, 3, 1, 5, 2, 6, 4), 1))


def encoded(suffix, image=SMILING):
    return cv2.imencode(suffix, image)[1].tobytes()


@pytest.mark.parametrize("suffix", [".jpg", ".png", ".tiff", ".webp"])
@pytest.mark.parametrize("orientation", STORED_AS)
def test_every_exif_turn_is_undone(tmp_path, suffix, orientation):
    stored = PIL.Image.fromarray(SMILING[:, :, ::-1])
    if STORED_AS[orientation] is not None:
        stored = stored.transpose(STORED_AS[orientation])
    exif = PIL.Image.Exif()
    exif[0x0112] = orientation
    stored.save(path := tmp_path / f"face{suffix}", exif=exif)
    assert cv2.absdiff(read_picture(path), SMILING).mean() < 5


@pytest.mark.parametrize(
    ("name", "image"),
    [
        ("grey.png", GREY),
        ("alpha.png", cv2.cvtColor(SMILING, cv2.COLOR_BGR2BGRA)),
        ("16-bit.png", SMILING.astype(np.uint16) * 257),
        ("10-bit.png", GREY.astype(np.uint16) * 4),
        (
            "hot pixel.png",
            np.pad(GREY.astype(np.uint16).ravel()[1:] * 4, (1, 0), constant_values=65535).reshape(
                GREY.shape
            ),
        ),
        ("10-bit.tiff", SMILING.astype(np.uint16) * 4),
        ("12-bit.tif", GREY.astype(np.uint16) * 16),
        ("float.tiff", GREY.astype(np.float32) / 255),
        ("Zoë à l'été.JPG", SMILING),
        ("lossless.webp", SMILING),
    ],
)
def test_other_ways_of_saving_give_the_same_answer(tmp_path, recognizer, name, image):
    (path := tmp_path / name).write_bytes(encoded(path.suffix.lower(), image))
    clean, reading = recognizer.recognize(SMILING), recognizer.recognize(read_picture(path))
    assert reading.scores == pytest.approx(clean.scores, abs=0.03)
    assert reading.face == pytest.approx(clean.face, abs=2)


def test_50_megapixels_give_the_same_answer(recognizer):
    assert recognizer.recognize(cv2.resize(SMILING, (8000, 6250))).emotion == "happiness"


@pytest.mark.parametrize("suffix", [".jpg", ".png", ".tiff", ".webp", ".bmp"])
@pytest.mark.parametrize("share", [0.001, 0.5, 0.95])
def test_a_cut_off_picture_is_refused(tmp_path, suffix, share):
    whole = encoded(suffix)
    (path := tmp_path / f"cut{suffix}").write_bytes(whole[: int(len(whole) * share)])
    with pytest.raises(EdgeFerError, match="cut off"):
        read_picture(path)


@pytest.mark.parametrize("side", [12_000, 60_000])
def test_a_huge_picture_is_refused_by_its_header(tmp_path, side):
    small = encoded(".png")
    header = b"IHDR" + struct.pack(">II", side, side) + small[24:29]
    huge = small[:12] + header + struct.pack(">I", zlib.crc32(header)) + small[33:]
    (tmp_path / "huge.png").write_bytes(huge)
    assert "over 120 megapixels" in refusal("predict", tmp_path / "huge.png")


def test_one_bad_file_does_not_stop_a_folder(tmp_path):
    files = {
        "1 empty.jpg": b"",
        "2 text.png": b"hello",
        "3 blank.png": encoded(".png", np.full((1, 300), 99, np.uint8)),
        os.fsdecode(b"10 caf\xe9.JPEG"): encoded(".jpg"),
        "notes.txt": b"",
        "._resource.jpg": b"",
    }
    for name, content in files.items():
        (tmp_path / name).write_bytes(content)
    empty, text, blank, good, missing = json_lines("predict", tmp_path, "gone.png", ok=False)
    assert "is empty" in empty["error"]
    assert "not a picture" in text["error"]
    assert "No such file" in missing["error"]
    assert (blank["face"], blank["emotion"], "error" in blank) == (None, None, False)
    assert good["emotion"] == good["votes"]["mouth"] == "happiness"
    assert list(good["votes"]) == ["left_eye", "right_eye", "mouth"]
    assert good["eyes_closed"] < 0.5
    assert max(abs(good["yaw_deg"]), abs(good["pitch_deg"])) < 30
    assert "happiness" in command("predict", tmp_path, ok=False).stdout


def test_a_picture_in_a_format_that_cannot_be_read_is_named_by_every_command(tmp_path):
    heic = b"\0\0\0\x18ftypheic\0\0\0\0mif1heic" + bytes(200)
    (folder := tmp_path / "happy").mkdir()
    files = {"1.HEIC": heic, "2.jpg": heic, "3.dng": encoded(".tiff"), "4.jxl": b"\xff\x0a12"}
    for name, content in files.items():
        (folder / name).write_bytes(content)
    assert "no file could be read: " in refusal("evaluate", tmp_path)
    (folder / "5.png").write_bytes(encoded(".png"))
    for done in (
        command("predict", folder, ok=False),
        command("run", "--source", folder, ok=False),
        command("evaluate", tmp_path),
    ):
        for name, kind in zip(files, ("HEIC", "HEIC", "camera RAW", "JPEG XL"), strict=True):
            assert f"{name} is in {kind} format" in done.stderr


def test_an_avif_is_read_if_pillow_can_and_named_if_not(tmp_path):
    path = tmp_path / "face.avif"
    if ".avif" in PIL.Image.registered_extensions():
        PIL.Image.fromarray(SMILING[:, :, ::-1]).save(path, speed=10)
        assert cv2.PSNR(read_picture(*pictures_under(tmp_path)), SMILING) > 30
    path.write_bytes(b"\0\0\0\x14ftypavif\0\0\0\0mif1")
    with pytest.raises(EdgeFerError, match="AVIF format"):
        read_picture(*pictures_under(tmp_path))


@pytest.mark.parametrize("progressive", [0, 1])
def test_a_huge_picture_under_a_memory_cap_is_named(tmp_path, progressive):
    """The cap holds the pixels of the progressive one, but not its decoder's own tables."""
    side, path = 4000, tmp_path / "huge.jpg"
    flags = [cv2.IMWRITE_JPEG_PROGRESSIVE, progressive]
    cv2.imwrite(str(path), np.zeros((side, side, 3), np.uint8), flags)
    script = f"""
import pathlib, resource, sys, PIL.JpegImagePlugin
from edge_fer.sources.pictures import read_picture
used = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_AS, (used + {side * side * (2 + 2 * progressive)}, -1))
try:
    read_picture(pathlib.Path(sys.argv[1]))
except Exception as error:
    print(type(error).__name__, error)
"""
    said = command("-c", script, path, start=[sys.executable]).stdout
    assert said.startswith(f"InputError {path} is too large for the memory that is free")


def test_annotating_a_picture_runs_the_networks_once(tmp_path, monkeypatch):
    (path := tmp_path / "face.png").write_bytes(encoded(".png"))
    observed, observe = [], Recognizer.observe
    monkeypatch.setattr(Recognizer, "observe", lambda *a: observed.append(a) or observe(*a))
    line = Predictor(Settings(), False, None, tmp_path / "out").predict(*list_pictures([path]))
    assert (line["emotion"], len(observed)) == ("happiness", 1)
    assert (tmp_path / "out/face.jpg").exists()


def test_the_command_and_the_api_agree(tmp_path, recognizer):
    (path := tmp_path / "face.jpg").write_bytes(encoded(".jpg"))
    (line,) = json_lines("predict", path)
    assert line["scores"] == recognizer.recognize(cv2.imread(str(path))).scores


def test_cropped_scores_a_picture_without_landmarks(recognizer):
    smudge = cv2.resize(cv2.resize(GREY[70:170, 175:275], (3, 3)), (48, 48))
    assert recognizer.recognize(smudge) is None
    assert sum(recognizer.recognize(smudge, cropped=True).scores.values()) == pytest.approx(1)


@pytest.mark.parametrize("wrong", [None, SMILING / 255, SMILING[:0], SMILING[None], SMILING[0, 0]])
def test_the_api_names_a_wrong_array(recognizer, wrong):
    with pytest.raises(EdgeFerError, match="the picture"):
        recognizer.recognize(wrong)


def test_annotated_copies_replace_neither_each_other_nor_the_originals(tmp_path):
    for name in ("a.png", "a.jpg"):
        (tmp_path / name).write_bytes(encoded(name[1:]))
    assert "would replace" in refusal("predict", tmp_path, "--annotate", tmp_path)
    command("predict", tmp_path, "--annotate", tmp_path / "out")
    assert [read_picture(path).shape for path in (tmp_path / "out").iterdir()] == [
        (480, 864, 3)
    ] * 2
