"""Finds a stored picture inside a query.

`hunt` chooses what to look for, `finder` proposes alignments, and `fit` measures the evidence for each. With the models
in `odds`, `rule` then decides whether it is the design, and `verdicts` whether it has the same colours.
"""
