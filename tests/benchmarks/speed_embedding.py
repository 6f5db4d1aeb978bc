"""Embedding beside stock open_clip in float32, on the same samples of picture and depth and the same weights."""

import io
import subprocess
import sys
import tempfile
import time
from itertools import islice

import numpy as np
import open_clip
import torch
from PIL import Image

from gamerec_platform.layouts.discovery import discover
from gamerec_platform.media.depth import draw_depth, resize_codes
from gamerec_platform.media.images import encode_image, plane
from gamerec_platform.media.samples import model_sample
from gamerec_platform.model.settings import EmbeddingSettings, Settings
from gamerec_platform.steps.embedding.model import Model, load_model, load_towers, model_folder
from gamerec_platform.steps.embedding.siglip import ARCHITECTURE, vision_weights
from gamerec_platform.steps.embedding.towers import CORES, GPU_BATCH, Placement
from gamerec_platform.store.storage import Storage
from tests.benchmarks import baselines
from tests.benchmarks.workbench import RENDERED_S, Row, footage

ROUNDS = 3
DEVICE = Placement.of("auto").device
STOCK_BATCH = 32
STOCK_PREPROCESS = {"mean": (0.5,) * 3, "std": (0.5,) * 3, "resize_mode": "squash"}

OUR_START = """
import numpy as np
from gamerec_platform.media.images import encode_image
from gamerec_platform.model.settings import EmbeddingSettings
from gamerec_platform.steps.embedding.model import load_model
load_model(EmbeddingSettings()).embed_images([encode_image(np.zeros((360, 640, 3), np.uint8), "PNG")])
"""
STOCK_START = f"""
import sys, open_clip, torch
from PIL import Image
model, preprocess = open_clip.create_model_from_pretrained("{ARCHITECTURE}", sys.argv[1])
with torch.inference_mode():
    model.eval().encode_image(preprocess(Image.new("RGB", (640, 360)))[None])
"""


def samples(count):
    """The files that a scan stores: first those of pictures, and then as many of depth."""
    session, distinct = footage(RENDERED_S, game="second"), STOCK_BATCH // 2
    pictures, depths = (islice(baselines.frames(session / name), 0, 10 * distinct, 10) for name in baselines.STREAMS)
    (recording,) = discover([str(session)], Settings(), Storage(Settings().storage)).recordings
    maps = (draw_depth(resize_codes(plane(depth, np.uint16), 640, 360), recording.depth) for depth in depths)
    times = count // STOCK_BATCH
    return [*map(model_sample, pictures)] * times + [encode_image(each, "PNG") for each in maps] * times


def measure():
    """A cold start is a new process up to its first embedding. The warm rates are the best of rounds taken in turn."""
    ours, in_float32 = load_model(EmbeddingSettings()), Model(load_towers(EmbeddingSettings(), "float32"))
    count = max(STOCK_BATCH, ours.batch_size)
    images = samples(count)

    stock = open_clip.create_model(ARCHITECTURE).eval()
    stock.visual.trunk.load_state_dict(vision_weights(model_folder(EmbeddingSettings())))
    preprocess = open_clip.image_transform(224, is_train=False, **STOCK_PREPROCESS)
    with tempfile.NamedTemporaryFile(suffix=".pt") as checkpoint:
        torch.save(stock.state_dict(), checkpoint.name)
        stock_cold_s, _ = _timed(subprocess.check_call, [sys.executable, "-c", STOCK_START, checkpoint.name])
    ours_cold_s, _ = _timed(subprocess.check_call, [sys.executable, "-c", OUR_START])
    stock.to(DEVICE)

    @torch.inference_mode()
    def by_stock(images):
        torch.set_num_threads(CORES)  # whatever ours has set
        batches = torch.stack([preprocess(Image.open(io.BytesIO(image))) for image in images]).split(STOCK_BATCH)
        return torch.cat([stock.encode_image(batch.to(DEVICE), normalize=True) for batch in batches]).cpu().numpy()

    ours_s = float32_s = stock_s = np.inf
    for _ in range(ROUNDS):
        seconds, our_rows = _timed(ours.embed_images, images)
        ours_s = min(ours_s, seconds)
        float32_s = min(float32_s, _timed(in_float32.embed_images, images)[0])
        seconds, stock_rows = _timed(by_stock, images)
        stock_s = min(stock_s, seconds)
    stock_ms = "stock open_clip", 1000 * stock_s / count
    yield Row(f"an image, on the {DEVICE}", 1000 * ours_s / count, stock_ms, "ms", faster=3.5)
    yield Row("an image, in float32", 1000 * float32_s / count, stock_ms, "ms", faster=1)
    if DEVICE == "cuda":
        bare_ms = "the model alone", 1000 * _model_alone_s(stock.visual) / GPU_BATCH
        yield Row("an image, from its file", 1000 * ours_s / count, bare_ms, "ms")
    else:
        yield Row("bare products in bfloat16", _product_s(torch.bfloat16), ("in float32", _product_s(torch.float32)))
    yield Row("1 - the worst cosine with stock open_clip", 1 - np.vecdot(our_rows, stock_rows).min(), unit="")
    yield Row("a new process, up to its first embedding", ours_cold_s, ("stock open_clip", stock_cold_s))


@torch.inference_mode()
def _model_alone_s(visual):
    """One batch in float16, of pixels that are already on the GPU."""
    pixels = torch.randn(GPU_BATCH, 224, 224, 3, device="cuda").half().permute(0, 3, 1, 2)
    visual.half()
    return min(_timed(lambda batch: visual(batch).cpu(), pixels)[0] for _ in range(4 * ROUNDS))


def _product_s(dtype):
    """The model's largest matrix product alone. Its gain from bfloat16 is about the most that the processor offers."""
    rows, weights = torch.randn(STOCK_BATCH * 196, 768).to(dtype), torch.randn(768, 3072).to(dtype)
    return min(_timed(rows.mm, weights)[0] for _ in range(4 * ROUNDS))


def _timed(work, argument):
    start = time.perf_counter()
    result = work(argument)
    return time.perf_counter() - start, result
