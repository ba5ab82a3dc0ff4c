"""The fields that the table of images holds already."""

import datetime
import os

from cbir_core.arrays import Array
from cbir_core.collection.images import NO_ROOT, Images

COUNTED = ("bytes", "width", "height")
DERIVED = ("name", "folder", *COUNTED, "added")


def fact(images: Images, name: str, rows: Array) -> list[str]:
    """Empty where it is unknown, as most are for a named vector."""
    if name in COUNTED:
        counts = images.get("stamp" if name == "bytes" else "size", rows)[:, int(name == "height")]
        return [str(count or "") for count in counts.tolist()]
    if name == "added":
        seconds = images.get("added", rows).tolist()
        times = {each: datetime.datetime.fromtimestamp(each).isoformat() if each else "" for each in set(seconds)}
        return list(map(times.__getitem__, seconds))
    placed = zip(images.root[rows].tolist(), images.relative_paths(rows), strict=True)
    if name == "name":
        return [path if root == NO_ROOT else path.rpartition("/")[2] for root, path in placed]
    tops = {number: os.path.basename(root.path) for number, root in images.roots.items()}
    return ["" if root == NO_ROOT else f"{tops[root]}/{path}".rpartition("/")[0] for root, path in placed]
