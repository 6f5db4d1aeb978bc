"""Embed a session's sampled frames and their depth."""

from collections.abc import Callable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gamerec_platform.model import schemas
from gamerec_platform.model.schemas import VECTOR, conform
from gamerec_platform.steps.declaration import EMBEDDINGS, Inputs, Step
from gamerec_platform.steps.embedding.model import Model, load_model
from gamerec_platform.steps.stored import RAW_SAMPLES
from gamerec_platform.store.outputs import Result


def embed_samples(images: pa.Table, model: Model, on_images: Callable[[int, int], None] = lambda *_: None) -> pa.Table:
    """EMBEDDINGS for SAMPLE_IMAGES, in the same order. Only one batch of images is ever decoded.

    The picture is taken from `model_png` where the table has that. `on_images` hears how many more images are
    done, and how many more are to be done.
    """
    pictures = images["model_png" if "model_png" in images.column_names else "rgb_jpeg"]
    files = pa.chunked_array(pictures.chunks + images["depth_png"].chunks, pa.binary())
    vectors = _embed_files(files, model, on_images)
    return conform(
        schemas.EMBEDDINGS,
        {
            "session_id": images["session_id"],
            "frame": images["frame"],
            "rgb_embedding": vectors[: len(images)],
            "depth_embedding": vectors[len(images) :],
        },
    )


def _embed_files(files: pa.ChunkedArray, model: Model, on_images: Callable[[int, int], None]) -> pa.ChunkedArray:
    """A vector for each image file, and null for null. A file that repeats, as in idle footage, is embedded once."""
    coded = files.cast(pa.large_binary()).combine_chunks().dictionary_encode()
    on_images(0, len(coded.dictionary))
    vectors = []
    for start in range(0, len(coded.dictionary), model.batch_size):
        batch = coded.dictionary[start : start + model.batch_size].to_pylist()
        vectors.append(as_vectors(model.embed_images(batch)))
        on_images(len(batch), 0)
    return pa.chunked_array(vectors, VECTOR).take(coded.indices)


def as_vectors(rows: np.ndarray) -> pa.Array:
    return pa.FixedSizeListArray.from_arrays(rows.ravel(), rows.shape[1]).cast(VECTOR)


def _run(inputs: Inputs) -> Result:
    images, raw = inputs["frame_samples"].table("sample_images"), inputs[RAW_SAMPLES].table("raw_samples")
    model = load_model(inputs.settings.embedding, inputs.machine.compute.device)
    if model.is_siglip:  # Another model may want another size.
        exact = raw["model_png"].filter(pc.is_in(raw["frame"], images["frame"]))
        images = images.append_column("model_png", pc.coalesce(exact, images["rgb_jpeg"]))
    return Result({"embeddings": embed_samples(images, model, inputs.effort.on_images)}, {"model": inputs.record.model})


STEP = Step[Inputs](
    name=EMBEDDINGS,
    version=1,
    description="SigLIP embeddings of each sample's picture and depth.",
    needs=(RAW_SAMPLES, "frame_samples"),
    takes="trainable",
    settings=lambda inputs: inputs.record.model,
    writes={"embeddings": schemas.EMBEDDINGS},
    uses_model=True,
    run=_run,
)
