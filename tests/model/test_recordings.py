from datetime import date

import pytest

from gamerec_platform.model.errors import UsageError
from gamerec_platform.model.restrictions import Restrictions
from gamerec_platform.model.settings import UNKNOWN_TITLE, load_settings


def loaded(tmp_path, content):
    (path := tmp_path / "gamerec.toml").write_bytes(content if isinstance(content, bytes) else content.encode())
    return load_settings(path)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[title.Keep]", "top level: unknown key 'title'; did you mean 'titles'?"),
        (
            "titles.Keep.units_per_meter = 1",
            "titles.Keep: unknown key 'units_per_meter'; did you mean 'units_per_metre'?",
        ),
        ("titles.Keep.zzz = 1", "titles.Keep: unknown key 'zzz'; the keys here are aliases, axes,"),
        ("titles.Keep.axes = 'up'", "titles.Keep.axes: Input should be 'RFU', 'RUB', 'lh_z_up' or 'lh_y_up'"),
        ("titles.Keep.units_per_metre = 0", "titles.Keep.units_per_metre: Input should be greater than 0"),
        ("titles.Keep.units_per_metre = inf", "titles.Keep.units_per_metre: Input should be a finite number"),
        ("titles.Keep.bindings.W = 5", "titles.Keep.bindings.W: Input should be a valid"),
        ("titles.A.aliases = 'b'\n[titles.B]", "top level: 'B' names both titles.'A' and titles.'B'"),
        ("deliveries.a.supplier = 'Acme'", "deliveries.a.path: Field required"),
        (
            "deliveries.a = {path = '.', delete_by = '03/04/2027'}",
            "deliveries.a.delete_by: Input should be a valid date",
        ),
        ("[layouts.tsv]", "layouts: 'tsv' has no `picture`, so it is no mapping, and it is none of engine,"),
        ("layouts.csv.fields.frame_id = ''", "layouts.csv.fields.frame_id: '' is not the name of a field"),
        ("[[coop]]\nsessions = ['a', 'a']", "coop.0: pairs 'a' with itself"),
        ("\n[titles", "not valid TOML: Expected ']'"),
        ("# é".encode("utf-16"), "not UTF-8 text"),
    ],
)
def test_a_wrong_setting_names_the_file_the_key_and_the_cause(tmp_path, text, message):
    with pytest.raises(UsageError) as error:
        loaded(tmp_path, text)
    assert str(error.value).startswith(f"{tmp_path}/gamerec.toml: {message}")


def test_an_absent_file_is_a_wrong_call(tmp_path):
    with pytest.raises(UsageError, match="No such file"):
        load_settings(tmp_path / "typo.toml")


def test_a_file_saved_on_windows_reads_the_same(tmp_path):
    title = loaded(tmp_path, "\ufeff[titles.Keep]\r\naxes = 'rub'\r\nunits_per_metre = '32'\r\n").titles["Keep"]
    assert (title.axes, title.units_per_metre) == ("RUB", 32)


def test_an_alias_matches_in_any_case_and_spacing(tmp_path):
    settings = loaded(tmp_path, "[titles.'The Keep']\naliases = ['Keep II']\nrelative_depth = true")
    for declared in ("the  keep", "KEEP ii"):
        own = settings.for_session("/data/a", "csv", declared)
        assert (own.title, own.of_title.relative_depth) == ("The Keep", True)
    assert settings.for_session("/data/a", "csv", "Keep").title == "Keep"


def test_a_session_takes_the_terms_of_the_innermost_delivery_that_holds_it(tmp_path):
    settings = loaded(
        tmp_path,
        """
        deliveries.all = {path = "in", supplier = "Acme"}
        deliveries.trial = {path = "in/trial/", title = "Keep", trainable = false, delete_by = 2027-03-04}
        deliveries.cloud = {path = "s3://bucket/prefix/", licence = "CC-BY-4.0"}
        """,
    )
    trial, other = (settings.for_session(f"{tmp_path}/in/{name}/a", "owa", None) for name in ("trial", "trial-2"))
    terms = Restrictions().under(settings, f"{tmp_path}/in/trial/a", trial.title)
    assert (trial.title, terms.allows("trainable"), terms.delete_by) == ("Keep", False, date(2027, 3, 4))
    assert (other.title, other.delivery.supplier) == (UNKNOWN_TITLE, "Acme")
    assert settings.for_session("s3://bucket/prefix", "csv", None).delivery.licence == "CC-BY-4.0"
    assert settings.for_session("/elsewhere", "csv", None).delivery is None
