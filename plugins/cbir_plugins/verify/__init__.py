"""Finds a stored picture inside a query. `stages/confirm.py` runs these steps.

1. `subject` finds what a cut-out, a sheet or a photo between bars shows, so that its outline and surround are no
   evidence.
2. `scene` prepares the query, and `reference` a stored thumbnail. Both have the ORB keypoints of `points`. The query's
   are also found mirrored, in negative and, if nothing is found head-on, in the floors and walls that `slants`
   straightens.
3. `hunt` chooses the images to try: the nearest look-alikes, those that the inverted index votes for, and after a find
   its likely colourways.
4. `finder` proposes alignments, from keypoint matches by `geometry`, or without keypoints by `frames`.
5. `fit` warps the query onto the thumbnail, and refines the alignment by optical flow. `pixels` and `edges` then
   correlate the two block by block, and `colors` measures how their colours differ.
6. `rule` decides whether the fit shows the stored design, by its thresholds and a logistic model in `odds`.
7. `verdicts` says whether each find has the query's colours, by the other models in `odds` and by its rivals.

`python -m benchmarks.verdicts measure` scores the verdicts.
"""
