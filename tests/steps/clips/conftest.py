import shutil

import pytest

from tests.commands import gamerec
from tests.copies import copy_of
from tests.recorder3d.session import record
from tests.recorder3d.spec import Spec

SPECS = {
    spec.name: spec
    for spec in (
        Spec("paused", 21, "first", "town", 90, 30, 12, ("menu",)),
        Spec("loads", 22, "vehicle", "terrain", 80, 30, 12, ("loading",), layout="clip"),
        Spec("watches", 23, "orbit", "town", 80, 30, 12, ("cutscene",), layout="clip"),
        Spec("chats", 24, "first", "terrain", 90, 30, 12, ("typing",), layout="clip"),
    )
}
SETTINGS = """
samples.at_least = 4
clips.max_s = 3
titles.Breach.bindings = { W = "move_forward", LEFT = "fire" }
"""


@pytest.fixture(scope="session")
def played(tmp_path_factory):
    """A home of four sessions with an interlude each, and a copy of one's video. Copy it to change it."""
    folder = tmp_path_factory.mktemp("played")
    for spec in SPECS.values():
        record(folder / "sources", spec)
    copy_of(folder / "sources/chats/clip.mp4", folder / "Bootleg/copy.mp4", skip_s=1.1)
    (home := folder / "home").mkdir()
    (home / "gamerec.toml").write_text(SETTINGS)
    gamerec("run", folder / "sources", "--home", home, "--no-embed", status=0)
    gamerec("run", folder / "Bootleg", "--layout", "video", "--home", home, status=0)
    return home


@pytest.fixture
def own_home(played, tmp_path):
    return shutil.copytree(played, tmp_path / "home")
