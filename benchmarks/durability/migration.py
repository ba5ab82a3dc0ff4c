"""The first writes to a catalog that the release of format 1 wrote, as a workload."""

from benchmarks.durability.workload import Workload, instrumented
from cbir_core import Catalog, CbirError
from tests import format_1


class Migration(Workload):
    def __init__(self, folder, name="unapplied_log"):
        format_1.unpack(folder)
        self.folder, self.path = folder / name, folder / name / "catalog.h5"
        self.spare = self.folder / "photos/kept/13.png"
        self.start = self.path.read_bytes()
        self.states = [self.state()]
        self.run(lambda: self.states.append(self._state_of_copy()))

    def run(self, on_commit):
        with instrumented(on_commit), Catalog.open(self.path) as catalog:
            catalog.remove(self.folder / "photos/kept/12.png")

    def state(self, path=None):
        with Catalog.open(path or self.path) as catalog:
            if problems := catalog.verify():
                raise CbirError(problems[0])
            return catalog.info()["format"], format_1.holdings(catalog), [hit.id for hit in catalog.search(0)]
