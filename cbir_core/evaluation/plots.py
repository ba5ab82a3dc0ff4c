"""The plots of an evaluation."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from cbir_core.errors import require
from cbir_core.evaluation.measures import RECALL_LEVELS
from cbir_core.evaluation.results import Result
from cbir_core.text import printable

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_MOST_BARS = 40


def draw(results: Sequence[Result], beta: float) -> dict[str, "Figure"]:
    """Return the figures by name. There are none if no query has a right answer."""
    require("matplotlib", "plot")
    from matplotlib import rc_context
    from matplotlib.figure import Figure

    scored = {name: measures["map"] for name, measures in results[0].classes.items() if "map" in measures}
    classes = sorted(scored, key=scored.__getitem__)[:_MOST_BARS]
    if not classes:
        return {}
    sizes = {"precision-recall": (5.5, 4), "f-measure": (5.5, 4), "map-by-class": (11.2, 4)}
    with rc_context({"text.parse_math": False, "axes.spines.top": False, "axes.spines.right": False}):
        figures = {name: Figure(size, layout="constrained") for name, size in sizes.items()}
        precision, f_measure, bars = (each.subplots() for each in figures.values())
        for at, result in enumerate(results):
            precision.plot(RECALL_LEVELS, result.precision_recall, marker="o", markersize=3)
            f_measure.plot(range(1, len(result.f_curve) + 1), result.f_curve)
            places = np.arange(len(classes)) + (at - (len(results) - 1) / 2) * 0.8 / len(results)
            bars.bar(places, [result.classes[name]["map"] for name in classes], 0.8 / len(results))
        precision.set(title="Precision and recall", xlabel="recall", ylabel="interpolated precision")
        f_measure.set(title="F-measure", xlabel="images retrieved", ylabel=f"F, β = {beta:g}")
        bars.set(title="MAP by class, worst first", ylabel="MAP")
        bars.set_xticks(range(len(classes)), [printable(name)[:24] for name in classes], rotation=40, ha="right")
        for axes in (precision, f_measure, bars):
            axes.set_ylim(0, 1.03)
            axes.legend(
                axes.containers or axes.lines, [f" {printable(each.label)[:60]}" for each in results], fontsize=8
            )
    return figures
