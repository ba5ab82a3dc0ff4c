"""Whether one picture was saved from another, judged from their pixels and not from what their files claim.

Evidence is asked for in both directions, since an enlargement, or a finer JPEG of a coarse one, also agrees with its
source. Where it falls short, the answer is no.

A copy may go only on such evidence. A ranking would always make some file lose, and size, format and stated quality all
favour an enlargement or a second saving.

The answer is most certain for a JPEG, whose rounding leaves a clear trace, and least for WebP and AVIF. A HEIC is taken
for an original, unless the other file is much larger and has the detail to show for it.
"""

import numpy as np

from cbir_core.images.reenactment import Reenactment

# The thresholds were set on chains of exports like those of `benchmarks.copies originals`, from other images.
_FEWEST = 200  # coefficients, for a share of them to mean anything
_EXACT = 0.01  # the share of coefficients outside their steps, when a JPEG was saved from the very pixels
_CLIFF = 0.2  # rounding gives 0.4, and noise that is added to the JPEG at most about 0.13
_BLURRED_CLIFF = 0.15  # after resizing by a filter that is not known exactly
_LATTICE = 0.1  # 0 for a source, and 1 for the JPEG's own pixels
_DROPPED = 0.1  # coefficients that the JPEG rounded away, for each that it kept
_QUIET = 0.5  # grey levels of misfit that resizing alone leaves
_LOPSIDED = 2.5  # how much worse the reverse must fit
_DULLER = 0.035  # the log of a loss in fine detail that is more than chance
_FINE_JPEG = 8  # a mean step so small that resizing blurs its cliff: quality 93


def was_saved_from(forward: Reenactment, reverse: Reenactment) -> bool:
    """Whether `forward`'s result came from its source, and has no detail of its own. `reverse` swaps the two."""
    if forward.has_finer_color:
        return False
    lopsided = reverse.misfit / (forward.misfit + 0.05)
    inherits_steps = reverse.count >= _FEWEST and reverse.lattice(reverse.fitted) > 1.2 * _LATTICE
    is_shrunk = forward.scale > 1 and reverse.finest_misfit > _QUIET and forward.gains()[1] > -_DULLER
    if forward.facts.quantizer:
        # Steps that are fine, or an unknown filter, blur the cliff. Then the reverse must fit far worse.
        is_far_richer = lopsided > _LOPSIDED * (2 if forward.facts.loss < _FINE_JPEG else 8)
        if is_shrunk and is_far_richer and forward.lattice(forward.plain) < _LATTICE / 2:
            return True
        is_rounded = _is_rounded(forward) or _drops_detail(forward)
        return (is_rounded and (lopsided > 2 or inherits_steps)) or _is_saved_again(forward, reverse)
    if is_shrunk and lopsided > _LOPSIDED:
        return True
    if not forward.facts.loss:
        return forward.is_resized and forward.misfit < _QUIET and inherits_steps
    return forward.facts.for_the_web and forward.scale >= 1 and _is_smoothed(forward, reverse, inherits_steps)


def _is_rounded(jpeg: Reenactment) -> bool:
    """Whether a JPEG is its source rounded, where the source has detail between the steps."""
    if jpeg.count < _FEWEST:
        return False
    least = (_BLURRED_CLIFF if jpeg.is_resized else _CLIFF) + 1.2 / np.sqrt(jpeg.count)  # with two standard errors
    is_exact = jpeg.outside(jpeg.plain) < _EXACT
    return (is_exact or jpeg.lattice(jpeg.fitted) < _LATTICE) and any(
        jpeg.cliff(each) > least and jpeg.dropped(each) > _DROPPED and jpeg.lattice(each) < _LATTICE
        for each in (jpeg.plain, jpeg.fitted)
    )


def _drops_detail(jpeg: Reenactment) -> bool:
    """Whether a JPEG fits its source closely, and has rounded away much detail that the source has."""
    fits = jpeg.count >= _FEWEST and jpeg.outside(jpeg.plain) < 3 * _EXACT
    return fits and jpeg.dropped(jpeg.plain) > 5 * _DROPPED and jpeg.gains()[0] > 6 * _DULLER


def _is_saved_again(forward: Reenactment, reverse: Reenactment) -> bool:
    """Return whether a JPEG is exactly another one rounded, on the same grid of blocks, though no detail shows it.

    Of two that give each other, the coarser came first. A slightly finer one came first if it cannot be had back.
    """
    if forward.is_resized or not reverse.facts.quantizer:
        return False
    coarseness, is_exact = reverse.facts.loss / forward.facts.loss, forward.outside(forward.plain) < _EXACT
    if coarseness > 1.25:
        has_its_steps = forward.misfit < _QUIET and reverse.lattice(reverse.plain) > 0.5
        return reverse.count >= _FEWEST and (is_exact or has_its_steps)
    is_one_way = reverse.outside(reverse.plain) > 3 * _EXACT and reverse.cliff(reverse.plain) < _BLURRED_CLIFF
    return (
        is_exact
        and coarseness > 0.45
        and is_one_way
        and forward.count >= _FEWEST
        and forward.lattice(forward.plain) < 0.5
    )


def _is_smoothed(forward: Reenactment, reverse: Reenactment, inherits_steps: bool) -> bool:
    """WebP and AVIF take detail from calm places most. Sharpening adds it to busy ones most."""
    if reverse.facts.quantizer:
        is_reversible = reverse.cliff(reverse.fitted) > _BLURRED_CLIFF or reverse.outside(reverse.fitted) < 2 * _EXACT
    else:  # a second lossy saving, added grain and an enlargement all pass for detail, but for these
        is_lossy_too = bool(reverse.facts.loss) and reverse.misfit < 1.5 * forward.misfit
        is_empty = forward.scale > 1.5 and reverse.misfit < 1.1 * forward.misfit
        is_reversible = forward.differs_by_grain or is_empty or is_lossy_too
    calm, busy = forward.gains()
    has_more = calm > 0 and busy > -_DULLER and (inherits_steps or busy - calm < _DULLER)
    return has_more and forward.keeps_shapes and not is_reversible and reverse.misfit > 1.5 * _QUIET
