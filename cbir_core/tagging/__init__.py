"""Suggests the values of a field for the images that lack it.

1. `lessons` gathers the examples, refusals and words. If the scheme has neural or supplied features, only those count.
2. `summaries` reduces each feature's vectors to a few principal components.
3. `evidence` scores each value by ridge regression. The images that a value's words fit best serve as further examples.
4. `confidence` turns the score, the likeness to the examples and the fit to the words into a chance of being right.

`suggesting` runs these steps. Suggestions are never stored, so nothing can mistake one for an entry, and none goes
stale. `decisions` saves what people accept or refuse.
"""
