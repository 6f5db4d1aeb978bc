import io

import av
import numpy as np
import pyarrow as pa
import pytest
from PIL import Image

from gamerec_platform.model.settings import ContributionSettings, EmbeddingSettings
from gamerec_platform.steps.contribution import contributions
from gamerec_platform.steps.embedding.model import load_model
from tests.embedded import cluster, session, unit
from tests.recorder.media import REPEATABLE
from tests.recorder.takes import play

pytestmark = pytest.mark.slow


def duplicates(*sessions):
    rows = contributions("b", pa.concat_tables(sessions), ContributionSettings())["near_duplicates"].to_pylist()
    return {(row["session_id"], row["other_session_id"]): row for row in rows}


def evenly(length, count):
    return (2 * np.arange(count) + 1) * length // (2 * count)


def recoded(frames, width, height):
    file = io.BytesIO()
    with av.open(file, "w", "mp4") as video:
        stream = video.add_stream("libx264", 30, {"crf": "26", "threads": "1"} | REPEATABLE, width=width, height=height)
        for frame in [*(av.VideoFrame.from_ndarray(frame, "rgb24") for frame in frames), None]:
            video.mux(stream.encode(frame))
    with av.open(io.BytesIO(file.getvalue())) as video:
        return [frame.to_ndarray(format="rgb24") for frame in video.decode(video=0)]


def test_a_smaller_trimmed_copy_of_real_footage_is_found_and_another_play_is_not():
    def embedded(name, footage):
        frames = evenly(len(footage), 16)
        rgb = load_model(EmbeddingSettings()).embed_images([Image.fromarray(footage[frame]) for frame in frames])
        return session(name, "One level", rgb, frames=frames)

    original, other = (play("map05", 400, seed).rgb for seed in (1, 2))
    copy = recoded(original[12:-5], 256, 144)
    found = duplicates(embedded("original", original), embedded("copy", copy), embedded("other", other))
    assert list(found) == [("copy", "original")]


def wander(seed, length=6000):
    """An embedding for every frame, moving to a new view of one level every 100 frames."""
    views = cluster(seed, length // 100 + 1, centre=0, width=256)
    view, progress = np.divmod(np.arange(length), 100)
    return unit(views[view] + (views[view + 1] - views[view]) * progress[:, None] / 100)


def sampled(name, footage, title="One level", count=60):
    frames = evenly(len(footage), count)
    return session(name, title, footage[frames], frames=frames)


def test_an_exact_copy_matches_in_full_under_any_title():
    found = duplicates(sampled("a", wander(1)), sampled("b", wander(1), "Another title"), sampled("c", wander(2)))
    assert list(found) == [("a", "b")]
    assert (found["a", "b"]["matched_share"], found["a", "b"]["similarity"]) == pytest.approx((1, 1), abs=1e-5)


@pytest.mark.parametrize("cut", [slice(50, None), slice(330, -470), slice(None, 3000), slice(None, None, 2)], ids=str)
def test_a_copy_is_found_when_trimmed_or_at_half_the_frame_rate(cut):
    assert list(duplicates(sampled("a", wander(1)), sampled("b", wander(1)[cut]))) == [("a", "b")]


def test_a_shared_opening_or_the_same_places_in_another_order_is_no_copy():
    opening = np.concatenate([wander(1)[:500], wander(2)[500:]])
    assert not duplicates(sampled("a", wander(1)), sampled("opening", opening), sampled("back", wander(1)[::-1]))


def test_idle_sessions_match_only_on_the_same_picture():
    seeds = {"a": 0, "b": 0, "c": 1}
    idle = [session(name, "One level", cluster(seed, 1, centre=0).repeat(16, axis=0)) for name, seed in seeds.items()]
    assert list(duplicates(*idle)) == [("a", "b")]
