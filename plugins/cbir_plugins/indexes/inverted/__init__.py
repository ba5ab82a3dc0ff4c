"""An inverted file of keypoints: which images share local features with a query.

Its arrays are:

- `projection`, `centroids` and `thresholds`: the vocabulary, which `vocabulary.py` describes.
- `starts`, `signatures` and `entries`: the postings, sorted by word, and where each word's begin. An entry is the
  image's position × 32 + the point's angle in 32nds of a turn.
- `recent/words`, `recent/signatures` and `recent/entries`: the postings of recent additions, in no order.
"""
