"""The LeRobot files hold what the WebDataset shards hold. `test_lerobot_loader.py` has the real loader read them."""

import json

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from gamerec_platform.media.images import decode_image
from gamerec_platform.outputs.export import write as session
from gamerec_platform.outputs.export.lerobot.features import Statistics
from gamerec_platform.outputs.export.lerobot.parts import FOLDERS, MASKS
from tests.outputs.export.burned import numbers_in
from tests.outputs.export.exporting import export
from tests.outputs.export.reading import decode, expected_action, samples

VIDEO = "videos/observation.images.screen"


def read(out):
    info = json.loads((out / "meta/info.json").read_text())
    rows = pa.concat_tables(map(pq.read_table, sorted(out.glob("data/*/*.parquet"))))
    return info, pq.read_table(out / "meta/episodes").to_pylist(), rows


def assert_pictures_match_rows(out):
    info, episodes, rows = read(out)
    assert rows["index"].to_pylist() == list(range(info["total_frames"]))
    for number, episode in enumerate(episodes):
        own = rows[episode["dataset_from_index"] : episode["dataset_to_index"]]
        assert set(own["episode_index"].to_pylist()) == {number}
        chunk, file = episode[f"{VIDEO}/chunk_index"], episode[f"{VIDEO}/file_index"]
        path = info["video_path"].format(video_key="observation.images.screen", chunk_index=chunk, file_index=file)
        places = np.rint((episode[f"{VIDEO}/from_timestamp"] + own["timestamp"].to_numpy()) * info["fps"]).astype(int)
        assert numbers_in(decode(out / path)[places]) == own["source_frame"].to_pylist()


@pytest.mark.parametrize("split", FOLDERS)
def test_each_split_is_a_dataset_that_holds_the_same_as_its_shards(episodes, shards, split):
    clips = [clip for clip in samples(shards) if clip.about["split"] == split]
    clips = {(clip.about["session_id"], clip.about["first_frame"]): clip for clip in clips}
    if not clips:
        assert not (episodes / FOLDERS[split] / "meta").exists()
        return
    info, listed, rows = read(episodes / FOLDERS[split])
    assert len(listed) == len(clips) == info["total_episodes"]
    for episode in listed:
        clip = clips[episode["session_id"], episode["first_frame"]]
        own = rows[episode["dataset_from_index"] : episode["dataset_to_index"]].to_pydict()
        assert own["source_frame"] == clip.rows["frame"]
        assert np.isfinite(own["action"]).all() and np.isfinite(own["observation.state"]).all()
        action, state = (np.where(own[mask], own[name], np.nan) for name, mask in MASKS.items())
        np.testing.assert_array_equal(action, expected_action(clip.rows, info["features"]["action"]["names"]))
        np.testing.assert_allclose(state[:, 3], np.array(clip.rows["yaw_deg"], float), 1e-6)
        codes = np.stack([decode_image(image["bytes"]) for image in own["observation.images.depth"]])
        assert (codes == (clip.codes if episode["has_depth"] else 1023)).all()
        assert np.isnan(own["depth_constants"]).all() == (clip.codes is None)
        start, end = map(int, info["splits"][clip.about["split"]].split(":"))
        assert start <= episode["episode_index"] < end


def test_a_long_session_is_spread_over_several_files(audited, tmp_path, monkeypatch):
    monkeypatch.setattr(session, "PART_S", 2)
    export(audited.home, tmp_path, format="lerobot", fps=4)
    assert max(episode[f"{VIDEO}/file_index"] for episode in read(tmp_path)[1]) >= 4
    assert_pictures_match_rows(tmp_path)


def test_statistics_skip_what_is_absent():
    values = np.random.default_rng(0).normal(5, 2, (90, 3))
    values[:40, 1] = values[:, 2] = np.nan
    statistics = Statistics()
    for part in np.split(values, [10, 60]):
        statistics.add(part)
    summary, known = statistics.summary(), values[:, :2]
    assert summary["mean"] == pytest.approx([*np.nanmean(known, axis=0), 0])
    assert summary["std"] == pytest.approx([*np.nanstd(known, axis=0), 1])
    assert summary["min"] == pytest.approx([*np.nanmin(known, axis=0), 0])
    assert summary["q99"] == pytest.approx([*np.nanquantile(known, 0.99, axis=0), 1])


def test_quantiles_of_many_rows_are_near_the_true_ones_and_a_rare_key_keeps_its_range():
    values, statistics = np.random.default_rng(0).normal(size=(100_000, 2)), Statistics()
    values[:, 1] = np.arange(len(values)) == 77
    for part in np.array_split(values, 23):
        statistics.add(part)
    summary = statistics.summary()
    assert (summary["q01"], summary["q99"]) == (pytest.approx([-2.33, 0], abs=0.1), pytest.approx([2.33, 1], abs=0.1))
