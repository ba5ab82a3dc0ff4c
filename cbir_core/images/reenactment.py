"""Measures how well one picture explains another, by re-enacting the saving.

The supposed source is resized to the other's size, and the two are compared in the 8 × 8 DCT, in which JPEG rounds each
coefficient to a multiple of a step. `descent.py` weighs the evidence.
"""

from typing import NamedTuple

import cv2
import numpy as np
from PIL import Image

from cbir_core.arrays import Array
from cbir_core.lazy import cached_property
from cbir_core.plugin.decoder import Facts

_WINDOW = 384
_DCT = np.stack([cv2.dct(each.reshape(8, 8)).ravel() for each in np.eye(64, dtype=np.float32)])[:, 1:]
"""(64, 63): from a block's pixels to its coefficients, without the mean."""
_FREQUENCIES = (np.maximum.outer(np.arange(8), np.arange(8)) / 8).ravel()[1:]
"""Of each coefficient, as a share of the highest that pixels can hold."""
_FINE = (np.add.outer(np.arange(8), np.arange(8)) >= 3).ravel()[1:]

_ROUNDING = 0.7  # grey levels by which rounding pixels to 8 bits may move a coefficient


class Saved(NamedTuple):
    """A picture as its file stores it."""

    rgb: Array
    """(height, width, 3) uint8."""
    facts: Facts


class Reenactment:
    """How well `source`, an RGB array of any size that is turned as the result is, explains the result."""

    def __init__(self, result: Saved, source: Array) -> None:
        self.facts, self.scale = result.facts, source.shape[1] / result.rgb.shape[1]
        self.is_resized = source.shape != result.rgb.shape
        rows, columns = _busiest_window(result.rgb)
        window = result.rgb[rows, columns]
        resized = _resized(source, result.rgb.shape[:2], rows, columns)
        self._colors = (
            window,
            cv2.resize(
                _under(source, result.rgb.shape[:2], rows, columns), window.shape[1::-1], interpolation=cv2.INTER_AREA
            ),
        )
        self._steps = np.array(self.facts.quantizer or (1,) * 64, np.float32)[1:].clip(1)
        self._own = _blocks(_luma(window)) @ _DCT
        if self.facts.quantizer:
            self._own = np.rint(self._own / self._steps) * self._steps
        self._tries = np.stack([_blocks(each) @ _DCT for each in resized], axis=-1)
        self._kept = np.abs(self._own) >= 2
        # Clipping at black or white moves a block's coefficients, so such blocks count only if few others do.
        unclipped = ~_blocks(((window == 0) | (window == 255)).any(axis=2)).any(axis=1)
        self._counted: Array = np.asarray(unclipped if self._kept[unclipped].sum() >= 500 else np.ones_like(unclipped))
        self._kept &= self._counted[:, None]
        self._telling = self._kept & (self._steps >= 3)
        self.count = int(self._telling.sum())

    @cached_property
    def plain(self) -> Array:
        """(blocks, 63): the source's coefficients, under the one usual filter that comes nearest."""
        errors = np.square(self._tries[self._kept][:, :-2] - self._own[self._kept][:, None]).sum(axis=0)
        return self._tries[..., errors.argmin()]

    @cached_property
    def fitted(self) -> Array:
        """The same under the least-squares mix of those filters, which also covers others, and sharpening."""
        if self._kept.sum() < 50:
            return self.plain
        mix = np.linalg.lstsq(self._tries[self._kept].astype(float), self._own[self._kept], rcond=1e-5)[0]
        return self._tries @ mix.astype(np.float32)

    @cached_property
    def misfit(self) -> float:
        """The RMS, in grey levels, of what neither a filter nor the result's own JPEG steps explain."""
        excess = np.abs(self.fitted - self._own) - self._steps / 2 * bool(self.facts.quantizer)
        return float(np.sqrt(np.square(excess[self._counted].clip(0)).mean()))

    def outside(self, source: Array) -> float:
        """The share of the result's coefficients that are not these, rounded."""
        return _mean((np.abs(source - self._own) > self._steps / 2 + _ROUNDING)[self._kept])

    def cliff(self, source: Array) -> float:
        """How sharply the errors stop at half a step: the share just inside it, less the share just outside."""
        errors = (np.abs(source - self._own) / self._steps)[self._telling]
        return _mean((errors > 0.3) & (errors <= 0.5)) - _mean((errors > 0.5) & (errors <= 0.7))

    def lattice(self, source: Array) -> float:
        """How far the source's coefficients gather at multiples of the result's steps, as a descendant's do."""
        return _mean(np.cos(2 * np.pi * (source / self._steps)[self._telling]))

    def dropped(self, source: Array) -> float:
        """How many of the source's coefficients the result only just rounded to 0, for each that it kept."""
        sizes = np.abs(source / self._steps)
        faint = (sizes > 0.3) & (sizes <= 0.5) & (self._own == 0) & (self._steps >= 3)
        return int(faint[self._counted].sum()) / (self.count + 1)

    def gains(self) -> tuple[float, float]:
        """The mean log of the source's fine detail over the result's: in the calmer half, and the busiest quarter."""
        theirs, ours = (np.square(each[:, _FINE]).mean(axis=1) for each in (self._tries[..., 0], self._own))
        order = np.argsort(theirs + ours)[np.count_nonzero(theirs + ours <= 0.5) :]
        gains = np.log((theirs + 0.3) / (ours + 0.3))[order] / 2
        return _mean(gains[: len(gains) // 2]), _mean(gains[len(gains) * 3 // 4 :])

    @property
    def keeps_shapes(self) -> bool:
        """Whether the source has the result's coarser detail in full, as one that was saved from it would not."""
        theirs, ours = self._tries[:, ~_FINE, 0], self._own[:, ~_FINE]
        return bool((theirs * ours).sum() > 0.98 * np.square(ours).sum())

    def _misfit_in(self, band: Array) -> float:
        """The RMS of what no filter explains, in the frequencies of a (63,) mask."""
        return float(np.sqrt(_mean(np.square((self.fitted - self._own)[self._counted][:, band]))))

    @property
    def finest_misfit(self) -> float:
        """The misfit in detail that is too fine for a smaller source to hold. An enlargement has none."""
        lowest, highest = min(1.25 * self.scale, _FREQUENCIES.max()), 2.5 * max(self.scale, 0.1)
        return 0 if self._repeats_pixels else self._misfit_in(_FREQUENCIES.clip(lowest, highest) == _FREQUENCIES)

    @property
    def differs_by_grain(self) -> bool:
        """Whether the two differ as much in fine detail as in coarse, as they do if noise was added."""
        return self._misfit_in(~_FINE) < 1.1 * self._misfit_in(_FINE)

    @property
    def _repeats_pixels(self) -> bool:
        """Whether the result has as many doubled rows and columns as enlarging the source without a filter gives."""
        window = self._colors[0]
        doubled = min(_mean(np.diff(window, axis=axis).max(axis=(1 - axis, 2)) == 0) for axis in (0, 1))
        return doubled > 0.8 * (1 - self.scale)

    @property
    def has_finer_color(self) -> bool:
        """Whether the result has detail in its chroma that the source has lost, as by subsampling."""
        chromas = (cv2.cvtColor(each.astype(np.float32), cv2.COLOR_RGB2YCrCb)[..., 1:] for each in self._colors)
        ours, theirs = (float((each - cv2.blur(each, (3, 3))).std()) for each in chromas)
        return ours > 1.5 * theirs + 0.5


def _busiest_window(rgb: Array) -> tuple[slice, slice]:
    """Rows and columns of whole blocks: of up to 5 × 5 places, the one where neighbouring pixels differ most."""
    sides = [min(side, _WINDOW) // 8 * 8 for side in rgb.shape[:2]]
    rows, columns = (
        [slice(at, at + side) for at in sorted({(whole - side) * step // 32 * 8 for step in range(5)})]
        for whole, side in zip(rgb.shape, sides, strict=False)
    )
    windows = [(down, across) for down in rows for across in columns]
    return max(windows, key=lambda window: np.abs(np.diff(rgb[window][::8, :, 1].astype(np.int16))).sum())


def _under(source: Array, shape: tuple[int, ...], rows: slice, columns: slice) -> Array:
    down, across = np.divide(source.shape[:2], shape)
    return source[
        round(rows.start * down) : round(rows.stop * down), round(columns.start * across) : round(columns.stop * across)
    ]


def _resized(source: Array, shape: tuple[int, ...], rows: slice, columns: slice) -> list[Array]:
    """A window of the source's luma at the height and width `shape`, by each usual filter, and last twice blurred."""
    if source.shape[:2] == shape:
        planes = [_luma(source[rows, columns])]
    else:
        scale = np.divide(source.shape[1::-1], shape[::-1])
        start, stop = scale * (columns.start, rows.start), scale * (columns.stop, rows.stop)
        margin = 5 * scale.clip(1)
        (left, top), (right, bottom) = (start - margin).clip(0).astype(int), (stop + margin).astype(int)
        part, size = _luma(source[top:bottom, left:right]), (columns.stop - columns.start, rows.stop - rows.start)
        start, stop = start - (left, top), np.minimum(stop - (left, top), part.shape[::-1])
        filters = Image.Resampling.LANCZOS, Image.Resampling.BICUBIC, Image.Resampling.BILINEAR, Image.Resampling.BOX
        planes = [np.asarray(Image.fromarray(part).resize(size, each, (*start, *stop))) for each in filters]
        # These do not widen as they shrink.
        warp = np.column_stack([np.diag(scale), start + scale / 2 - 0.5])
        planes += [
            cv2.warpAffine(part, warp, size, flags=each | cv2.WARP_INVERSE_MAP, borderMode=cv2.BORDER_REPLICATE)
            for each in (cv2.INTER_LANCZOS4, cv2.INTER_CUBIC, cv2.INTER_LINEAR)
        ]
    planes += [cv2.GaussianBlur(planes[0], (0, 0), sigma) for sigma in (0.6, 1.2)]
    return [each.clip(0, 255) for each in planes]


def _luma(rgb: Array) -> Array:
    return cv2.cvtColor(rgb.astype(np.float32, order="C"), cv2.COLOR_RGB2GRAY)


def _blocks(plane: Array) -> Array:
    """(blocks, 64), from a plane whose sides are multiples of 8."""
    return plane.reshape(len(plane) // 8, 8, -1, 8).swapaxes(1, 2).reshape(-1, 64)


def _mean(values: Array) -> float:
    return float(values.mean()) if values.size else 0
