import csv
import hashlib
import json
import re
from collections import Counter

import mlcroissant
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import pytest
from huggingface_hub import DatasetCard

from gamerec_platform.catalog.building import build_catalog
from gamerec_platform.model.errors import UsageError
from gamerec_platform.model.settings import MotionSettings, Settings
from gamerec_platform.outputs.card.folder import write_card
from tests.outputs.card.reading import files_of, table_rows
from tests.simulated import NEW, OLD, images_of


@pytest.fixture
def readme(card_folder):
    return (card_folder / "README.md").read_text("utf-8")


def test_the_headline_numbers_are_those_of_the_parquet(card_sources, card_folder, readme):
    def read(name):
        return pa.concat_tables(map(pq.read_table, card_sources[name]))

    frames, windows = read("frames").to_pydict(), read("motion_windows").to_pydict()
    recordings = {row["session_id"]: row for row in card_sources["recordings"].to_pylist()}
    audits = {row["session_id"]: row for row in card_sources["audits"].to_pylist()}
    seconds = Counter()
    for session_id, duration_s in zip(frames["session_id"], frames["duration_s"], strict=True):
        seconds[session_id] += duration_s

    def length(chosen):
        return f"{sum(total for session_id, total in seconds.items() if chosen(audits[session_id])):.1f} s"

    rows = table_rows(readme)
    summary = {row[0]: row[1] for row in reversed(rows)}
    assert summary["Titles"] == str(len({recordings[session_id]["title"] for session_id in seconds}))
    assert (summary["Sessions"], summary["Sessions excluded"]) == (str(len(seconds)), str(len(audits) - len(seconds)))
    assert summary["Frames"] == f"{len(frames['frame']):,}"
    assert summary["Size"] == f"{sum(recordings[session_id]['size_bytes'] for session_id in seconds) / 1e9:.1f} GB"
    assert summary["Length"] == length(lambda audit: True)
    assert summary["Certified as delivered"] == length(lambda a: a["sync_status"] == "certified" and not a["repaired"])
    assert summary["Certified after a repair"] == length(lambda audit: audit["repaired"])
    assert summary["Unverified"] == length(lambda audit: audit["sync_status"] == "unverified")
    assert summary["Game events"] == str(len(read("game_events")))

    speeds = np.array(windows["speed"])[[audits[session_id]["pose_is_metric"] for session_id in windows["session_id"]]]
    rates = windows["angular_rate_dps"]
    motion = [NEW, str(len(rates)), str(len(speeds)), f"{np.median(speeds):.2f}", f"{np.median(rates):.1f}"]
    assert motion in [row[:5] for row in rows]

    with (card_folder / "figures/hours_by_title.csv").open(newline="") as file:
        drawn = {row["session_id"]: 3600 * float(row["hours"]) for row in csv.DictReader(file)}
    assert drawn == pytest.approx(dict(seconds))


def test_a_second_catalog_gives_the_same_card_byte_for_byte(card_sources, card_folder, tmp_path):
    """Although it also holds another release, and gets its sources in another order."""
    sources = {name: given[::-1] for name, given in card_sources.items()}
    for name in ("releases", "release_members", "title_contributions", "coverage_maps", "coverage_points"):
        copied = sources[name].filter(pc.field("release") == OLD)
        copied = copied.set_column(0, "release", pa.repeat("another", len(copied)))
        sources[name] = pa.concat_tables([sources[name], copied])
    build_catalog(tmp_path / "catalog.duckdb", sources, MotionSettings())
    write_card(tmp_path / "catalog.duckdb", tmp_path / "card", NEW, OLD, Settings(), images_of(sources), None)
    first, second = files_of(card_folder), files_of(tmp_path / "card")
    assert first.keys() == second.keys()
    assert [name for name in first if first[name] != second[name]] == []


def test_every_file_is_linked_and_every_link_leads_to_a_file(card_folder, readme):
    assert set(re.findall(r"\]\((.*?)\)", readme)) == files_of(card_folder).keys() - {"README.md", ".gamerec-card"}
    assert "Not computed" not in readme
    assert not re.search(r"\bNone\b|\bnan\b|\{\{|[^\s#]#{2,} ", readme)


def test_the_hub_reads_the_front_matter(card_folder, readme):
    data = DatasetCard(readme).data
    assert (data.pretty_name, data.license) == (f"Gameplay recordings ({NEW})", "unknown")
    paths = [config["data_files"][0]["path"] for config in data["configs"]]
    assert [pq.read_metadata(card_folder / path).num_rows for path in paths] == [7, 21]


def test_mlcroissant_reads_both_tables(card_folder):
    path = card_folder / "metadata/croissant.json"
    dataset = mlcroissant.Dataset(path)
    for name in ("sessions", "files"):
        expected = pq.read_table(path.with_name(f"{name}.parquet"))
        records = list(dataset.records(name))
        assert [record[f"{name}/session_id"].decode() for record in records] == expected["session_id"].to_pylist()
        assert [record[f"{name}/size_bytes"] for record in records] == expected["size_bytes"].to_pylist()
    for file in json.loads(path.read_text("utf-8"))["distribution"]:
        assert file["sha256"] == hashlib.sha256(path.with_name(file["contentUrl"]).read_bytes()).hexdigest()


@pytest.mark.parametrize(
    "text",
    [
        "**Not all of this may be trained on.**",
        "**Delete by 2031-06-30:** 1 session from Supplier B.",
        "| State fields | stamina | – |",
        "| depth | 3 frames late (50 ms) |",
        "| basalt-expedition-007/video.mp4: no moov atom |",
        "**Depth.** Absent from Cinder Keep.",
        "has no known scale, in Basalt Expedition: The Long Way North.",
        "| water (thin) | 0 |",
    ],
)
def test_the_card_says(readme, text):
    assert text in readme


@pytest.mark.parametrize(
    ("release", "against", "message"),
    [("v3", None, "no release 'v3'; the catalog has v1, v2"), (NEW, "v0", "no release 'v0'"), (NEW, NEW, "itself")],
)
def test_a_wrong_release_writes_nothing(card_catalog, card_sources, tmp_path, release, against, message):
    with pytest.raises(UsageError, match=message):
        write_card(card_catalog, tmp_path / "card", release, against, Settings(), images_of(card_sources), None)
    assert not (tmp_path / "card").exists()
