"""The papers' features from scikit-image, PyWavelets and plain loops, sharing no code with the plugins."""

import numpy as np
import pywt
from skimage.color import rgb2hsv
from skimage.feature import graycomatrix, graycoprops

ON_A_STEP = 1e-5


def gray(rgb):
    return rgb @ [0.299, 0.587, 0.114]


def steps(plane, levels, low, high):
    return np.clip(np.floor((plane - low) / (high - low) * levels + ON_A_STEP), 0, levels - 1).astype(int)


def sliced(plane, levels):
    return steps(plane, levels, plane.mean() - 1.5 * plane.std(), plane.mean() + 1.5 * plane.std())


def hue_sectors(hue, count):
    return np.floor(hue * count + 0.5 + ON_A_STEP).astype(int) % count


def hsv_labels(rgb, bins, quantize):
    hue, saturation, value = np.moveaxis(rgb2hsv(rgb), 2, 0)
    labels = quantize(saturation, bins[1]) + bins[1] * (quantize(value, bins[2]) + bins[2] * hue_sectors(hue, bins[0]))
    return np.where(saturation == 0, np.prod(bins) + steps(value, 3, 0, 1), labels)


def cooccurrence(labels, levels, distance=2):
    """All eight statistics × four directions. scikit-image's angles turn clockwise, along the diagonal's length."""
    labels = labels.astype(np.uint16)
    straight = graycomatrix(labels, [distance], [0, np.pi / 2], levels, symmetric=True, normed=True)
    diagonal = graycomatrix(
        labels, [distance * 2**0.5], [3 * np.pi / 4, np.pi / 4], levels, symmetric=True, normed=True
    )
    matrices = np.concatenate([straight, diagonal], axis=3)[..., [0, 2, 1, 3]]
    i, j = np.indices((levels, levels))[..., None]
    p = matrices[:, :, 0]
    centered = i + j - 2 * (i * p).sum(axis=(0, 1))
    asm, idm, correlation, entropy, contrast = (
        graycoprops(matrices, name)[0] for name in ("ASM", "homogeneity", "correlation", "entropy", "contrast")
    )
    shade, prominence, homogeneity = (
        (f * p).sum(axis=(0, 1)) for f in (centered**3, centered**4, 1 / (1 + abs(i - j)))
    )
    return np.array([asm, idm, correlation, shade, prominence, entropy, homogeneity, contrast])


def duaimi_co_ch(rgb):
    labels = hsv_labels(rgb, (18, 2, 2), sliced)
    histogram = np.bincount(labels.ravel(), minlength=75) / labels.size
    return [cooccurrence(sliced(gray(rgb), 8), 8)[1:-1].ravel(), histogram.cumsum()]


def grid(plane, across=8):
    return [block for row in np.vsplit(plane, across) for block in np.hsplit(row, across)]


def partition_tree(block, levels=4, regions=2):
    """The nodes, level by level, each as the safe-colour pixels that it holds."""
    level = [(np.round(block.reshape(-1, 3) / 51) * 51).astype(int)]
    nodes = list(level)
    for _ in range(levels - 1):
        children = []
        for pixels in level:
            shade = pixels @ [299, 587, 114]
            shade -= shade.min(initial=255_000)
            part = sum(regions * shade > step * shade.max(initial=0) for step in range(1, regions))
            children += [pixels[part == step] for step in range(regions)]
        nodes += (level := children)
    return nodes


def tree_features(rgb, across=8, levels=4, regions=2):
    nodes = [node for block in grid(rgb, across) for node in partition_tree(block, levels, regions)]
    colors = [[*node.mean(axis=0), 1] if len(node) else [0, 0, 0, 0] for node in nodes]
    return [np.ravel(colors), np.array([len(node) for node in nodes]) / len(nodes[0])]


def wavelet_features(rgb, across=8, levels=2):
    transforms = [pywt.wavedec2(block, "haar", level=levels) for block in grid(gray(rgb), across)]
    bands = [band for rough, *details in transforms for level in ([rough], *details) for band in level]
    return [np.array([np.abs(band).mean() for band in bands]), np.array([band.std() for band in bands])]


def mansoori(rgb):
    """For pictures whose sides are multiples of 32."""
    hsv = rgb2hsv(rgb)
    hue = np.bincount(hue_sectors(hsv[..., 0], 360).ravel(), minlength=360) / hsv[..., 0].size
    saturation = np.bincount(steps(hsv[..., 1], 100, 0, 1).ravel(), minlength=100) / hsv[..., 0].size
    return [hue, saturation, *wavelet_features(rgb), *tree_features(rgb)]
