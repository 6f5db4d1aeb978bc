import subprocess
import tomllib
from pathlib import Path

from tests.commands import EXECUTABLE

ROOT = Path(__file__).parent.parent


def test_the_command_the_package_and_the_changelog_name_one_version():
    version = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]["version"]
    assert subprocess.check_output([EXECUTABLE, "--version"], text=True).split() == ["gamerec", version]
    assert f"## {version}" in (ROOT / "CHANGELOG.md").read_text("utf-8")
