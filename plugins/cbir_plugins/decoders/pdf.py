"""PDF, by a PDFium that has no JavaScript, and whose forms and actions are never started."""

import threading
from typing import IO

from cbir_core import Decoder, ImageError, Raster, Wanted
from cbir_plugins.decoders.drawing import MOST_BYTES, canvas

_ONE_AT_A_TIME = threading.Lock()  # PDFium is not thread-safe, even across documents
_NO_CONTENT = "saved without PDF Content"


class Pdf(Decoder):
    """PDF, and Illustrator files saved as PDF-compatible: the first page, at one pixel a point."""

    name = "pdf"
    suffixes = ("pdf", "ai")
    signature = rb"%PDF-"
    most_bytes = MOST_BYTES

    def recognizes(self, header: bytes, suffix: str) -> bool:
        """Viewers allow something before the signature."""
        return super().recognizes(header, suffix) or (suffix in self.suffixes and b"%PDF-" in header)

    def read(self, file: IO[bytes], wanted: Wanted) -> Raster:
        import pypdfium2

        with _ONE_AT_A_TIME:
            try:
                document = pypdfium2.PdfDocument(file)
            except pypdfium2.PdfiumError as error:
                if error.err_code in (pypdfium2.raw.FPDF_ERR_PASSWORD, pypdfium2.raw.FPDF_ERR_SECURITY):
                    raise ImageError("it needs a password") from None
                raise
            try:
                page = document[0]
                size, drawn = canvas(page.get_size(), wanted)
                if "Illustrator" in document.get_metadata_value("Creator"):
                    text = " ".join(page.get_textpage().get_text_bounded().split())
                    if _NO_CONTENT.lower() in text.lower():  # the page is only a notice that says so
                        raise ImageError("an Illustrator file saved without PDF content")
                bitmap = page.render(max(drawn) / max(page.get_size()), may_draw_forms=False, rev_byteorder=True)
                pixels = bitmap.to_numpy()[..., :3].copy()
                bitmap.close()
                return Raster(pixels, size=size)
            finally:
                document.close()
