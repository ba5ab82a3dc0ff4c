"""From a file to an upright sRGB picture.

Colour is converted from an ICC profile, CMYK or Lab by `color.py`. `light.py` converts it from nclx or cICP, from PNG's
gAMA and cHRM, and from the EXIF by which cameras mark Adobe RGB. It also tone-maps PQ, HLG and floats that are brighter
than white. A file that states nothing, or has a broken profile, is taken as sRGB.

Each image records the decoder that read it, and no feature does, so a new revision concerns only that decoder's files.
A change to `render.py` therefore needs a new revision of each decoder that it touches.
"""
