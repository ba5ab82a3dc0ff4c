"""EXIF, IPTC and XMP, in each kind of file and as each program writes them."""

import io
import random
import struct
import zlib
from pathlib import Path

import imagecodecs
import numpy as np
import pillow_heif
import pytest
import tifffile
from PIL import Image, PngImagePlugin

from cbir_core.metadata import read_metadata
from conftest import picture

pytestmark = pytest.mark.filterwarnings("error")

NAMESPACES = (
    'xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#" xmlns:dc="http://purl.org/dc/elements/1.1/" '
    'xmlns:xmp="http://ns.adobe.com/xap/1.0/" xmlns:exif="http://ns.adobe.com/exif/1.0/" '
    'xmlns:photoshop="http://ns.adobe.com/photoshop/1.0/" xmlns:xmpMM="http://ns.adobe.com/xap/1.0/mm/" '
    'xmlns:pdf="http://ns.adobe.com/pdf/1.3/"'
)


def xmp(elements="", attributes=""):
    return (
        '<?xpacket begin="\ufeff" id="W5M0MpCehiHzreSzNTczkc9d"?><x:xmpmeta xmlns:x="adobe:ns:meta/">'
        f'<rdf:RDF {NAMESPACES}>\n <rdf:Description rdf:about="" {attributes}>\n {elements}\n </rdf:Description>'
        '</rdf:RDF></x:xmpmeta>   <?xpacket end="w"?>'
    ).encode()


def bag(*words):
    return f"<dc:subject> <rdf:Bag> {''.join(f'<rdf:li>{word}</rdf:li> ' for word in words)}</rdf:Bag> </dc:subject>"


def title(text):
    return f'<dc:title><rdf:Alt><rdf:li xml:lang="x-default">{text}</rdf:li></rdf:Alt></dc:title>'


def exif(make="Canon", model="Canon EOS R5", taken="2024:03:01 10:00:00", more=()):
    tags = Image.Exif()
    tags.update({0x10F: make, 0x110: model, 0x132: "2025:01:01 00:00:00", **dict(more)})
    tags[0x8769], tags[0x8825] = {0x9003: taken}, {1: "N", 2: (55.0, 57.0, 11.0)}
    return tags.tobytes()


def iptc(*records):
    return b"".join(struct.pack(">BBBH", 0x1C, record, number, len(data)) + data for record, number, data in records)


def resource(number, data):
    return struct.pack(">4sHHI", b"8BIM", number, 0, len(data)) + data + b"\0" * (len(data) % 2)


def saved(format, **options):
    buffer = io.BytesIO()
    picture(1).save(buffer, format, **options)
    return buffer.getvalue()


def jpeg(photoshop=b"", **options):
    data = saved("JPEG", **options)
    parts = [b"Photoshop 3.0\0" + photoshop[at : at + 30] for at in range(0, len(photoshop), 30)]
    return data[:2] + b"".join(b"\xff\xed" + (len(part) + 2).to_bytes(2) + part for part in parts) + data[2:]


def png(*chunks):
    """With the chunks after the pixels."""
    data = saved("PNG")
    extra = b"".join((len(chunk) - 4).to_bytes(4) + chunk + zlib.crc32(chunk).to_bytes(4) for chunk in chunks)
    return data[:-12] + extra + data[-12:]


def box(kind, *parts):
    return (8 + sum(map(len, parts))).to_bytes(4) + kind + b"".join(parts)


def read(data, *sidecars):
    names = [f"{number}.xmp" for number in range(len(sidecars))]
    for name, content in zip(["image", *names], [data, *sidecars], strict=True):
        Path(name).write_bytes(content)
    return read_metadata("image", names)


EXIF, XMP = exif(), xmp(title("Rosé") + bag("floral", "silk &amp; wool"), 'xmp:Rating="4"')
FROM_EXIF = {"taken": ("2024-03-01T10:00:00",), "camera": ("Canon EOS R5",)}
FROM_XMP = {"title": ("Rosé",), "keywords": ("floral", "silk & wool"), "rating": ("4",)}
XMP_UUID = bytes.fromhex("be7acfcb97a942e89c71999491e3afac")


def pillow_png():
    texts = PngImagePlugin.PngInfo()
    texts.add_itxt("XML:com.adobe.xmp", XMP.decode(), zip=True)
    return saved("PNG", exif=EXIF, pnginfo=texts)


def magick_png():
    def profile(name, data):
        text = f"\n{name} profile\n{len(data):8}\n{data.hex(chr(10), 36)}\n"
        return f"zTXtRaw profile type {name}\0\0".encode() + zlib.compress(text.encode())

    return png(profile("exif", EXIF), profile("xmp", XMP))


def tiff(**options):
    buffer, packet = io.BytesIO(), XMP.replace(b"xmp:Rating", b'exif:DateTimeOriginal="2024-03-01T10:00:00" xmp:Rating')
    tags = [(0x10F, "s", 0, "Canon"), (0x110, "s", 0, "EOS R5"), (700, "B", len(packet), packet)]
    tifffile.imwrite(buffer, np.asarray(picture(1)), extratags=tags, **options)
    return buffer.getvalue()


def heif():
    buffer = io.BytesIO()
    pillow_heif.from_pillow(picture(1)).save(buffer, exif=EXIF, xmp=XMP)
    return buffer.getvalue()


def psd():
    resources = resource(0x3ED, b"odd") + resource(0x422, EXIF[6:]) + resource(0x424, XMP)
    return b"8BPS\0\1" + bytes(24) + len(resources).to_bytes(4) + resources


def cr3():
    canon = box(b"uuid", bytes.fromhex("85c0b687820f11e08111f4ce462b6a48"), box(b"CMT1", EXIF[6:]))
    return box(b"ftyp", b"crx ") + box(b"moov", canon) + box(b"uuid", XMP_UUID, XMP)


def raf():
    preview = jpeg(exif=EXIF, xmp=XMP)
    return b"FUJIFILMCCD-RAW ".ljust(84) + struct.pack(">II", 92, len(preview)) + preview


def jxl():
    packed = box(b"brob", b"xml ", imagecodecs.brotli_encode(XMP))
    return box(b"JXL ", b"\r\n\x87\n") + box(b"jxlc", b"pixels") + box(b"Exif", bytes(4), EXIF[6:]) + packed


def pdf():
    def stream(number, packet):
        return b"%d 0 obj\n<</Type/Metadata/Subtype/XML>>stream\n%b\nendstream\nendobj\n" % (number, packet)

    placed, catalog = xmp(title("A placed photo")), b"1 0 obj\n<</Metadata 2 0 R/Type/Catalog>>\nendobj\n"
    return b"%PDF-1.4\n" + stream(12, placed) + catalog + stream(2, XMP) + stream(22, placed)


WITH_BOTH = {
    "jpeg": lambda: jpeg(exif=EXIF, xmp=XMP),
    "png": pillow_png,
    "png, after the pixels": lambda: png(b"eXIf" + EXIF[6:], b"iTXtXML:com.adobe.xmp\0\0\0\0\0" + XMP),
    "png, as ImageMagick writes it": magick_png,
    "tiff": tiff,
    "big-endian BigTIFF": lambda: tiff(bigtiff=True, byteorder=">"),
    "orf": lambda: b"IIRO" + tiff(byteorder="<")[4:],
    "webp": lambda: saved("WEBP", exif=EXIF, xmp=XMP),
    "avif": lambda: saved("AVIF", exif=EXIF, xmp=XMP),
    "heif": heif,
    "psd": psd,
    "cr3": cr3,
    "raf": raf,
    "jxl": jxl,
    "jp2": lambda: saved("JPEG2000") + box(b"uuid", b"JpgTiffExif->JP2", EXIF[6:]) + box(b"uuid", XMP_UUID, XMP),
}
WITH_XMP = {
    "gif": lambda: saved("GIF")[:-1] + b"\x21\xff\x0bXMP DataXMP" + XMP + bytes([1, *range(255, -1, -1), 0]) + b";",
    "pdf": pdf,
    "svg": lambda: b'<!DOCTYPE svg><svg xmlns="http://www.w3.org/2000/svg"><metadata>%b</metadata></svg>' % XMP,
}


@pytest.mark.parametrize("kind", [*WITH_BOTH, *WITH_XMP])
def test_each_kind_of_file_whole_and_damaged(kind, capfd):
    data = (WITH_BOTH | WITH_XMP)[kind]()
    assert read(data) == (FROM_EXIF if kind in WITH_BOTH else {}) | FROM_XMP
    rng = random.Random(0)
    for _ in range(60):
        damaged = bytearray(data[: rng.choice([len(data), rng.randrange(1, len(data))])])
        for _ in range(8):
            damaged[rng.randrange(len(damaged))] = rng.choice([0, 255, rng.randrange(256)])
        assert read(damaged).keys() <= {*FROM_EXIF, *FROM_XMP}
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize("format", ["JPEG", "PNG", "TIFF", "WEBP", "GIF", "BMP"])
def test_a_file_without_metadata(format):
    assert read(saved(format)) == {}


def test_only_a_file_that_cannot_be_read_raises():
    assert read(b"", b"", b"\xff not XML", b'<?xml version="1.0" encoding="nonsense"?><a/>') == {}
    for arguments in (("absent", []), ("image", ["absent"])):
        with pytest.raises(FileNotFoundError):
            read_metadata(*arguments)


@pytest.mark.parametrize(
    ("written", "taken"),
    [
        ("2024-03-01T10:00:00.25+09:00", "2024-03-01T10:00:00"),
        ("2024:03:01 10:00:00.000", "2024-03-01T10:00:00"),
        ("2024-03-01T10:00Z", "2024-03-01T10:00"),
        ("2024-03", "2024-03"),
        ("1962:00:00 00:00:00", "1962"),
        ("2024:03:01   :  :  ", "2024-03-01"),
        ("0000:00:00 00:00:00", None),
        ("    :  :     :  :  ", None),
    ],
)
def test_dates(written, taken):
    for found in (read(jpeg(exif=exif(taken=written))), read(b"", xmp("", f'photoshop:DateCreated="{written}"'))):
        assert found.get("taken") == (taken and (taken,))


def test_a_vaguer_or_later_date_does_not_replace_the_cameras():
    dates = 'photoshop:DateCreated="2024-03-01" xmp:CreateDate="2025-05-05" xmp:ModifyDate="2026-06-06"'
    assert read(jpeg(exif=EXIF, xmp=xmp("", dates))) == FROM_EXIF
    assert read(jpeg(exif=EXIF), xmp("", 'photoshop:DateCreated="1962"'))["taken"] == ("1962",)


@pytest.mark.parametrize(
    ("make", "model", "camera"),
    [
        ("NIKON CORPORATION", "NIKON D70", "NIKON D70"),
        ("EASTMAN KODAK COMPANY", "KODAK DX4900", "KODAK DX4900"),
        ("Apple", "iPhone 13  ", "Apple iPhone 13"),
        ("", "X100", "X100"),
    ],
)
def test_the_maker_is_named_once(make, model, camera):
    assert read(jpeg(exif=exif(make, model)))["camera"] == (camera,)


def test_windows_tags():
    tags = {0x9C9B: "薔薇\0".encode("utf-16-le"), 0x9C9E: "floral; silk\0".encode("utf-16-le"), 0x4746: 5}
    found = read(jpeg(exif=exif(more=tags)))
    assert found == FROM_EXIF | {"title": ("薔薇",), "keywords": ("floral", "silk"), "rating": ("5",)}


@pytest.mark.parametrize(
    ("marker", "encoding"), [(b"\x1b%G", "utf-8"), (b"\x1b.A", "latin-1"), (b"", "latin-1"), (b"", "utf-8")]
)
def test_iptc(marker, encoding):
    texts = [(5, "Rosé"), (25, "été"), (25, "silk"), (25, "silk"), (55, "19620704"), (60, "101500+0100"), (90, "Perth")]
    records = iptc((1, 90, marker), *((2, number, text.encode(encoding)) for number, text in texts))
    found = read(jpeg(resource(0x404, records)))
    assert found == {"taken": ("1962-07-04T10:15:00",), "title": ("Rosé",), "keywords": ("été", "silk")}


def test_sidecars_override_xmp_which_overrides_iptc():
    data = jpeg(resource(0x404, iptc((2, 5, b"Old"), (2, 25, b"old"))), exif=EXIF, xmp=XMP)
    assert read(data) == FROM_EXIF | FROM_XMP
    found = read(data, xmp(title("First"), 'xmp:Rating="2"'), xmp(bag() + "<xmp:Rating>-1</xmp:Rating>"))
    assert found == FROM_EXIF | {"title": ("First",), "rating": ("-1",)}


def test_xmp_in_other_spellings():
    languages = '<rdf:li xml:lang="fr">Rose</rdf:li><rdf:li xml:lang="x-default">Pink</rdf:li>'
    packet = xmp(f"<dc:title><rdf:Alt>{languages}</rdf:Alt></dc:title>", 'xmp:Rating="3.0" pdf:Keywords="a, b"')
    packet = packet.replace(b"xmlns:xmp=", b"xmlns:xap=").replace(b"xmp:R", b"xap:R")
    for content in (packet, packet.decode().encode("utf-16"), b"\xef\xbb\xbf" + packet + b"\0\0"):
        assert read(b"", content) == {"title": ("Pink",), "keywords": ("a", "b"), "rating": ("3",)}
    assert read(b"", xmp("", 'xmp:Rating="99"')) == {}


def test_inkscapes_drawing():
    author = "<dc:creator><Agent><dc:title>Ann</dc:title></Agent></dc:creator>"
    work = f"<rdf:RDF><Work><dc:title>Tartan</dc:title>{author}{bag('wool')}</Work></rdf:RDF>"
    drawing = f'<?xml version="1.0"?>\n<svg {NAMESPACES}><metadata>{work}</metadata></svg>'
    assert read(drawing.encode()) == {"title": ("Tartan",), "keywords": ("wool",)}


def test_what_is_nested_is_not_the_images_own():
    placed = f'<rdf:Description xmp:Rating="1">{title("Placed")}{bag("placed")}</rdf:Description>'
    pantry = f"<xmpMM:Pantry><rdf:Bag><rdf:li>{placed}</rdf:li></rdf:Bag></xmpMM:Pantry>"
    source = '<xmpMM:DerivedFrom rdf:parseType="Resource"><xmp:Rating>2</xmp:Rating></xmpMM:DerivedFrom>'
    assert read(b"", xmp(title("Own") + pantry + source, 'exif:GPSLatitude="55,57N"')) == {"title": ("Own",)}


def test_a_cut_packet_gives_what_is_whole():
    cut = XMP[: XMP.index(b"silk")]
    assert read(jpeg(xmp=xmp(bag("kept"))), cut) == FROM_XMP | {"keywords": ("kept",)}


def test_entities_are_refused():
    Path("other.txt").write_text("text")
    for declared in ('"text"', 'SYSTEM "other.txt"'):
        packet = f"<!DOCTYPE x [<!ENTITY e {declared}>]>" + xmp(title("a&e;")).decode()
        assert read(b"", packet.encode(), packet.encode("utf-16")) == {}
        assert read(packet.replace("<?xpacket", "<svg><?xpacket", 1).encode()) == {}


def test_limits():
    found = read(b"", xmp(title("a\n\tb" + "c" * 5000) + bag(*range(1500))))
    assert (found["title"], found["keywords"]) == (("a b" + "c" * 1997,), tuple(map(str, range(1000))))
    huge = b"zTXtXML:com.adobe.xmp\0\0" + zlib.compress(xmp(title("Early") + " " * (17 << 20) + bag("late")))
    assert read(png(huge)) == {"title": ("Early",)}


def test_real_cameras(data):
    assert read_metadata(str(data / "camera" / "iphone_13_pro_max.HEIC"), []) == {
        "taken": ("2022-02-16T12:55:41",),
        "camera": ("Apple iPhone 13 Pro Max",),
    }
    assert read_metadata(str(data / "formats" / "icc" / "AdobeRGB_Canon_EOS_7D.jpg"), []) == {
        "taken": ("2010-12-12T12:41:35",),
        "camera": ("Canon EOS 7D",),
        "rating": ("3",),
    }
