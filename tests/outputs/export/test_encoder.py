import av
import pytest

from gamerec_platform.outputs.export import encoder
from tests.panning import panning


@pytest.mark.parametrize("size", [(80, 48), (202, 114), (320, 180)])
def test_the_bytes_do_not_depend_on_the_processor_s_instructions(size, tmp_path, monkeypatch):
    frames = [av.VideoFrame.from_ndarray(pixels, "rgb24") for pixels in panning("pan", "Pan", 1, 60, 30).rgb]
    encoder.write_video(tmp_path / "fast.mp4", map(encoder.converter(size), frames), size, 30)
    monkeypatch.setattr(encoder, "X264_PARAMS", encoder.X264_PARAMS + ":asm=0")
    encoder.write_video(tmp_path / "plain.mp4", map(encoder.converter(size), frames), size, 30)
    assert (tmp_path / "fast.mp4").read_bytes() == (tmp_path / "plain.mp4").read_bytes()
