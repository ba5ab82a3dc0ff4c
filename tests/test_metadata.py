"""EXIF, IPTC and XMP, in each kind of file and as each program writes them."""

import hashlib
import io
import json
import random
import shutil
import struct
import subprocess
import zlib
from pathlib import Path

import imagecodecs
import numpy as np
import pillow_heif
import pytest
import tifffile
from PIL import Image, PngImagePlugin

from cbir_core import METADATA
from cbir_core.metadata import read_metadata
from conftest import need, not_on_windows, picture

pytestmark = pytest.mark.filterwarnings("error")

NAMESPACES = (
    'xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#" xmlns:dc="http://purl.org/dc/elements/1.1/" '
    'xmlns:xmp="http://ns.adobe.com/xap/1.0/" xmlns:exif="http://ns.adobe.com/exif/1.0/" '
    'xmlns:photoshop="http://ns.adobe.com/photoshop/1.0/" xmlns:xmpMM="http://ns.adobe.com/xap/1.0/mm/" '
    'xmlns:pdf="http://ns.adobe.com/pdf/1.3/" xmlns:lr="http://ns.adobe.com/lightroom/1.0/" '
    'xmlns:digiKam="http://www.digikam.org/ns/1.0/" xmlns:MicrosoftPhoto="http://ns.microsoft.com/photo/1.0/" '
    'xmlns:mwg-kw="http://www.metadataworkinggroup.com/schemas/keywords/"'
)


def xmp(elements="", attributes=""):
    return (
        '<?xpacket begin="\ufeff" id="W5M0MpCehiHzreSzNTczkc9d"?><x:xmpmeta xmlns:x="adobe:ns:meta/">'
        f'<rdf:RDF {NAMESPACES}>\n <rdf:Description rdf:about="" {attributes}>\n {elements}\n </rdf:Description>'
        '</rdf:RDF></x:xmpmeta>   <?xpacket end="w"?>'
    ).encode()


def bag(*words, tag="dc:subject"):
    return f"<{tag}> <rdf:Bag> {''.join(f'<rdf:li>{word}</rdf:li> ' for word in words)}</rdf:Bag> </{tag}>"


def title(text, tag="dc:title"):
    return f'<{tag}><rdf:Alt><rdf:li xml:lang="x-default">{text}</rdf:li></rdf:Alt></{tag}>'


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


def raf(preview=None):
    preview = preview or jpeg(exif=EXIF, xmp=XMP)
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
        assert read(damaged).keys() <= {*METADATA}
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
        ("2024.03.01T10.00.00", "2024-03-01T10:00:00"),
        ("2024-03", "2024-03"),
        ("1962:00:00 00:00:00", "1962"),
        ("2024:03:01   :  :  ", "2024-03-01"),
        ("0000:00:00 00:00:00", None),
        ("    :  :     :  :  ", None),
    ],
)
def test_dates(written, taken):
    in_exif = jpeg(exif=exif(taken=written, more={0x132: ""}))
    for found in (read(in_exif), read(b"", xmp("", f'photoshop:DateCreated="{written}"'))):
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
    data = jpeg(resource(0x404, iptc((2, 5, b"Old"), (2, 25, b"Floral"))), exif=EXIF, xmp=XMP)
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


def with_iptc(records, digest=None, **options):
    """Return a JPEG whose digest of its IPTC is absent, "current" or "stale"."""
    block = iptc(*((2, number, text.encode()) for number, text in records))
    digests = {None: b"", "current": hashlib.md5(block).digest(), "stale": bytes(range(16))}
    return jpeg(resource(0x404, block) + (resource(0x425, digests[digest]) if digest else b""), **options)


def png_text(name, text):
    return f"tEXt{name}\0{text}".encode("latin-1")


@pytest.fixture
def fields(catalog):
    """Adds a file, and gives the fields that its metadata has filled."""

    def add(data, name="a.jpg"):
        Path(name).write_bytes(data)
        catalog.add(name, jobs=1)
        return catalog.fields(name, METADATA)[0]

    return add


IN_XMP = xmp(
    title("xmp", "dc:description") + title("xmp", "dc:rights") + bag("xmp", tag="dc:creator"),
    'photoshop:DateCreated="2002-02-02" exif:DateTimeOriginal="2009-09-09T09:09:09"',
)
IN_IPTC = [(120, "iptc"), (116, "iptc"), (80, "iptc"), (55, "20030303")]
IN_EXIF = exif(taken="2001:01:01 01:01:01", more={0x10E: "exif", 0x13B: "exif", 0x8298: "exif"})
BLANK_EXIF = exif(taken="    :  :     :  :  ", more={0x10E: "   ", 0x13B: "", 0x8298: " "})
GUIDED = [
    (IN_EXIF, None, "exif", "2001-01-01T01:01:01"),
    (IN_EXIF, "stale", "exif", "2001-01-01T01:01:01"),
    (BLANK_EXIF, None, "xmp", "2002-02-02"),
    (BLANK_EXIF, "current", "xmp", "2002-02-02"),
    (BLANK_EXIF, "stale", "iptc", "2003-03-03"),
]


@pytest.mark.parametrize(("tags", "digest", "winner", "taken"), GUIDED, ids=range(len(GUIDED)))
def test_exif_comes_first_and_the_digest_chooses_between_xmp_and_iptc(fields, tags, digest, winner, taken):
    found = fields(with_iptc(IN_IPTC, digest, exif=tags, xmp=IN_XMP))
    assert found == {"taken": taken, "camera": "Canon EOS R5", "caption": winner, "creator": winner, "rights": winner}


@not_on_windows("Wine has no exiftool")
def test_exiftool_agrees():
    need(shutil.which("exiftool"), "exiftool")
    for number, (tags, digest, _, _) in enumerate(GUIDED):
        Path(f"{number}.jpg").write_bytes(with_iptc(IN_IPTC, digest, exif=tags, xmp=IN_XMP))
    told = json.loads(subprocess.check_output(["exiftool", "-q", "-j", "-use", "MWG", "-MWG:all", "."]))
    assert len(told) == len(GUIDED)
    for each in told:
        found = read_metadata(each["SourceFile"])
        assert [*found["caption"], *found["creator"], *found["rights"]] == [
            each[tag] for tag in ("Description", "Creator", "Copyright")
        ]
        assert found["taken"] == (each["DateTimeOriginal"].replace(":", "-", 2).replace(" ", "T"),)


def test_a_corrected_clock_counts_and_a_bare_day_does_not(fields):
    stale = xmp("", 'exif:DateTimeOriginal="2024-03-01T02:00:00" photoshop:DateCreated="2024-02-29"')
    assert fields(with_iptc([(55, "20240229")], exif=EXIF, xmp=stale))["taken"] == "2024-03-01T10:00:00"
    for date, taken in (("2024-03-01", "2024-03-01T10:00:00"), ("2024-03-01T18:00:00", "2024-03-01T18:00:00")):
        assert read(jpeg(exif=EXIF), xmp("", f'exif:DateTimeOriginal="{date}"'))["taken"] == (taken,)


def test_what_the_time_taken_falls_back_on(fields):
    changed, created = b"eXIf" + exif(taken="")[6:], png_text("Creation Time", "2007:02:13 06:34:38")
    assert fields(png(changed), "a.png")["taken"] == "2025-01-01T00:00:00"
    assert fields(png(changed, created), "b.png")["taken"] == "2007-02-13T06:34:38"
    assert fields(png(b"eXIf" + EXIF[6:], created), "c.png")["taken"] == "2024-03-01T10:00:00"
    assert fields(with_iptc([(62, "19990102"), (63, "030405")], exif=exif(taken="")))["taken"] == "1999-01-02T03:04:05"


@pytest.mark.parametrize(
    ("written", "taken"),
    [
        ("Tue, 13 Feb 2007 18:34:38 +0100", "2007-02-13T18:34:38"),
        ("13 Feb 07 18:34 GMT", "2007-02-13T18:34"),
        ("Tue 13 Feb 2007 06:34:38 PM CET", "2007-02-13T18:34:38"),
        ("Tue Feb 13 18:34:38 2007", "2007-02-13T18:34:38"),
        ("February 13, 2007", "2007-02-13"),
        ("2007-02-13T18:34:38Z", "2007-02-13T18:34:38"),
        ("02/03/07", None),
        ("maybe", None),
    ],
)
def test_the_creation_time_of_a_png(written, taken):
    assert read(png(png_text("Creation Time", written))).get("taken") == (taken and (taken,))


def test_the_texts_of_a_png(fields):
    texts = {"Description": "Two\r\nlines", "Author": "Zoë", "Copyright": "© Zoë"}
    found = fields(png(*(png_text(*each) for each in texts.items())), "a.png")
    assert found == {"caption": "Two\nlines", "creator": "Zoë", "rights": "© Zoë"}


@pytest.mark.parametrize(
    "placeholder", ["OLYMPUS DIGITAL CAMERA         ", "SONY DSC", "DCIM\\100GOPRO", "default", '{"shape": [4, 4, 3]}']
)
def test_what_a_camera_writes_unasked_is_no_caption(placeholder):
    tags = exif(more={0x10E: placeholder})
    assert read(jpeg(exif=tags, xmp=xmp(title(placeholder, "dc:description")))) == FROM_EXIF
    assert read(with_iptc([(120, "Raw silk")], exif=tags))["caption"] == ("Raw silk",)


def test_several_creators_are_one_text_and_each_is_found(fields, catalog):
    tags = {0x13B: 'Ann; "Lee; ""Sons"""', 0x8298: "Ann\0The editor", 0x9C9D: "Other\0".encode("utf-16-le")}
    found = fields(jpeg(exif=exif(more=tags)))
    assert (found["creator"], found["rights"]) == ('Ann; Lee; "Sons"', "Ann\nThe editor")
    assert len(catalog.entries(where="creator=ann")) == 1
    catalog.set_fields("a.jpg", {"creator": "Smith, J."})
    assert catalog.fields("a.jpg", ["creator"]) == [{"creator": "Smith, J."}]
    assert read(jpeg(exif=exif(more={0x9C9D: "Ann;Bo\0".encode("utf-16-le")})))["creator"] == ("Ann", "Bo")


@pytest.mark.parametrize(
    "tree",
    [
        bag("Cloth|Wool|Tweed", "Cloth|Wool", tag="lr:hierarchicalSubject"),
        bag("Cloth/Wool/Tweed", tag="digiKam:TagsList"),
        bag("Cloth/Wool/Tweed", tag="MicrosoftPhoto:LastKeywordXMP"),
        '<mwg-kw:Keywords rdf:parseType="Resource"><mwg-kw:Hierarchy><rdf:Bag><rdf:li rdf:parseType="Resource">'
        "<mwg-kw:Keyword>Cloth</mwg-kw:Keyword><mwg-kw:Children><rdf:Bag>"
        '<rdf:li mwg-kw:Keyword="Wool"/><rdf:li mwg-kw:Keyword="Tweed"/></rdf:Bag></mwg-kw:Children>'
        "</rdf:li></rdf:Bag></mwg-kw:Hierarchy></mwg-kw:Keywords>",
    ],
    ids=["Lightroom", "digiKam", "Windows", "MWG"],
)
def test_each_level_of_a_tree_is_a_keyword(fields, tree):
    assert fields(jpeg(xmp=xmp(tree))) == {"keywords": ["Cloth", "Wool", "Tweed"]}
    assert read(jpeg(xmp=xmp(bag("Tweed", "a/b") + tree)))["keywords"] == ("Tweed", "a/b", "Cloth", "Wool")
    assert read(jpeg(xmp=xmp(tree)), xmp(tree), xmp(bag("Silk")))["keywords"] == ("Silk",)


@pytest.mark.parametrize(
    ("digest", "keywords"),
    [(None, "Linen New Archive Loft"), ("current", "Linen New"), ("stale", "linen Archive Loft")],
)
def test_keywords_are_joined_unless_they_were_taken_off(fields, digest, keywords):
    windows = exif(more={0x9C9E: "Linen;Loft\0".encode("utf-16-le")})
    data = with_iptc([(25, "linen"), (25, "Archive")], digest, exif=windows, xmp=xmp(bag("Linen", "New")))
    assert fields(data)["keywords"] == keywords.split()
    assert read(data, xmp(bag("New")))["keywords"] == ("New",)


@pytest.mark.parametrize("digest", [None, "stale"])
def test_what_iptc_has_cut_or_could_not_spell_is_restored(digest):
    long = "Woven by hand on the island, " * 3 + "in 1962"
    records = [(25, long[:64]), (25, "??"), (80, long[:32])]
    found = read(with_iptc(records, digest, xmp=xmp(bag(long, "薔薇") + bag(long, tag="dc:creator"))))
    assert found == {"keywords": (long, "薔薇"), "creator": (long,)}


def test_fujifilms_rating(fields):
    tags = Image.Exif()
    tags[0x8769] = {0x927C: b"FUJIFILM" + struct.pack("<IHHHIII", 12, 1, 0x1431, 4, 1, 3, 0)}
    assert fields(jpeg(exif=tags.tobytes())) == {"rating": "3"}
    assert read(raf(jpeg(exif=tags.tobytes()))) == {"rating": ("3",)}
    assert read(jpeg(exif=tags.tobytes(), xmp=XMP))["rating"] == ("4",)


def test_a_sidecar_that_is_marked_for_the_raw_is_not_the_jpegs(fields):
    for name, extension in (("a.xmp", "NEF"), ("b.xmp", "jpeg"), ("c.jpg.xmp", "NEF")):
        Path(name).write_bytes(xmp(title("Marked"), f'photoshop:SidecarForExtension="{extension}"'))
    assert [fields(jpeg(), f"{stem}.jpg").get("title") for stem in "abc"] == [None, "Marked", "Marked"]


def test_only_a_sidecar_without_an_image_is_ignored(catalog):
    Path("photos").mkdir()
    for name, content in (("a.jpg", jpeg()), ("a.xmp", XMP), ("a.jpg.XMP", XMP), ("alone.xmp", XMP)):
        Path("photos", name).write_bytes(content)
    for report in (catalog.add("photos", jobs=1), catalog.sync(jobs=1)):
        assert [Path(path).name for path in report.ignored_paths] == ["alone.xmp"]


def test_an_older_catalog_gains_the_new_fields_and_keeps_its_entries(catalog, watcher, monkeypatch):
    Path("photos").mkdir()
    for stem in "abc":
        Path(f"photos/{stem}.jpg").write_bytes(
            jpeg(xmp=xmp(bag("Ann", "Bo", tag="dc:creator") + title(stem, "dc:rights")))
        )
    Path("photos/c.xmp").write_bytes(xmp(title("Beside", "dc:description")))
    with monkeypatch.context() as earlier:
        earlier.setattr("cbir_core.fields.describing.REVISION", 0)
        earlier.setattr("cbir_core.fields.describing.read_metadata", lambda *_: {})
        catalog.add("photos", jobs=1)
    catalog.set_fields("photos/a.jpg", {"creator": "Smith, J.", "rights": ["ours"]})
    labels = set()
    watcher.progress = lambda label, *_: labels.add(label)
    assert [catalog.sync(jobs=1).described for _ in range(2)] == [3, 0]
    assert "Reading metadata" in labels
    assert labels.isdisjoint({"Extracting", "Naming colours"})
    assert catalog.fields([f"photos/{stem}.jpg" for stem in "abc"], ["creator", "rights", "caption"]) == [
        {"creator": "Smith, J.", "rights": ["ours"]},
        {"creator": "Ann; Bo", "rights": ["b"]},
        {"creator": "Ann; Bo", "rights": ["c"], "caption": "Beside"},
    ]


def test_real_cameras(data):
    assert read_metadata(str(data / "camera" / "iphone_13_pro_max.HEIC"), []) == {
        "taken": ("2022-02-16T12:55:41",),
        "camera": ("Apple iPhone 13 Pro Max",),
    }
    assert read_metadata(str(data / "formats" / "icc" / "AdobeRGB_Canon_EOS_7D.jpg"), []) == {
        "taken": ("2010-12-12T12:41:35",),
        "camera": ("Canon EOS 7D",),
        "rating": ("3",),
        "caption": ("mit blauem Kleid",),
        "creator": ("Peter Bemmann",),
        "rights": ("(C) Peter Bemmann",),
    }
