"""Sources and the store in S3, on a moto server whose requests are counted and can be made to fail."""

import json
import os
import re
import subprocess
import threading
from collections import Counter

import duckdb
import pytest
from moto.server import DomainDispatcherApplication, create_backend_app
from werkzeug import Request, Response
from werkzeug.serving import make_server

from gamerec_platform.home import glance
from gamerec_platform.model.settings import StorageSettings
from gamerec_platform.store.storage import Storage
from tests import servers
from tests.catalogs import assert_same, contents
from tests.commands import EXECUTABLE, SAMPLE, gamerec, verdicts
from tests.orchestration.daemon import daemon_on

SOURCE = "s3://bucket/in coming"
DENIED = Response("<Error><Code>AccessDenied</Code><Message>Access Denied</Message></Error>", 403)


class Server:
    def __init__(self):
        self._moto = DomainDispatcherApplication(create_backend_app)
        self.sent = Counter()  # bytes, by path
        self.spoil = lambda path, request: None  # "refuse" or "cut"
        self.allows = lambda request: True  # moto enforces neither a condition on the prefix nor requester-pays
        self.hides_absent_keys = False  # as S3 does from those who may not list the whole bucket

    def __call__(self, request, respond):
        path, is_read = request["PATH_INFO"], request["REQUEST_METHOD"] == "GET"
        fate = is_read and self.spoil(path, request)
        if fate == "refuse" or not self.allows(Request(request)):
            yield from DENIED(request, respond)
            return
        answer = Response.from_app(self._moto, request, buffered=True)
        if answer.status_code == 404 and self.hides_absent_keys:
            yield from DENIED(request, respond)
            return
        respond(answer.status, answer.headers.to_wsgi_list())
        body = answer.get_data()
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
    server.allows, server.hides_absent_keys = lambda request: True, False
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


def within(*prefixes):
    """A policy as AWS suggests it: objects under `prefix/*`, and ListBucket on the condition of that prefix."""

    def allows(request):
        if key := request.path.removeprefix("/bucket").removeprefix("/"):
            return key.startswith(prefixes)
        return "delete" in request.args or request.args.get("prefix", "").startswith(prefixes)

    return allows


def test_a_grant_for_the_prefixes_alone_is_enough(s3, tmp_path):
    s3.allows, s3.hides_absent_keys = within("in coming/", "derived/"), True
    s3.run(remote := tmp_path / "remote", 0)
    assert verdicts(remote) == {"deep": "certified", "flat": "certified", "late": "withheld"}
    gamerec("remove", "flat", "--home", remote, status=0)
    assert not [key for key in keys(s3, "derived/") if "flat" in key]

    one_file = gamerec("audit", f"{SOURCE}/flat/clip.mp4", "--json", "--config", s3.config, status=0)
    assert [report["session_id"] for report in one_file.json_lines()] == ["flat"]
    assert "s3://bucket/other: An error occurred (403)" in (
        gamerec("audit", "s3://bucket/other", "--config", s3.config, status=1).err
    )


def test_a_key_that_is_listed_and_refused_is_not_taken_for_absent(s3):
    s3.allows = lambda request: not request.path.endswith(".mp4")
    video = Storage(StorageSettings(endpoint_url=s3.endpoint)).locate(f"{SOURCE}/flat/clip.mp4")
    for attempt in (video.stat, video.read_bytes):
        with pytest.raises(PermissionError):
            attempt()


def test_a_public_bucket_needs_no_credentials(s3, tmp_path):
    s3.config.write_text(f'[storage]\nendpoint_url = "{s3.endpoint}"')
    variables = {name: value for name, value in os.environ.items() if not name.startswith("AWS_")}
    variables |= {"HOME": str(tmp_path), "AWS_EC2_METADATA_DISABLED": "true"}

    def anonymously(*arguments):
        call = [EXECUTABLE, *arguments, f"{SOURCE}/flat", "--config", s3.config]
        return subprocess.run(call, env=variables, capture_output=True, text=True)

    assert "no AWS credentials were found" in anonymously("audit").stderr
    for key in keys(s3, "in coming/"):
        s3.client.put_object_acl(Bucket="bucket", Key=key, ACL="public-read")
    s3.allows = lambda request: "Authorization" not in request.headers
    assert json.loads(anonymously("audit", "--json").stdout)["sync_status"] == "certified"
    anonymously("run", "--no-embed", "--home", tmp_path / "public").check_returncode()
    assert verdicts(tmp_path / "public") == {"flat": "certified"}


def test_the_requester_pays_only_when_the_settings_agree_to(s3, tmp_path):
    s3.allows = lambda request: (
        request.headers.get("x-amz-request-payer") == "requester"
        and "x-amz-request-payer" in request.headers["Authorization"]  # S3 refuses an x-amz header that is not signed
    )
    remote = tmp_path / "remote"
    assert "storage.requester_pays" in s3.run(remote, 1).err
    s3.config.write_text(s3.config.read_text() + "\nrequester_pays = true")
    s3.run(remote, 0)
    assert verdicts(remote) == {"deep": "certified", "flat": "certified", "late": "withheld"}
    gamerec("audit", f"{SOURCE}/flat", "--config", s3.config, status=0)


def test_awkward_and_deep_keys(s3, delivery):
    prefix = """a [b] *?x=1 %20 + #' " {c} $d é東京"""
    servers.upload(s3.endpoint, delivery / "flat", "bucket", f"{prefix}/flat")
    for name in "12":
        s3.client.put_object(Bucket="bucket", Key=f"{prefix}/{'d/' * 480}{name}", Body=b"")
    outcome = gamerec("audit", f"s3://bucket/{prefix}", "--json", "--config", s3.config, status=0)
    assert [report["sync_status"] for report in outcome.json_lines()] == ["certified"]
    assert outcome.err.count("more than 100 folders deep") == 1


def test_a_tick_asks_nothing_about_a_session_that_is_as_it_was(s3, tmp_path, monkeypatch):
    settings = f"{s3.config.read_text()}\n[[watch]]\nsource = '{SOURCE}'\nembed = false\nsettle_s = 0"
    with daemon_on(tmp_path / "home", settings, monkeypatch) as daemon:
        assert len(daemon.tick()) == 3
        monkeypatch.setattr(glance, "READING_S", 0)  # Each tick then has time for little more than one file.
        assert daemon.tick("stale_releases") == {} and "The next goes on" in daemon.reason
        assert next(filter(None, (daemon.tick("stale_releases") for _ in range(100)))) == {"catalog_job": True}

        asked = []
        s3.allows = lambda request: asked.append(request.url) or True
        assert daemon.tick() == {} and daemon.reason == "Nothing is new."
        assert daemon.tick("stale_releases") == {} and "up to date" in daemon.reason
        assert asked and not [url for url in asked if re.search("deep|flat|late", url)]

        monkeypatch.setattr(glance, "READING_S", 60)
        with (daemon.home / "gamerec.toml").open("a") as file:
            file.write("\n[audit]\ninput_early_ms = 40")
        assert daemon.tick() == {"deep": True, "flat": True, "late": True}
        assert daemon.tick() == {} and daemon.reason == "Nothing is new."
        assert [request.job_name for request in daemon.requests("stale_releases")] == ["catalog_job"]


def test_the_sensor_takes_what_arrives_under_a_prefix(s3, tmp_path, monkeypatch):
    late = s3.client.get_object(Bucket="bucket", Key=(key := "in coming/deep/depth/depth.hevc"))["Body"].read()
    s3.client.delete_object(Bucket="bucket", Key=key)
    settings = f"{s3.config.read_text()}\n[[watch]]\nsource = '{SOURCE}'\nembed = false\nsettle_s = 100"
    with daemon_on(tmp_path / "home", settings, monkeypatch) as daemon:
        assert daemon.tick() == {} and "deep is still arriving: depth/depth.hevc is absent" in daemon.reason
        assert daemon.tick(after_s=100) == {"flat": True, "late": True}
        s3.client.put_object(Bucket="bucket", Key=key, Body=late)
        assert (daemon.tick(), daemon.tick(after_s=100)) == ({}, {"deep": True})
        assert daemon.tick("stale_releases") == {"catalog_job": True}
    assert verdicts(daemon.home) == {"deep": "certified", "flat": "certified", "late": "withheld"}
