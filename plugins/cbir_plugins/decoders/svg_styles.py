"""Works out CSS's `var()` and `light-dark()` in an SVG. resvg knows neither, and paints them black.

As in a browser, variables come from style sheets, `style` attributes, and the `use` that shows an element. The light
colour is taken, unless `color-scheme` allows only dark.
"""

import contextlib
import re
from collections.abc import Callable, Iterator
from typing import Any
from xml.etree.ElementTree import Element, SubElement

import cssselect2
import tinycss2

_SVG = "{http://www.w3.org/2000/svg}"
_SCHEME = "color-scheme"
_FUNCTION = re.compile(r"(var|light-dark)\(", re.IGNORECASE)
_LIGHT_SCREEN = re.compile(r"(\b(only|all|screen|and)\b|\(\s*prefers-color-scheme\s*:\s*light\s*\)|\s)*", re.IGNORECASE)
_LONGEST_VARIABLE = 1 << 16  # a few dozen that each repeat the last would fill any memory

Properties = dict[str, str]


def with_plain_styles(root: Element) -> Element:
    """Return a copy with no style sheet, in which each element states its own style, as it is on a light page."""
    declared = _cascade(root)
    named = {element.get("id"): element for element in reversed([*root.iter()])}
    instances: dict[tuple[Element, frozenset[tuple[str, str]]], str] = {}
    definitions = Element(f"{_SVG}defs")

    def copy(element: Element, parent: Element, inherited: Properties, is_instance: bool) -> Element:
        variables = _variables(declared[element], inherited)
        made = SubElement(parent, element.tag, _attributes(element, declared[element], variables))
        made.text, made.tail = None if element.tag == f"{_SVG}style" else element.text, element.tail
        if is_instance:
            made.attrib.pop("id", None)
        for key, link in element.items() if element.tag == f"{_SVG}use" else ():
            if key.endswith("href") and link.startswith("#") and link[1:] in named:
                made.set(key, f"#{instance(named[link[1:]], variables)}")
        for child in element:
            copy(child, made, variables, is_instance)
        return made

    def instance(used: Element, variables: Properties) -> str:
        """What a `use` shows inherits the variables of that `use`, so each set of them needs a copy. Return its id."""
        if (key := (used, frozenset(variables.items()))) not in instances:
            instances[key] = f"cbir-instance-{len(instances)}"
            copy(used, definitions, variables, is_instance=True).set("id", instances[key])
        return instances[key]

    plain = copy(root, Element(""), {}, is_instance=False)
    plain.append(definitions)
    return plain


def _cascade(root: Element) -> dict[Element, Properties]:
    """Return the declarations that win for each element, from the style sheets and its own `style`."""
    matcher = cssselect2.Matcher()
    for sheet in root.iter(f"{_SVG}style"):
        for rule in _rules(sheet.text or ""):
            with contextlib.suppress(cssselect2.SelectorError):  # a browser skips such a rule too
                for selector in cssselect2.compile_selector_list(rule.prelude):
                    matcher.add_selector(selector, _declarations(rule.content))
    declared = {}
    for element in cssselect2.ElementWrapper.from_xml_root(root).iter_subtree():
        found = [each for _, _, pseudo, block in matcher.match(element) if not pseudo for each in block]
        found += _declarations(element.etree_element.get("style", ""))
        declared[element.etree_element] = {
            each.name if each.name.startswith("--") else each.lower_name: tinycss2.serialize(each.value).strip()
            for each in sorted(found, key=lambda each: each.important)
        }
    return declared


def _rules(sheet: Any) -> Iterator[Any]:
    """Yield the rules of a style sheet, given as text or tokens, that hold on a light screen."""
    for rule in tinycss2.parse_stylesheet(sheet, skip_comments=True):
        if rule.type == "qualified-rule":
            yield rule
        elif rule.type == "at-rule" and rule.content:
            is_met = rule.lower_at_keyword == "media" and _LIGHT_SCREEN.fullmatch(tinycss2.serialize(rule.prelude))
            if is_met or rule.lower_at_keyword == "layer":
                yield from _rules(rule.content)


def _declarations(block: Any) -> list[Any]:
    return [each for each in tinycss2.parse_blocks_contents(block, skip_comments=True) if each.type == "declaration"]


def _is_variable(name: str) -> bool:
    """The colour scheme counts as one, since it is inherited in the same way."""
    return name.startswith("--") or name == _SCHEME


def _variables(declared: Properties, inherited: Properties) -> Properties:
    """Return an element's variables. Its own may refer to each other in any order, but not in a circle."""
    waiting = {name: value for name, value in declared.items() if _is_variable(name) and value != "inherit"}
    known = {name: value for name, value in inherited.items() if name not in waiting}

    def look_up(name: str) -> str | None:
        if name in waiting:
            value = _evaluated(waiting.pop(name), look_up)
            if value not in (None, "initial") and len(value) <= _LONGEST_VARIABLE:
                known[name] = value
        return known.get(name)

    for name in [*waiting]:
        look_up(name)
    return known


def _attributes(element: Element, declared: Properties, variables: Properties) -> Properties:
    """A property that needs an undefined variable is left out, even as an attribute, so that it is inherited."""
    style = {name: _evaluated(value, variables.get) for name, value in declared.items() if not _is_variable(name)}
    own = {key: value if key.endswith("href") else _evaluated(value, variables.get) for key, value in element.items()}
    own["style"] = ";".join(f"{name}:{value}" for name, value in style.items() if value)
    return {key: value for key, value in own.items() if value is not None and style.get(key, "") is not None}


def _evaluated(value: str, look_up: Callable[[str], str | None]) -> str | None:
    """Return a CSS value with both functions worked out, or None if it needs a variable that is not defined."""

    def text(tokens: list[Any]) -> str:
        return "".join(call(each) if each.type == "function" else each.serialize() for each in tokens).strip()

    def call(function: Any) -> str:
        arguments = function.arguments
        comma = arguments.index(",") if "," in arguments else len(arguments)
        first, rest = arguments[:comma], arguments[comma + 1 :]
        if function.lower_name == "light-dark":
            schemes = (look_up(_SCHEME) or "").split()
            return text(rest if "dark" in schemes and "light" not in schemes else first)
        if function.lower_name != "var":
            return f"{function.name}({text(arguments)})"
        if (found := look_up(text(first))) is None and not rest:
            raise KeyError(text(first))
        return text(rest) if found is None else found

    try:
        return text(tinycss2.parse_component_value_list(value, True)) if _FUNCTION.search(value) else value
    except KeyError:
        return None
