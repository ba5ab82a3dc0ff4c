"""Mansoori and Jamzad's figures by class, the tree's weight, and the shape of their features, on corel1k.

python -m benchmarks.mansoori [classes shapes]
"""

from benchmarks.common import DATA, main, table
from cbir_core.evaluation import evaluate

KEYS = ("mansoori_precision_at_100", "mean_rank", "rank_deviation")
OTHERS = {"hue-histogram": 68, "saturation-histogram": 14, "wavelet-mean": 6, "wavelet-deviation": 6}


def with_tree(percent):
    """The two tree features share this much of the weight; the others keep their proportions."""
    weights = {name: weight * (100 - percent) / 94 for name, weight in OTHERS.items()}
    weights |= dict.fromkeys(("tree-color", "tree-surface"), percent / 2)
    return "+".join(f"{name}:weight={weight}" for name, weight in weights.items())


def classes(_):
    schemes = ["mansoori", with_tree(0), with_tree(45)]
    paper, *weighted = evaluate(DATA / "corel1k", schemes, ["reciprocal"]).results
    rows = [
        (name, *(measures[key] for key in KEYS), *(each.classes.get(name, each.measures)[KEYS[0]] for each in weighted))
        for name, measures in (paper.classes | {"all": paper.measures}).items()
    ]
    table(["class", "P@100", "mean rank", "rank σ", "P@100, tree 0%", "P@100, tree 45%"], rows)


def shapes(_):
    """Each pair of features alone: first as the paper has it, then with one thing changed."""
    trees = ("grid=8", "levels=1", "levels=2", "levels=3,regions=3", "grid=4", "grid=2")
    schemes = [f"tree-color:{shape}+tree-surface:{shape}" for shape in trees]
    wavelets = ("grid=8", "levels=1", "levels=3", "grid=4", "grid=2")
    schemes += [f"wavelet-mean:{shape}+wavelet-deviation:{shape}" for shape in wavelets]
    results = evaluate(DATA / "corel1k", schemes, ["reciprocal"]).results
    table(["features", "P@100"], [(each.scheme, each.measures[KEYS[0]]) for each in results])


if __name__ == "__main__":
    main(classes, shapes)
