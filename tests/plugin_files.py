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


WORDS = """
class Told(Extractor):
    '''How much of a picture is red, green and blue, which is also what those words mean.'''
    name, metric = "told", "cosine"

    def extract(self, picture):
        return np.append(picture.rgb.mean(axis=(0, 1)) / 255, 0.1)

    def from_text(self, text):
        return [*(word in text for word in ("red", "green", "blue")), 0.1]
"""
