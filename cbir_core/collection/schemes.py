"""The schemes that a catalog holds, by name."""

import contextlib
import itertools
from collections.abc import Container
from dataclasses import replace

from cbir_core.collection.features import StoredFeature, stored_features
from cbir_core.errors import CbirError, UsageError, unknown
from cbir_core.extraction.fingerprint import Fingerprint
from cbir_core.plugin.registry import NAME, Registry
from cbir_core.plugin.scheme import Feature, Scheme, parse_scheme
from cbir_core.store.store import Store


def held_schemes(store: Store) -> dict[str, Scheme]:
    return {name: Scheme.from_json(record["definition"]) for name, record in store.manifest["schemes"].items()}


def _as_stored(store: Store, registry: Registry, scheme: Scheme) -> Scheme:
    """With its extractors spelt as the catalog has them: one that has gained a parameter has a longer spec today."""
    stored = store.manifest["features"]
    spellings = {spec: spec for spec in stored}
    for spec in stored:
        with contextlib.suppress(CbirError):  # its plugin is away
            spellings.setdefault(registry.make("extractors", spec).spec, spec)
    features = (replace(each, extractor=spellings.get(each.extractor, each.extractor)) for each in scheme.features)
    return replace(scheme, features=tuple(features))


def find_scheme(store: Store, registry: Registry, text: str | None) -> str | None:
    """The name of the held scheme that a name or a spec stands for. None stands for the first."""
    held = store.manifest["schemes"]
    if text is None or text in held:
        return text or next(iter(held))
    if NAME.fullmatch(text) and not any(text in registry.entries[kind] for kind in ("schemes", "extractors")):
        raise unknown("scheme", text, {*held, *registry.entries["schemes"]})
    wanted = _as_stored(store, registry, parse_scheme(text, registry))
    return next((name for name, scheme in held_schemes(store).items() if scheme == wanted), None)


def require_scheme(store: Store, registry: Registry, text: str | None) -> str:
    name = find_scheme(store, registry, text)
    if name is None:
        raise UsageError(
            f"This catalog has no scheme '{text}'; it has {', '.join(store.manifest['schemes'])}.\n"
            "Add it with `cbir scheme add NAME [SPEC]`."
        )
    return name


def preset_gains(store: Store, registry: Registry, name: str) -> list[Feature]:
    """The features of weight 0 that the preset of this name has gained since the catalog took it."""
    if name in registry.entries["schemes"]:
        with contextlib.suppress(CbirError):
            held = held_schemes(store)[name].features
            today = _as_stored(store, registry, parse_scheme(name, registry)).features
            if today[: len(held)] == held and not any(feature.weight for feature in today[len(held) :]):
                return list(today[len(held) :])
    return []


def describe_gains(name: str, gains: list[Feature]) -> str:
    names = " or ".join(feature.name for feature in gains)
    return f"This catalog's '{name}' scheme has no {names} yet. Run `cbir scheme refresh` to add them."


def name_for(text: str, scheme: Scheme, taken: Container[str] = ()) -> str:
    """A name for a scheme that was given only as a preset or a spec."""
    stem = text if NAME.fullmatch(text) else "-".join(feature.name for feature in scheme.features)[:56]
    names = itertools.chain([stem], (f"{stem}-{number}" for number in itertools.count(2)))
    return next(name for name in names if name not in taken)


def hold_scheme(
    store: Store, registry: Registry, name: str, scheme: Scheme, fingerprints: dict[str, Fingerprint]
) -> None:
    """Inside a transaction. Holding the same scheme again changes nothing."""
    held, scheme = store.manifest["schemes"], _as_stored(store, registry, scheme)
    if not NAME.fullmatch(name):
        raise UsageError(f"'{name}' cannot name a scheme: use letters, digits and hyphens, then give the spec.")
    if name in held:
        if Scheme.from_json(held[name]["definition"]) != scheme:
            raise UsageError(
                f"This catalog has another scheme called '{name}'.\nDrop it first, or choose another name."
            )
        return
    taken = {record["group"] for record in held.values()}
    group = next(group for number in itertools.count() if (group := f"schemes/{number}") not in taken)
    held[name] = {"definition": scheme.to_json(), "group": group, "indexes": {}}
    _create_features(store, registry, scheme, fingerprints)


def extend_scheme(
    store: Store, registry: Registry, name: str, scheme: Scheme, fingerprints: dict[str, Fingerprint]
) -> None:
    """Inside a transaction, give a held scheme more features."""
    scheme = _as_stored(store, registry, scheme)
    store.manifest["schemes"][name]["definition"]["features"] = scheme.to_json()["features"]
    _create_features(store, registry, scheme, fingerprints)
    discard_derived(store, only=name)


def _create_features(store: Store, registry: Registry, scheme: Scheme, fingerprints: dict[str, Fingerprint]) -> None:
    for spec in (feature.extractor for feature in scheme.features):
        if spec not in store.manifest["features"]:
            StoredFeature.create(store, registry, spec, fingerprints[spec])


def drop_scheme(store: Store, name: str) -> None:
    """Inside a transaction. Features that no other scheme uses go with it."""
    held = store.manifest["schemes"]
    if name not in held:
        raise unknown("scheme", name, held)
    if len(held) == 1:
        raise UsageError(f"'{name}' is the only scheme of this catalog.\nAdd another first.")
    store.drop(held.pop(name)["group"] + "/")
    used = {feature.extractor for scheme in held_schemes(store).values() for feature in scheme.features}
    for feature in stored_features(store):
        if feature.spec not in used:
            feature.drop()


def discard_derived(store: Store, feature: str | None = None, only: str | None = None) -> None:
    """Drop the statistics and indexes of every scheme, of those with this extractor, or of `only` one.

    The next update makes them anew, with the same options.
    """
    for name, scheme in held_schemes(store).items():
        if only in (None, name) and feature in (None, *(each.extractor for each in scheme.features)):
            record = store.manifest["schemes"][name]
            store.drop(record["group"] + "/")
            record.pop("fit", None)
            for index in record["indexes"].values():
                index["revision"] = None
    store.forget_derived()
