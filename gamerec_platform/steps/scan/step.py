"""The scan as a step. One decode gives three outputs, and one that is wanted alone costs no full decode."""

from gamerec_platform.model.recording import MEDIA_STREAMS
from gamerec_platform.steps.declaration import Inputs, Product, Step
from gamerec_platform.steps.scan.decoders import scan_in_child
from gamerec_platform.steps.scan.job import ScanJob
from gamerec_platform.steps.stored import EVIDENCE, KEYFRAME_INDEX, RAW_SAMPLES
from gamerec_platform.store.outputs import Result

INDEX_TABLES = ("keyframes", "media_files", "clock")


def _media(inputs: Inputs) -> object:
    recording = inputs.recording
    files = [(f.path, f.stream, f.size_bytes, f.version) for f in recording.present(*MEDIA_STREAMS)]
    if inputs.settings.mapping is None:
        return files
    # What a video says of itself, a mapping says of images and of depth.
    described = {"fps", "depth", "depth_values", "picture_format"}
    if recording.media_version == 1:  # Its key stays as it was before these were added.
        return files, recording.model_dump(include=described, exclude={"depth_values": {"planes", "valid", "packing"}})
    return files, recording.model_dump(include={*described, "media_version"})


def _run(inputs: Inputs) -> Result:
    wanted = inputs.wanted
    job = ScanJob(
        inputs.recording,
        inputs.storage,
        inputs.settings.samples if RAW_SAMPLES in wanted else None,
        inputs.record.quick,
        inputs.effort.decoder_threads,
        decoder=inputs.machine.compute.for_scans,
        takes_evidence=EVIDENCE in wanted,
        index=inputs[KEYFRAME_INDEX].read(INDEX_TABLES) if [*wanted] == [RAW_SAMPLES] else None,
    )
    scan = scan_in_child(job, inputs.machine.scan.stall_s, inputs.effort.on_frames)
    if job.takes_evidence and scan.facts["nvdec_frames"]:
        inputs.effort.on_note("HEVC is decoded on the GPU, by NVDEC")
    elif job.takes_evidence and job.decoder == "nvdec":
        inputs.effort.on_note("A session was decoded on the CPU: NVDEC is absent, or takes none of its videos")
    evidence = {name: table for name, table in scan.tables.items() if name not in ("keyframes", "raw_samples")}
    sides = {
        KEYFRAME_INDEX: Result({name: scan.tables[name] for name in INDEX_TABLES}, scan.facts),
        RAW_SAMPLES: Result({"raw_samples": scan.tables["raw_samples"]}),
    }
    return Result(evidence, scan.facts, sides)


STEP = Step[Inputs](
    name=EVIDENCE,
    version=5,
    description="One streaming decode of picture and depth: hashes, timestamps, evidence, keyframes and samples.",
    settings=lambda inputs: (_media(inputs), inputs.record.quick),
    sides=(
        Product(KEYFRAME_INDEX, 2, _media),
        Product(RAW_SAMPLES, 2, lambda inputs: (_media(inputs), inputs.settings.samples)),
    ),
    reads_source=True,
    run=_run,
    previews=lambda output: {"files": output.table("media_files", ["path", "frames", "fault"])},
)
