from cbir_core import Decoder, hookimpl
from cbir_plugins.decoders.heif import Avif, Heif
from cbir_plugins.decoders.jpeg import Jpeg
from cbir_plugins.decoders.jpeg2000 import Jpeg2000
from cbir_plugins.decoders.jxl import JpegXl
from cbir_plugins.decoders.pdf import Pdf
from cbir_plugins.decoders.pillow import Bmp, Gif, Netpbm, WebP
from cbir_plugins.decoders.png import Png
from cbir_plugins.decoders.psd import Psd
from cbir_plugins.decoders.raw import Raw
from cbir_plugins.decoders.svg import Svg
from cbir_plugins.decoders.tga import Tga
from cbir_plugins.decoders.tiff import Tiff


@hookimpl
def cbir_decoders() -> list[type[Decoder]]:
    return [Jpeg, Png, Heif, Avif, WebP, Gif, Bmp, Netpbm, Tiff, Raw, Psd, JpegXl, Jpeg2000, Tga, Svg, Pdf]
