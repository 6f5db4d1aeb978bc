import multiprocessing
import shutil
import signal
from functools import partial

import pytest

from gamerec_platform.model.errors import StepError, UsageError
from gamerec_platform.outputs.export import write
from gamerec_platform.outputs.export.clips import SessionClips
from gamerec_platform.outputs.export.folder import ExportFolder
from tests.outputs.export.exporting import export, export_until_killed
from tests.outputs.export.reading import digests, manifest

FEW = {"fps": 3, "depth": True}


@pytest.fixture(scope="module")
def undisturbed(audited, tmp_path_factory):
    folders = {kind: tmp_path_factory.mktemp(kind) for kind in ["webdataset", "lerobot"]}
    for kind, out in folders.items():
        export(audited.home, out, format=kind, **FEW)
    return folders


@pytest.fixture
def redone(monkeypatch):
    """The sessions that are decoded from here on."""
    names, export_session = [], write.export_session

    def noted(folder, plan, planned, *rest):
        names.append(planned.description.session_id)
        return export_session(folder, plan, planned, *rest)

    monkeypatch.setattr(write, "export_session", noted)
    return names


@pytest.mark.parametrize("kind", ["webdataset", "lerobot"])
def test_after_a_kill_it_goes_on_to_the_same_bytes(audited, undisturbed, tmp_path, redone, kind):
    doomed = partial(export_until_killed, audited.home, tmp_path, format=kind, **FEW)
    child = multiprocessing.get_context("spawn").Process(target=doomed)
    child.start()
    child.join()
    assert child.exitcode == -signal.SIGKILL
    assert not (tmp_path / "manifest.json").exists()
    export(audited.home, tmp_path, format=kind, **FEW)
    assert len(redone) == 4
    assert digests(tmp_path) == digests(undisturbed[kind])


@pytest.mark.parametrize("kind", ["webdataset", "lerobot"])
def test_a_changed_source_is_refused_until_it_is_back(audited, undisturbed, tmp_path, video, redone, kind):
    path, restore = video
    content = path.read_bytes()
    path.write_bytes(content[:5000] + bytes([content[5000] ^ 1]) + content[5001:])
    with pytest.raises(StepError, match=r"1 of 6 sessions failed.*video.mp4 has changed since the audit"):
        export(audited.home, tmp_path, format=kind, **FEW)
    assert len(manifest(tmp_path)["sessions"]) == 5
    restore()
    path.touch()  # a new date alone is no change
    redone.clear()
    export(audited.home, tmp_path, format=kind, **FEW)
    assert redone == ["quarry-broken"]
    assert digests(tmp_path) == digests(undisturbed[kind])


def test_a_source_that_changes_while_it_is_read_is_refused(audited, tmp_path, video, monkeypatch):
    pictures = SessionClips.pictures
    monkeypatch.setattr(SessionClips, "pictures", lambda *arguments: video[0].touch() or pictures(*arguments))
    with pytest.raises(StepError, match=r"quarry-broken: video\.mp4 changed during the export"):
        export(audited.home, tmp_path, fps=1)


def test_a_finished_export_is_left_alone_and_a_lost_shard_is_made_again(audited, undisturbed, tmp_path, redone):
    out = shutil.copytree(undisturbed["webdataset"], tmp_path / "out")
    export(audited.home, out, **FEW)
    assert redone == []
    next(out.glob("train/*.tar")).unlink()
    export(audited.home, out, **FEW)
    assert len(redone) == 1
    assert digests(out) == digests(undisturbed["webdataset"])


def test_a_folder_with_a_different_export_is_refused(audited, undisturbed):
    before = digests(undisturbed["lerobot"])
    with pytest.raises(UsageError, match=r"a different export \(with another --format, --seed\)"):
        export(audited.home, undisturbed["lerobot"], seed=1, **FEW)
    assert digests(undisturbed["lerobot"]) == before


def test_an_export_of_the_release_as_it_was_is_a_different_one(audited, undisturbed, tmp_path):
    withdrawn = tmp_path / "withdrawn.toml"
    withdrawn.write_text(f"[deliveries.old]\npath = '{audited.sources / 'marble-sixty'}'\ntrainable = false\n")
    withdrawn.write_text(withdrawn.read_text() + (audited.home / "gamerec.toml").read_text())
    home = shutil.copytree(audited.home, tmp_path / "home")  # The restriction stays in the home that reads it.
    export(home, undisturbed["webdataset"], **FEW)
    with pytest.raises(UsageError, match="its sessions, or gamerec, have changed"):
        export(home, undisturbed["webdataset"], config=withdrawn, **FEW)


def test_someone_else_s_files_are_refused(audited, tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    with pytest.raises(UsageError, match="holds files that are not an export"):
        export(audited.home, tmp_path)
    with pytest.raises(UsageError, match="cannot export to"):
        export(audited.home, tmp_path / "notes.txt")
    assert [path.name for path in tmp_path.iterdir()] == ["notes.txt"]


def test_two_exports_cannot_share_a_folder_at_once(audited, tmp_path, monkeypatch):
    monkeypatch.setattr(ExportFolder, "receipt", lambda *_: export(audited.home, tmp_path))
    with pytest.raises(UsageError, match="another command is exporting"):
        export(audited.home, tmp_path)
