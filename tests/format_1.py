"""Catalogs that the release of format 1 wrote, and the questions that are put to them both then and now."""

import json
import re
import tarfile
from pathlib import Path

ARCHIVE = Path(__file__).parent / "data" / "format-1-catalogs.tar.xz"
STRATEGIES = ("exhaustive", "exact", "wide", "narrow")
TREE = ("linkage", "clusters", "smallest", "median", "largest", "balance")


def unpack(folder, archive=ARCHIVE):
    """A folder for each catalog, with catalog.h5, answers.json and any photos."""
    with tarfile.open(archive) as opened:
        opened.extraction_filter = getattr(tarfile, "data_filter", None)
        opened.extractall(folder)


def short(path):
    """The same wherever the photos are."""
    return re.sub(r".*/photos/", "", str(path).replace("\\", "/"))


def holdings(catalog):
    """What no change of the trees affects."""
    info = catalog.info()
    return {
        "present": [[each.id, short(each.path), each.width, each.height] for each in catalog.entries()],
        "missing": [[each.id, short(each.path)] for each in catalog.entries(missing=True)],
        "thumbnails": [sum(catalog.thumbnail(each.id)) for each in catalog.entries()],
        "unreadable": info["unreadable"],
        "roots": [[root["images"], root["scanned"], root["exclude"]] for root in info["roots"]],
        "schemes": [[each["name"], each["spec"], each["images"], each["uncovered"]] for each in catalog.schemes()],
        "marks": [
            [short(marks["query"]), [*map(short, marks["like"])], [*map(short, marks["unlike"])]]
            for marks in catalog.feedback()
        ],
    }


def answers(catalog):
    """By question, as JSON would give them back. Only `duplicates` needs image files."""
    ids = [entry.id for entry in catalog.entries()]
    found = holdings(catalog) | {"duplicates": [[each.id for each in group] for group in catalog.duplicates()]}
    for scheme in catalog.schemes():
        name = scheme["name"]
        found[f"{name}: tree"] = [scheme["unclustered"], scheme["tree"] and {key: scheme["tree"][key] for key in TREE}]
        found[f"{name}: clusters"] = [_branches(catalog, name, each) for each in catalog.clusters(scheme=name)[1]]
        if scheme["images"] and not scheme["uncovered"]:
            for id in ids[:: len(ids) // 3]:
                for options in _options(scheme, ids):
                    found[f"{name}: {id} {options}"] = _hits(catalog.search(id, 8, scheme=name, **options))
        if "colors" in scheme["can"] and scheme["images"]:
            found[f"{name}: colors"] = _hits(catalog.search(colors="#a3232b:70,#c9a227:30", scheme=name))
    return json.loads(json.dumps(found))


def _options(scheme, ids):
    yield from ({"strategy": strategy} for strategy in STRATEGIES)
    yield {"like": [ids[4]], "unlike": [ids[5]]}
    yield {"expand": True}
    yield {"weights": {list(scheme["weights"])[-1]: 1}}
    if "pattern" in scheme["can"]:
        yield {"pattern": True}


def _hits(hits):
    listed = [[hit.id, short(hit.path), hit.box, [color.hex for color in hit.colors]] for hit in hits]
    return {"hits": listed, "remembered": hits.remembered, "distances": [hit.distance for hit in hits]}


def _branches(catalog, scheme, mother):
    nodes = [mother, *catalog.clusters(mother.id, scheme=scheme)[1]]
    # Either of two members is as central as the other, and rounding picks one.
    return [[node.id, node.size, sorted(node.images)] for node in nodes]
