"""The default scheme on every collection, with one setting.

python -m benchmarks.quality
"""

from benchmarks.common import DATA, table
from cbir_core.evaluation import evaluate

rows = []
for name, options in [("corel1k", {}), ("caltech20", {}), ("vistex128", {}), ("sweethome3d", {"variants": True})]:
    for expand in (False, True)[: 2 - len(options)]:
        measures = evaluate(DATA / name, expand=expand, **options).results[0].measures
        title = name + " variants" * len(options) + ", --expand" * expand
        rows.append((title, *(measures[key] for key in ("map", "precision_at_10", "duaimi_map"))))
table(["collection", "MAP", "P@10", "duaimi_map"], rows)
