"""How often the verdicts are right, and the fitting of the models that weigh the evidence for them.

python -m benchmarks.verdicts measure [KIND…]    searches, and scores the verdicts
python -m benchmarks.verdicts absent [KIND…]     the same with the right colourway left out, and then the whole design
python -m benchmarks.verdicts fit                fits the weights in verify/odds.py to what `measure` last saw

The designs are dealt into two halves, and `fit` scores each half by weights from the other. The weights in the source
are fitted on both, and the cues and limits were chosen by those scores, so no figure here is of unseen designs.
"""

import pickle
import sys
import time
from collections import Counter
from pathlib import Path
from typing import NamedTuple
from unittest import mock

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit

from benchmarks.common import table
from benchmarks.verdict_trials import HOME, KINDS, Trial, catalog
from cbir_core.collection.images import Images
from cbir_plugins.verify import odds, rule
from cbir_plugins.verify.colors import Recoloring
from cbir_plugins.verify.fit import Evidence
from cbir_plugins.verify.hunt import Hunt

_HITS = 20
_LEVELS = "same", "design", "colorway"
_UNLABELLED = "covers", "cloths", "greys"
"""These catalogs have colourways and second photos that nobody has listed, which their own pictures would find."""
_RIDGE, _NOISE = 0.5, 0.02
"""About this share of the labels cannot be told from the pictures, and must not pull the weights about."""
_IN_FAVOR = {"variety", "extent", "closeness", "edges", "one_frame", "hues", "kept_color", "span"}
"""These cues may only count for a match, and the others only against it, so that the models hold beyond the data."""


class Weighed(NamedTuple):
    """A fit that came before the design model. `is_kept` says that it was its image's final one."""

    path: Path
    evidence: Evidence
    change: Recoloring
    is_kept: bool


class Outcome(NamedTuple):
    trial: Trial
    hits: list[tuple[Path, str | None]]
    weighed: list[Weighed]


def searched(held, trial, without):
    """Search through the public API, and listen to the verifier meanwhile."""
    fits, weighed, run, is_worth_weighing = [], [], Hunt.run, rule.is_worth_weighing

    def listening_run(hunt, *arguments):
        kept = run(hunt, *arguments).values()
        paths = Images.of(hunt._data.store).paths(np.array([*hunt._references], int))
        path_of = dict(zip(hunt._references.values(), map(Path, paths), strict=True))
        for fit in fits:
            weighed.append(Weighed(path_of[fit.reference], fit.evidence, fit.recoloring, any(fit is f for f in kept)))
        return hunt._fits

    def listening_rule(fit):
        return is_worth_weighing(fit) and not fits.append(fit)

    with mock.patch.object(Hunt, "run", listening_run), mock.patch.object(rule, "is_worth_weighing", listening_rule):
        hits = held.search(trial.query, _HITS, confirm=True, where=[f"name!={each.name}" for each in without])
    return Outcome(trial, [(hit.path, hit.match) for hit in hits], weighed)


def outcomes(trials, left_out):
    for name in dict.fromkeys(trial.catalog for trial in trials):
        with catalog(name) as held:
            yield from (searched(held, trial, left_out(trial)) for trial in trials if trial.catalog == name)


def scores(found):
    """Counts of queries, and then of the levels that the right images and the other colourways got."""
    right, siblings, counts = Counter(), Counter(), np.zeros(4, int)
    for trial, hits, *_ in found:
        confirmed = {path: level for path, level in hits if level}
        family = trial.right | trial.siblings
        counts += 1, hits[0][0] in trial.right, bool(confirmed.keys() & family), bool(confirmed.keys() - family)
        right.update(confirmed.get(path) for path in trial.right - {trial.query})
        siblings.update(confirmed.get(path) for path in trial.siblings)
    return [*counts, *(" / ".join(str(each[level]) for level in (*_LEVELS, None)) for each in (right, siblings))]


def report(title, by_kind):
    levels = "same / design / colorway / none"
    header = [title, "queries", "first", "design confirmed", "another", f"right: {levels}", f"siblings: {levels}"]
    rows = [(kind, *scores(found)) for kind, found in by_kind.items()]
    rows += [(f"{kind}, half 1", *scores(each for each in found if each[0].half)) for kind, found in by_kind.items()]
    table(header, rows)


def measure(kinds):
    """A query that is itself catalogued is left out."""
    by_kind, start = {}, time.process_time()
    for kind in kinds:
        by_kind[kind] = list(outcomes(KINDS[kind](), lambda trial: trial.right & {trial.query}))
        plain = [(trial, hits, [tuple(each) for each in weighed]) for trial, hits, weighed in by_kind[kind]]
        (HOME / f"{kind}.pickle").write_bytes(pickle.dumps(plain))
    report(f"{(time.process_time() - start) / sum(map(len, by_kind.values())):.2f} s a query", by_kind)


def absent(kinds):
    trials = {kind: KINDS[kind]() for kind in kinds}
    with_siblings = {kind: some for kind in kinds if (some := [each for each in trials[kind] if each.siblings])}
    report("no right one", {k: list(outcomes(v, lambda trial: trial.right)) for k, v in with_siblings.items()})
    report("no design", {k: list(outcomes(v, lambda trial: trial.right | trial.siblings)) for k, v in trials.items()})


class Example(NamedTuple):
    kind: str
    half: int
    cues: dict[str, float]
    label: bool


def logistic(examples):
    """The two labels weigh the same, and within a label each kind weighs as the root of its size."""
    cues = np.array([[*each.cues.values()] for each in examples], float)
    labels, sizes = np.array([each.label for each in examples]), Counter((each.kind, each.label) for each in examples)
    weights = np.array([sizes[each.kind, each.label] ** -0.5 for each in examples])
    weights *= len(labels) / 2 / np.where(labels, weights[labels].sum(), weights[~labels].sum())
    signed, penalty = cues * np.where(labels, 1, -1)[:, None], _RIDGE * cues.var(axis=0)

    def loss(fitted):
        chances = expit(signed @ fitted)
        slopes = weights * chances * (1 - chances) / (chances + _NOISE)
        return penalty @ fitted**2 - weights @ np.log(chances + _NOISE), 2 * penalty * fitted - slopes @ signed

    names = [*examples[0].cues]
    bounds = [(None, None) if name == "bias" else (0, None) if name in _IN_FAVOR else (None, 0) for name in names]
    fitted = minimize(loss, np.zeros(len(names)), jac=True, bounds=bounds, options={"ftol": 1e-12}).x
    return dict(zip(names, (fitted.round(2) + 0).tolist(), strict=True))


def fit_one(name, examples, low, high):
    """Print the weights, and how the examples fall about these two log-odds under the other half's weights."""
    print(f"\n{name} = {logistic(examples)}")
    by_other = [logistic([each for each in examples if each.half != half]) for half in (0, 1)]
    found = np.array([odds.log_odds(by_other[each.half], each.cues) for each in examples])
    counts = Counter((e.kind, e.label, int(z < high) + int(z < low)) for e, z in zip(examples, found, strict=True))
    kinds = dict.fromkeys(each.kind for each in examples)
    rows = [(k, *(" / ".join(str(counts[k, label, at]) for at in range(3)) for label in (True, False))) for k in kinds]
    table(["cross-validated", f"true: from {high} / between / below {low}", "false"], rows)
    bins, labels = np.digitize(found, [-3, -1, 1, 3]), np.array([each.label for each in examples])
    table(
        ["log-odds below -3, % true", "to -1", "to 1", "to 3", "above"],
        [[round(100 * labels[bins == at].mean()) for at in range(5)]],
    )


def fit(kinds):
    designs, colors = [], {True: [], False: []}
    for kind in kinds:
        for trial, _, weighed in pickle.loads((HOME / f"{kind}.pickle").read_bytes()):
            best = {each[0]: Weighed(*each) for each in sorted(weighed, key=lambda each: each[1].strength)}
            is_labelled = trial.catalog not in _UNLABELLED or kind in ("covers", "scenes")
            for path, evidence, change, _ in best.values():
                is_design = path in trial.right | trial.siblings
                if evidence.isotropy >= rule.STRIPED and (is_design or is_labelled):
                    designs.append(Example(kind, trial.half, odds.design_cues(evidence, change), is_design))
            for path, evidence, change, is_kept in weighed:
                if is_kept and path in trial.right | trial.siblings:
                    example = Example(kind, trial.half, odds.color_cues(change), path in trial.right)
                    colors[evidence.is_one_frame].append(example)
    fit_one("DESIGN", designs, rule.CONVINCING, rule.CONVINCING)
    fit_one("PHOTOGRAPHED", colors[False], *odds.PHOTOGRAPHED[1:])
    fit_one("IN_ONE_FRAME", colors[True], *odds.IN_ONE_FRAME[1:])


if __name__ == "__main__":
    {"measure": measure, "absent": absent, "fit": fit}[(sys.argv[1:] or ["measure"])[0]](sys.argv[2:] or list(KINDS))
