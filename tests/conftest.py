"""What every test shares."""

import os

import pytest
from filelock import FileLock

from tests.commands import gamerec

# Without these, boto3 would look for real credentials, and ask the cloud's metadata address for them.
os.environ |= {
    "AWS_ACCESS_KEY_ID": "testing",
    "AWS_SECRET_ACCESS_KEY": "testing",
    "AWS_DEFAULT_REGION": "us-east-1",
    "AWS_EC2_METADATA_DISABLED": "true",
}
for variable in ("GAMEREC_HOME", "GAMEREC_CONFIG", "AWS_PROFILE", "AWS_SESSION_TOKEN", "DAGSTER_HOME"):
    os.environ.pop(variable, None)


@pytest.fixture(scope="session")
def demo_home(tmp_path_factory):
    """The home of `gamerec demo`, with the real model. It is made once for all workers: copy it to change it."""
    shared = tmp_path_factory.getbasetemp()
    home = (shared.parent if os.environ.get("PYTEST_XDIST_WORKER") else shared) / "demo-home"
    with FileLock(home.with_suffix(".lock")):
        if not (home / "cards" / "v2" / "README.md").exists():
            gamerec("demo", "--home", home, status=0)
    return home
