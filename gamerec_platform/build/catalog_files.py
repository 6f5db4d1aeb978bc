"""Which files a build of the catalog is given for each table, so that it opens few of a large home's."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from gamerec_platform.build.packs import Packs
from gamerec_platform.catalog.models import SqlModel
from gamerec_platform.catalog.sources import KnownFiles, have_every_column
from gamerec_platform.store.outputs import Output

Tables = Mapping[str, Sequence[Output]]  # The outputs that have rows of each table.


class CatalogFiles:
    def __init__(self, models: Sequence[SqlModel], local: Callable[[Output, str], Path], packs: Packs | None) -> None:
        """`local` returns the file of an output's table."""
        self._local, self._packs = local, packs
        self._viewed = {name for model in models if model.is_lasting_view for name in model.sources}
        of_sessions = {name for model in models if model.depends_on == "session" for name in model.sources}
        self._shared = {name for model in models if model.depends_on != "session" for name in model.sources}
        self._unshared = of_sessions - self._shared
        self.uniform = set[str]()  # The views' tables whose files all have today's columns.

    def look_at(self, tables: Tables) -> None:
        """Find out which are `uniform`."""
        for name in self._viewed.intersection(tables):
            if have_every_column(name, (self._local(output, name) for output in tables[name])):
                self.uniform.add(name)

    def read_whole(self, tables: Tables) -> Tables:
        """Return those of which an amendment reads more than the changed sessions' rows."""
        return {name: outputs for name, outputs in tables.items() if name not in self._unshared}

    def sources(self, tables: Tables, whole_titles: bool = True) -> dict[str, Sequence[Path] | KnownFiles]:
        return {name: self._source(name, outputs, whole_titles) for name, outputs in tables.items()}

    def _source(self, name: str, outputs: Sequence[Output], whole_titles: bool) -> Sequence[Path] | KnownFiles:
        """A view gets the outputs' own files, since an open catalog may outlast a pack."""
        if name in self._viewed:
            rows = sum(output.rows.get(name) or len(output.table(name)) for output in outputs)
            return KnownFiles([self._local(output, name) for output in outputs], rows, name in self.uniform)
        if self._packs and whole_titles and name in self._shared:
            return self._packs.files(name, outputs)
        return [self._local(output, name) for output in outputs]
