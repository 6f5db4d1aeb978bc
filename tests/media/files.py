"""Video files as phones, editors and bad disks leave them."""

import io
from fractions import Fraction

import av
import numpy as np

X264 = {"crf": "18", "preset": "veryfast", "threads": "1"}


def encode(path, pictures, fps=30, keyframe_every=15, turn=None, codec="libx264", pixel_format="yuv420p", **options):
    """`turn` is the display matrix: degrees anticlockwise, and whether it mirrors."""
    with av.open(path, "w") as video:
        stream = video.add_stream(codec, Fraction(fps), options=X264 | {"g": str(keyframe_every)} | options)
        stream.height, stream.width = pictures.shape[1:3]
        stream.pix_fmt = pixel_format
        if turn:
            stream.set_display_rotation(turn[0], hflip=turn[1])
        for picture in pictures:
            video.mux(stream.encode(av.VideoFrame.from_ndarray(np.ascontiguousarray(picture), "rgb24")))
        video.mux(stream.encode())
    return path


def store_turned(path, pictures, degrees, mirrored=False):
    stored = np.rot90(pictures[:, :, ::-1] if mirrored else pictures, -degrees // 90, axes=(1, 2))
    return encode(path, stored, turn=(degrees, mirrored))


def remux(path, change, target=None):
    """`change` takes the list of packets, and gives those to write."""
    with av.open(io.BytesIO(path.read_bytes())) as old, av.open(target or path, "w") as new:
        stream = new.add_stream_from_template(old.streams.video[0])
        for packet in change([packet for packet in old.demux(video=0) if packet.size]):
            packet.stream = stream
            new.mux(packet)
    return target or path


def hide_start(path, frames, fps=30):
    """With an edit list, as a cut without re-encoding does."""

    def earlier(packets):
        for packet in packets:
            ticks = round(frames / fps / packet.time_base)
            packet.pts, packet.dts = packet.pts - ticks, packet.dts - ticks
        return packets

    return remux(path, earlier)


def spoil(path, *frames, fps=30, is_lost=False):
    """Overwrite the middle of these frames' packets, or their header, without which no picture comes."""
    data = bytearray(path.read_bytes())
    with av.open(path) as video:
        for packet in video.demux(video=0):
            if packet.size and round(packet.pts * packet.time_base * fps) in frames:
                start, end = (0, 8) if is_lost else (packet.size // 3, packet.size)
                data[packet.pos + start : packet.pos + end] = b"\xff" * (end - start) if is_lost else bytes(end - start)
    path.write_bytes(data)
    return path


def joined(path, *parts):
    """One transport stream of several runs of pictures, each at its own size."""
    with av.open(path, "w") as video:
        stream, start = None, 0
        for number, pictures in enumerate(parts):
            with av.open(encode(path.with_name(f".{number}.ts"), pictures, bf="0")) as part:
                stream = stream or video.add_stream_from_template(part.streams.video[0])
                for count, packet in enumerate(packet for packet in part.demux(video=0) if packet.size):
                    packet.pts = packet.dts = (start + count) * 3000
                    packet.stream = stream
                    video.mux(packet)
            start += len(pictures)
    return path
