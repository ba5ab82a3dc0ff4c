"""Scores schemes and strategies on labelled images, through the product's own search."""

from cbir_core.evaluation.measures import CUTOFFS, RECALL_LEVELS
from cbir_core.evaluation.results import Evaluation, Illustration, Result
from cbir_core.evaluation.run import evaluate

__all__ = ["CUTOFFS", "RECALL_LEVELS", "Evaluation", "Illustration", "Result", "evaluate"]
