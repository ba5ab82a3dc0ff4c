"""PDF, by a PDFium that has no JavaScript, and whose actions are never started."""

import contextlib
import io
import re
import threading
from collections.abc import Iterator
from typing import IO, Any

from cbir_core import Decoder, ImageError, Raster, Wanted
from cbir_plugins.decoders.drawing import MOST_BYTES, canvas

_ONE_AT_A_TIME = threading.Lock()  # PDFium is not thread-safe, even across documents
_NO_CONTENT = "saved without PDF Content"


class Pdf(Decoder):
    """PDF, and Illustrator files saved as PDF-compatible: every page, at one pixel a point."""

    name = "pdf"
    revision = 2
    suffixes = ("pdf", "ai")
    signature = rb"%PDF-"
    most_bytes = MOST_BYTES

    def recognizes(self, header: bytes, suffix: str) -> bool:
        """Viewers allow something before the signature."""
        return super().recognizes(header, suffix) or (suffix in self.suffixes and b"%PDF-" in header)

    def pages(self, file: IO[bytes]) -> int:
        with _opened(file) as document:
            return len(document)

    def read(self, file: IO[bytes], wanted: Wanted) -> Raster:
        with _opened(file) as document:
            wanted.require_page(len(document))
            _show_forms(document)
            page, unit = document[wanted.page - 1], _user_unit(document, wanted.page - 1)
            width, height = page.get_size()
            size, drawn = canvas((width * unit, height * unit), wanted)
            if "Illustrator" in document.get_metadata_value("Creator"):
                text = " ".join(page.get_textpage().get_text_bounded().split())
                if _NO_CONTENT.lower() in text.lower():  # the page is only a notice that says so
                    raise ImageError("an Illustrator file saved without PDF content")
            bitmap = page.render(max(drawn) / max(width, height), rev_byteorder=True)
            pixels = bitmap.to_numpy()[..., :3].copy()
            bitmap.close()
            return Raster(pixels, size=size)


@contextlib.contextmanager
def _opened(file: IO[bytes]) -> Iterator[Any]:
    import pypdfium2

    with _ONE_AT_A_TIME:
        try:
            document = pypdfium2.PdfDocument(file)
        except pypdfium2.PdfiumError as error:
            if error.err_code in (pypdfium2.raw.FPDF_ERR_PASSWORD, pypdfium2.raw.FPDF_ERR_SECURITY):
                raise ImageError("it needs a password") from None
            raise
        with contextlib.closing(document):
            yield document


def _show_forms(document: Any) -> None:
    """Have form fields drawn as they print, without the tint by which a viewer marks them."""
    import pypdfium2

    document.init_forms()
    if document.formenv:
        pypdfium2.raw.FPDF_RemoveFormFieldHighlight(document.formenv)


def _user_unit(document: Any, index: int) -> float:
    """Return a page's unit of length, in points.

    PDFium has no call for it. But when it saves the page alone, it writes the page's dictionary out in plain text.
    """
    import pypdfium2

    saved = io.BytesIO()
    with contextlib.suppress(pypdfium2.PdfiumError), contextlib.closing(pypdfium2.PdfDocument.new()) as alone:
        alone.import_pages(document, [index])
        alone.save(saved)
    stated = re.search(rb"/Type/Page/UserUnit (\d*\.?\d+)", saved.getbuffer())
    return (float(stated[1]) if stated else 0) or 1
