import pytest

from tests.layouts.invented import INVENTED, Twin
from tests.recorder3d.session import record
from tests.recorder3d.spec import Spec


@pytest.fixture(scope="session")
def twin(tmp_path_factory):
    record(root := tmp_path_factory.mktemp("twin"), Spec("twin", 7, "first", "town", 90, 30, 8))
    return Twin(root / "twin")


@pytest.fixture(scope="session")
def invented(twin, tmp_path_factory):
    """The folder of each invented layout."""
    return {name: write(tmp_path_factory.mktemp(name), twin) for name, (write, _) in INVENTED.items()}
