import io
import json
import os
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import av
import numpy as np
import pytest
from PIL import Image

from gamerec_platform.model.errors import StepError
from gamerec_platform.model.schemas import EMBEDDINGS, SAMPLE_IMAGES, TERRAIN_PROMPTS, conform
from gamerec_platform.model.settings import EmbeddingSettings
from gamerec_platform.steps.embedding.device import kernel_fault
from gamerec_platform.steps.embedding.model import Model, load_model, load_towers, model_folder
from gamerec_platform.steps.embedding.step import embed_samples
from gamerec_platform.steps.release.prompts import embed_prompts
from tests.commands import EXECUTABLE, SAMPLE, outputs, query
from tests.recorder.takes import play

pytestmark = pytest.mark.slow
TEXTS = ["A lava cave!", "a  café's <snow> / ice-field", "long " * 100]


@pytest.fixture(scope="module")
def model():
    return load_model(EmbeddingSettings())


@pytest.fixture(scope="module")
def pictures():
    take = play("map01", 20, seed=0)
    return [Image.fromarray(take.rgb[-1]), Image.fromarray(take.depth[-1])]


@pytest.fixture(scope="module")
def by_transformers(pictures):
    import torch
    from transformers import SiglipImageProcessorPil, SiglipModel, SiglipTokenizer

    from gamerec_platform.model.settings import SIGLIP
    from gamerec_platform.steps.embedding.model import SIGLIP_COMMIT

    reference, processor, tokenizer = (
        part.from_pretrained(SIGLIP, revision=SIGLIP_COMMIT)
        for part in (SiglipModel, SiglipImageProcessorPil, SiglipTokenizer)
    )
    with torch.inference_mode():
        return reference(
            **processor([picture.convert("RGB") for picture in pictures], return_tensors="pt"),
            **tokenizer(TEXTS, padding="max_length", truncation=True, return_tensors="pt"),
        )


def encoded(image, kind):
    file = io.BytesIO()
    image.save(file, kind)
    return file.getvalue()


def pngs(pictures):
    return [encoded(picture, "PNG") for picture in pictures]


def test_both_towers_match_transformers(model, pictures, by_transformers):
    for ours, theirs in (
        (model.embed_images(pngs(pictures)), by_transformers.image_embeds),
        (model.embed_texts(TEXTS), by_transformers.text_embeds),
    ):
        assert ours.dtype == np.float32
        assert np.linalg.norm(ours, axis=1) == pytest.approx(1, abs=1e-5)
        assert np.vecdot(ours, theirs.numpy()).min() >= 0.999


@pytest.mark.parametrize("precision", ["float32", "bfloat16"])
def test_either_precision_from_a_local_folder_matches_transformers(pictures, by_transformers, precision):
    local = EmbeddingSettings(folder=str(model_folder(EmbeddingSettings())))
    ours = Model(load_towers(local, precision)).embed_images(pngs(pictures))
    assert np.vecdot(ours, by_transformers.image_embeds.numpy()).min() >= 0.999


def test_samples_keep_their_order_with_repeats_and_missing_depth(model, pictures):
    frame, red = encoded(pictures[0], "JPEG"), encoded(Image.new("RGB", (9, 9), "red"), "JPEG")
    depth = encoded(pictures[1], "PNG")
    columns = {"frame": [7, 3, 9], "rgb_jpeg": [frame, red, frame], "depth_png": [None, depth, None]}

    table = embed_samples(conform(SAMPLE_IMAGES, columns, session_id="a"), model)

    first, second, third = table.to_pylist()
    expected = model.embed_images([frame, red, depth])
    assert table.schema == EMBEDDINGS
    assert first | {"frame": 9} == third
    assert first["depth_embedding"] is None
    found = [first["rgb_embedding"], second["rgb_embedding"], second["depth_embedding"]]
    assert np.vecdot(found, expected).min() > 0.999
    assert embed_samples(SAMPLE_IMAGES.empty_table(), model) == EMBEDDINGS.empty_table()


def test_prompts_label_a_frame(model, pictures):
    prompts = embed_prompts({"sea": "the open sea under a blue sky", "room": "a corridor in a video game"}, model)
    similarities = np.array(prompts["embedding"].to_pylist()) @ model.embed_images(pngs(pictures[:1]))[0]
    assert prompts.schema == TERRAIN_PROMPTS
    assert prompts["terrain"][similarities.argmax()].as_py() == "room"


def test_threads_share_one_model(model):
    with ThreadPoolExecutor(2) as threads:
        models = list(threads.map(load_model, [EmbeddingSettings()] * 2))
        rows = list(threads.map(model.embed_texts, [["snow"], ["snow"]]))
    assert models == [model, model]
    assert np.vecdot(*rows) == pytest.approx(1, abs=1e-5)


def test_pictures_keep_their_order_across_cores_and_callers(model):
    colours = np.random.default_rng(0).integers(0, 256, (9, 3, 3, 3), np.uint8)
    pictures = pngs(map(Image.fromarray, colours))
    with ThreadPoolExecutor(2) as threads:
        forward, backward = threads.map(model.embed_images, [pictures, pictures[::-1]])
    assert (forward @ backward.T).argmax(axis=1).tolist() == list(range(9))[::-1]
    assert forward[8] @ model.embed_images(pictures[8:])[0] > 0.999


def test_a_gpu_that_is_asked_for_and_absent_is_refused_before_any_decoding(delivery, tmp_path):
    (config := tmp_path / "gpu.toml").write_text('[compute]\ndevice = "cuda"')
    command = EXECUTABLE, "run", delivery / "flat", "--home", tmp_path / "home", "--config", config
    done = subprocess.run(command, capture_output=True, text=True, env=os.environ | {"CUDA_VISIBLE_DEVICES": ""})
    assert done.returncode == 2 and 'gamerec: compute.device is "cuda", but torch' in done.stderr
    assert not outputs(tmp_path / "home")


def test_a_gpu_that_is_listed_and_runs_no_kernel_leaves_auto_on_the_cpu_and_the_run_says_so(delivery, tmp_path):
    script = """
import sys, torch
from gamerec_platform.cli.main import main
torch.cuda.is_available = lambda: True
sys.exit(main())"""
    command = sys.executable, "-c", script, "run", delivery / "flat", "--home", tmp_path / "home"
    done = subprocess.run(command, capture_output=True, text=True, env=os.environ | {"CUDA_VISIBLE_DEVICES": ""})
    assert done.returncode == 0 and re.search(
        r"Embedding on the CPU, since torch \S+ cannot use a GPU \(.+\)", done.stderr
    )
    assert query(tmp_path / "home", "select bool_and(rgb_embedding is not null) from samples") == [(True,)]


def test_the_test_kernel_passes_only_on_a_device_that_computes():
    assert kernel_fault("cpu") is None
    assert "meta" in kernel_fault("meta")


def test_an_open_clip_folder_loads_only_with_its_weights(tmp_path, pictures):
    import open_clip
    import torch
    from safetensors.torch import save_file

    config = {
        "embed_dim": 8,
        "vision_cfg": {"image_size": 32, "layers": 1, "width": 64, "patch_size": 16},
        "text_cfg": {"width": 8, "heads": 1, "layers": 1},
    }
    (tmp_path / "open_clip_config.json").write_text(json.dumps({"model_cfg": config}))
    settings = EmbeddingSettings(folder=str(tmp_path))
    with pytest.raises(StepError, match="--no-embed"):
        load_model(settings)

    torch.manual_seed(0)
    saved = open_clip.CLIP(**config).eval()
    save_file(saved.state_dict(), tmp_path / "open_clip_model.safetensors")
    with torch.inference_mode():
        image = saved.encode_image(open_clip.image_transform(32, False)(pictures[0])[None], normalize=True)
        text = saved.encode_text(open_clip.tokenize(["snow"]), normalize=True)
    assert np.vecdot(load_model(settings).embed_images(pngs(pictures[:1])), image.numpy()) > 0.999
    assert np.vecdot(load_model(settings).embed_texts(["snow"]), text.numpy()) > 0.999


@pytest.mark.parametrize("files", [[], ["model.safetensors", "tokenizer.json"]])
def test_a_folder_without_a_sound_model_says_how_to_get_one(tmp_path, files):
    for name in files:
        (tmp_path / name).write_text("cut short")
    with pytest.raises(StepError, match=r"hf download google/siglip.*--no-embed"):
        load_model(EmbeddingSettings(folder=str(tmp_path)))


def test_importing_the_stages_loads_no_heavy_library():
    script = """
import sys
from gamerec_platform import definitions
from gamerec_platform.model.settings import EmbeddingSettings
from gamerec_platform.steps.embedding.model import model_identity
model_identity(EmbeddingSettings())
sys.exit(", ".join({"torch", "open_clip", "umap", "numba", "vendi_score", "scipy"} & set(sys.modules)) or 0)"""
    subprocess.run([sys.executable, "-c", script], check=True)


@pytest.mark.parametrize("name", ["citadel-1", "foundry-clip"])
def test_a_stored_embedding_is_siglips_own_of_that_frame(demo_home, name):
    import torch
    from transformers import SiglipImageProcessorPil, SiglipVisionModel

    from gamerec_platform.model.settings import SIGLIP
    from gamerec_platform.steps.embedding.model import SIGLIP_COMMIT

    stored = dict(query(demo_home, "select frame, rgb_embedding from samples where session_id = ? order by 1", name))
    with av.open(next(SAMPLE.glob(f"*/{name}/**/*[pd].mp4"))) as video:
        frames = [frame.to_image() for number, frame in enumerate(video.decode(video=0)) if number in stored]
    model, processor = (
        part.from_pretrained(SIGLIP, revision=SIGLIP_COMMIT) for part in (SiglipVisionModel, SiglipImageProcessorPil)
    )
    with torch.inference_mode():
        theirs = torch.nn.functional.normalize(model(**processor(frames, return_tensors="pt")).pooler_output).numpy()
    assert np.vecdot([*stored.values()], theirs).min() >= 0.995
