"""Settles what the blocks of a file say into one value for each field, by the Metadata Working Group's guidance.

EXIF comes before XMP, and XMP before IPTC. But a program that knows both of those leaves a digest of the IPTC when it
saves. If that no longer fits, a program that knows only IPTC came later, and IPTC comes before XMP.

A sidecar overrides the file. Within the file, each field comes from the first of these that has it:

- `taken`: EXIF, XMP, IPTC; then their time of scanning; then PNG's Creation Time; then EXIF's DateTime.
- `caption`, `creator` and `rights`: EXIF, XMP, IPTC, PNG's texts.
- `title`: XMP, IPTC, Windows' tag, PNG's text.
- `rating`: XMP, Windows' tag, Fujifilm's in-camera rating.
- `camera`: XMP, EXIF.

`keywords` are those of XMP, IPTC and Windows' tag together, unless the digest shows which are current. This differs
from `exiftool -use MWG` in that it joins the keywords when there is no digest, and keeps a value that only the older
XMP has.
"""

import re
from collections.abc import Iterable

from cbir_core.metadata.values import Block, Standard, Texts, cleaned

MAX_KEYWORDS = 1000
_IPTC_BYTES = {"title": 64, "keywords": 64, "caption": 2000, "creator": 32, "rights": 128}
"""Where IPTC cuts each text."""
_LONGEST_CHARACTER = 4


def merge(blocks: Iterable[Block]) -> dict[str, tuple[str, ...]]:
    """Return the fields that have values. Of two blocks of one standard, the later wins."""
    container, exif, iptc, xmp, sidecar = _by_standard(blocks)
    for name in _IPTC_BYTES.keys() & iptc.keys() & xmp.keys():
        iptc[name] = _restored(iptc[name], xmp[name], _IPTC_BYTES[name])
    is_synced = container["synced"] == iptc["digest"] if "synced" in container and "digest" in iptc else None
    edited = (iptc, xmp) if is_synced is False else (xmp, iptc)
    guided = (sidecar, exif, *edited, container)
    # The guidance knows no title, rating or camera in EXIF, and editors do not keep them up to date there.
    unguided = (sidecar, *edited, exif, container)

    def said(name: str, sources: Iterable[Texts]) -> list[str]:
        return next((source[name] for source in sources if name in source), [])

    dates = [
        sidecar.get("taken"),
        sidecar.get("original"),
        *(each.get("taken") for each in guided),
        xmp.get("original"),
    ]
    taken = _most_exact(dates) or said("digitized", guided) or container.get("created") or exif.get("modified", [])
    has_own_keywords = "keywords" in sidecar or "levels" in sidecar
    keywords = _keywords(sidecar) if has_own_keywords else _embedded_keywords(exif, iptc, xmp, is_synced)
    fields = {
        "taken": taken[:1],
        "camera": [_camera(*("".join(said(name, unguided)[:1]) for name in ("make", "model")))],
        "title": said("title", unguided)[:1],
        "caption": said("caption", guided)[:1],
        "keywords": _distinct(keywords)[:MAX_KEYWORDS],
        "rating": said("rating", unguided)[:1],
        "creator": _distinct(said("creator", guided))[:MAX_KEYWORDS],
        "rights": said("rights", guided)[:1],
    }
    return {name: tuple(values) for name, values in fields.items() if any(values)}


def _by_standard(blocks: Iterable[Block]) -> list[Texts]:
    """Return what each standard says. Only in XMP does a blank text hide what the others say."""
    found: list[Texts] = [{} for _ in Standard]
    for block in blocks:
        for name, texts in block.texts.items():
            values = cleaned(name, texts)
            if values or (values is not None and block.standard >= Standard.XMP):
                found[block.standard][name] = values
        if block.standard == Standard.SIDECAR:  # a sidecar's keywords and dates replace all of an earlier one's
            for pair in ({"keywords", "levels"}, {"taken", "original"}):
                for name in pair - block.texts.keys() if pair & block.texts.keys() else ():
                    found[block.standard].pop(name, None)
    return found


def _restored(copies: list[str], originals: list[str], limit: int) -> list[str]:
    """Replace IPTC's copies of XMP's texts, which may be cut short or have ? for the letters that Latin-1 lacks."""
    whole = {text.encode("cp1252", "replace").decode("cp1252"): text for text in originals[:MAX_KEYWORDS]}
    whole |= {text: text for text in originals[:MAX_KEYWORDS]}

    def restored(copy: str) -> str:
        if copy in whole or len(copy.encode()) <= limit - _LONGEST_CHARACTER:
            return whole.get(copy, copy)
        return next((text for spelt, text in whole.items() if spelt.startswith(copy.rstrip("\ufffd"))), copy)

    return list(map(restored, copies[:MAX_KEYWORDS]))


def _embedded_keywords(exif: Texts, iptc: Texts, xmp: Texts, is_synced: bool | None) -> list[str]:
    """Join the lists, unless the digest shows which is current. What that one lacks was then taken off on purpose."""
    if is_synced and "keywords" in xmp:
        return _keywords(xmp)
    if is_synced is False and "keywords" in iptc:
        outdated = set(xmp.get("keywords", ()))
        return iptc["keywords"] + [word for word in _keywords(xmp, exif) if word not in outdated]
    return _keywords(xmp, iptc, exif)


def _keywords(*sources: Texts) -> list[str]:
    return [word for source in sources for name in ("keywords", "levels") for word in source.get(name, ())]


def _distinct(texts: list[str]) -> list[str]:
    kept: dict[str, str] = {}
    for text in texts:
        kept.setdefault(text.casefold(), text)
    return list(kept.values())


def _most_exact(dates: Iterable[list[str] | None]) -> list[str]:
    """Return the first date, unless a later one is the same date told more exactly."""
    found: list[str] = []
    for date in filter(None, dates):
        if not found or date[0].startswith(found[0]):
            found = date
    return found


def _camera(make: str, model: str) -> str:
    """The model often names its maker, in fewer words: NIKON CORPORATION made the NIKON D70."""
    in_make, in_model = (re.findall(r"\w+", text.casefold()) for text in (make, model))
    repeats = in_make and in_model and (in_model[0] in in_make or in_make[0] in in_model)
    return model if repeats else f"{make} {model}".strip()
