"""Mansoori and Jamzad's figures by class, and their experiment with the tree's weight, on corel1k.

python -m benchmarks.mansoori
"""

from benchmarks.common import DATA, table
from cbir_core.evaluation import evaluate

KEYS = ("mansoori_precision_at_100", "mean_rank", "rank_deviation")
OTHERS = {"hue-histogram": 68, "saturation-histogram": 14, "wavelet-mean": 6, "wavelet-deviation": 6}


def with_tree(percent):
    """The two tree features share this much of the weight; the others keep their proportions."""
    weights = {name: weight * (100 - percent) / 94 for name, weight in OTHERS.items()}
    weights |= dict.fromkeys(("tree-color", "tree-surface"), percent / 2)
    return "+".join(f"{name}:weight={weight}" for name, weight in weights.items())


paper, *weighted = evaluate(DATA / "corel1k", ["mansoori", with_tree(0), with_tree(45)], ["reciprocal"]).results
rows = [
    (name, *(measures[key] for key in KEYS), *(each.classes.get(name, each.measures)[KEYS[0]] for each in weighted))
    for name, measures in (paper.classes | {"all": paper.measures}).items()
]
table(["class", "P@100", "mean rank", "rank σ", "P@100, tree 0%", "P@100, tree 45%"], rows)
