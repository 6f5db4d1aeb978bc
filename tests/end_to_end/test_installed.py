"""The wheel holds all that the product reads."""

import subprocess
import sys
import zipfile
from pathlib import Path

from tests.commands import verdicts

CHECKOUT = Path(__file__).parents[2]


def test_the_wheel_runs_outside_the_checkout(delivery, tmp_path):
    subprocess.run(
        [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path], cwd=CHECKOUT, check=True
    )
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        wheel.extractall(tmp_path / "site")
    for folder, packed in (("gamerec_platform", "gamerec_platform"), ("dbt_like_sql", "gamerec_platform/dbt_like_sql")):
        files = (path for path in (CHECKOUT / folder).rglob("*") if path.is_file() and path.suffix != ".pyc")
        assert [
            path for path in files if not (tmp_path / "site" / packed / path.relative_to(CHECKOUT / folder)).exists()
        ] == []

    call = [
        sys.executable,
        "-m",
        "gamerec_platform",
        "run",
        delivery / "flat",
        "--no-embed",
        "--home",
        tmp_path / "home",
    ]
    subprocess.run(call, cwd=tmp_path / "site", check=True)  # -m puts the working folder first on the path
    assert verdicts(tmp_path / "home") == {"flat": "certified"}
