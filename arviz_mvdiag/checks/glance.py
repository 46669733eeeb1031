"""A quick, lenient comparison of the chains, which spares most runs the full checks."""

import numpy as np
from numpy.typing import NDArray
from scipy.special import fdtri

from arviz_mvdiag.checks.sample import Sample

_STRETCHES = 8  # of each chain, whose means measure its noise
_SUSPICIONS = 0.02  # the share of sound runs that the test of the means passes on
_VARIANCE_RATIO = 2  # between one chain and the rest
_MOST_CHAINS = 64  # more may share a fault in which none stands out


def may_disagree(sample: Sample, whiteners: list[NDArray]) -> bool:
    """Whether some chain's mean or variance stands out. `whiteners` give directions to try too."""
    chains, length = len(sample.lengths), sample.lengths.min() // _STRETCHES
    if not 1 < chains <= _MOST_CHAINS or length == 0 or len(sample.long_chains) < chains:
        return chains > 1
    values = sample.values[:, : _STRETCHES * length]
    means = np.full(length, 1 / length) @ values.reshape(chains, _STRETCHES, length, -1)
    variances = np.einsum("ckp,ckp->cp", values, values) / values.shape[1] - means.mean(axis=1) ** 2
    others = (variances.sum(axis=0) - variances) / (chains - 1)
    rounding = 1e-9 * means[:, 0] ** 2
    wider, narrower = np.maximum(variances, others), np.minimum(variances, others)
    if (wider > _VARIANCE_RATIO * narrower + rounding).any():
        return True
    if _stands_out(means[..., :-1], 1):
        return True
    for whitener in whiteners:
        whitened = means @ whitener
        offsets = whitened.sum(axis=1)
        furthest = offsets[np.vecdot(offsets, offsets).argmax(), :, None]
        # Whitening shrinks the noise along a direction that was chosen for its offset.
        typical = whitened.var(axis=1, ddof=1).mean() * np.vecdot(furthest.T, furthest.T)
        if _stands_out(whitened @ furthest, len(furthest), typical):
            return True
    return False


def _stands_out(means: NDArray, searched: int, least_noise: NDArray | float = 0) -> bool:
    """Test (chain, stretch, series) `means`. Scheffe's limit allows for `searched` dimensions."""
    chains, dof = len(means), len(means) * (_STRETCHES - 1)
    centres = means.sum(axis=1) / _STRETCHES
    noise = ((means - centres[:, None]) ** 2).sum(axis=(0, 1)) / dof
    noise = np.maximum(noise, least_noise) * (1 - 1 / chains)
    limit = searched * fdtri(searched, dof, 1 - _SUSPICIONS / centres.size)
    return bool((_STRETCHES * (centres - centres.sum(axis=0) / chains) ** 2 > limit * noise).any())
