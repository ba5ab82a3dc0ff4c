"""Writers of the formats that no library of ours writes, from their specifications."""

import io
import struct
import zlib

import numpy as np
import tifffile

MODES = {"bitmap": 0, "grey": 1, "indexed": 2, "rgb": 3, "cmyk": 4, "lab": 9}


def tiff(*pages, **options):
    """Each page is an array, or an array and its own options."""
    file = io.BytesIO()
    with tifffile.TiffWriter(file, bigtiff=options.pop("bigtiff", False), byteorder=options.pop("order", "<")) as out:
        for page in pages:
            pixels, own = page if isinstance(page, tuple) else (page, {})
            out.write(pixels, metadata=None, **options | own)
    return file.getvalue()


def psd(pixels, mode, *, big=False, compression=0, clear=False, palette=b"", resources=None):
    """`pixels` is (height, width, channels), as Photoshop stores them."""
    height, width, channels = pixels.shape
    bits, long = 1 if pixels.dtype == bool else 8 * pixels.itemsize, 8 if big else 4
    rows = np.moveaxis(pixels, 2, 0).reshape(-1, width)
    rows = np.packbits(rows, axis=1) if bits == 1 else rows
    if compression == 3:
        rows = np.diff(rows, axis=1, prepend=rows.dtype.type(0))
    rows = [row.astype(row.dtype.newbyteorder(">")).tobytes() for row in rows]
    if compression == 1:
        runs = [[row[at : at + 128] for at in range(0, len(row), 128)] for row in rows]
        rows = [b"".join(bytes([len(run) - 1]) + run for run in row) for row in runs]
        rows = [len(row).to_bytes(long // 2) for row in rows] + rows
    body = zlib.compress(b"".join(rows)) if compression > 1 else b"".join(rows)

    def sized(data, length=4):
        return len(data).to_bytes(length) + data

    layers = sized(struct.pack(">hh", -1 if clear else 1, 0), long)
    layers = layers + bytes(4) if bits <= 8 else bytes(long + 4) + b"8BIMLr%d" % bits + layers
    blocks = (
        b"8BIM%b\0\0%b" % (key.to_bytes(2), sized(data)) + bytes(len(data) % 2)
        for key, data in (resources or {}).items()
    )
    head = struct.pack(">4sH6xHIIHH", b"8BPS", 1 + big, channels, height, width, bits, MODES[mode])
    return head + sized(palette) + sized(b"".join(blocks)) + sized(layers, long) + compression.to_bytes(2) + body


def dng(scene, preview=None, orientation=1):
    """A Bayer sensor with sRGB's primaries that saw this PIL image. `preview` is another, stored as a JPEG."""
    light = (np.asarray(scene) / 255) ** 2.2
    down, across = np.indices(light.shape[:2])
    mosaic = (light[down, across, down % 2 + across % 2] * 65535).astype(np.uint16)
    from_xyz = (32406, -15372, -4986, -9689, 18758, 415, 557, -2040, 10570)
    camera = [
        (274, "H", 1, orientation),
        (271, "s", 0, "Test"),
        (272, "s", 0, "Test"),
        (50706, "B", 4, (1, 4, 0, 0)),
        (50721, "2i", 9, [part for value in from_xyz for part in (value, 10000)]),
        (50728, "2I", 3, (1,) * 6),
        (50778, "H", 1, 21),
    ]
    pattern = [(33421, "H", 2, (2, 2)), (33422, "B", 4, (0, 1, 1, 2))]
    if preview is None:
        return tiff(mosaic, photometric="cfa", extratags=camera + pattern)
    first = {"compression": "jpeg", "rowsperstrip": preview.height, "subfiletype": 1, "subifds": 1, "extratags": camera}
    return tiff((np.asarray(preview), first), (mosaic, {"photometric": "cfa", "extratags": pattern}))


def stream(content, entries=""):
    return f"<<{entries}/Length {len(content)}>>stream\n{content}\nendstream"


def pdf(content, size=(200, 100), page="", catalog="", objects=()):
    """One page. Further objects are numbered from 5."""
    bodies = [
        f"<</Type/Catalog/Pages 2 0 R{catalog}>>",
        "<</Type/Pages/Kids[3 0 R]/Count 1>>",
        f"<</Type/Page/Parent 2 0 R/MediaBox[0 0 {size[0]} {size[1]}]/Contents 4 0 R{page}>>",
        stream(content),
        *objects,
    ]
    text, table = "%PDF-1.7\n", f"xref\n0 {len(bodies) + 1}\n0000000000 65535 f \n"
    for number, body in enumerate(bodies, 1):
        table += f"{len(text):010} 00000 n \n"
        text += f"{number} 0 obj\n{body}\nendobj\n"
    return f"{text}{table}trailer<</Root 1 0 R/Size {len(bodies) + 1}>>\nstartxref\n{len(text)}\n%%EOF".encode()


def svg(body, attributes='width="200" height="100"', prologue=""):
    spaces = 'xmlns="http://www.w3.org/2000/svg" xmlns:xlink="http://www.w3.org/1999/xlink"'
    return f"{prologue}<svg {spaces} {attributes}>{body}</svg>".encode()
