"""`plugins check` passes sound plugins of every kind, and fails broken ones."""

import numpy as np
import pytest

from cbir_core import Extractor, Index, Metric, Preset, Reranker, Variant
from cbir_core.plugin.registry import load_registry
from cbir_core.testing import assert_conforms, run_checks
from conftest import write_plugin
from plugin_files import mean_color

REGISTRY = load_registry()
BUILT_IN = sorted(
    {
        name
        for named in REGISTRY.entries.values()
        for name, (entry, *_) in named.items()
        if entry.provider.startswith("cbir ")
    }
)


@pytest.mark.parametrize("name", sorted({*BUILT_IN} - {"dinov2", "dinov2-whole", "siglip", "pattern"}))
def test_every_built_in_conforms(name):
    assert_conforms("vector:dim=4" if name == "vector" else name)


BROKEN_EXTRACTORS = {
    "fixed length": "picture.rgb.mean(axis=0)",
    "finite: flat picture": "1 / picture.rgb.std(axis=(0, 1))",
    "finite: 1×1 picture": "picture.rgb[1, 1]",
    "deterministic": "np.random.rand(3)",
    "input untouched": "(picture.rgb.setflags(write=True), picture.rgb.fill(0)) and [1]",
}
BROKEN_METRICS = {
    "symmetry": "np.maximum(vectors - query, 0).sum(axis=1)",
    "identity": "1 + np.abs(vectors - query).sum(axis=1)",
    "Euclidean, as declared": "np.abs(vectors - query).sum(axis=1)",
    "batch equals single": "np.abs(vectors - query).sum(axis=1) / len(vectors)",
}


def failures(name, file):
    return {result.check for result in run_checks(name, [file]) if not result.ok}


def test_broken_plugins_fail_their_checks(cli):
    assert "ms for" in cli("plugins", "check", "mine", "--plugin", mean_color()).stdout
    for number, (check, returns) in enumerate(BROKEN_EXTRACTORS.items()):
        assert check in failures("mine", mean_color(returns, file=f"extractor{number}"))
    for number, (check, returns) in enumerate(BROKEN_METRICS.items()):
        body = (
            f"class M(Metric):\n name = 'm'; euclidean = True\n def distances(self, query, vectors): return {returns}"
        )
        assert check in failures("m", write_plugin(f"metric{number}", body, "M", "metrics"))
    batch = "class B(Extractor):\n name = 'b'\n extract = lambda self, p: [1]"
    batch += "\n extract_batch = lambda self, ps: [[len(ps)]] * len(ps)"
    assert failures("b", write_plugin("batch", batch, "B")) == {"batch equals single"}
    assert not cli.json("plugins", "check", "b", "--plugin", "batch.py", code=1)["ok"]
    with pytest.raises(AssertionError, match="batch equals single"):
        assert_conforms("b", ["batch.py"])


def made(base, **members):
    return type("Tried", (base,), {"name": "tried", **members})


def failed(plugin, *others):
    return {result.check for result in run_checks(plugin, others) if not result.ok}


def metric(distances, **members):
    return made(Metric, distances=lambda self, query, vectors: distances(query, vectors), **members)


def as_bytes(values):
    return values.astype(np.uint8)


SOUND_METRICS = {
    "bits": lambda q, v: 1 - (v @ q) / (v.sum(axis=1) + q.sum() - v @ q) + 0 * np.log(np.isin(q, (0, 1)).all()),
    "bytes": lambda q, v: np.unpackbits(as_bytes(v) ^ as_bytes(q), axis=1).sum(axis=1),
    "histograms": lambda q, v: 1 - np.minimum(v, q).sum(axis=1),
    "unit vectors": lambda q, v: 1 - v @ q,
    "angles": lambda q, v: np.arccos((v @ q).clip(-1, 1)),
    "no zeros": lambda q, v: ((v - q) * np.log(v / q)).sum(axis=1),
    "a width of 49": lambda q, v: np.abs(v - q).reshape(len(v), 7, 7).max(axis=1).sum(axis=1),
}


@pytest.mark.parametrize("needs", SOUND_METRICS)
def test_a_sound_metric_is_tried_on_its_own_kind_of_input(needs):
    assert_conforms(metric(SOUND_METRICS[needs]))


def test_a_metric_is_tried_on_the_output_of_the_extractor_that_names_it():
    def with_square(self, picture):
        return [level := picture.rgb.mean() / 255, level**2]

    extractor = made(Extractor, name="squares", metric="tried", extract=with_square)
    gap = metric(lambda q, v: np.abs(v[:, 1] + q[1] - 2 * v[:, 0] * q[0]) + np.abs(v[:, 1] - q[0] ** 2))
    assert failed(gap)
    assert not failed(gap, extractor)
    assert "symmetry" in failed(metric(lambda q, v: np.maximum(v - q, 0).sum(axis=1)), extractor)


@pytest.mark.parametrize(
    ("check", "distances"),
    [
        ("symmetry", lambda q, v: np.abs(v - q) @ (2 + q)),
        ("identity", lambda q, v: np.abs(v @ q)),
        ("finite and not negative", lambda q, v: -np.abs(v - q).sum(axis=1)),
        ("finite and not negative", lambda q, v: v.no_such_method()),
        ("input untouched", lambda q, v: np.abs(np.subtract(v, q.copy(), out=v)).sum(axis=1)),
    ],
)
def test_no_kind_of_input_excuses_a_broken_metric(check, distances):
    assert check in failed(metric(distances))


def bright(self, picture):
    return np.argwhere(picture.rgb[:20, :20, 0] > 100)


LEARNING = {
    "training_data": lambda self, picture: picture.rgb.mean(axis=(0, 1)),
    "fit": lambda self, data: {"mean": np.mean(data, axis=0)},
    "extract": lambda self, picture: picture.rgb.mean(axis=(0, 1)) - self.fitted["mean"],
}
REMEMBERING = {
    "fit": lambda self, data: setattr(self, "mean", data[0]) or {"one": 1},
    "extract": lambda self, picture: self.mean,
}


@pytest.mark.parametrize(
    ("sound", "fault", "check"),
    [
        ({"ragged": True, "extract": bright}, {"extract": lambda self, p: bright(self, p).T + 1}, "fixed length"),
        (
            {"ragged": True, "stored_as": np.int16, "extract": bright},
            {"extract": lambda self, p: np.array(bright(self, p).tolist())},
            "finite: black picture",
        ),
        (
            {"stored_as": np.uint8, "extract": lambda self, p: p.rgb[0, 0]},
            {"extract": lambda self, p: [p.width]},
            "finite: ordinary picture",
        ),
        (
            {"picture_size": 600, "extract": lambda self, p: [p.width]},
            {"extract": lambda self, p: [np.zeros(500)[p.width]]},
            "finite: ordinary picture",
        ),
        (LEARNING, {"fit": lambda self, data: {"mean": data[1]}}, "fits any one picture"),
        (LEARNING, REMEMBERING, "finite: ordinary picture"),
    ],
)
def test_ragged_integer_own_size_and_fitted_extractors(sound, fault, check):
    assert not failed(made(Extractor, **sound))
    assert check in failed(made(Extractor, **sound | fault))


class Roll(Index):
    """Lists the images that it holds."""

    name = "tried"

    def build(self, data, storage, images):
        storage.put("images", images)

    def update(self, data, storage, change):
        storage.put("images", np.union1d(np.setdiff1d(storage["images"].whole(), change.leaving), change.joining))

    def problems(self, data, storage, images):
        return [] if np.array_equal(storage["images"].whole(), images) else ["holds other images"]


class Deaf(Roll):
    def update(self, data, storage, change):
        Roll.update(self, data, storage, change._replace(leaving=[]))


class Forgetful(Roll):
    def build(self, data, storage, images):
        self.kept = super().build(data, storage, images)

    def open(self, data, storage):
        return [self.kept]


@pytest.mark.parametrize(
    ("index", "checks"),
    [
        (Deaf, {"follows removals", "reopen"}),
        (Forgetful, {"reopen"}),
        (made(Roll, update=lambda *_: 1 / 0), {"follows additions", "follows removals", "reopen"}),
    ],
)
def test_broken_indexes_fail_where_they_are_broken(index, checks):
    assert failed(index, Preset("light", "moments+tried")) == checks


@pytest.mark.parametrize(
    ("check", "rerank"),
    [
        ("keeps to a filter", lambda each: vars(each).update(rows=np.arange(2), distances=np.zeros(2))),
        ("no candidates", lambda shortlist: shortlist.promote([shortlist.images[0]])),
        ("deterministic", lambda shortlist: shortlist.scale(np.random.default_rng().random(len(shortlist)))),
        ("distances and evidence are JSON", lambda each: [each.attach(at, count=at) for at in each.images]),
    ],
)
def test_broken_rerankers_fail(check, rerank):
    reranker = made(Reranker, rerank=lambda self, question, shortlist, studied: rerank(shortlist))
    assert check in failed(reranker, Preset("light", "moments+tried"))


def test_broken_and_unsuited_variants_fail():
    light = Preset("light", "moments+tried")
    assert "k distinct hits" in failed(made(Variant, vary=lambda *_: [{"moments": np.zeros(2)}]), light)
    with pytest.raises(AssertionError, match="name it in a Preset"):
        assert_conforms(made(Variant, suits=lambda self, features: "glcm" in features), [light])


def test_pattern_conforms_as_both_of_its_kinds(cli):
    checks = cli.json("plugins", "check", "pattern")["checks"]
    assert {each["plugin"] for each in checks} == {"Extractor pattern", "Variant pattern"}
