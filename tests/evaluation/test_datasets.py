import shutil

import cv2
import numpy as np
import pytest

from edge_fer.errors import InputError
from edge_fer.evaluation import faces
from edge_fer.evaluation.datasets import load_examples
from edge_fer.sources.portraits import portrait
from tests.support import json_lines


def tree(root, *names):
    for name in (*names, "README.txt", ".DS_Store", "Thumbs.db", "__MACOSX/x/a.jpg"):
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).touch()
    return root


def listed(*paths, **options):
    return [(e.path.name, e.label, e.subject) for e in load_examples(paths, **options)]


def test_jaffe_and_kmu_fed_and_both_fused(tmp_path):
    jaffe = tree(tmp_path / "jaffe", "KA.AN1.39.tiff", "YM.NE2.50.tiff", "cover.png")
    kmu = tree(tmp_path / "kmu", "01_HA_mr_001.jpg", "12_DI_s03_020.JPG")
    assert listed(jaffe) == [("KA.AN1.39.tiff", "anger", "KA"), ("YM.NE2.50.tiff", "neutral", "YM")]
    assert [row[1:] for row in listed(kmu)] == [("happiness", "01"), ("disgust", "12")]
    assert len({subject for _, _, subject in listed(kmu, jaffe, kmu)}) == 6


def test_ck_plus(tmp_path):
    for sequence, code in (("001", 3), ("002", 2), ("003", None)):
        frames = [f"S005/{sequence}/S005_{sequence}_{frame:08}" for frame in range(1, 12)]
        tree(tmp_path, *(f"cohn-kanade-images/{frame}.png" for frame in frames))
        if code:
            tree(tmp_path, label := f"Emotion/{frames[-1]}_emotion.txt")
            (tmp_path / label).write_text(f"   {code}.0000000e+00\n")
    assert [(name[-6:-4], label) for name, label, _ in listed(tmp_path, last_frames=2)] == [
        *(("01", "neutral"), ("10", "disgust"), ("11", "disgust"))
    ]
    found = listed(tmp_path / "cohn-kanade-images", contempt=True, neutral_frames=0)
    assert [row[1:] for row in found] == [("disgust", "S005")] * 3 + [("contempt", "S005")] * 3


def test_ck_plus_sorted_into_label_folders_takes_the_same_options(tmp_path):
    frames = {
        "neutral": ("S005_001_00000001", "S005_001_00000002", "S005_002_00000001"),
        "anger": ("S005_001_00000009", "S005_001_00000010", "S010_001_00000007"),
        "contempt": ("S005_002_00000012",),
    }
    tree(tmp_path, *(f"{label}/{name}.png" for label in frames for name in frames[label]))
    assert listed(tmp_path, last_frames=1) == [
        ("S005_001_00000010.png", "anger", "S005"),
        ("S010_001_00000007.png", "anger", "S010"),
        ("S005_001_00000001.png", "neutral", "S005"),
        ("S005_002_00000001.png", "neutral", "S005"),
    ]
    found = listed(tmp_path, contempt=True, neutral_frames=0)
    assert [label for _, label, _ in found] == ["anger"] * 3 + ["contempt"]


def test_kdef(tmp_path):
    tree(tmp_path, "KDEF/AF01/AF01AFS.JPG", "KDEF/BF01/BF01ANHL.JPG", "KDEF/AM31/AM31NEFR.JPG")
    assert [row[1:] for row in listed(tree(tmp_path, "KDEF/AM31/AM31H.JPG"))] == [
        *(("fear", "F01"), ("neutral", "M31"), ("anger", "F01"))
    ]


def test_rafdb_takes_the_aligned_pictures_of_the_basic_emotions(tmp_path):
    for part, text in (
        ("basic", "train_00001.jpg 5\r\ntest_0001.jpg 1\r\n\r\n"),
        ("compound", "test_0001.jpg 11\n"),
    ):
        names = ("aligned/train_00001_aligned", "aligned/test_0001_aligned", "original/test_0001")
        tree(tmp_path / part, *(f"Image/{name}.jpg" for name in names))
        tree(tmp_path / part, labels := "EmoLabel/list_patition_label.txt")
        (tmp_path / part / labels).write_text(text)
    aligned = tmp_path / "basic/Image/aligned"
    assert [(e.path, e.label, e.split, e.cropped) for e in load_examples([tmp_path])] == [
        (aligned / "train_00001_aligned.jpg", "sadness", "train", True),
        (aligned / "test_0001_aligned.jpg", "surprise", "test", True),
    ]
    with pytest.raises(InputError, match="not the compound"):
        load_examples([tmp_path / "compound"])
    shutil.rmtree(aligned)
    with pytest.raises(InputError, match="unpack"):
        load_examples([tmp_path])


def test_affectnets_small_release(tmp_path):
    for part, name, number in (("train_set", 0, "6"), ("train_set", 1, "7"), ("val_set", 0, "0")):
        tree(tmp_path / part, f"images/{name}.jpg", f"annotations/{name}_aro.npy")
        np.save(tmp_path / part / f"annotations/{name}_exp.npy", number)
    assert [(e.path, e.label, e.split) for e in load_examples([tmp_path])] == [
        (tmp_path / "train_set/images/0.jpg", "anger", "train"),
        (tmp_path / "val_set/images/0.jpg", "neutral", "validation"),
    ]
    assert listed(tmp_path, contempt=True)[1][1] == "contempt"


def test_affectnets_full_release(tmp_path):
    tree(tmp_path, "Manually_Annotated_Images/12/a.jpg", "Manually_Annotated_Images/3/b.png")
    with pytest.raises(InputError, match=r"training\.csv is missing"):
        load_examples([tmp_path])
    (tmp_path / "training.csv").write_text(
        "subDirectory_filePath,face_x,facial_landmarks,expression,valence\n"
        "12/a.jpg,20,1.5;2.5;3.5,4,-0.1\n3/b.png,20,1;2,10,-2\n"
    )
    (example,) = load_examples([tmp_path])
    assert (example.path.is_file(), example.label, example.split) == (True, "fear", "train")


def test_a_folder_for_each_label_in_usual_spellings(tmp_path):
    tree(
        tmp_path, "Happy/a_1.png", "angry/b_1.JPG", "joy/day 2/a_2.png", "Bored/c.png", "loose.png"
    )
    assert sorted(row[1:] for row in listed(tmp_path)) == [
        *(("anger", "b"), ("bored", "c"), ("happiness", "a"), ("happiness", "a"))
    ]


def test_folders_for_splits_are_not_labels(tmp_path):
    tree(tmp_path, "train/sad/a.png", "Test/sad/b.png")
    assert {(e.label, e.split) for e in load_examples([tmp_path])} == {
        *(("sadness", "train"), ("sadness", "test"))
    }


def test_ferplus_keeps_our_labels_and_drops_copies_of_held_out_pictures(tmp_path):
    rows = [
        ("Training", 1, "9,1,0,0,0,0,0,0,0,0"),
        ("Training", 2, "0,10,0,0,0,0,0,0,0,0"),
        ("Training", 3, "0,0,0,0,0,0,0,0,0,10"),
        ("PrivateTest", 2, "0,0,5,5,0,0,0,0,0,0"),
    ]
    (tmp_path / "fer2013.csv").write_text(
        "emotion,pixels,Usage\n" + "".join(f"0,{f'{g} ' * 2303}0,{use}\n" for use, g, _ in rows)
    )
    (tmp_path / "fer2013new.csv").write_text(
        "Usage,Image name,neutral,happiness,surprise,sadness,anger,disgust,fear,contempt,"
        "unknown,NF\n" + "".join(f"{use},x,{votes}\n" for use, _, votes in rows)
    )
    assert [(e.split, e.label, e.votes) for e in load_examples([tmp_path])] == [
        ("train", "neutral", {"neutral": 9, "happiness": 1}),
        ("test", "surprise", {"surprise": 5, "sadness": 5}),
    ]


@pytest.mark.parametrize(
    "text",
    [
        "path,label,subject\nin/é.png,happiness,7\n",
        "\ufeffsep=;\r\nMy faces;;\r\n\r\nSubject; File name ;LABEL;notes\r\n"
        "007;in\\é.png;Happy;x\r\n;;;\r\n",
        'path\tlabel\tsubject\n"in/é.png"\t joy \t7',
        "path,label\nin/é.png,happy\n",
    ],
)
def test_a_csv_as_a_spreadsheet_saves_it(tmp_path, text):
    (tmp_path / "list.csv").write_bytes(text.encode())
    (example,) = load_examples([tmp_path / "list.csv"])
    assert (example.path, example.label) == (tmp_path / "in/é.png", "happiness")
    assert example.subject == ("7" if "7" in text else "é")


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"a.png,happy\n", "no header"),
        (b"path,label\n\xe9.png,happy\n", "CSV UTF-8"),
        (b"path,label\na.png,\n", "line 2: the label is missing"),
        (b'path,label\n"a.png,happy\nb.png,sad\n', "quotes"),
        (b"video,start,end,label\na.avi,2,1,happy\n", "after the start"),
        (b'video,start,end,label\na.avi,1,"1,234",happy\n', "fraction or thousands"),
        (b"video,start,end,label\na.avi,1,5,2,5,happy\n", "more cells"),
    ],
)
def test_a_mistake_in_a_csv_is_named(tmp_path, content, cause):
    (tmp_path / "list.csv").write_bytes(content)
    with pytest.raises(InputError, match=cause):
        load_examples([tmp_path / "list.csv"])


@pytest.mark.parametrize(
    "start", ["1200.5", "1,200.5", "1.200,5", "1 200,5", "20:00.5", "1.2005E+03"]
)
def test_a_time_as_people_write_it(tmp_path, start):
    (tmp_path / "list.csv").write_text(f'video,start,end,label\na.avi,"{start}",1200.7,sad')
    assert [e.time_s for e in load_examples([tmp_path / "list.csv"])] == [pytest.approx(1200.6)]


def test_video_spans_are_read_at_their_times(tmp_path, demo_video):
    shutil.copy(demo_video, tmp_path)
    rows = "demo.avi;0:07,5;8,5;happy;b\ndemo.avi;4,5;0:00:06.5;happy;a\ndemo.avi;60;60,3;happy;c"
    (tmp_path / "spans.csv").write_text(f"video;start;end;label;subject\n{rows}")
    (result,) = json_lines("evaluate", tmp_path / "spans.csv")
    assert result["confusion"]["happiness"] == {"happiness": 6, "no face": 4}
    assert "ends before" in result["problems"][-1]


def test_bad_pictures_are_listed_and_landmarks_are_found_once(tmp_path, monkeypatch):
    tree(tmp_path, "happy/empty.png")
    cv2.imwrite(str(tmp_path / "happy/face.png"), portrait("smiling"))
    cv2.imwrite(str(tmp_path / "happy/none.png"), portrait("smiling")[300:])
    (result,) = json_lines("evaluate", tmp_path)
    assert (result["accuracy"], len(result["problems"])) == (pytest.approx(1 / 3), 2)
    monkeypatch.delattr(faces.Tracker, "find")
    empty, box, none = faces.find_faces(load_examples([tmp_path]), lambda face: face.box_xywh)
    assert ("is empty" in str(empty), "no face" in str(none), box[2] > 50) == (True, True, True)
