import pytest

from gamerec_platform.model.errors import UsageError
from gamerec_platform.outputs.card.folder import FILE_LIST, publish
from tests.outputs.card.reading import files_of


def folder_with(path, *names):
    for name in names:
        (path / name).parent.mkdir(parents=True, exist_ok=True)
        (path / name).write_text(path.name)
    return path


def test_a_new_card_removes_the_old_one_and_nothing_else(tmp_path):
    out = folder_with(tmp_path / "mine", "notes.md", "figures/logo.png")
    publish(folder_with(tmp_path / "old", "README.md", "figures/coop_distance.svg"), out)
    assert publish(folder_with(tmp_path / "new", "README.md", "figures/audit.svg"), out) == out / "README.md"
    assert files_of(out) == {
        "notes.md": b"mine",
        "figures/logo.png": b"mine",
        "README.md": b"new",
        "figures/audit.svg": b"new",
        FILE_LIST: b"README.md\nfigures/audit.svg\n",
    }


def test_a_file_of_the_users_is_not_overwritten(tmp_path):
    out = folder_with(tmp_path / "mine", "metadata/sessions.parquet")
    with pytest.raises(UsageError, match=r"sessions\.parquet is not part of an earlier card"):
        publish(folder_with(tmp_path / "new", "README.md", "metadata/sessions.parquet"), out)
    assert files_of(out) == {"metadata/sessions.parquet": b"mine"}


def test_an_interrupted_card_has_no_readme_and_is_cleared_by_the_next(tmp_path):
    out = folder_with(tmp_path / "mine", "metadata")  # a file where a folder is needed
    publish(folder_with(tmp_path / "old", "README.md"), out)
    with pytest.raises(UsageError, match="cannot write the card"):
        publish(folder_with(tmp_path / "cut", "README.md", "figures/a.svg", "metadata/files.parquet"), out)
    assert files_of(out).keys() == {"metadata", "figures/a.svg", FILE_LIST}
    (out / "metadata").unlink()
    publish(tmp_path / "old", out)
    assert files_of(out).keys() == {"README.md", FILE_LIST}


def test_an_edited_list_cannot_reach_outside_the_folder(tmp_path):
    folder_with(tmp_path, "kept.txt", f"out/{FILE_LIST}")
    (tmp_path / "out" / FILE_LIST).write_text(f"../kept.txt\n{tmp_path / 'kept.txt'}\n")
    publish(folder_with(tmp_path / "new", "README.md"), tmp_path / "out")
    assert (tmp_path / "kept.txt").exists()
