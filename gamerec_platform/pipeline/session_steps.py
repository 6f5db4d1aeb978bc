"""One session's steps: where each one's output lies, and how it is built."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from gamerec_platform import audit, embedding, motion, samples, scan, streams, tables
from gamerec_platform.audit import lag
from gamerec_platform.columns import UNTRUSTED_INPUT
from gamerec_platform.media.footage import Footage
from gamerec_platform.scan import evidence
from gamerec_platform.scanned import scanned_clock
from gamerec_platform.session import MEDIA_STREAMS, Clock
from gamerec_platform.store.home import Home
from gamerec_platform.store.location import Location
from gamerec_platform.store.outputs import Output, Result, fingerprint
from gamerec_platform.store.records import SessionRecord

UP_TO_THE_VERDICT = ("scan", "streams", "sync_audit")
AFTER_THE_VERDICT = ("frame_tables", "camera_motion", "frame_samples")
EMBEDDINGS = "embeddings"
STEPS = (*UP_TO_THE_VERDICT, *AFTER_THE_VERDICT, EMBEDDINGS)


@dataclass
class SessionSteps:
    """A step after the audit depends on what the audit found, not on its settings, so a new tolerance that
    changes no verdict redoes nothing else. Its output can therefore only be named once the audit is there."""

    home: Home
    record: SessionRecord
    decoder_threads: int = 0
    on_frames: Callable[[int], None] = lambda _: None
    on_images: Callable[[int, int], None] = lambda *_: None
    _outputs: dict[str, Output] = field(default_factory=dict)

    def output(self, step: str) -> Output:
        if step not in self._outputs:
            self._outputs[step] = self.home.output(f"{step}/{self.record.key}/{fingerprint(*self._inputs(step))}")
        return self._outputs[step]

    def missing(self, embed: bool = True) -> list[str]:
        wanted = STEPS if embed else STEPS[:-1]
        if not self.output("sync_audit").is_complete():
            return [step for step in wanted if step not in UP_TO_THE_VERDICT or not self.output(step).is_complete()]
        return [step for step in wanted if not self.output(step).is_complete()]

    def ensure(self, step: str) -> Output:
        """Build the step, and whatever it reads, unless its output is there."""
        if step not in UP_TO_THE_VERDICT:
            self.ensure("sync_audit")
        if not (output := self.output(step)).is_complete():
            output.write(self._build(step))
        return output

    @property
    def verdict(self) -> dict[str, Any]:
        return self.output("sync_audit").facts

    @property
    def is_sampled(self) -> bool:
        return self.verdict["is_kept"] and self.record.trainable

    @property
    def _root(self) -> Location:
        return self.home.storage.locate(self.record.recording.root)

    def _inputs(self, step: str) -> tuple[object, ...]:
        recording, settings = self.record.recording, self.record.settings
        match step:
            case "scan":
                media = [
                    (file.path, file.stream, file.size_bytes, file.version)
                    for file in recording.present(*MEDIA_STREAMS)
                ]
                return self.record.scan_version, evidence.VERSION, media, settings.samples, self.record.quick
            case "streams":
                declared = recording.model_dump(exclude={"root", "anchor"}, exclude_defaults=True)
                units = settings.of_title.axes, settings.of_title.units_per_metre
                return self.record.streams_version, self.output("scan").path, declared, settings.fields, units
            case "sync_audit":
                return audit.VERSION, lag.VERSION, self.output("streams").path, settings.audit, self.record.repair
            case "frame_tables" if self.verdict["is_kept"]:
                shifts, bindings = self.verdict["shifts"], settings.of_title.bindings
                untrusted = [self.verdict[UNTRUSTED_INPUT]] if UNTRUSTED_INPUT in self.verdict else []
                return tables.VERSION, audit.VERSION, self.output("streams").path, shifts, bindings, *untrusted
            case "camera_motion" if self.verdict["is_kept"]:
                shift = self.verdict["shifts"].get("pose")
                return motion.VERSION, self.output("streams").path, shift, settings.motion.window_s
            case "frame_samples" if self.is_sampled:
                return samples.VERSION, self.output("scan").path, recording.depth, self.verdict["shifts"].get("depth")
            case "embeddings" if self.is_sampled:
                return embedding.VERSION, self.output("frame_samples").path, self.record.model
        return ("skipped",)

    def _build(self, step: str) -> Result:
        recording, settings = self.record.recording, self.record.settings
        match step:
            case "scan":
                job = scan.ScanJob(
                    recording, self.home.storage, settings.samples, self.record.quick, self.decoder_threads
                )
                return scan.scan_in_child(job, self.home.settings.scan.stall_s, self.on_frames)
            case "streams":
                return streams.read_streams(self._root, recording, self._clock(), settings)
            case "sync_audit":
                stored = self.ensure("scan")
                scanned = Result(
                    {name: stored.table(name) for name in stored.rows if name != "raw_samples"}, stored.facts
                )
                return audit.audit_session(
                    recording, scanned, self.ensure("streams").read(), settings.audit, self.record.repair
                )
            case "frame_tables" if self.verdict["is_kept"]:
                flags, logs = self.output("sync_audit").table("flags"), self.ensure("streams").read()
                return tables.convert_tables(
                    recording, self._clock(), logs, flags, self.verdict["shifts"], settings.of_title.bindings
                )
            case "camera_motion" if self.verdict["is_kept"]:
                frames = self.ensure("frame_tables").table("frames")
                return Result({"motion_windows": motion.motion_windows(frames, self._clock().fps, settings.motion)})
            case "frame_samples" if self.is_sampled:
                return self._samples()
            case "embeddings" if self.is_sampled:
                images = self.ensure("frame_samples").table("sample_images")
                vectors = embedding.embed_samples(images, embedding.load_model(settings.embedding), self.on_images)
                return Result({"embeddings": vectors}, {"model": self.record.model})
        reason = "marked non-trainable" if self.verdict["is_kept"] else self.verdict["sync_status"]
        return Result(facts={"skipped": f"The session is {reason}."})

    def _clock(self) -> Clock:
        stored = self.ensure("scan")
        return scanned_clock({name: stored.table(name) for name in ("media_files", "clock")}, stored.facts)

    def _samples(self) -> Result:
        stored, recording = self.ensure("scan"), self.record.recording
        raw = stored.table("raw_samples")
        if shift := self.verdict["shifts"].get("depth"):
            with Footage(self._root, recording, "depth", stored.table("keyframes"), self.decoder_threads) as depth:
                raw = samples.with_depth_shifted(raw, depth, shift)
        return samples.finish_samples(recording.session_id, raw, self._clock(), recording.depth)
