"""From a path that a user typed to the names by which the catalog may know that place."""

import functools
import os

from cbir_core.collection.paths import Locator, StrPath, ancestry, is_linked, is_within, nonempty, rebased
from cbir_core.collection.roots import Roots


class Places:
    """Scans follow linked folders, so a file may be listed under a name that is not its true one."""

    def __init__(self, roots: Roots) -> None:
        self.locate, self._roots = Locator(), roots
        links = (root.join(link) for root in roots.values() for link in root.links)
        self._targets = {link: self.locate.resolve(link) for link in links}
        self._of_folder = functools.cache(self._folder_names)

    def names(self, path: StrPath) -> list[str]:
        """The true name first. A folder also goes by the names of links that lead into it."""
        true, typed = self.locate(path), os.path.abspath(nonempty(path))
        if os.path.isfile(true):
            folders = self._of_folder(os.path.dirname(true), os.path.dirname(typed))
            return [os.path.join(folder, os.path.basename(true)) for folder in folders]
        leading_in = [link for link, target in self._targets.items() if is_within(target, true)]
        return list(dict.fromkeys([*self._folder_names(true, typed), *leading_in]))

    def scanned_name(self, file: str) -> str:
        """The name under which a scan would list a file; failing that, its true one."""
        names = self.names(file)
        if len(names) > 1:
            links = tuple(link + os.sep for link in self._targets)
            scanned = [name for name in names if name == names[0] or name.startswith(links)]
            return next((name for name in scanned if self._roots.covering(name) is not None), names[0])
        return names[0]

    def _folder_names(self, true: str, typed: str) -> list[str]:
        names = [rebased(true, target, link) for link, target in self._targets.items() if is_within(true, target)]
        for link in filter(is_linked, ancestry(typed)):
            parent = os.path.dirname(link)
            name = rebased(typed, parent, self.locate.resolve(parent))
            if self.locate.resolve(name) == self.locate.resolve(true):
                names.append(name)
        return list(dict.fromkeys([true, *names]))
