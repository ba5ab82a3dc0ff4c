"""Lower bounds on Euclidean distances, from principal components.

1. `projection` turns a vector into a *code* of 8-bit values. Each feature has long codes, and perhaps short ones. The
   bounds of several features add up, under any weights.
2. `index` stores the codes mother by mother, so that a mother's are one contiguous read and one call of a kernel.
3. `codes` reads them, and `gaps` and `visits` measure the distances from the queries' codes to them.
4. `scan` rules mothers out by a ball around each, and then by their members' short codes. The long codes rule out most
   rows of the mothers that are left, and a strategy compares only what survives.
5. `calibration` tries the catalog's own rows whenever the tree does, and `effort` turns the result into how far `wide`
   must go for a given recall.

Codes have 8 bits so that one code gives both the bounds of `exact` and the ranking of `wide`, under any weights and
filters. numkong's kernels scan them. faiss's 4-bit codes bound nothing, take as long for each row, and cost 65 ms to
import where numkong costs 1.
"""
