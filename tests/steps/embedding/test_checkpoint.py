import shutil

import huggingface_hub
import pytest

from gamerec_platform.model.errors import StepError, UsageError
from gamerec_platform.model.settings import EmbeddingSettings, load_settings
from gamerec_platform.steps.embedding.model import SIGLIP_COMMIT, load_towers, model_folder, model_identity


def embedding_settings(folder, lines):
    (folder / "gamerec.toml").write_text(f"[embedding]\n{lines}")
    return load_settings(folder / "gamerec.toml").embedding


def test_cached_files_need_no_network(monkeypatch):
    folder = model_folder(EmbeddingSettings())
    monkeypatch.setattr(huggingface_hub, "hf_hub_download", lambda *_, **__: pytest.fail("asked the Hub"))
    assert model_folder(EmbeddingSettings()) == folder
    assert folder.name == SIGLIP_COMMIT


def test_offline_without_the_files_says_what_to_do(tmp_path, monkeypatch):
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_OFFLINE", True)
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_CACHE", str(tmp_path))
    with pytest.raises(StepError, match=rf"--revision {SIGLIP_COMMIT}.*--no-embed"):
        load_towers(EmbeddingSettings())


def test_a_folder_is_known_by_its_content(tmp_path):
    (tmp_path / "here").mkdir()
    (tmp_path / "here/model.safetensors").write_text("weights")
    shutil.copytree(tmp_path / "here", tmp_path / "there")
    here, there = (embedding_settings(tmp_path, f"folder = '{name}'") for name in ("here", "there"))
    assert model_identity(here) == model_identity(there)
    (tmp_path / "there/model.safetensors").write_text("other weights")
    assert model_identity(here) != model_identity(there)


def test_each_choice_of_weights_has_its_own_identity():
    choices = [
        {},
        {"model": "ViT-B-32", "pretrained": "openai"},
        {"model": "ViT-B-32", "pretrained": "laion2b_s34b_b79k"},
        {"model": "hf-hub:org/model"},
        {"model": "hf-hub:org/model", "revision": "0" * 40},
    ]
    assert len({model_identity(EmbeddingSettings(**choice)) for choice in choices}) == len(choices)


@pytest.mark.parametrize(
    ("lines", "complaint"),
    [
        ("model = 'ViT-B-32'", "names no weights"),
        ("model = './siglip'", "set folder"),
        ("pretrained = 'openai'", "goes with an open_clip architecture"),
        ("revision = 'main'", "revision goes with"),
        ("model = 'hf-hub:org/model'\nfolder = 'here'", "not both"),
    ],
)
def test_settings_that_name_no_one_set_of_weights_are_refused(tmp_path, lines, complaint):
    with pytest.raises(UsageError, match=complaint):
        embedding_settings(tmp_path, lines)
