from cbir_core import Strategy, hookimpl
from cbir_plugins.strategies.clustered import Narrow, Wide
from cbir_plugins.strategies.complete import Exact, Exhaustive
from cbir_plugins.strategies.reciprocal import Reciprocal


@hookimpl
def cbir_strategies() -> list[type[Strategy]]:
    return [Exact, Exhaustive, Wide, Narrow, Reciprocal]
