"""The variant behind `--pattern`. A stage is switched by its own name, so presets need no table of named weightings."""

from collections.abc import Mapping

from cbir_core import FeatureInfo, Variant


class PatternOnly(Variant):
    """Find the same design in any colourway, by the feature called `pattern` alone."""

    name = "pattern"
    label = "Any colourway"

    def suits(self, features: Mapping[str, FeatureInfo]) -> bool:
        return "pattern" in features

    def weigh(self, features: Mapping[str, FeatureInfo]) -> Mapping[str, float]:
        return {"pattern": 1}
