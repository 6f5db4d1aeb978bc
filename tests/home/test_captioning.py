"""`gamerec caption`. tests/safety/test_every_picture.py holds its pictures to the gate."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.chat_server import chat_server, completion, pictures_in
from tests.commands import gamerec, query
from tests.safety.sessions import SMALL, clips_in, run, settings, sound
from tests.servers import HOST, free_port, started

pytestmark = pytest.mark.slow
CAPTIONS = "select caption, caption_source from clips order by start_frame"
SMALL_MODEL = "HuggingFaceTB/SmolVLM2-256M-Video-Instruct"
SERVER_NEEDS = ("transformers[serving]", "torch", "torchvision", "pillow", "num2words", "requests")
ENVIRONMENT = Path(__file__).parents[2] / ".tools" / "captioner"


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    """One session of three clips."""
    folder = tmp_path_factory.mktemp("captions")
    config = settings(folder / "home/gamerec.toml", '[clips]\nmax_s = 4\n[titles.Tiles.bindings]\nW = "stroll"')
    run(config.parent, sound(folder / "delivery", "quokka", 1, frames=360))
    return config.parent


@pytest.fixture
def home(made, tmp_path):
    return shutil.copytree(made, tmp_path / "home")


def caption(home, url, *flags, model="describer", status=0):
    return gamerec(
        "caption", "--endpoint", url, "--model", model, "--workers", 1, *flags, "--home", home, status=status
    )


def test_it_goes_on_after_an_interruption_and_asks_for_no_clip_twice(home, monkeypatch):
    monkeypatch.setenv("GAMEREC_CAPTION_KEY", "sesame")
    with chat_server((503, "busy"), completion("One.\n"), (401, "wrong key")) as server:
        assert "401" in caption(home, server.url, status=1).err
    assert [source for _, source in query(home, CAPTIONS)] == ["describer", "rule", "rule"]

    with chat_server(completion("Two. And a thi", "length"), completion("")) as server:
        assert "quokka@240: the model wrote no whole sentence" in caption(home, f"{server.url}/v1/", status=1).err
        assert "1 clip of 3; 2 had" in caption(home, server.url).out
    assert query(home, CAPTIONS) == [(text, "describer") for text in ("One.", "Two.", "A tiled wall.")]
    first, *others = server.questions
    assert (first["path"], first["key"], len(pictures_in(first)), len(others)) == (
        "/v1/chat/completions",
        "Bearer sesame",
        4,
        2,
    )
    prompt = first["messages"][0]["content"][-1]["text"]
    assert "4.0 seconds" in prompt and "measured motion" in prompt and "stroll" in prompt
    assert "quokka" not in prompt and "Tiles" not in prompt


def test_a_selection_is_published_with_its_models_captions_and_says_so(home, tmp_path):
    gamerec("select", "some", "--where", "start_frame > 0", "--home", home, status=0)
    gamerec("label", "quokka", "--from", 8, "--exclude", "--home", home, status=0)
    with chat_server() as server:
        caption(home, server.url, "--selection", "some")
    assert len(server.questions) == 1
    gamerec("publish", "--selection", "some", *SMALL, "--out", tmp_path / "out", "--home", home, status=0)
    assert {clip["caption"] for clip in clips_in(tmp_path / "out")["quokka"]} == {"A tiled wall."}
    assert "model-labelled by describer" in (tmp_path / "out/README.md").read_text("utf-8")
    assert "describer" in json.loads((tmp_path / "out/manifest.json").read_text())["sessions"][0]["caption_sources"]


@pytest.mark.parametrize("answer", [(307, ""), (200, {"error": "no such model"})])
def test_what_is_no_completion_is_neither_followed_nor_stored(home, answer):
    with chat_server(answer) as server:
        assert server.url in caption(home, server.url, status=1).err
    assert len(server.questions) == 1 and query(home, "from labels") == []


@pytest.mark.captioner
def test_a_real_model_behind_a_real_server(home, tmp_path):
    uv, programs, port = Path(sys.executable).with_name("uv"), ENVIRONMENT / "bin", free_port()
    if not programs.exists():
        subprocess.run([uv, "venv", "--no-project", "--python", sys.executable, ENVIRONMENT], check=True)
    subprocess.run([uv, "pip", "install", "--quiet", "--python", programs / "python", *SERVER_NEEDS], check=True)
    gamerec("select", "one", "--where", "start_frame = 0", "--home", home, status=0)
    serve = (
        programs / "transformers",
        "serve",
        "--host",
        HOST,
        "--port",
        port,
        "--device",
        "cpu",
        "--dtype",
        "float32",
    )
    with started(serve, tmp_path / "server.log", port):
        caption(home, f"http://{HOST}:{port}/v1", "--selection", "one", "--frames", 1, model=SMALL_MODEL)
    ((text, source),) = query(home, "select value, source from labels")
    assert source == SMALL_MODEL and len(text.split()) >= 3
