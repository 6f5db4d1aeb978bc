"""Real servers on loopback, each in a folder of its own."""

import os
import shutil
import signal
import socket
import subprocess
import tempfile
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import boto3
import pytest

HOST = "127.0.0.1"
# Without these, boto3 would look for real credentials, and ask the cloud's metadata address for them.
CREDENTIALS = {
    "AWS_ACCESS_KEY_ID": "testing",
    "AWS_SECRET_ACCESS_KEY": "testing",
    "AWS_DEFAULT_REGION": "us-east-1",
    "AWS_EC2_METADATA_DISABLED": "true",
}


def free_port():
    with socket.socket() as probe:
        probe.bind((HOST, 0))
        return probe.getsockname()[1]


def wait_for(condition, what, timeout_s=180):
    """The limit only ends a test that would hang."""
    deadline = time.monotonic() + timeout_s
    while not (value := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.1)
    return value


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex((HOST, port)) == 0


def kill(process):
    """With all of its children, and without a chance to tidy up."""
    with suppress(ProcessLookupError):
        os.killpg(process.pid, signal.SIGKILL)
    process.wait()


@contextmanager
def started(command, log, port=None, **options):
    with Path(log).open("wb") as output:
        command = list(map(str, command))
        process = subprocess.Popen(command, stdout=output, stderr=output, start_new_session=True, **options)
    try:
        if port:
            wait_for(lambda: is_listening(port) or process.poll() is not None, command[0])
            assert process.poll() is None, Path(log).read_text()
        yield process
    finally:
        kill(process)


def program(name):
    """Debian keeps PostgreSQL's programs off the PATH."""
    found = shutil.which(name) or max(Path("/usr/lib/postgresql").glob(f"*/bin/{name}"), default=None)
    return found or pytest.fail(f"this test needs `{name}` on the PATH; docs/deployment.md says how to get it")


@contextmanager
def postgres(log):
    port = free_port()
    account = {"user": "nobody"} if os.geteuid() == 0 else {}  # it refuses to run as root
    with tempfile.TemporaryDirectory() as folder:
        if account:
            shutil.chown(folder, account["user"])
        initdb = [program("initdb"), "-D", folder, "-U", "gamerec", "-A", "trust", "-E", "UTF8", "--no-locale", "-N"]
        subprocess.run(initdb, check=True, capture_output=True, cwd=folder, **account)
        server = [program("postgres"), "-D", folder, "-h", HOST, "-p", port, "-k", "", "-F"]
        with started(server, log, port, cwd=folder, **account) as process:
            ready = [program("pg_isready"), "-q", "-h", HOST, "-p", str(port)]
            wait_for(lambda: subprocess.run(ready).returncode == 0, "PostgreSQL")
            try:
                yield f"postgresql://gamerec@{HOST}:{port}/postgres"
            finally:
                process.send_signal(signal.SIGQUIT)  # its children leave the process group
                process.wait()


@contextmanager
def redis(log):
    port = free_port()
    with started([program("redis-server"), "--bind", HOST, "--port", port, "--save", ""], log, port):
        yield f"redis://{HOST}:{port}/0"


@contextmanager
def seaweedfs(log):
    ports = {
        f"-{part}.port{kind}": free_port() for part in ("master", "volume", "filer", "s3") for kind in ("", ".grpc")
    }
    with tempfile.TemporaryDirectory() as folder:
        command = [program("weed"), "server", "-s3", f"-dir={folder}", f"-ip={HOST}", f"-ip.bind={HOST}"]
        command += ["-master.telemetry=false", "-master.volumeSizeLimitMB=256", "-volume.max=32"]
        command += ["-volume.minFreeSpace=0", "-s3.port.iceberg=0", *(f"{flag}={port}" for flag, port in ports.items())]
        with started(command, log, ports["-s3.port"], cwd=folder):
            yield f"http://{HOST}:{ports['-s3.port']}"


def upload(endpoint, folder, bucket, prefix):
    client = boto3.client("s3", endpoint_url=endpoint)
    with suppress(client.exceptions.BucketAlreadyOwnedByYou, client.exceptions.BucketAlreadyExists):
        client.create_bucket(Bucket=bucket)
    for file in (path for path in Path(folder).rglob("*") if path.is_file()):
        client.put_object(Bucket=bucket, Key=f"{prefix}/{file.relative_to(folder).as_posix()}", Body=file.read_bytes())
    return client
