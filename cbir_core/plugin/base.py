"""What every plugin has: a name, a revision and typed parameters."""

from dataclasses import asdict, dataclass
from typing import Any, ClassVar, Self

from cbir_core.errors import UsageError, describe, unknown
from cbir_core.plugin.parameters import REQUIRED, parameters_of, spell
from cbir_core.plugin.registry import Failure, Registered, Registry, load_registry


class Plugin:
    """The base of every plugin. A subclass sets `name`, and its annotated fields are its parameters."""

    name: ClassVar[str]
    revision: ClassVar[int] = 1
    """Raise this whenever the same input would give another result. Catalogs then know to redo their work."""
    _kind: ClassVar[str]
    """Which hook takes it."""
    # These describe the plugin even where a subclass annotates them.
    _attributes: ClassVar[tuple[str, ...]] = ("name", "revision", "metric")

    def __init__(self, registry: Registry | None = None, /, **values: object) -> None:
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
        """Return the installed plugin of this kind that a spec such as `name:key=value` describes."""
        return registry.make(cls._kind, spec)

    def check(self) -> None:
        """Raise `UsageError` if the parameters do not go together. It may fill in or normalise them."""

    def color_space(self, name: str) -> Any:
        """Return an installed `ColorSpace`, so that `check` can look at its channels."""
        return (self._registry or load_registry()).make("color_spaces", name)

    @property
    def settings(self) -> dict[str, str]:
        """Every parameter as text, defaults included, so that a later change of default changes no catalog."""
        return {key: spell(getattr(self, key)) for key in sorted(parameters_of(type(self)))}

    @property
    def spec(self) -> str:
        """The text `name:key=value,…` from which this very plugin can be made again."""
        values = ",".join(f"{key}={value}" for key, value in self.settings.items())
        return f"{self.name}:{values}" if values else self.name

    def __repr__(self) -> str:
        return f"<{self.spec}>"


@dataclass(frozen=True)
class Preset:
    """A named scheme, which the hook `cbir_schemes` returns. `strategy` is the one its searches use by default."""

    _kind: ClassVar[str] = "schemes"

    name: str
    spec: str
    description: str = ""
    strategy: str = "exact"


def describe_plugins(registry: Registry) -> dict[str, list[dict[str, Any]]]:
    """Return what `cbir plugins list --json` prints: the plugins of each kind, and under "failed" the broken ones."""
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
