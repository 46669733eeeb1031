"""Chains, or joined runs, that were given one seed count the same draws twice."""

from collections.abc import Iterator

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from arviz_mvdiag.checks.fault import Fault
from arviz_mvdiag.checks.sample import ROUNDING, Sample

# Short discrete chains may coincide by chance, so a match must be worth this many bits.
_CONVINCING = 48
# The draws that are compared: at least enough to be convincing, and at most.
_FEWEST, _COMPARED = 16, 512
# Any two stretches match where a state nearly always cycles, as a coin does under Gibbs steps. So
# changes are counted from the draw one cycle back, for cycles up to this long.
_LONGEST_CYCLE = 7


def copied_chains(sample: Sample) -> Iterator[Fault]:
    """Series that have the same draws in two chains."""
    # Only late draws, because chains that share random numbers merge from any start.
    long = sample.long_chains
    end = sample.lengths[long].min()
    late = sample.values[:, max(end - np.clip(end - end // 2, _FEWEST, _COMPARED), 0) : end]
    if len(long) == 1:
        return
    fingerprints = (np.cos(np.arange(late.shape[1]) ** 2) @ late)[long]
    gaps = np.diff(np.sort(fingerprints, axis=0), axis=0)
    close = gaps <= ROUNDING * np.abs(fingerprints).max(axis=0)
    for series in np.flatnonzero(close.any(axis=0)).tolist():
        order = long[fingerprints[:, series].argsort(kind="stable")]
        pairs = np.sort([order[:-1], order[1:]], axis=0)[:, close[:, series]]
        for pair in pairs.T[_are_copies(*late[pairs, :, series])][:1]:
            yield Fault("copied_chains", None, (series,), facts={"chains": pair})


def repeated_draws(sample: Sample, head: NDArray) -> Iterator[Fault]:
    """The longest chain repeats a part of itself, or of its unthinned (draw, series) `head`.

    Discrete series say more together, but one that was added later need not repeat. So a mixture
    of all is searched, and the first and the last alone.
    """
    chain, stride, width = sample.lengths.argmax(), sample.stride, head.shape[1]
    at = np.arange(width)
    weights = np.array([np.cos(at**2), at == 0, at == width - 1])[:width]
    kept = weights @ sample.values[chain, : sample.lengths[chain]][:, :width].T
    count = max(kept.shape[1] // 4, min(kept.shape[1] // 2, _FEWEST), 1)
    starts = np.arange(0, kept.shape[1] - count, max(count // 4, 1))
    searches = [(kept.take(starts[:, None] + np.arange(count), axis=1), starts * stride)]
    # Thinning may skip the draws that it kept the first time. It then meets those in between.
    if stride > 1 and (count := min(count, len(head) // stride)):
        between = (weights @ head[: count * stride].T).reshape(len(weights), count, stride).mT
        searches.append((between, np.arange(stride)))
    for windows, origins in searches:
        for window, place in _recurrences(windows, kept, origins / stride):
            yield Fault("repeated_draws", None, facts={"lag": place * stride - origins[window]})
            return


def _recurrences(windows: NDArray, kept: NDArray, origins: NDArray) -> Iterator[tuple[int, int]]:
    """Which of the (series, window, draw) `windows` recur past their `origins`, and where."""
    count, ties = windows.shape[2], ROUNDING * np.ptp(kept, axis=1)
    firsts = kept[:, None, : kept.shape[1] - count + 1]
    possible = np.abs(windows[..., :1] - firsts) <= ties[:, None, None]
    possible &= np.arange(firsts.shape[2]) > origins[:, None]
    for series in np.flatnonzero(possible.any(axis=(1, 2))):
        places = sliding_window_view(kept[series], count)
        telling = _bits(windows[series], kept[series], ties[series]) >= _CONVINCING
        window, place = np.nonzero(possible[series] & telling[:, None])
        for start in 2 ** np.arange(count.bit_length()):
            part = slice(start, 2 * start)
            gaps = np.abs(windows[series, window, part] - places[place, part])
            same = (gaps <= ties[series]).all(axis=1)
            window, place = window[same], place[same]
        yield from zip(window, place, strict=True)


def _are_copies(one: NDArray, other: NDArray) -> NDArray:
    """Whether (..., draw) arrays match."""
    tie = ROUNDING * np.ptp(one, axis=-1, keepdims=True)
    return (np.abs(one - other) <= tie).all(axis=-1) & (_bits(one, one, tie) >= _CONVINCING)


def _bits(draws: NDArray, among: NDArray, tie: NDArray) -> NDArray:
    """What a match is worth: log2 k for each change `among` k values."""
    changes = [
        lag - 1 + (np.abs(draws[..., lag:] - draws[..., :-lag]) > tie).sum(axis=-1)
        for lag in range(1, _LONGEST_CYCLE + 1)
    ]
    return np.min(changes, axis=0) * np.log2(1 + (np.diff(np.sort(among)) > tie).sum(axis=-1))
