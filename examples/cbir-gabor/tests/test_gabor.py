import numpy as np
from cbir_gabor import Gabor

from cbir_core import Picture
from cbir_core.testing import assert_conforms


def test_conforms():
    assert_conforms(Gabor)


def test_stripes_excite_their_own_scale_and_orientation():
    wave = 128 + 100 * np.sin(2 * np.pi * 0.175 * np.arange(128))
    upright = np.broadcast_to(wave.astype(np.uint8)[:, None], (128, 128, 3))
    strongest = [Gabor().extract(Picture(rgb))[:24].argmax() for rgb in (upright, np.rot90(upright))]
    assert [divmod(at, 6) for at in strongest] == [(1, 0), (1, 3)]
