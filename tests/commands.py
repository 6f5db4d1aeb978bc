"""Call gamerec as a user does, and read what it made."""

import io
import json
import shutil
import sys
from contextlib import redirect_stderr, redirect_stdout
from dataclasses import dataclass
from pathlib import Path

import duckdb

import gamerec_platform
from gamerec_platform.cli.main import main

SAMPLE = Path(gamerec_platform.__file__).with_name("sample")
EXECUTABLE = str(Path(sys.executable).with_name("gamerec"))


@dataclass(frozen=True)
class Outcome:
    status: int
    out: str
    err: str

    def json_lines(self):
        return [json.loads(line) for line in self.out.splitlines()]


def gamerec(*arguments, status=None):
    """Runs in this process, which saves the imports. `status` is the exit status to insist on."""
    with redirect_stdout(io.StringIO()) as out, redirect_stderr(io.StringIO()) as err:
        try:
            code = main([str(argument) for argument in arguments])
        except SystemExit as stop:
            code = stop.code
    assert status in (None, code), f"exit status {code}\n{out.getvalue()}\n{err.getvalue()}"
    return Outcome(code, out.getvalue(), err.getvalue())


def query(home, sql, *parameters):
    """Through a plain DuckDB client, as an analyst would."""
    with duckdb.connect() as db:
        path = str(Path(home) / "catalog.duckdb").replace("'", "''")
        db.execute(f"attach '{path}' as catalog (read_only); use catalog")
        return db.execute(sql, parameters).fetchall()


def copy_of_sample(name, folder):
    """One of the demo's sessions, such as `foundry-clip`, in a place where it may be changed."""
    return Path(shutil.copytree(next(SAMPLE.glob(f"*/{name}")), Path(folder) / name))


def verdicts(home):
    return dict(query(home, "select session_id, sync_status from sessions"))


def outputs(home):
    """Each finished output as (step, owner, fingerprint), with the time at which it was written."""
    folder = Path(home) / "store" / "outputs"
    return {path.parent.relative_to(folder).parts: path.stat().st_mtime_ns for path in folder.rglob("manifest.json")}


def redone(home, before):
    """The (step, owner) of each output that was written since `outputs` gave `before`."""
    return {name[:2] for name, written in outputs(home).items() if before.get(name) != written}


def files_holding(folder, text):
    files = (path for path in Path(folder).rglob("*") if path.is_file())
    return [path for path in files if text in str(path.relative_to(folder)) or text.encode() in path.read_bytes()]
