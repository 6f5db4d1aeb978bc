"""Embed the texts by which samples are labelled with a terrain."""

from collections.abc import Mapping

import pyarrow as pa

from gamerec_platform.model.schemas import TERRAIN_PROMPTS, conform
from gamerec_platform.steps.declaration import EMBEDDINGS, ReleaseInputs, Step
from gamerec_platform.steps.embedding.model import Model, load_model
from gamerec_platform.steps.embedding.step import as_vectors
from gamerec_platform.store.outputs import Result


def embed_prompts(prompts: Mapping[str, str], model: Model) -> pa.Table:
    texts = list(prompts.values())
    return conform(
        TERRAIN_PROMPTS, {"terrain": list(prompts), "prompt": texts, "embedding": as_vectors(model.embed_texts(texts))}
    )


def _run(inputs: ReleaseInputs) -> Result:
    model = load_model(inputs.members[0].record.settings.embedding, inputs.machine.compute.for_queries)
    return Result({"terrain_prompts": embed_prompts(inputs.settings.coverage.terrain_prompts, model)})


STEP = Step[ReleaseInputs](
    name="terrain_prompts",
    version=1,
    description="Text embeddings of the terrain prompts, from the model that embedded the samples.",
    scope="home",
    needs=(EMBEDDINGS,),
    settings=lambda inputs: (inputs.members[0].record.model, list(inputs.settings.coverage.terrain_prompts.items())),
    writes={"terrain_prompts": TERRAIN_PROMPTS},
    uses_model=True,
    run=_run,
    previews=lambda output: {"preview": output.table("terrain_prompts", ["terrain", "prompt"])},
)
