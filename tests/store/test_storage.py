import os

import pytest

from gamerec_platform.model.settings import StorageSettings
from gamerec_platform.orchestration.resources import s3_client
from gamerec_platform.store.storage import plain_s3_client


@pytest.mark.parametrize("make_client", [plain_s3_client, s3_client])
@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_a_forked_worker_shares_no_connection_with_its_parent(make_client):
    settings = StorageSettings(endpoint_url="http://127.0.0.1:9")  # no request is made
    assert make_client(settings) is make_client(settings)
    if not (child := os.fork()):
        os._exit(make_client.cache_info().currsize)
    assert os.waitpid(child, 0)[1] == 0
