import pyarrow as pa
import pytest

from gamerec_platform.store.location import LocalLocation
from gamerec_platform.store.outputs import Output, Result


def test_an_output_counts_only_once_it_is_whole(tmp_path):
    def output():
        return Output(LocalLocation(tmp_path), "step/owner/fingerprint")

    result = Result({"first": pa.table({"x": [1]}), "second": pa.table({"y": ["z"]})}, {"fact": 1})
    (obstacle := output().file("second").path).mkdir(parents=True)
    with pytest.raises(IsADirectoryError):
        output().write(result)
    assert not output().is_complete()
    assert not list(tmp_path.rglob("*.partial"))

    obstacle.rmdir()
    output().write(result)
    assert output().read() == result
