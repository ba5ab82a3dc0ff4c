"""Spaces of named colours: one categorical plane."""

import numpy as np

from cbir_core import Array, Channel, ColorSpace, Picture


class Colors11(ColorSpace):
    """Duaimi's 11 zones of HVC: red, orange, yellow, skin, green, cyan, blue, purple, black, grey, white."""

    name = "colors11"
    channels = (Channel("color", 0, 10, "category"),)

    def convert(self, picture: Picture) -> Array:
        red, orange, yellow, skin, green, cyan, blue, purple, black, grey, white = range(11)
        hue, value, chroma = np.moveaxis(picture.to("hvc"), 2, 0)
        zones = [
            (value < 3, black),
            (value < 4, grey),
            ((chroma < 1.5) & (value > 8.5), white),  # the printed zones leave 8 to 9 open
            (chroma < 1.5, grey),
            (hue < 36, red),
            ((hue < 64) & (chroma >= 15), red),
            (hue < 64, skin),
            ((hue >= 80) & (hue < 112) & (value >= 9), yellow),
            ((hue < 112) & (chroma >= 9), orange),
            (hue < 112, skin),
            (hue < 196, green),
            (hue < 256, cyan),
            (hue < 312, blue),
        ]
        return np.select([inside for inside, _ in zones], [color for _, color in zones], purple)


class Colors9(ColorSpace):
    """Nine zones of HSV: red, yellow, green, cyan, blue, magenta, black, grey, white."""

    name = "colors9"
    channels = (Channel("color", 0, 8, "category"),)

    def convert(self, picture: Picture) -> Array:
        black, grey, white = 6, 7, 8
        hue, saturation, value = np.moveaxis(picture.to("hsv"), 2, 0)
        pale = saturation < 0.15
        nearest_hue = (hue / 60 + 0.5).astype(int) % 6
        return np.select([value < 0.2, pale & (value > 0.8), pale], [black, white, grey], nearest_hue)
