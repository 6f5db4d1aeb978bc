"""What is too large or too deep is refused at once, by name, and the rest goes on."""

import os
import time

import pytest

from gamerec_platform.layouts.reading.lines import read_lines
from gamerec_platform.model.errors import ContentError, UsageError
from gamerec_platform.model.settings import load_settings
from gamerec_platform.steps.release.references import read_trajectory
from gamerec_platform.store.location import LocalLocation
from gamerec_platform.store.source_reader import SourceReader
from tests.commands import gamerec

HUGE = 8 << 30
AT_ONCE_S = 5
TOO_LARGE, TOO_DEEP = "larger than 1 MiB", "nests more than 64 levels"


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("#" * (1 << 20) + "\n", TOO_LARGE),
        ("a = " + "[" * 100_000, TOO_DEEP),
        ("a = " + "{b = " * 65 + "1" + "}" * 65, TOO_DEEP),
        ("a" + ".a" * 5000 + " = 1", TOO_DEEP),
        ("[" + '"a".' * 5000 + "a]", TOO_DEEP),
        ("a = " + "9" * 100_000, "not valid TOML"),
        ("a = " + '"' * 500_001, "not valid TOML"),
        ("a" * 500_000 + " = 1", "unknown key"),
    ],
    ids=range(8),
)
@pytest.mark.parametrize("flag", ["--config", "--require"])
def test_a_toml_file_beyond_the_limits(text, cause, flag, tmp_path):
    (file := tmp_path / "odd.toml").write_text(text)
    said = gamerec("audit", tmp_path, flag, file, status=2).err
    assert str(file) in said and cause in said and len(said) < 3000


def test_brackets_and_dots_in_strings_and_comments_do_not_count(tmp_path):
    noise = "[{." * 100
    aliases = f"""["1\\"{noise}", '2{noise}\\', \"\"\"3"\n{noise}\"\"\"\", '''4'\n{noise}''']"""
    (file := tmp_path / "fine.toml").write_text(f"# it's {noise}\n[titles.a]\naliases = {aliases}")
    assert len(load_settings(file).titles["a"].aliases) == 4


@pytest.mark.parametrize(
    ("read", "cause"),
    [
        (load_settings, TOO_LARGE),
        (read_trajectory, "line 1: is longer than 1 MiB"),
        (lambda file: list(read_lines(SourceReader(LocalLocation(file), HUGE), file.name)), "line 1: is longer"),
    ],
)
def test_a_huge_line_is_refused_unread(read, cause, tmp_path):
    (file := tmp_path / "huge.txt").touch()
    os.truncate(file, HUGE)
    began = time.process_time()
    with pytest.raises((UsageError, ContentError), match=f"huge.txt.*{cause}"):
        read(file)
    assert time.process_time() - began < AT_ONCE_S


def dig(folder, name, depth):
    """One step at a time, since the whole path may be longer than the system takes."""
    descriptor = os.open(folder, os.O_RDONLY)
    for _ in range(depth):
        os.mkdir(name, dir_fd=descriptor)
        above, descriptor = descriptor, os.open(name, os.O_RDONLY, dir_fd=descriptor)
        os.close(above)
    os.close(descriptor)


def test_folders_that_lie_too_deep_are_named_and_the_sessions_go_on(delivery):
    dig(delivery, "d", 400)
    dig(delivery / "deep", "long" * 60, 20)
    (delivery / "flat").rename(delivery.joinpath(*"d" * 99, "flat"))
    (delivery / "late").rename(delivery.joinpath(*"d" * 100, "late"))
    outcome = gamerec("audit", delivery, "--json", "--quick", status=0)
    assert [report["session_id"] for report in outcome.json_lines()] == ["deep", "flat"]
    assert f"{delivery}{'/d' * 100}/late is left out: it lies more than 100 folders deep" in outcome.err
    assert "long is left out: its path is longer than the system allows" in outcome.err
