"""Small videos made with PyAV, in which every frame shows its own number."""

import io
from contextlib import closing
from fractions import Fraction
from functools import cache

import av
import numpy as np

from edge_fer.errors import DamageError
from edge_fer.sources.camera import CameraSettings
from edge_fer.sources.video import VideoFile

FPS, COUNT = 10, 60
_TEXTURE = np.random.default_rng(0).integers(0, 255, (64, 96 + COUNT * 3, 3), np.uint8)
_CODEC_OPTIONS = {
    "libx264": {"preset": "superfast", "crf": "12", "sc_threshold": "0"},
    "libx265": {"preset": "ultrafast", "crf": "12", "x265-params": "log-level=none:pools=none"},
    "libvpx": {"deadline": "realtime", "b": "1M"},
    "mpeg2video": {"qmax": "3"},
    "mjpeg": {"qmax": "3"},
}


class _Pipe(io.BytesIO):
    def seekable(self):
        return False


def numbered(index):
    image = _TEXTURE[:, 3 * index : 3 * index + 96].copy()
    image[:16] = np.repeat([255 * (index >> bit & 1) for bit in range(6)], 16)[:, None]
    return image


def number_in(image):
    return sum(int(image[8, 16 * bit + 8].mean() > 128) << bit for bit in range(6))


def encode(container, codec, tracks, stamps=None, piped=False, pixels=None, muxer=(), **options):
    """`tracks` has a list of pictures for each track, and `stamps` are in frames."""
    file = _Pipe() if piped else io.BytesIO()
    with av.open(file, "w", format=container, container_options=dict(muxer)) as output:
        options = {"g": str(FPS)} | _CODEC_OPTIONS.get(codec, {}) | options
        streams = [output.add_stream(codec, FPS, options=options) for _ in tracks]
        for stream, images in zip(streams, tracks, strict=True):
            context = stream.codec_context
            context.height, context.width = images[0].shape[:2]
            context.pix_fmt = pixels or ("yuvj420p" if codec == "mjpeg" else "yuv420p")
            context.thread_count = 1
        for index, images in enumerate(zip(*tracks, strict=True)):
            for stream, image in zip(streams, images, strict=True):
                frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(image), "bgr24")
                frame.pts, frame.time_base = stamps[index] if stamps else index, Fraction(1, FPS)
                output.mux(stream.encode(frame))
        for stream in streams:
            output.mux(stream.encode(None))
    return file.getvalue()


@cache
def counting(container, codec="libx264", **options):
    """Six seconds, with a keyframe each second."""
    if container == "mp4":  # As a camera that must survive a power cut writes it.
        options["muxer"] = {"movflags": "frag_keyframe+empty_moov+delay_moov"}
    return encode(container, codec, [[numbered(index) for index in range(COUNT)]], **options)


def zeroed(data, start, length):
    return data[:start] + bytes(length) + data[start + length :]


def packet_places(data):
    """Where each frame's packet starts in the file, by the frame's number."""
    with av.open(io.BytesIO(data)) as container:
        packets = [packet for packet in container.demux(video=0) if packet.size]
        return [packet.pos for packet in sorted(packets, key=lambda packet: packet.pts)]


def read(path, data=None, **camera):
    """The frames, and the DamageError that followed them, if any."""
    if data is not None:
        path.write_bytes(data)
    frames = []
    with closing(VideoFile(path, CameraSettings(**camera))) as video:
        try:
            for frame in video:
                frames.append(frame)
        except DamageError as error:
            return frames, error
    return frames, None
