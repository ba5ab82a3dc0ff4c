"""Reads the weights and the region of a search, as commands and requests spell them."""

from cbir_core import Region, UsageError


def parse_weights(text: str) -> dict[str, float]:
    """Read a text such as `color=3,texture=1`."""
    try:
        pairs = [item.split("=") for item in text.split(",") if item.strip()]
        return {name.strip(): float(weight) for name, weight in pairs}
    except ValueError:
        raise UsageError(f"Weights are written like color=3,texture=1, not '{text}'.") from None


def parse_region(text: str) -> Region:
    try:
        left, top, width, height = map(int, text.split(","))
    except ValueError:
        raise UsageError(f"A region is four whole numbers, X,Y,W,H, not '{text}'.") from None
    return left, top, width, height
