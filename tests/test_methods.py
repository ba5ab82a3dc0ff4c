"""Colour spaces, extractors and metrics against independent references."""

import colorsys

import numpy as np
import pytest
from hypothesis import given, strategies as st
from scipy import stats
from scipy.spatial import distance
from skimage import color

import references
from cbir_core import Catalog, Picture, UsageError
from cbir_core.plugin.registry import load_registry
from cbir_core.plugin.scheme import parse_scheme
from conftest import picture

REGISTRY = load_registry()
ALL_STATISTICS = "asm/idm/correlation/shade/prominence/entropy/homogeneity/contrast"
pixels = st.builds(
    lambda seed, height, width: np.random.default_rng(seed).integers(256, size=(height, width, 3), dtype=np.uint8),
    st.integers(0, 999), st.integers(1, 40), st.integers(1, 40),
)  # fmt: skip


@pytest.fixture(scope="module")
def rgb():
    grainy = np.asarray(picture(1, (96, 64))) + np.random.default_rng(0).integers(-25, 25, (64, 96, 3))
    grainy[:6] = np.arange(96)[:, None] * 2.6  # greys, which have no hue
    return grainy.clip(0, 255).astype(np.uint8)


def extract(spec, rgb):
    return np.asarray(REGISTRY.make("extractors", spec).extract(Picture(rgb)))


def test_cie_spaces_match_scikit_image(rgb):
    np.testing.assert_allclose(Picture(rgb).to("lab"), color.rgb2lab(rgb), atol=0.02)
    np.testing.assert_allclose(Picture(rgb).to("luv"), color.rgb2luv(rgb), atol=0.03)
    lightness, a, b = np.moveaxis(color.rgb2lab(rgb), 2, 0)
    hue, value, chroma = np.moveaxis(Picture(rgb).to("hvc"), 2, 0)
    np.testing.assert_allclose(value, lightness / 10, atol=0.002)
    vivid = np.hypot(a, b) > 1.1
    np.testing.assert_allclose((5 * chroma * np.exp(1j * np.radians(hue)))[vivid], (a + 1j * b)[vivid], atol=0.03)


@pytest.mark.parametrize(("space", "reference"), [("hsv", colorsys.rgb_to_hsv), ("hls", colorsys.rgb_to_hls)])
def test_hue_spaces_match_colorsys(rgb, space, reference):
    expected = np.array([reference(*pixel) for pixel in rgb.reshape(-1, 3) / 255])
    np.testing.assert_allclose(Picture(rgb).to(space).reshape(-1, 3) / (360, 1, 1), expected, atol=1e-4)


def test_hsi_matches_the_arccos_definition(rgb):
    red, green, blue = np.moveaxis(rgb[6:].astype(float), 2, 0)
    cosine = (2 * red - green - blue) / 2 / np.sqrt((red - green) ** 2 + (red - blue) * (green - blue) + 1e-12)
    angle, total = np.degrees(np.arccos(cosine)), red + green + blue
    expected = np.dstack(
        [np.where(blue > green, 360 - angle, angle), 1 - 3 * rgb[6:].min(axis=2).astype(float) / total, total / 765]
    )
    colorful = np.ptp(rgb[6:], axis=2) > 0
    np.testing.assert_allclose(Picture(rgb[6:]).to("hsi")[colorful], expected[colorful], atol=1e-3)


def test_named_colours():
    def labels(space, *colors):
        return Picture(np.array([colors], np.uint8)).to(space).ravel().tolist()

    nine = [
        (255, 0, 0),
        (250, 250, 0),
        (0, 200, 0),
        (0, 255, 255),
        (0, 0, 255),
        (255, 0, 255),
        (20, 0, 0),
        (128,) * 3,
        (250,) * 3,
    ]
    assert labels("colors9", *nine) == list(range(9))
    eleven = [
        (255, 0, 0),
        (255, 160, 0),
        (255, 255, 0),
        (224, 172, 140),
        (0, 200, 0),
        (0, 180, 220),
        (90, 120, 255),
        (200, 60, 200),
    ]
    assert labels("colors11", *eleven, (0, 0, 0), (128,) * 3, (255,) * 3) == list(range(11))
    assert labels("colors11", (0, 0, 255)) == [9]  # as printed, the table calls pure blue grey


@pytest.mark.parametrize("distance", [1, 2, 4])
def test_glcm_matches_scikit_image(rgb, distance):
    expected = references.cooccurrence(references.steps(references.gray(rgb), 16, 0, 255), 16, distance)
    spec = f"glcm:levels=16,distance={distance},statistics={ALL_STATISTICS}"
    np.testing.assert_allclose(extract(spec, rgb), expected.ravel(), rtol=1e-4)
    np.testing.assert_allclose(extract(f"{spec},average=true", rgb), expected.mean(axis=1), rtol=1e-4)


@pytest.mark.parametrize("bins", [(6, 2, 3), (32, 3, 3)])
def test_correlogram_is_the_glcm_of_the_labels(rgb, bins):
    labels = references.hsv_labels(rgb, bins, lambda plane, levels: references.steps(plane, levels, 0, 1))
    expected = references.cooccurrence(labels, np.prod(bins) + 3)[1:-1].ravel()
    np.testing.assert_allclose(extract("correlogram:bins={}x{}x{}".format(*bins), rgb), expected, rtol=1e-4)


@pytest.mark.parametrize(
    ("preset", "reference"), [("duaimi-co-ch", references.duaimi_co_ch), ("mansoori", references.mansoori)]
)
def test_presets_match_the_references(rgb, preset, reference):
    for feature, expected in zip(parse_scheme(preset, REGISTRY).features, reference(rgb), strict=True):
        np.testing.assert_allclose(
            extract(feature.extractor, rgb), expected, rtol=1e-4, atol=2e-4, err_msg=feature.name
        )


@pytest.mark.parametrize(("grid", "levels", "regions"), [(1, 1, 2), (2, 3, 3), (4, 2, 7), (16, 1, 2), (1, 5, 4)])
def test_mansooris_parameters_match_the_references(rgb, grid, levels, regions):
    shape = f"grid={grid},levels={levels}"
    specs = [f"wavelet-mean:{shape}", f"wavelet-deviation:{shape}"]
    specs += [f"{name}:{shape},regions={regions}" for name in ("tree-color", "tree-surface")]
    expected = references.wavelet_features(rgb, grid, levels) + references.tree_features(rgb, grid, levels, regions)
    for spec, values in zip(specs, expected, strict=True):
        np.testing.assert_allclose(extract(spec, rgb), values, rtol=1e-4, atol=2e-3, err_msg=spec)
        assert extract(spec, rgb[:3, :5]).shape == extract(spec, rgb[:61, :47]).shape == values.shape


def test_a_partition_tree_too_large_to_store_is_refused():
    with pytest.raises(UsageError, match="Lower its grid"):
        parse_scheme("tree-color:levels=8,regions=16", REGISTRY)


def test_autocorrelogram_counts_neighbours(rgb):
    small = rgb[10:22, :14]
    labels = (small // 128) @ [4, 2, 1]
    same, total = np.zeros((2, 8))
    for y, x in np.ndindex(labels.shape):
        for dy, dx in {(dy, dx) for dy in (-3, 0, 3) for dx in (-3, 0, 3)} - {(0, 0)}:
            if 0 <= y + dy < 12 and 0 <= x + dx < 14:
                total[labels[y, x]] += 1
                same[labels[y, x]] += labels[y, x] == labels[y + dy, x + dx]
    ours = extract("autocorrelogram:space=rgb,bins=2x2x2,distances=3", small)
    np.testing.assert_allclose(ours, same / np.maximum(total, 1), atol=1e-6)


def test_moments_match_scipy(rgb):
    values = rgb.reshape(-1, 3).astype(float)
    contrast = values.std(axis=0) / stats.kurtosis(values, fisher=False) ** 0.25
    expected = np.column_stack([values.mean(axis=0), values.std(axis=0), np.cbrt(stats.moment(values, 3)), contrast])
    np.testing.assert_allclose(extract("moments", rgb), expected.ravel(), rtol=1e-6)


def test_only_uniform_steps_tell_pink_from_maroon():
    pink, maroon = (np.full((8, 8, 3), each, np.uint8) for each in ((255, 180, 180), (110, 0, 0)))
    assert np.array_equal(extract("histogram:quantizer=slice", pink), extract("histogram:quantizer=slice", maroon))
    assert not np.array_equal(extract("histogram", pink), extract("histogram", maroon))


@given(pixels, st.sampled_from(sorted(REGISTRY.entries["color_spaces"])), st.sampled_from(["uniform", "slice"]))
def test_histograms_sum_to_one(rgb, space, quantizer):
    assert extract(f"histogram:space={space},quantizer={quantizer}", rgb).sum() == pytest.approx(1)
    assert extract(f"cumulative-histogram:space={space}", rgb)[-1] == pytest.approx(1)
    assert extract("hue-histogram", rgb).sum() == pytest.approx(1) == extract("saturation-histogram", rgb).sum()


@pytest.mark.parametrize(
    ("spec", "reason"),
    [
        ("glcm:space=colors9", "no intensity"),
        ("moments:space=colors11", "no mean"),
        ("hue-histogram:space=lab", "no hue"),
        ("histogram:space=gray,bins=4x4x4", "1 channels"),
        ("histogram:space=colors9,bins=4", "fixed set"),
    ],
)
def test_a_space_that_makes_no_sense_says_why(spec, reason, rgb):
    with pytest.raises(UsageError, match=reason):
        extract(spec, rgb)


def distances(spec, vectors):
    metric = REGISTRY.make("metrics", spec)
    statistics = {"mean": vectors.mean(axis=0), "variance": vectors.var(axis=0)} | dict(metric.fit(vectors))
    prepared = metric.prepare(vectors, statistics)
    return np.array([metric.distances(row, prepared) for row in prepared])


def shifted(a, b, variance):
    return np.sqrt(
        sum(min(((np.roll(x, s) - y) ** 2).sum() for s in range(4)) / v for x, y, v in zip(a, b, variance, strict=True))
    )


def test_metrics_match_scipy():
    vectors = np.random.default_rng(0).random((12, 16))
    vectors[:, 3::4] = vectors[:, 3::4] > 0.2
    group_variance = vectors.reshape(12, 4, 4).var(axis=(0, 2))

    def tree(a, b):
        both = (a[3::4] * b[3::4]) > 0
        return np.linalg.norm((a - b).reshape(4, 4)[both, :3], axis=1).mean() if both.any() else 0

    expected = {
        "l1": distance.cdist(vectors, vectors, "cityblock"),
        "l2": distance.cdist(vectors, vectors),
        "minkowski:p=2.5": distance.cdist(vectors, vectors, "minkowski", p=2.5),
        "cosine": np.sqrt(2 * np.abs(distance.cdist(vectors, vectors, "cosine"))),
        "variance-l2": distance.cdist(vectors, vectors, "seuclidean", V=vectors.var(axis=0)),
        "intersection": distance.cdist(
            vectors, vectors, lambda a, b: 1 - np.minimum(a, b).sum() / min(a.sum(), b.sum())
        ),
        "shift-l2": distance.cdist(
            vectors, vectors, lambda a, b: shifted(a.reshape(4, 4), b.reshape(4, 4), group_variance)
        ),
        "tree-l2": distance.cdist(vectors, vectors, tree),
    }
    for spec, table in expected.items():
        np.testing.assert_allclose(distances(spec, vectors), table, atol=1e-6, err_msg=spec)


@given(st.sampled_from(sorted(REGISTRY.entries["metrics"])), st.integers(0, 999), st.sampled_from([1e-3, 1, 255]))
def test_distances_are_symmetric_finite_and_zero_on_self(name, seed, scale):
    rng = np.random.default_rng(seed)
    table = distances(name, (scale * rng.random((9, 12)) * (rng.random((9, 12)) > 0.3)).astype(np.float32))
    assert np.isfinite(table).all()
    assert not np.diag(table).any()
    np.testing.assert_allclose(table, table.T, atol=1e-4 * table.max())


@given(st.integers(0, 999))
def test_shift_l2_ignores_a_quarter_turn(seed):
    rgb = np.asarray(picture(seed))
    table = distances(
        "shift-l2", np.array([extract("glcm", each) for each in (rgb, np.rot90(rgb), np.asarray(picture(1000)))])
    )
    assert table[0, 1] < 1e-6 < table[0, 2]


def test_shift_l2_aligns_directions_before_averaging():
    turns = np.array([np.roll([4.0, 1, 0, 2], shift) for shift in range(4)])
    np.testing.assert_allclose(REGISTRY.make("metrics", "shift-l2").center(turns, np.full(4, 0.25)), turns[0])


def test_a_dimension_of_rounding_noise_is_ignored():
    vectors = np.array([[0, 1], [5, np.nextafter(np.float32(1), 2)], [1, 1]], np.float32)
    table = distances("variance-l2", vectors)
    assert table[0, 1] == pytest.approx(5 * table[0, 2])


def test_reciprocal_follows_the_papers_equations():
    rng = np.random.default_rng(0)
    stored, query = {"a": rng.random((30, 3)), "b": rng.random((30, 4))}, {"a": rng.random(3), "b": rng.random(4)}
    a, b = (np.linalg.norm(stored[name] - query[name], axis=1) for name in "ab")
    expected = 1 / (0.75 / (a / a.max()) + 0.25 / (b / b.max()))
    with Catalog.create("two.h5", "vector:dim=3,name=a,weight=3+vector:dim=4,name=b") as catalog:
        catalog.add_vectors(map(str, range(30)), stored)
        hits = catalog.search(query, 30, strategy="reciprocal")
        assert [hit.id for hit in hits] == expected.argsort().tolist()
        np.testing.assert_allclose([hit.distance for hit in hits], np.sort(expected), rtol=1e-5)
        assert {hit.id for hit in catalog.search(query, 6, strategy="reciprocal:keep=0.2")} == set(a.argsort()[:6])
