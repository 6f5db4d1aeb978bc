"""SQL that a user wrote reads everything, and writes no file."""

import duckdb

import gamerec_platform
from gamerec_platform.catalog.confinement import open_confined, with_readable_files
from tests.commands import gamerec, query


def files(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


def test_no_statement_writes_a_file(home, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "x.csv").write_text("mine\n1\n")
    stored = next(home.glob("store/outputs/frame_tables/flat/*/frames.parquet"))
    before = files(tmp_path)
    for statement in (
        "explain analyze copy (select 1) to 'x.csv'",
        f"explain analyze copy (select 1) to '{stored}' (use_tmp_file false)",
        f"copy (select 1) to 'readonly://{stored}' (use_tmp_file false)",
        f"copy (select 1 as a, 2 as b) to 'readonly://{stored.parent}' (partition_by a, overwrite)",
        "explain analyze export database 'exported'",
        "attach 'new.duckdb'",
        "explain analyze delete from sessions",
        "from enable_logging(storage = 'file', storage_path = 'log')",
        "set disabled_filesystems = ''",
        "set temp_directory = 'spill'",
    ):
        assert "Traceback" not in gamerec("sql", statement, "--home", home, status=2).err
        assert files(tmp_path) == before, statement

    condition = "(select count(*) from enable_logging(storage = 'file', storage_path = 'log')) = 0"
    assert "locked" in gamerec("release", "cut", "few", "--where", condition, "--home", home, status=2).err
    assert not (tmp_path / "log").exists()


def test_views_plans_and_the_users_own_files_are_read(home, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "wanted.csv").write_text("session_id\nflat\n")
    question = "select count(*) as n from frames join 'wanted.csv' using (session_id)"
    assert gamerec("sql", question, "--format", "json", "--home", home, status=0).json_lines() == [{"n": 120}]
    for prefix in ("", "readonly://"):
        question = f"select count(*) from read_parquet('{prefix}home/store/outputs/frame_tables/*/*/frames.parquet')"
        assert "240" in gamerec("sql", question, "--home", home, status=0).out
    assert "Total Time" in gamerec("sql", "explain analyze from frames", "--home", home, status=0).out
    assert "flat" in gamerec("sql", "from read_csv('wanted.csv', header = true);", "--home", home, status=0).out
    assert "absent.csv" in gamerec("sql", "from 'absent.csv'", "--home", home, status=2).err

    with gamerec_platform.open_catalog(home) as db:
        events = db.sql("from input_events").to_arrow_table()
        assert db.sql("select count(*) from events").fetchall() == query(home, "select count(*) from input_events")
        assert len(events)
        db.sql("from sessions").write_csv("saved.csv")  # a program's own connection may write its own files
    assert (tmp_path / "saved.csv").exists()
    where = "session_id in (select session_id from frames where pos_x is not null)"
    where += " and session_id not in (select 'x' || session_id from 'wanted.csv')"
    assert "1 session" in gamerec("release", "cut", "posed", "--where", where, "--home", home, status=0).out


def test_files_are_read_by_their_plain_paths(home, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HOME", str(tmp_path))
    (tmp_path / "wanted.csv").write_text("session_id\nflat\n")
    (tmp_path / "it's é.json").write_text('[{"session_id": "flat"}]')
    duckdb.sql("copy (from 'wanted.csv') to 'wanted.parquet'")
    with open_confined(home / "catalog.duckdb") as db:
        for relation in (
            "'wanted.csv'",
            "wanted.csv",
            "'~/wanted.csv'",
            f"'{tmp_path}/want*.parquet'",
            "'it''s é.json'",
            "'readonly://wanted.csv'",
            "read_csv('want' || 'ed.csv', header = true)",
            "read_json(['it''s é.json'])",
            "read_parquet('wanted.parquet', file_row_number := true)",
            "(with own as (from 'wanted.csv') from own)",
        ):
            question = f"select count(*), 'wanted.csv' from frames join {relation} using (session_id)"
            assert db.sql(with_readable_files(db, question)).fetchall() == [(120, "wanted.csv")], relation
        for question, expected in {
            "select wanted.session_id from 'wanted.csv'": "flat",
            "describe 'wanted.csv'": "VARCHAR",
            "/* é */ explain analyze from 'wanted.csv'": "Total Time",
        }.items():
            assert expected in str(db.execute(with_readable_files(db, question)).fetchall())
