"""What each part of the default estimator buys: python -m tests.benchmarks.ablation"""

import argparse
import warnings
from unittest.mock import patch

import numpy as np

from arviz_mvdiag.draws.loading import load
from arviz_mvdiag.engine.analysis import analyse
from arviz_mvdiag.estimators import corrected
from arviz_mvdiag.estimators.methods import Estimator
from tests import known_chains, other_chains
from tests.benchmarks.table import header, row

FAMILIES = {"Known": known_chains.CASES, "Other": other_chains.CASES, "Skewed": other_chains.SKEWED}


def nothing(fits, *_):
    return np.zeros_like(fits.r)


WITHOUT = {
    "nothing": {"_FADE": corrected._FADE},
    "the residuals' bias (4)": {"_residual_bias": nothing},
    "the forgetting (5)": {"_forgetting_bias": nothing},
    "the smoothing (6)": {"_smoothing": nothing},
    "its fading, 0.02": {"_FADE": 1e-12},
    "the alternation (7)": {"_alternation_bias": nothing},
    "the shared noise, 0.6": {"_SHARED_NOISE": 0},
    "the tolerance, 0.005": {"_TOLERANCE": 0},
    "the half weight for flattery": {"_FLATTERY_WEIGHT": 1},
    "the penalty, 4": {"_PENALTY": 0},
    "the penalty for noise, 30": {"_PENALTY_PER_SD": 0},
    "one size further (10)": {"_one_further": np.arange},
    "the bias from correlation (11)": {"_correlation_bias": lambda *_: 0},
}


def errors(process, x):
    """The error in log ESS without each part, all from one reading of the draws."""
    basis = analyse(load(x, {"sample_dims": ("chain", "draw")}), Estimator()).joint.basis
    levels = basis.moments.levels(basis.frame, corrected.fewest_pairs(basis.p))
    for changes in WITHOUT.values():
        with patch.multiple(corrected, **changes):
            found = corrected.corrected(
                levels, basis.standard_whitener, basis.correlation, x[..., 0].size
            )
        yield -found.log_det - np.log(process.efficiency)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=400)
    runs, rng, cells = parser.parse_args().runs, np.random.default_rng(0), []
    warnings.simplefilter("ignore")
    for cases in FAMILIES.values():
        found = []
        for process, *shape in cases.values():
            count = runs if len(process.mean) < 50 else runs // 20
            each = np.array([[*errors(process, process.sample(rng, *shape))] for _ in range(count)])
            found.append([np.sqrt((each**2).mean(axis=0)), each.mean(axis=0)])
        cells.append([f"{rms:.4f} ({bias:+.3f})" for rms, bias in np.mean(found, axis=0).T])
    header("Mean RMS error, and mean bias", "Without", *FAMILIES)
    for name, figures in zip(WITHOUT, zip(*cells, strict=True), strict=True):
        row(name, *figures)
