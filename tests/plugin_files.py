"""A plugin file that several tests vary."""

from conftest import write_plugin


def mean_color(returns="picture.rgb.mean(axis=(0, 1))", revision=1, file="mine"):
    """A plugin file whose extractor is called `mine`. On the red picture it can misbehave."""
    body = f"""
        class Mine(Extractor):
            "The mean colour."
            name = "mine"
            revision = {revision}
            gain: float = 1.0

            def extract(self, picture):
                red = (picture.rgb == (255, 0, 0)).all()
                return {returns}
    """
    return write_plugin(file, body, "Mine")
