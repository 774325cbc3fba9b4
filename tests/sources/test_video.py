"""Video files as cameras, editors and failing cards really leave them."""

import io
import itertools
import os
import random
import socket
import struct
import sys
import threading
from contextlib import closing

import av
import cv2
import numpy as np
import pytest

from edge_fer.errors import InputError
from edge_fer.sources.camera import CameraSettings
from edge_fer.sources.frame import Frame
from edge_fer.sources.portraits import portrait
from edge_fer.sources.timeline import Timeline
from edge_fer.sources.video import VideoFile
from edge_fer.sources.writer import write_video
from tests.driver.streams import watch
from tests.sources.videos import (
    COUNT,
    FPS,
    counting,
    encode,
    number_in,
    numbered,
    packet_places,
    read,
    zeroed,
)
from tests.support import command, data, ffmpeg, json_lines, refusal, values

FORMATS = {
    "H.264 MP4": ("mp4", "libx264", False),
    "HEVC MP4": ("mp4", "libx265", False),
    "MKV": ("matroska", "libx264", False),
    "streamed MKV": ("matroska", "libx264", True),
    "WebM": ("webm", "libvpx", False),
    "H.264 TS": ("mpegts", "libx264", False),
    "HEVC TS": ("mpegts", "libx265", False),
    "FLV": ("flv", "libx264", False),
    "streamed FLV": ("flv", "libx264", True),
    "H.264 AVI": ("avi", "libx264", False),
    "MJPEG AVI": ("avi", "mjpeg", False),
}
every_format = pytest.mark.parametrize("kind", FORMATS)
EVERY_FRAME = list(range(COUNT))


def whole(kind):
    container, codec, piped = FORMATS[kind]
    return counting(container, codec, piped=piped)


def numbers_on_time(frames):
    """The frames' numbers, once it is checked that each comes at its own time."""
    numbers = [number_in(frame.image) for frame in frames]
    assert [frame.time_s for frame in frames] == pytest.approx([n / FPS for n in numbers])
    return numbers


@pytest.fixture
def path(tmp_path):
    return tmp_path / "video"


@every_format
@pytest.mark.parametrize("trailer", [b"", random.Random(0).randbytes(3000)], ids=["", "GPS log"])
def test_a_healthy_file_is_whole(path, kind, trailer):
    frames, damage = read(path, whole(kind) + trailer)
    assert (numbers_on_time(frames), damage) == (EVERY_FRAME, None)


@every_format
@pytest.mark.parametrize("first_lost", [1, 24, 52])
def test_reading_goes_on_after_a_hole_and_says_what_was_lost(path, kind, first_lost):
    places = sorted(packet_places(whole(kind)))
    start = places[first_lost] + 700
    frames, damage = read(path, zeroed(whole(kind), start, places[first_lost + 3] + 700 - start))
    numbers = [round(frame.time_s * FPS) for frame in frames]
    assert 0 < (lost := COUNT - len(frames)) <= 1.5 * FPS
    assert "copy it again" in str(damage)
    if first_lost < 50:
        assert numbers_on_time(frames[-20:]) == EVERY_FRAME[-20:]
        assert damage.lost_s == pytest.approx(lost / FPS)
        assert f"{lost / FPS:.1f} s of frames were lost" in str(damage)
    else:
        assert numbers[:48] == EVERY_FRAME[:48]


@every_format
@pytest.mark.parametrize("share", [0.31, 0.57, 0.93])
def test_a_cut_off_file_is_read_up_to_the_cut_and_says_so(path, kind, share):
    frames, damage = read(path, whole(kind)[: int(len(whole(kind)) * share) | 1])
    assert len(frames) == pytest.approx(share * COUNT, abs=8)
    assert "is cut off" in str(damage)
    assert f"at {frames[-1].time_s + 1 / FPS:.1f} s" in str(damage)


@pytest.mark.parametrize("kind", ["H.264 TS", "HEVC TS"])
@pytest.mark.parametrize("first", [14, 18])
def test_a_stream_that_starts_between_keyframes_is_not_damaged(path, kind, first):
    frames, damage = read(path, whole(kind)[sorted(packet_places(whole(kind)))[first] :])
    assert ([number_in(frame.image) for frame in frames][-40:], damage) == (EVERY_FRAME[20:], None)


def test_a_stream_with_a_fault_in_every_frame_is_still_read(path):
    with av.open(io.BytesIO(counting("h264", bf="0"))) as container:
        shortened = (bytes(packet)[: int(packet.size * 0.8)] for packet in container.demux())
        frames, damage = read(path, b"".join(shortened))
    assert [frame.time_s * FPS for frame in frames] == pytest.approx(EVERY_FRAME[2 * FPS :])
    assert damage.lost_s == pytest.approx(2)


def test_a_tag_that_is_not_utf_8_is_no_fault(path):
    frames, damage = read(path, whole("MKV").replace(b"Lavf", b"\xb5\xe7\xff\xfe"))
    assert (len(frames), damage) == (COUNT, None)


@pytest.mark.parametrize("codec", ["libx264", "libx265"])
@pytest.mark.parametrize("suffix", [".mp4", ".mkv", ".ts"])
def test_a_file_trimmed_by_an_editor_is_not_damaged(path, codec, suffix):
    path.write_bytes(counting("matroska", codec))
    trimmed = path.with_suffix(suffix)
    sound = ("-f", "lavfi", "-i", "sine=d=9:r=16000")
    ffmpeg("-ss", 1.5, "-t", 3, "-i", path, *sound, "-c:v", "copy", "-c:a", "mp2", trimmed)
    frames, damage = read(trimmed)
    assert (len(frames), damage) == (pytest.approx(33, abs=5), None)


@pytest.mark.parametrize("kind", ["H.264 MP4", "HEVC MP4", "MKV", "H.264 TS", "HEVC TS", "FLV"])
def test_a_variable_rate_and_a_late_start_are_kept_and_are_no_damage(path, kind):
    steps = random.Random(1).choices([1, 1, 1, 2, 5, 30], k=29)
    stamps = list(itertools.accumulate(steps, initial=9000))
    images = [numbered(index) for index in range(30)]
    frames, damage = read(path, encode(*FORMATS[kind][:2], [images], stamps, bf="0"))
    assert [f.time_s for f in frames] == pytest.approx([(s - 9000) / FPS for s in stamps])
    assert damage is None


def test_a_clock_that_wraps_jumps_or_goes_back_runs_on(path):
    def part(start):
        return counting("mpegts", stamps=range(start, start + COUNT))

    frames, damage = read(path, part(2**33 * FPS // 90_000 - 30))
    assert (numbers_on_time(frames), damage) == (EVERY_FRAME, None)
    frames, damage = read(path, part(500) + part(0) + part(36_000))
    assert [frame.time_s * FPS for frame in frames] == pytest.approx(range(3 * COUNT))
    assert damage is None


@pytest.mark.parametrize("seed", range(20))
def test_times_rise_from_zero_whatever_the_timestamps(seed):
    chance = random.Random(seed)
    timeline, stamp_s, times_s = Timeline(FPS, seed % 2 == 0, zero_s=50), 50, []
    for _ in range(200):
        stamp_s += chance.choice([0.1, 0.1, 0.1, 0, -0.1, -40, 0.7, 4000])
        times_s.append(timeline.place(chance.choice([stamp_s, stamp_s, None])))
    assert times_s[0] >= 0
    assert min(np.diff(times_s)) > 0


@pytest.mark.parametrize("kind", ["H.264 MP4", "streamed MKV", "H.264 TS", "FLV", "H.264 AVI"])
def test_any_frame_can_be_asked_for_in_any_order(path, kind):
    container, codec, piped = FORMATS[kind]
    path.write_bytes(counting(container, codec, piped=piped, stamps=range(0, 5 * COUNT, 5)))
    with closing(VideoFile(path)) as video:
        for number in (3, 57, 4, 50, 50, 21, 0, 45):
            assert number_in(video.frame_at(number / 2 - 0.01).image) == number
        with pytest.raises(InputError, match="ends before 35"):
            video.frame_at(35)


@pytest.mark.parametrize("keyframes", ["1000", "50"])
def test_damage_during_a_blink_is_not_taken_for_closed_eyes(path, keyframes):
    """Either the keyframe at 5 s shows a second blink, or none ever shows that the eyes opened."""
    with closing(VideoFile(data("../cases/slides-out-asleep.mp4"))) as video:
        awake, asleep = (cv2.resize(video.frame_at(t).image, None, fx=0.5, fy=0.5) for t in (1, 8))
    even = np.s_[: len(awake) // 2 * 2, : awake.shape[1] // 2 * 2]
    images = [awake[even]] * 35 + ([asleep[even]] * 3 + [awake[even]] * 12) * 2 + [awake[even]] * 30
    video = encode("mp4", "libx264", [images], g=keyframes, bf="0")
    opening, *_, after = packet_places(video)[38:42]
    frames, damage = read(path, zeroed(video, opening, after - opening))
    assert values(watch(frames), "alert") == []
    assert "3.8" in str(damage)
    assert "sleep" in values(watch(Frame(i / FPS, asleep) for i in range(70)), "alert")


@pytest.mark.parametrize(
    ("container", "codec", "options", "states_rate"),
    [
        ("h264", "libx264", {}, True),
        ("hevc", "libx265", {}, True),
        ("hevc", "libx265", {"x265-params": "log-level=none:vui-timing-info=0"}, False),
        ("mjpeg", "mjpeg", {}, False),
        ("mpjpeg", "mjpeg", {}, False),
    ],
)
def test_a_raw_stream_takes_the_given_rate_or_its_own_or_asks(
    path, container, codec, options, states_rate
):
    frames, damage = read(path, counting(container, codec, **options), raw_fps=4)
    assert ([frame.time_s * 4 for frame in frames], damage) == (EVERY_FRAME, None)
    if states_rate:
        assert numbers_on_time(read(path)[0]) == EVERY_FRAME
    else:
        with pytest.raises(InputError, match=r"does not state its frame rate.*--fps"):
            read(path)


@pytest.mark.parametrize("pixels", ["yuv420p10le", "yuv444p", "gray", "gray10le", "gray16le"])
def test_any_depth_and_grey_become_8_bit_bgr(path, pixels):
    grey = cv2.cvtColor(portrait("smiling")[:128, :128, 1], cv2.COLOR_GRAY2BGR)
    ((_, image),), _ = read(path, encode("matroska", "ffv1", [[grey]], pixels=pixels))
    assert cv2.PSNR(image, grey) > 40


@pytest.mark.parametrize("bits", [10, 12, 14])
def test_a_recording_of_a_y16_camera_that_fills_only_the_low_bits_is_not_black(tmp_path, bits):
    grey = portrait("smiling")[:128, :128, 1]
    (raw := tmp_path / "frames").write_bytes((grey.astype("<u2") << bits - 8).tobytes() * 4)
    as_y16 = ("-f", "rawvideo", "-pixel_format", "gray16le", "-video_size", "128x128")
    ffmpeg(*as_y16, "-i", raw, "-c:v", "ffv1", video := tmp_path / "infrared.mkv")
    frames, _ = read(video)
    assert [cv2.PSNR(image[..., 0], grey) > 40 for _, image in frames] == [True] * 4


@pytest.mark.parametrize("turns", range(4))
@pytest.mark.parametrize("mirrored", [False, True])
@pytest.mark.parametrize("pixel_shape", [(1, 1), (2, 1), (1, 2)])
def test_turn_mirror_and_pixel_shape_are_undone_together(path, turns, mirrored, pixel_shape):
    upright = cv2.GaussianBlur(portrait("smiling")[40:168, 130:322], None, 2)
    stored = np.rot90(upright[:, ::-1] if mirrored else upright, turns)  # anticlockwise
    stored = cv2.resize(stored, None, fx=1 / pixel_shape[0], fy=1 / pixel_shape[1])
    video = encode("mp4", "libx264", [[stored]], sar="{}/{}".format(*pixel_shape))
    cos, sin = [(1, 0), (0, 1), (-1, 0), (0, -1)][turns]
    flip = -1 if mirrored else 1
    matrix = struct.pack(">5i", *(n << 16 for n in (flip * cos, sin, 0, flip * -sin, cos)))
    at = video.index(b"tkhd") + 44
    ((_, image),), _ = read(path, video[:at] + matrix + video[at + len(matrix) :])
    assert cv2.PSNR(image, upright) > 28


def test_cover_art_is_no_video_track(path, tmp_path, caplog):
    path.write_bytes(counting("matroska"))
    cv2.imwrite(str(cover := tmp_path / "cover.jpg"), portrait("smiling"))
    song, film = tmp_path / "song.m4a", tmp_path / "film.mp4"
    with_cover = (
        "-i",
        cover,
        "-map",
        0,
        "-map",
        1,
        "-c:v",
        "copy",
        "-disposition:1",
        "attached_pic",
    )
    ffmpeg("-f", "lavfi", "-i", "sine=d=1", *with_cover, song)
    ffmpeg("-i", path, *with_cover, film)
    assert (numbers_on_time(read(film)[0]), caplog.text) == (EVERY_FRAME, "")
    with pytest.raises(InputError, match="sound but no video"):
        read(song)


@pytest.mark.parametrize(
    "name", ["-a b.mp4", "%03d.jpg", "concat:a|b", "pipe:0", "é*[1]?#.ts", os.fsdecode(b"\xe9.mkv")]
)
def test_any_name_is_only_a_name(tmp_path, monkeypatch, name):
    monkeypatch.chdir(tmp_path)
    assert numbers_on_time(read(type(tmp_path)(name), whole("MKV"))[0]) == EVERY_FRAME


def test_a_playlist_opens_no_other_file_and_no_socket(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "other.ts").write_bytes(whole("H.264 TS"))
    with socket.create_server(("127.0.0.1", 0)) as server:
        server.setblocking(False)
        url = f"http://127.0.0.1:{server.getsockname()[1]}/other.ts"
        hls = "#EXTM3U\n#EXT-X-TARGETDURATION:6\n#EXTINF:6,\n{}\n#EXT-X-ENDLIST\n"
        texts = ("ffconcat version 1.0\nfile other.ts\n", hls.format("other.ts"), hls.format(url))
        for text in texts:
            for name, cause in {"list.mp4": "not a video", "list.m3u8": "is a playlist"}.items():
                with pytest.raises(InputError, match=cause):
                    read(tmp_path / name, text.encode())
        with pytest.raises(BlockingIOError):
            server.accept()


def test_a_pipe_is_read(path):
    os.mkfifo(path)
    threading.Thread(target=path.write_bytes, args=[whole("H.264 TS")], daemon=True).start()
    frames, damage = read(path)
    assert (numbers_on_time(frames), damage) == (EVERY_FRAME, None)


@pytest.fixture(scope="module")
def dashcam(tmp_path_factory):
    """The road's track has a pedestrian who passes closer than the driver sits."""
    driver = cv2.resize(portrait("smiling")[:360, :448], (224, 180))
    pedestrian = cv2.resize(portrait("formal")[90:370, 90:438], (224, 180))
    road = [pedestrian] * 5 + [np.full_like(driver, 90)] * 15
    path = tmp_path_factory.mktemp("dashcam") / "happy/d1_1.mp4"
    path.parent.mkdir()
    path.write_bytes(encode("mp4", "libx264", [road, [driver] * 20]))
    return path


def test_the_track_with_the_driver_is_chosen_and_named(dashcam, caplog):
    assert read(dashcam)[0][-1].image.std() > 10
    assert "video track 2 of 2" in caplog.text
    assert read(dashcam, track=1)[0][-1].image.std() < 2
    with pytest.raises(InputError, match="no video track 3, only 2"):
        VideoFile(dashcam, CameraSettings(track=3))


def test_evaluate_reads_the_chosen_track(dashcam):
    done = command("evaluate", dashcam.parents[1])
    assert (done.stderr.count("video track 2 of 2"), "no face" in done.stderr) == (1, False)
    assert "no face" in command("evaluate", dashcam.parents[1], "--track", 1).stderr


@pytest.mark.parametrize(
    ("name", "flags", "said"),
    [
        ("damaged.mp4", (), "s of frames were lost"),
        ("raw-10fps.h264", ("--fps", 10), ""),
        ("wide-pixels.mp4", (), ""),
        ("cabin-on-second-track.mp4", (), "video track 2 of 2"),
    ],
)
def test_a_real_yawn_is_found_in_an_awkward_file(name, flags, said):
    source = data(f"../cases/{name}")
    done = command("run", "--source", source, "--no-emotion", *flags, ok=name != "damaged.mp4")
    assert "yawn starts" in done.stdout
    assert "14.2 s  status   stopped" in done.stdout
    assert said in done.stderr


def test_record_and_doctor_go_on_past_damage_and_mention_it(tmp_path):
    (source := tmp_path / "a.ts").write_bytes(zeroed(whole("H.264 TS"), 60_000, 20_000))
    clip = ("--label", "neutral", "--subject", "a", "--seconds", 9, "--out", tmp_path)
    done = command("record", "--source", source, *clip)
    assert "a.ts is damaged" in done.stderr
    assert "Wrote" in done.stdout
    done = command("doctor", "--source", source, "--state-dir", tmp_path, ok=False)
    assert "10 frames a second" in done.stdout


def test_evaluate_scores_the_rest_of_a_damaged_clip(tmp_path):
    (tmp_path / "a.ts").write_bytes(zeroed(whole("H.264 TS"), 60_000, 20_000))
    (tmp_path / "b.mjpeg").write_bytes(counting("mjpeg", "mjpeg"))
    (table := tmp_path / "spans.csv").write_text(
        "video,start,end,label,subject\na.ts,0,1,none,a\nb.mjpeg,0,1,none,b\n"
    )
    (result,) = json_lines("evaluate", table, "--fps", 5)
    (problem,) = result["problems"]
    assert "a.ts is damaged" in problem
    assert result["scored_s"] == pytest.approx(12 + len(read(tmp_path / "a.ts")[0]) / FPS)
    assert "--fps" in refusal("evaluate", table, "--only", "mjpeg")


@pytest.mark.parametrize("suffix", [".webm", ".avi"])
def test_a_written_video_keeps_its_colours_and_timing(tmp_path, suffix):
    picture, times_s = portrait("smiling")[:240, :320], [7.0, 7.1, 7.2, 7.9, 8.0]
    path = tmp_path / os.fsdecode(b"%d \xe9" + suffix.encode())
    write_video(path, (Frame(time_s, picture) for time_s in times_s), FPS)
    frames, damage = read(path)
    expected = [0, 1, 2, 9, 10] if suffix == ".webm" else range(11)
    assert ([frame.time_s * FPS for frame in frames], damage) == (pytest.approx(expected), None)
    assert min(cv2.PSNR(frame.image, picture) for frame in frames) > 31
    with av.open(io.BytesIO(path.read_bytes())) as container:
        assert container.duration == pytest.approx(1.1 * av.time_base)


def test_the_service_does_not_load_pyav_until_it_reads_a_file():
    imports = "import sys, edge_fer.cli, edge_fer.service.daemon, edge_fer.sources.choose"
    command("-c", f"{imports}; sys.exit('av' in sys.modules)", start=[sys.executable])
