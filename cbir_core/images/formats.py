"""Which files are images."""

import re

SUFFIXES = frozenset(
    [
        "jpg",
        "jpeg",
        "jpe",
        "jfif",
        "mpo",
        "png",
        "apng",
        "tif",
        "tiff",
        "webp",
        "avif",
        "avifs",
        "heic",
        "heif",
        "hif",
        "bmp",
        "gif",
        "ppm",
        "pgm",
        "pbm",
        "pnm",
    ]
)
RAW_SUFFIXES = frozenset(
    [
        "3fr",
        "arw",
        "cr2",
        "cr3",
        "crw",
        "dcr",
        "dng",
        "erf",
        "iiq",
        "kdc",
        "mef",
        "mos",
        "mrw",
        "nef",
        "nrw",
        "orf",
        "pef",
        "raf",
        "raw",
        "rw2",
        "rwl",
        "sr2",
        "srf",
        "srw",
        "x3f",
    ]
)
# Common neighbours of images, which a scan need not open to know what they are.
OTHER_SUFFIXES = frozenset(
    [
        "aae",
        "avi",
        "csv",
        "db",
        "doc",
        "docx",
        "h5",
        "html",
        "ini",
        "json",
        "md",
        "mov",
        "mp4",
        "pdf",
        "psd",
        "py",
        "svg",
        "thm",
        "txt",
        "xls",
        "xlsx",
        "xml",
        "xmp",
        "zip",
    ]
)
HEADER_BYTES = 64

_SIGNATURES = {
    "JPEG": rb"\xff\xd8\xff",
    "PNG": rb"\x89PNG\r\n\x1a\n",
    "TIFF": rb"II[*+]\x00|MM\x00[*+]",
    "WEBP": rb"RIFF....WEBP",
    "AVIF": rb"....ftyp(....)*?avi[fs]",
    "HEIF": rb"....ftyp(hei[cxms]|hev[cxms]|m[is]f1)",
    "BMP": rb"BM.{12}[\x0c\x28\x34\x38\x40\x6c\x7c]\x00\x00\x00",
    "GIF": rb"GIF8[79]a",
    "PPM": rb"P[1-6]\s+[#\d]",
}


def format_of(header: bytes) -> str | None:
    """Pillow's name for the format, from a file's first bytes. No other format is ever opened."""
    return next((name for name, start in _SIGNATURES.items() if re.match(start, header, re.DOTALL)), None)


def suffix_of(name: str) -> str:
    return name.rpartition(".")[2].lower() if "." in name else ""
