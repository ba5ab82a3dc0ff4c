"""Scores schemes and strategies on labelled images, through the product's own search."""

from cbir_core.evaluation.evaluation import Evaluation
from cbir_core.evaluation.measures import CUTOFFS, RECALL_LEVELS
from cbir_core.evaluation.results import Illustration, Result
from cbir_core.evaluation.run import evaluate
from cbir_core.evaluation.significance import Comparison
from cbir_core.evaluation.tables import Table, measure_called

__all__ = [
    "CUTOFFS",
    "RECALL_LEVELS",
    "Comparison",
    "Evaluation",
    "Illustration",
    "Result",
    "Table",
    "evaluate",
    "measure_called",
]
