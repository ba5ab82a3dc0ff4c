"""What every plugin has: a name, a revision and typed parameters."""

from dataclasses import asdict, dataclass
from typing import Any, ClassVar, Self

from cbir_core.errors import UsageError, describe, unknown
from cbir_core.plugin.parameters import REQUIRED, parameters_of, spell
from cbir_core.plugin.registry import Failure, Registered, Registry, load_registry


class Plugin:
    """The base class of every plugin.

    A subclass sets `name`, and the first line of its docstring is its description in `cbir plugins list`. Its annotated
    fields are its parameters, which are parsed from the spec, checked, and stored in the catalog.

    Attributes:
        name: The name that specs use: up to 64 letters, digits, hyphens, underscores and dots.
        revision: A number to raise whenever the same input would give another result, so that catalogs redo their work.
    """

    name: ClassVar[str]
    revision: ClassVar[int] = 1
    _kind: ClassVar[str]
    """Which hook takes it."""
    # These describe the plugin even where a subclass annotates them.
    _attributes: ClassVar[tuple[str, ...]] = ("name", "revision", "metric")

    def __init__(self, registry: Registry | None = None, /, **values: object) -> None:
        """Make the plugin with these parameters, and call `check`.

        A subclass declares a parameter as an annotated field, such as `bins: Annotated[int, Range(2, 256)] = 16`. Its
        type may be `int`, `float`, `bool`, `str`, `Literal[…]`, a tuple of those, or `… | None`. A parameter without a
        default is required.

        Args:
            registry: The registry in which `color_space` looks. By default it is that of the installed plugins.
            **values: The parameters by name, each as a value of its type or as the text that a spec would have.

        Raises:
            UsageError: A parameter is unknown, missing, of the wrong type or out of range, or `check` refuses it.
            PluginError: A parameter is declared with a type that a spec cannot hold.
        """  # noqa: DOC501
        self._registry = registry
        parameters = parameters_of(type(self))
        for key in values:
            if key not in parameters:
                raise unknown(f"{self.name} parameter", key, parameters)
        for key, parameter in parameters.items():
            value = values.get(key, parameter.default)
            if value is REQUIRED:
                raise UsageError(f"'{self.name}' needs a value for '{key}': write {self.name}:{key}=VALUE.")
            setattr(self, key, parameter.parse(value))
        self.check()

    @classmethod
    def installed(cls, registry: Registry, spec: str) -> Self:
        """Return the installed plugin of this kind that a spec describes. Equal specs share one instance.

        Args:
            registry: The registry to look in.
            spec: The plugin's name and any parameters, as in `name:key=value,key=value`.

        Raises:
            UsageError: No plugin of this kind has the name, or a parameter is not valid.
            PluginError: Two plugins have the name, or the plugin failed while it was being made.
        """
        return registry.make(cls._kind, spec)

    def check(self) -> None:
        """Check that the parameters go together. An override may also fill them in or normalise them.

        It is called once, after every parameter has been parsed and set as an attribute.

        Raises:
            UsageError: The parameters do not go together. The user sees the message.
        """

    def color_space(self, name: str) -> Any:
        """Return the installed `ColorSpace` called `name`, so that `check` can look at its channels.

        Raises:
            UsageError: No colour space has that name.
        """
        return (self._registry or load_registry()).make("color_spaces", name)

    @property
    def settings(self) -> dict[str, str]:
        """Every parameter as text, by name. Defaults are included, so that changing one later changes no catalog."""
        return {key: spell(getattr(self, key)) for key in sorted(parameters_of(type(self)))}

    @property
    def spec(self) -> str:
        """The text `name:key=value,…` from which this plugin can be made again with the same parameters."""
        values = ",".join(f"{key}={value}" for key, value in self.settings.items())
        return f"{self.name}:{values}" if values else self.name

    def __repr__(self) -> str:
        return f"<{self.spec}>"


@dataclass(frozen=True)
class Preset:
    """A scheme with a name. The hook `cbir_schemes` returns these.

    Attributes:
        name: The name to give to `--scheme`.
        spec: The scheme's features, indexes and stages, joined by `+`, as in `color:weight=2+texture`.
        description: The text that `cbir plugins list` shows. Only its first line is used.
        strategy: The spec of the strategy that the scheme's searches use by default.
    """

    _kind: ClassVar[str] = "schemes"

    name: str
    spec: str
    description: str = ""
    strategy: str = "exact"


def describe_plugins(registry: Registry) -> dict[str, list[dict[str, Any]]]:
    """Describe every plugin of `registry`, as `cbir plugins list --json` does.

    Returns:
        A list of records for each kind of plugin, such as "extractors". A record has `name`, `description`, `provider`,
        `parameters` (each default as text, or None if it is required), and `revision` or, for a preset, `spec`. Under
        "failed" are the plugins that did not load, each with `name`, `provider` and `error`.
    """
    failed = list(registry.failed)
    listing = {
        kind: [_describe(entry, failed) for _, entries in sorted(named.items()) for entry in entries]
        for kind, named in registry.entries.items()
    }
    return listing | {"failed": list(map(asdict, failed))}


def _describe(entry: Registered, failed: list[Failure]) -> dict[str, Any]:
    plugin = entry.plugin
    text = plugin.description if isinstance(plugin, Preset) else plugin.__doc__
    description = (text or "").strip().partition("\n")[0]
    record = {"name": plugin.name, "description": description, "provider": entry.provider, "parameters": {}}
    if isinstance(plugin, Preset):
        return record | {"spec": plugin.spec}
    try:
        defaults = {key: parameter.default for key, parameter in parameters_of(plugin).items()}
        record["parameters"] = {key: None if value is REQUIRED else spell(value) for key, value in defaults.items()}
    except Exception as error:
        failed.append(Failure(plugin.name, entry.provider, describe(error)))
    return record | {"revision": plugin.revision}
