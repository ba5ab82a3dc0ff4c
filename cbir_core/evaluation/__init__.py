"""Scores schemes and strategies on labelled images, through the product's own search."""

from cbir_core.evaluation.results import Evaluation, Result
from cbir_core.evaluation.run import evaluate

__all__ = ["Evaluation", "Result", "evaluate"]
