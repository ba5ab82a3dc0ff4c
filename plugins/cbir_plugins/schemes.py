from cbir_core import Preset, hookimpl

_QUICK = "color+texture+pattern:weight=0+palette:weight=0"
_DUAIMI = {
    "ch": ("cumulative-histogram:space=hsv,bins=18x2x2,quantizer=slice", "cumulative histogram"),
    "co": ("glcm:space=gray,levels=8,quantizer=slice", "co-occurrence matrix"),
    "cr": ("correlogram:space=hvc,bins=6x3x3,quantizer=slice", "colour correlogram"),
    "mom": ("moments:space=rgb", "colour moments"),
}
_MANSOORI = (
    "hue-histogram:name=hue,weight=68",
    "saturation-histogram:name=saturation,weight=14",
    "wavelet-mean:weight=6",
    "wavelet-deviation:weight=6",
    "tree-color:weight=3",
    "tree-surface:weight=3",
)


def _duaimi(name: str) -> Preset:
    specs, titles = zip(*(_DUAIMI[part] for part in name.split("-")), strict=True)
    return Preset(f"duaimi-{name}", "+".join(specs), f"Duaimi's {' with '.join(titles)}.")


@hookimpl
def cbir_schemes() -> list[Preset]:
    return [
        Preset(
            "default",
            f"{_QUICK}+keypoints+swatch:weight=0",
            "Colour and texture for look-alikes, also of the parts of a photo, and keypoints to confirm a find.",
        ),
        Preset(
            "quick",
            _QUICK,
            "The default for whole pictures, confirming nothing: half the time to add, and a third of the bytes.",
        ),
        Preset(
            "fine",
            "color:weight=2+texture+words:weight=6+pattern:weight=0+palette:weight=0+keypoints+swatch:weight=0",
            "The default with visual words: better look-alikes among textures and objects, with no download.",
        ),
        Preset(
            "regions",
            "color:tiles=3+texture:tiles=3+palette:weight=0",
            "Colour and texture of 14 overlapping tiles, to find an image from a part of it.",
        ),
        *map(_duaimi, ("ch", "co", "cr", "mom", "co-ch", "cr-ch", "co-mom", "cr-mom", "ch-mom")),
        Preset(
            "mansoori", "+".join(_MANSOORI), "Mansoori and Jamzad's colour, wavelets and partition tree.", "reciprocal"
        ),
    ]
