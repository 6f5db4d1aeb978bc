"""The GPU unpacks and resizes images in its own way, and gives the CPU's vectors."""

from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import numpy as np
import pytest

from gamerec_platform.media.images import encode_image
from gamerec_platform.model.settings import EmbeddingSettings
from gamerec_platform.steps.embedding.model import load_model
from tests.panning import panning

pytestmark = pytest.mark.gpu


def embedded_on_the_gpu(files):
    return load_model(EmbeddingSettings(), "cuda").embed_images(files)


def test_images_of_every_stored_kind_get_the_vectors_of_the_cpu_in_their_order():
    files = []
    for seed, size in enumerate([(224, 224), (640, 360), (360, 640), (96, 54)]):
        picture = panning(seed=seed, frames=6, size=size).rgb[0] // np.array([1, 2, 3], np.uint8)
        files += [encode_image(picture, "PNG"), encode_image(picture, "JPEG"), encode_image(picture[..., 0], "PNG")]
    by_cpu = load_model(EmbeddingSettings(), "cpu").embed_images(files)
    order = np.random.default_rng(0).integers(len(files), size=300)
    # Once PyTorch has set up the GPU in a process, FFmpeg cannot use it there. A scan has its own process too.
    with ProcessPoolExecutor(1, get_context("spawn")) as child:
        by_gpu = child.submit(embedded_on_the_gpu, [files[place] for place in order]).result()
    assert np.vecdot(by_gpu, by_cpu[order]).min() > 0.995
    assert np.array_equal((by_gpu @ by_cpu.T).argmax(axis=1), order)
