"""A restriction, a repair and a salvage hold until something lifts them by name."""

import json
import shutil
from datetime import date, timedelta

import numpy as np
import pytest

from gamerec_platform import ClipDataset
from tests.commands import files_holding, gamerec, query, verdicts
from tests.panning import panning
from tests.recorder.engine_layout import engine
from tests.recorder.screen_layouts import clip
from tests.safety.sessions import SMALL, clips_in, exported, run, settings, sound

BLANK = "titles.Tiles.blank = [[0, 0, 1, 0.5]]\n"


@pytest.fixture
def place(tmp_path):
    """Two deliveries of one session each, beside the place for a home."""
    sound(tmp_path / "secret", "hush", 1)
    sound(tmp_path / "other", "open", 2)
    return tmp_path


def terms(place, line, folder="secret", name="secret"):
    return settings(place / "terms.toml", f'[deliveries.{name}]\npath = "{folder}"\nsupplier = "Acme"\n{line}\n')


def publish(place, *flags, status):
    return gamerec("publish", *SMALL, *flags, "--home", place / "home", "--out", place / "public", status=status)


def top_halves_are_black(folder):
    return {item["session_id"]: item["pictures"][:, :, :16].max().item() < 12 for item in ClipDataset(folder, None)}


def test_a_session_stays_out_of_publications_until_its_delivery_says_true(place):
    home = place / "home"
    run(home, place / "secret", "--config", terms(place, "redistributable = false"))
    run(home, place / "other")
    assert "not redistributable: hush" in publish(place, status=2).err
    card_only = settings(place / "card.toml", '[card]\nname = "Ours"')
    assert "not redistributable: hush" in publish(place, "--config", card_only, status=2).err

    run(home, (place / "secret").rename(place / "renamed"))
    assert "not redistributable: hush" in publish(place, status=2).err
    assert query(home, "select supplier, redistributable from sessions where session_id = 'hush'") == [("Acme", False)]
    for silent_or_another in (terms(place, "", "renamed"), terms(place, "redistributable = true", ".", "everything")):
        run(home, "--config", silent_or_another)
        assert "not redistributable: hush" in publish(place, status=2).err
    assert exported(home, place / "ours").keys() == {"hush", "open"}

    run(home, "--config", terms(place, "redistributable = true", "renamed"))
    run(home, place / "other")
    publish(place, status=0)
    assert clips_in(place / "public").keys() == {"hush", "open"}


def test_a_session_stays_untrainable_and_so_does_a_later_one_of_its_delivery(place):
    home = place / "home"
    run(home, place / "secret", "--config", terms(place, "trainable = false"))
    sound(place / "secret", "later", 3)
    run(home, place / "secret", place / "other")
    assert exported(home, place / "first").keys() == {"open"}
    run(home, "--config", terms(place, "trainable = true"))
    assert exported(home, place / "second").keys() == {"hush", "later", "open"}


def test_a_restriction_that_only_an_export_was_told_of_holds_for_the_next(place):
    run(home := place / "home", place / "secret", place / "other")
    assert exported(home, place / "first", "--config", terms(place, "trainable = false")).keys() == {"open"}
    assert exported(home, place / "second").keys() == {"open"}


def test_a_video_keeps_its_restriction_under_the_new_id_that_a_renamed_folder_gives_it(place):
    home, flags = place / "home", ("--layout", "video")
    run(home, place / "secret", *flags, "--config", terms(place, "trainable = false"))
    run(home, (place / "secret/hush").rename(place / "moved"), *flags)
    assert query(home, "select session_id, trainable from sessions order by 1") == [
        ("hush.clip", False),
        ("moved.clip", False),
    ]


def test_a_titles_rectangles_stay_until_its_table_lifts_them(place):
    home = place / "home"
    run(home, place / "secret", "--config", settings(place / "blank.toml", BLANK))
    run(home, place / "other")
    publish(place, status=0)
    assert top_halves_are_black(place / "public") == {"hush": True, "open": True}
    publish(place, "--config", settings(place / "lift.toml", "titles.Tiles.blank = []"), status=0)
    assert top_halves_are_black(place / "public") == {"hush": False, "open": False}


def test_nothing_leaves_after_its_last_day_even_from_a_frozen_release(place):
    home, today = place / "home", date.today()
    run(home, place / "secret", place / "other", "--config", terms(place, f"delete_by = {today + timedelta(1)}"))
    gamerec("release", "freeze", "default", "--home", home, status=0)
    assert exported(home, place / "in time").keys() == {"hush", "open"}

    run(home, "--config", terms(place, f"delete_by = {today - timedelta(29)}"))
    run(home, place / "other")
    assert exported(home, place / "late").keys() == {"open"}
    assert json.loads((place / "late/manifest.json").read_text())["left_out"] == {"past delete_by": 1}
    publish(place, status=0)
    assert clips_in(place / "public").keys() == {"open"}
    assert "The delivery secret was due to be deleted" in gamerec("status", "--home", home).out

    later = terms(place, f"delete_by = {today + timedelta(30)}")
    assert exported(home, place / "extended", "--config", later).keys() == {"hush", "open"}


def test_a_repair_and_a_salvage_hold_until_they_are_lifted_by_name(tmp_path):
    home, delivery = tmp_path / "home", tmp_path / "delivery"
    sound(delivery, "late", 3, input_lag=6)
    slipping = panning("slips", seed=4, frames=600)
    slipping.mouse[210:420] = np.roll(slipping.mouse, 6, axis=0)[210:420]
    clip(delivery, slipping, crf=20)
    assert "`gamerec run --repair` undoes" in run(home, delivery).err
    assert verdicts(home) == {"late": "withheld", "slips": "withheld"}

    shutil.move(delivery, away := tmp_path / "away")  # A repair needs nothing but the home.
    assert "--repair" not in run(home, "--repair").err
    assert verdicts(home) == {"late": "certified", "slips": "withheld"}
    shutil.move(away, delivery)
    run(home, delivery, "--salvage")
    for sources in ([delivery], []):
        run(home, *sources)
        assert verdicts(home) == {"late": "certified", "slips": "partial"}

    run(home, delivery / "late", "--no-repair")
    assert verdicts(home) == {"late": "withheld", "slips": "partial"}
    run(home, "--no-salvage")
    assert verdicts(home) == {"late": "withheld", "slips": "withheld"}


@pytest.mark.parametrize("folder", ["secret", "secret/hush"])
def test_a_restriction_outlasts_a_takedown_and_keeps_the_sessions_route_off_the_card(tmp_path, folder):
    (tmp_path / "secret").mkdir()
    shutil.move(engine(tmp_path / "made", panning("hush"), crf=20), tmp_path / "secret/hush")
    run(home := tmp_path / "home", tmp_path / "secret", "--config", terms(tmp_path, "redistributable = false", folder))
    run(home, tmp_path / "secret")
    gamerec("remove", "hush", "--home", home, status=0)
    assert files_holding(home, "hush") == []
    run(home, tmp_path / "secret", "--restore", "hush")
    assert "not redistributable: hush" in publish(tmp_path, status=2).err

    def card():
        gamerec("card", "--home", home, status=0)
        return ((home / "cards/default" / name).read_text("utf-8") for name in ("README.md", "figures/routes.csv"))

    readme, route = card()
    assert "Not to be passed on" in readme and "hush" not in route
    run(home, "--config", terms(tmp_path, "redistributable = true", folder))
    gamerec("label", "hush", "--from", 1, "--exclude", "--home", home, status=0)
    readme, route = card()
    assert "Not to be passed on" not in readme and route.count("hush") == 30
