"""Sources and the store in S3, on a moto server whose requests are counted and can be made to fail."""

import re
import threading
from collections import Counter

import duckdb
import pytest
from moto.server import DomainDispatcherApplication, create_backend_app
from werkzeug.serving import make_server

from gamerec_platform.settings.operations import StorageSettings
from gamerec_platform.store.storage import Storage
from tests import servers
from tests.catalogs import assert_same, contents
from tests.commands import SAMPLE, gamerec, verdicts

SOURCE = "s3://bucket/in coming"


class Server:
    def __init__(self):
        self._moto = DomainDispatcherApplication(create_backend_app)
        self.sent = Counter()  # bytes, by path
        self.spoil = lambda path, request: None  # "refuse" or "cut"

    def __call__(self, request, respond):
        path, is_read = request["PATH_INFO"], request["REQUEST_METHOD"] == "GET"
        fate = is_read and self.spoil(path, request)
        if fate == "refuse":
            respond("403 Forbidden", [("Content-Length", "0")])
            return
        body = b"".join(self._moto(request, respond))
        if fate == "cut":
            yield body[: len(body) // 2]
            request["werkzeug.socket"].shutdown(2)
            return
        self.sent[path] += len(body) * is_read
        yield body


@pytest.fixture
def s3(delivery, tmp_path):
    server = Server()
    http = make_server(servers.HOST, 0, server, threaded=True)
    threading.Thread(target=http.serve_forever, daemon=True).start()
    server.endpoint = f"http://{servers.HOST}:{http.port}"
    server.client = servers.upload(server.endpoint, delivery, "bucket", "in coming")
    server.config = tmp_path / "s3.toml"
    server.config.write_text(f'[storage]\nstore = "s3://bucket/derived"\nendpoint_url = "{server.endpoint}"')
    server.run = lambda home, status: gamerec(
        "run", SOURCE, "--home", home, "--config", server.config, "--no-embed", status=status
    )
    yield server
    Storage(StorageSettings(endpoint_url=server.endpoint)).locate("s3://bucket").delete()
    http.shutdown()


def keys(s3, prefix):
    return [item["Key"] for item in s3.client.list_objects_v2(Bucket="bucket", Prefix=prefix).get("Contents", [])]


def test_a_run_on_s3_equals_a_local_one_and_publishes(s3, home, delivery, tmp_path):
    s3.run(remote := tmp_path / "remote", 0)
    assert_same(contents(remote, SOURCE), contents(home, delivery))
    assert not (remote / "store").exists()

    s3.client.download_file("bucket", "derived/catalog.duckdb", tmp_path / "published.duckdb")
    with duckdb.connect(tmp_path / "published.duckdb") as published:
        assert published.sql("select count(*) from sessions").fetchall() == [(3,)]
        assert not published.sql("from duckdb_views() where not internal").fetchall()
    gamerec("card", "--home", remote, status=0)
    assert {"derived/cards/default/README.md", "derived/cards/default/explorer.html"} < set(keys(s3, "derived/cards"))

    s3.sent.clear()
    s3.run(tmp_path / "another machine", 0)
    assert not [path for path in s3.sent if re.search(r"\.(mp4|hevc)$", path)]

    gamerec("remove", "flat", "--home", remote, status=0)
    assert not [key for key in keys(s3, "derived") if "flat" in key or "cards/" in key]


def test_each_source_byte_is_read_about_once(s3, tmp_path):
    servers.upload(s3.endpoint, SAMPLE / "first-delivery" / "techbase-1", "bucket", "in coming/rich")
    s3.run(tmp_path / "remote", 0)
    listed = s3.client.list_objects_v2(Bucket="bucket", Prefix="in coming")["Contents"]
    sizes = {f"/bucket/{item['Key']}": item["Size"] for item in listed}
    assert all(s3.sent[path] == size for path, size in sizes.items() if path.endswith((".mp4", ".hevc")))
    assert sum(s3.sent[path] for path in sizes) < 1.1 * sum(sizes.values())


def test_a_passing_fault_is_retried_and_a_lasting_one_is_no_verdict(s3, home, delivery, tmp_path):
    cuts = iter(["cut", "cut"])

    def spoil(path, request):
        if path.endswith("flat/clip.mp4"):
            return "refuse"
        return next(cuts, None) if path.endswith("depth.hevc") else None

    s3.spoil = spoil
    outcome = s3.run(remote := tmp_path / "remote", 1)
    assert "flat/clip.mp4" in outcome.err and next(cuts, None) is None
    assert verdicts(remote) == {"deep": "certified", "late": "withheld"}
    assert "failed" in gamerec("status", "--home", remote).out

    s3.spoil = lambda path, request: None
    s3.run(remote, 0)
    assert_same(contents(remote, SOURCE), contents(home, delivery))


def test_a_listing_goes_past_its_first_page(s3):
    folder = Storage(StorageSettings(endpoint_url=s3.endpoint)).locate("s3://bucket/many")
    folder.map(lambda number: (folder / f"{number}.txt").write_bytes(b"x"), range(1003))
    assert len(list(folder.walk())) == 1003


def test_audit_reads_a_prefix_and_names_an_absent_bucket(s3):
    found = gamerec("audit", f"{SOURCE}/flat", "--json", "--config", s3.config, status=0).json_lines()
    assert [report["sync_status"] for report in found] == ["certified"]
    assert "s3://absent/x" in gamerec("audit", "s3://absent/x", "--config", s3.config, status=1).err
