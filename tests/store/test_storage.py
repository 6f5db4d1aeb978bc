import os
from pathlib import Path

import boto3
import pytest
from moto import mock_aws

from gamerec_platform.model.settings import StorageSettings
from gamerec_platform.orchestration.resources import s3_client
from gamerec_platform.store.location import LocalLocation
from gamerec_platform.store.storage import Storage, plain_s3_client


@pytest.mark.parametrize("make_client", [plain_s3_client, s3_client])
@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_a_forked_worker_shares_no_connection_with_its_parent(make_client):
    settings = StorageSettings(endpoint_url="http://127.0.0.1:9")  # no request is made
    assert make_client(settings) is make_client(settings)
    if not (child := os.fork()):
        os._exit(make_client.cache_info().currsize)
    assert os.waitpid(child, 0)[1] == 0


@pytest.mark.parametrize(
    ("bucket", "start"),
    [
        ("far", "https://far.s3.eu-south-1.amazonaws.com/set/a%20b?"),
        ("far.example", "https://s3.eu-south-1.amazonaws.com/far.example/set/a%20b?"),  # No certificate has its name.
    ],
)
def test_a_link_into_aws_names_the_buckets_region_in_its_host_and_its_signature(bucket, start):
    storage = Storage(s3_client=plain_s3_client.__wrapped__)  # A client that is kept would outlive the mock.
    with mock_aws():
        boto3.client("s3").create_bucket(Bucket=bucket, CreateBucketConfiguration={"LocationConstraint": "eu-south-1"})
        file = storage.locate(f"s3://{bucket}/set/a b")
        link = storage.signers(file)[0](file, 1)
    assert link.startswith(start) and "%2Feu-south-1%2Fs3%2F" in link


@pytest.mark.parametrize("folder", ["/", "/a", "/a/.b", "."])
@pytest.mark.parametrize("relative", ["c", "c/d.mp4", "", ".", "./c", "c/", "c//d", "c/./d", "c/.", "c.", "../c", "/c"])
def test_a_local_location_is_joined_as_a_path_is(folder, relative):
    assert (LocalLocation(Path(folder)) / relative).uri == (Path(folder) / relative).as_posix()
