from cbir_core import Decoder, hookimpl
from cbir_plugins.decoders.heif import Avif, Heif
from cbir_plugins.decoders.jpeg import Jpeg
from cbir_plugins.decoders.pillow import Bmp, Gif, Netpbm, Tiff, WebP
from cbir_plugins.decoders.png import Png


@hookimpl
def cbir_decoders() -> list[type[Decoder]]:
    return [Jpeg, Png, Heif, Avif, WebP, Gif, Bmp, Netpbm, Tiff]
