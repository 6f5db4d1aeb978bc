"""One session's steps: where each output lies, which are missing, and which stay in use meanwhile."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

from gamerec_platform.build.upgrades import UpgradedOutput
from gamerec_platform.model.errors import StepError
from gamerec_platform.steps.declaration import AUDIT, Effort, Inputs, Product, Step
from gamerec_platform.steps.registry import session_steps
from gamerec_platform.steps.stored import EVIDENCE
from gamerec_platform.store.home import Home
from gamerec_platform.store.outputs import Output, Result, fingerprint
from gamerec_platform.store.records import Ledger, Made, SessionRecord

SKIPPED = fingerprint("skipped")
FIRST_PROVING_SCAN = 4


@dataclass
class SessionSteps:
    """An output's key covers what it is made from. Its stamp adds the versions of its own code and of all above it."""

    home: Home
    record: SessionRecord
    effort: Effort = field(default_factory=Effort)
    steps: Mapping[str, Step] = field(default_factory=session_steps)
    older: list[str] = field(default_factory=list)  # outputs of an earlier version that stay in use
    _made: dict[str, Made] = field(default_factory=dict)
    _outputs: dict[str, Output] = field(default_factory=dict)  # by path
    _done: set[str] = field(default_factory=set)  # A step whose outputs were whole is not looked at again.

    def output(self, name: str) -> Output:
        """Return this output, finished or not. That of a step after the audit can be named only once that is there."""
        return self._at(self._identify(name).path)

    def missing(self, embed: bool = True) -> list[str]:
        wanted = [
            step for name, step in self.steps.items() if name not in self._done and (embed or not step.uses_model)
        ]
        is_audited = bool(wanted) and self.output(AUDIT).is_complete()
        self._done.update(
            step.name for step in wanted if (is_audited or not step.follows_audit) and not self._lacks(step)
        )
        return [step.name for step in wanted if step.name not in self._done]

    def returned_to(self) -> list[str]:
        """Return the steps whose output is there from earlier settings, while the ledger and Dagster name another."""
        if not self.output(AUDIT).is_complete():
            return []
        noted = {name: made.path for name, made in self.ledger.made.items()}
        if self.ledger.last_audit:
            noted[AUDIT] = self.ledger.last_audit
        return [
            name
            for name in self.steps
            if name in noted and noted[name] != self._identify(name).path and self.output(name).is_complete()
        ]

    @property
    def has_current_verdict(self) -> bool:
        """Whether the verdict that is listed was reached under the settings in the session's record."""
        if not self.missing(embed=False):
            return True
        return AUDIT in self.ledger.made and self.ledger.made[AUDIT].key == self._identify(AUDIT).key

    def lost(self) -> list[str]:
        """Return the outputs that were finished once, and are now absent or damaged."""
        return [name for name, made in self.ledger.made.items() if not self._at(made.path).is_complete()]

    @property
    def verdict(self) -> dict[str, Any]:
        return self.output(AUDIT).facts

    def skips(self, step: Step) -> bool:
        if step.takes == "all":
            return False
        return not self.verdict["is_kept"] or (step.takes == "trainable" and not self.record.trainable)

    def make(self, name: str) -> dict[str, Result]:
        """Return the step's missing outputs, for `store`. It makes no other step's."""
        step = self.steps[name]
        if step.follows_audit:
            self._require(step, [AUDIT])
        if not (wanted := self._lacks(step)):
            return {}
        if self.skips(step):
            reason = "marked non-trainable" if self.verdict["is_kept"] else self.verdict["sync_status"]
            return dict.fromkeys(wanted, Result(facts={"skipped": f"The session is {reason}."}))
        self._require(step, step.needs)
        try:
            results = step.results(replace(self._inputs, wanted=wanted))
        except FileNotFoundError as error:
            if self.is_source_there:
                raise
            advice = "Restore it, or run on its new place. `gamerec remove` takes the session out of the home"
            raise StepError(f"{self.record.recording.source} is gone, wholly or in part. {advice}") from error
        return {each: results[each] for each in wanted}

    def store(self, step: str, results: Mapping[str, Result]) -> None:
        for name, result in results.items():
            self.output(name).write(result)
        self.update_ledger(self.output(AUDIT).path if step == AUDIT else None)

    def update_ledger(self, last_audit: str | None = None) -> None:
        ledger = self.ledger.model_copy(update={"last_audit": last_audit or self.ledger.last_audit})
        if not self.missing(embed=False):
            ledger = ledger.model_copy(update={"files": self._files, "made": self._in_use()})
        if ledger != self.ledger:
            self.home.ledgers.put(self.record.session_id, ledger)
            self.ledger = ledger

    def listed(self) -> dict[str, Output] | None:
        """Return the outputs that the catalog shows: the last finished ones, unless the files have changed since."""
        if not self.missing(embed=False):
            return {name: self._at(made.path) for name, made in self._in_use().items()}
        allowed = (step for step in self.steps.values() if step.takes != "trainable" or self.record.trainable)
        names = {product.name for step in allowed for product in step.products}
        last = {name: self._at(made.path) for name, made in self.ledger.made.items() if name in names}
        is_whole = all(output.is_complete() for name, output in last.items() if self._owners[name][0].writes)
        return last if self.ledger.files == self._files and AUDIT in last and is_whole else None

    def stamp_at(self, name: str, version: int) -> str:
        step, product = self._owners[name]
        return self._fresh(step, replace(product, version=version)).stamp

    @cached_property
    def ledger(self) -> Ledger:
        return self.home.ledgers.get(self.record.session_id) or Ledger(files="", made={})

    @cached_property
    def is_source_there(self) -> bool:
        """Whether all of its files are as they were listed."""
        files = [file for file in self.record.recording.files if file.is_present]
        found = self._inputs.root.map(lambda file: (self._inputs.root / file.path).stat(), files)
        return [entry and (entry.size, entry.version) for entry in found] == [(f.size_bytes, f.version) for f in files]

    def _in_use(self) -> dict[str, Made]:
        """The model's work is kept through an upgrade, with what it was made from, until it is done again."""
        made = {name: each for name in self._owners if self._at((each := self._identify(name)).path).is_complete()}
        for step in (step for step in self.steps.values() if step.name not in made):
            last = {name: each for name, each in self.ledger.made.items() if name in (step.name, *step.needs)}
            if step.name in last and last[step.name].key == self._identify(step.name).key:
                is_whole = all(self._at(each.path).is_complete() for each in last.values())
                made |= {name: each for name, each in last.items() if is_whole and name != AUDIT}
        return made

    def _identify(self, name: str) -> Made:
        if name not in self._made:
            step, product = self._owners[name]
            made, last = self._fresh(step, product), self.ledger.made.get(name)
            if last and last.key == made.key and last is not made and self._at(last.path).is_complete():
                is_stranded = last.stamp != made.stamp and (
                    self._waits_for_its_source(name, last) or (step.reads_source and not self.is_source_there)
                )
                if last.stamp == made.stamp or (is_stranded and not self._at(made.path).is_complete()):
                    made = last
                    if is_stranded:
                        self.older.append(name)
            self._made[name] = made
        return self._made[name]

    def _waits_for_its_source(self, name: str, last: Made) -> bool:
        """Proof takes a whole decode, so an older scan stands, with its verdict, until a run names it."""
        if name == AUDIT:
            return EVIDENCE in self.older
        standing = range(self.record.scan_version, FIRST_PROVING_SCAN)
        return name == EVIDENCE and last.stamp in [self.stamp_at(EVIDENCE, version) for version in standing]

    def _fresh(self, step: Step, product: Product) -> Made:
        key = stamp = SKIPPED
        if not self.skips(step):
            above = [self._identify(name) for name in step.needs if name != AUDIT]
            key = fingerprint(product.settings(self._inputs), [each.key for each in above])
            audit = [self.steps[AUDIT].version] if AUDIT in step.needs else []
            stamp = fingerprint(key, product.version, [each.stamp for each in above], audit)
        path, last = f"{product.name}/{self._key}/{stamp}", self.ledger.made.get(product.name)
        if last and (last.path, last.key, last.stamp) == (path, key, stamp):
            return last
        return Made(path=path, key=key, stamp=stamp)

    def _lacks(self, step: Step) -> list[str]:
        return [product.name for product in step.products if not self.output(product.name).is_complete()]

    def _require(self, step: Step, names: list[str] | tuple[str, ...]) -> None:
        for name in (name for name in names if not self.output(name).is_complete()):
            raise StepError(f"{step.name} needs {self._owners[name][0].name}, which is not up to date; make it first")

    def _at(self, path: str) -> Output:
        if path not in self._outputs:
            made = self.ledger.made
            self._outputs[path] = UpgradedOutput(self.home, path, lambda: self.home.output(made[EVIDENCE].path))
        return self._outputs[path]

    @cached_property
    def _owners(self) -> dict[str, tuple[Step, Product]]:
        return {product.name: (step, product) for step in self.steps.values() for product in step.products}

    @cached_property
    def _key(self) -> str:
        return self.record.key

    @cached_property
    def _inputs(self) -> Inputs:
        return Inputs(self.record, self.home.storage, self.home.settings, self.output, effort=self.effort)

    @cached_property
    def _files(self) -> str:
        return fingerprint([(file.path, file.size_bytes, file.version) for file in self.record.recording.files])
