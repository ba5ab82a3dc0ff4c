"""The neural presets on corel1k. Needs the `deep` extra.

python -m benchmarks.deep [dinov2 siglip]
"""

import sys

import numpy as np

from benchmarks.common import CBIR, DATA, images, main, medians, run, table
from cbir_core import Catalog
from cbir_core.evaluation import evaluate

BARE_LOOP = """
import sys, torch, transformers
from PIL import Image
processor = transformers.BitImageProcessorPil.from_pretrained("facebook/dinov2-small")
model = transformers.AutoModel.from_pretrained("facebook/dinov2-small").eval()
for start in range(1, len(sys.argv), 16):
    batch = [Image.open(path).convert("RGB") for path in sys.argv[start : start + 16]]
    with torch.inference_mode():
        model(**processor(images=batch, return_tensors="pt")).pooler_output.numpy()
"""


def dinov2(folder):
    def ours():
        (folder / "c.h5").unlink(missing_ok=True)
        run(CBIR, "add", DATA / "corel1k", "--scheme", "dinov2", "-c", folder / "c.h5")

    measures = evaluate(DATA / "corel1k", ["dinov2"]).results[0].measures
    added, bare = medians(ours, lambda: run(sys.executable, "-c", BARE_LOOP, *images("corel1k")), repeats=1)
    header = ["MAP", "P@10", "cbir add, s", "bare loop, s", "throughput ratio"]
    table(header, [(measures["map"], measures["precision_at_10"], added, bare, bare / added)])


def siglip(folder):
    with Catalog.create(folder / "c.h5", "siglip") as catalog:
        catalog.add(DATA / "corel1k")
        names = sorted({path.parent.name for path in images("corel1k")})
        precisions = [
            float(np.mean([hit.path.parent.name == name for hit in catalog.search(text=name)])) for name in names
        ]
    table(["text", "P@10"], [*zip(names, precisions, strict=True), ("mean", float(np.mean(precisions)))])


if __name__ == "__main__":
    main(dinov2, siglip)
