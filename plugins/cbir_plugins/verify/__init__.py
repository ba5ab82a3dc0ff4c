"""Finds a stored picture inside a query.

`finder` proposes alignments, `fit` measures the evidence for each, and `rule` weighs it. Only `rule` decides anything.
"""
