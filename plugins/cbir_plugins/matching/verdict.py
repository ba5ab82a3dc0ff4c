"""From the fits that were found in one scene to their levels of match."""

from collections.abc import Mapping

from cbir_plugins.matching.fit import Fit
from cbir_plugins.matching.scene import Scene


def color_gap(fit: Fit) -> float:
    c = fit.recoloring
    return (c.spread**2 + c.tone**2) ** 0.5 + 0.5 * c.cast + 0.25 * abs(c.exposure)


def levels(scene: Scene, fits: Mapping[int, Fit]) -> dict[int, str]:
    """Best first."""
    found = {image: "same" if color_gap(fit) < 0.3 else "colorway" for image, fit in fits.items()}
    return dict(
        sorted(found.items(), key=lambda item: (item[1] != "same", color_gap(fits[item[0]]) - fits[item[0]].strength))
    )
