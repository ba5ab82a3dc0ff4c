from cbir_core import ColorSpace, hookimpl
from cbir_plugins.color_spaces.cie import Hvc, Lab, Luv
from cbir_plugins.color_spaces.device import Gray, Hls, Hsi, Hsv, Rgb
from cbir_plugins.color_spaces.named import Colors9, Colors11


@hookimpl
def cbir_color_spaces() -> list[type[ColorSpace]]:
    return [Rgb, Gray, Hsv, Hls, Hsi, Lab, Luv, Hvc, Colors11, Colors9]
