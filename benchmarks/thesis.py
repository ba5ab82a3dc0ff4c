"""Duaimi's chapter 5 on the variants of 26 fabrics: tables 5.6 to 5.24 and the side experiments.

python -m benchmarks.thesis [presets trees sweep]
"""

import shutil
import time
from statistics import fmean

from PIL import Image

from benchmarks.common import images, main, table
from cbir_core.evaluation import evaluate

PRESETS = ("ch", "co", "cr", "mom", "co-ch", "cr-ch", "co-mom", "cr-mom", "ch-mom")
STRATEGIES = ("exhaustive", "wide:clusters=3", "narrow")
SPACES = ("hvc", "hsv", "hls", "lab", "rgb")
CUBES = "2x2x2 3x3x3 4x4x4 5x5x5"
ALL_STATISTICS = "asm/idm/correlation/shade/prominence/entropy/homogeneity/contrast"


def fabrics(folder):
    """The first 26 by name whose short side is at least 256 px."""
    for path in [path for path in images("sweethome3d/fabric") if min(Image.open(path).size) >= 256][:26]:
        shutil.copy(path, folder)
    return folder


def co(space, levels, more=""):
    return f"glcm:space={space},levels={levels},quantizer=slice{more}"


def labelled(extractor, space, bins, more):
    return f"{extractor}:space={space},{f'bins={bins},' if bins != '-' else ''}quantizer=slice{more}"


def cr(space, bins, more=""):
    return labelled("correlogram", space, bins, more)


def ch(space, bins, more=""):
    return labelled("cumulative-histogram", space, bins, more)


def mom(space):
    return f"moments:space={space}"


def grid(**settings):
    return [(space, value) for space, values in settings.items() for value in values.split()]


def experiments():
    """Each table's title and specs."""
    named = {"colors11": "-", "colors9": "-"}
    averaged = ",average=true"
    statistic_sets = (*ALL_STATISTICS.split("/"), ALL_STATISTICS[4:-9], ALL_STATISTICS)
    with_histogram = [("hvc", 4, "6x3x3"), ("hvc", 8, "12x3x3"), ("hsv", 8, "18x3x3"), ("hsv", 8, "6x3x3")]
    with_histogram += [("hls", 8, "18x3x3"), ("lab", 8, "2x2x2"), ("rgb", 8, "2x2x2")]
    both_colored = [("hvc", "6x3x3", "12x3x3"), ("hvc", "6x3x3", "6x3x3"), ("hsv", "18x3x3", "12x2x2")]
    both_colored += [("hsv", "18x3x3", "18x3x3"), ("hls", "6x3x3", "18x2x2"), ("hls", "6x2x2", "18x3x3")]
    both_colored += [("lab", "2x2x2", "2x2x2"), ("rgb", "4x4x4", "4x4x4"), ("rgb", "2x2x2", "2x2x2")]
    both_colored += [("rgb", "2x2x2", "4x4x4"), ("colors11", "-", "-"), ("colors9", "-", "-")]
    with_moments = grid(hvc="6x3x3", hsv="18x3x3", hls="6x3x3", lab="2x2x2", rgb="2x2x2")
    glcms = grid(hvc="4 8 16 24 32", hsv="4 8 16", hls="4 32", lab="4 8 16 32 64", gray="4 8 16 32")
    correlograms = grid(
        hvc="2x2x2 3x2x2 3x3x3 " + " ".join(f"{hues}x{rest}x{rest}" for hues in (6, 12, 18, 24, 32) for rest in (2, 3)),
        hsv="3x2x2 6x3x3 12x2x2 18x3x3 32x2x2", hls="6x2x2 12x3x3 18x2x2", lab=CUBES, rgb=CUBES, **named,
    )  # fmt: skip
    histograms = grid(
        hvc=f"{CUBES} 6x3x3 12x3x3 18x3x3 24x3x3 24x4x4 32x3x3",
        hsv=f"{CUBES} 6x3x3 6x6x6 12x2x2 12x3x3 18x2x2 18x3x3 32x2x2 32x3x3",
        hls="18x2x2 18x3x3 32x2x2 32x3x3", lab=f"{CUBES} 6x6x6", rgb=f"{CUBES} 6x6x6", **named,
    )  # fmt: skip
    few_correlograms = grid(hvc="6x3x3", hsv="12x2x2 18x3x3", hls="6x3x3", lab="2x2x2", rgb="2x2x2", **named)
    tables = {
        "5.6": [co("gray", 8, f",statistics={each}") for each in statistic_sets],
        "5.7": [co("gray", 8, f",statistics={each}{averaged}") for each in statistic_sets],
        "5.8": [cr("hvc", "18x3x3", f",statistics={each}") for each in statistic_sets],
        "5.9": [cr("hvc", "6x3x3", f",statistics={each}{averaged}") for each in statistic_sets],
        "5.10": [co(*each) for each in glcms],
        "5.11": [co(space, 8, averaged) for space in (*SPACES[:4], "gray")],
        "5.12": [cr(*each) for each in correlograms],
        "5.13": [cr(*each, averaged) for each in few_correlograms],
        "5.14": [ch(*each) for each in histograms],
        "5.15": [mom(space) for space in SPACES],
    }
    for step, more in enumerate(("", averaged)):
        tables[f"5.{16 + step}"] = [
            f"{co(space, levels, more)}+{ch(space, bins)}" for space, levels, bins in with_histogram
        ]
        tables[f"5.{18 + step}"] = [f"{co(space, 8, more)}+{mom(space)}" for space in SPACES]
        tables[f"5.{20 + step}"] = [f"{cr(space, one, more)}+{ch(space, other)}" for space, one, other in both_colored]
        tables[f"5.{22 + step}"] = [f"{cr(space, bins, more)}+{mom(space)}" for space, bins in with_moments]
    last = grid(hvc="12x3x3 6x3x3", hsv="18x3x3", hls="18x3x3", lab="2x2x2", rgb="2x2x2")
    tables["5.24"] = [f"{ch(space, bins)}+{mom(space)}" for space, bins in last]
    return {f"Table {number}": tables[number] for number in sorted(tables, key=lambda number: int(number[2:]))} | {
        "Distances": [
            spec for d in "1234" for spec in (co("gray", 8, f",distance={d}"), cr("hvc", "6x3x3", f",distance={d}"))
        ],
        "Metrics, plain and cumulative": [
            labelled(extractor, "hsv", "18x2x2", f",metric={metric}")
            for extractor in ("histogram", "cumulative-histogram")
            for metric in ("l1", "l2", "intersection")
        ],
    }


def presets(folder):
    results = evaluate(fabrics(folder), [f"duaimi-{name}" for name in PRESETS], STRATEGIES, variants=True).results
    scores = {(each.scheme, each.strategy): each.measures["duaimi_map"] for each in results}
    table(
        ["duaimi_map", *STRATEGIES],
        [(name, *(scores[f"duaimi-{name}", each] for each in STRATEGIES)) for name in PRESETS],
    )


def trees(folder):
    """Wide against narrow under the thesis's linkage and thresholds (7% and 15%). Each cell is the presets' mean."""
    fabrics(folder)
    schemes, rows = [f"duaimi-{name}" for name in PRESETS], []
    for linkage, threshold in (("centroid", 7), ("centroid", 15), ("centroid", 30), ("ward", None)):
        results = evaluate(folder, schemes, STRATEGIES[1:], variants=True, linkage=linkage, threshold=threshold).results
        both = results[::2], results[1::2]
        keys = ("duaimi_map", "exact_recall_at_5")
        scores = [fmean(each.measures[key] for each in some) for key in keys for some in both]
        wins = sum(wide.measures[keys[0]] > narrow.measures[keys[0]] for wide, narrow in zip(*both, strict=True))
        rows.append((linkage, threshold or "", round(fmean(each.tree["clusters"] for each in results)), *scores, wins))
    columns = ["duaimi_map, wide", "narrow", "recall of exact at 5, wide", "narrow", "presets where wide is ahead"]
    table(["linkage", "threshold, %", "mothers", *columns], rows)


def sweep(folder):
    start, tables = time.perf_counter(), experiments()
    specs = list(dict.fromkeys(spec for specs in tables.values() for spec in specs))
    results = {
        (each.scheme, each.strategy): each
        for each in evaluate(fabrics(folder), specs, STRATEGIES, variants=True).results
    }
    for title, members in tables.items():
        rows = []
        for spec in members:
            own = [results[spec, strategy] for strategy in STRATEGIES]
            rows.append(
                (
                    spec,
                    *(each.measures["duaimi_map"] for each in own),
                    own[0].extraction_ms,
                    *(each.query_ms for each in own[1:]),
                )
            )
        table([title, *STRATEGIES, "extract ms", "wide ms", "narrow ms"], rows)
    print(f"\n{len(specs)} schemes in {time.perf_counter() - start:.0f} s")


if __name__ == "__main__":
    main(presets, trees, sweep)
