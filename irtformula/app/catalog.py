"""All analyses of a running app."""

from irtformula.app.analysis import Analysis
from irtformula.app.storage import Store, delete_directory
from irtformula.app.worker import WorkerPool
from irtformula.errors import Error


class Catalog:
    """Loads each analysis once, so that all tabs share its state and its jobs."""

    def __init__(self, store: Store, pool: WorkerPool) -> None:
        self.store, self._pool = store, pool
        self._loaded: dict[str, Analysis] = {}

    def list_analyses(self) -> dict[str, Analysis | Error]:
        """Return each stored analysis or the error of loading it, the most recently used first."""
        analyses: dict[str, Analysis | Error] = {}
        for directory in self.store.list_analyses():
            try:
                analyses[directory.name] = self._load(directory.name)
            except Error as error:
                analyses[directory.name] = error
        return analyses

    def find_analysis(self, identifier: str) -> Analysis | None:
        found = self._loaded.get(identifier) or self.list_analyses().get(identifier)
        return found if isinstance(found, Analysis) else None

    def open_analysis(self, identifier: str) -> Analysis:
        """Return that analysis; failing that the most recently used one, or a new one."""
        if analysis := self.find_analysis(identifier):
            return analysis
        stored = (x for x in self.list_analyses().values() if isinstance(x, Analysis))
        return next(stored, None) or self.create_analysis()

    def create_analysis(self) -> Analysis:
        return self._load(self.store.allocate_directory().name)

    def delete_analysis(self, identifier: str) -> None:
        found = self.list_analyses().get(identifier)
        if isinstance(found, Analysis):
            found.delete()
            del self._loaded[identifier]
        elif found is not None:
            delete_directory(self.store.directory / identifier)

    def _load(self, identifier: str) -> Analysis:
        if identifier not in self._loaded:
            self._loaded[identifier] = Analysis(self.store.directory / identifier, self._pool)
        return self._loaded[identifier]
