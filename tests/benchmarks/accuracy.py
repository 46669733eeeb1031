"""Accuracy, coverage and refusals: python -m tests.benchmarks.accuracy [table ...]"""

import argparse
import warnings

import numpy as np
from scipy.special import ndtri

import arviz_mvdiag as mv
from tests import faulty_chains, known_chains, other_chains
from tests.benchmarks import peers, real_samplers
from tests.benchmarks.table import header, row

LABELLED = {"sample_dims": ("chain", "draw")}


def _repeats(runs, p):
    return runs if p < 50 else runs // 4


def _error_and_coverage(title, cases, peer_runs):
    peer = f"mcmcse {peers.mcmcse_version() or '(not installed)'}"
    header(title, "Case", "Runs", "RMS error", peer, "Bias", "Coverage", "mcmcse coverage")
    errors = []
    for name, process, runs in cases:
        sizes, covered, for_peer = [], [], []
        for x in runs:
            sizes.append(mv.ess(x, **LABELLED))
            covered.append(mv.confidence_region(x, **LABELLED).contains(process.mean))
            if len(for_peer) < _repeats(peer_runs, x.shape[2]):
                for_peer.append(x - process.mean)
        peer_sizes, peer_covered = peers.ess_and_coverage(for_peer)
        truth = process.efficiency * x.shape[0] * x.shape[1]
        ours, theirs = np.log(np.array(sizes) / truth), np.log(peer_sizes / truth)
        # The runs where mcmcse gives no answer are not held against it.
        answered = theirs[np.isfinite(theirs)] if np.isfinite(theirs).any() else theirs
        errors.append([np.sqrt(np.mean(ours**2)), np.sqrt(np.mean(answered**2))])
        figures = [*errors[-1], ours.mean(), np.mean(covered)]
        row(name, len(sizes), *(f"{x:.3f}" for x in figures), f"{np.nanmean(peer_covered):.2f}")
    row("**Mean**", "", *(f"**{x:.3f}**" for x in np.mean(errors, axis=0)), "", "", "")


def _simulated(cases, rng, runs):
    for name, (process, *shape) in cases.items():
        count = _repeats(runs, len(process.mean))
        yield name, process, (process.sample(rng, *shape) for _ in range(count))


def known(rng, runs):
    _error_and_coverage("Known chains", _simulated(known_chains.CASES, rng, 4 * runs), runs // 2)


def other(rng, runs):
    _error_and_coverage("Other families", _simulated(other_chains.CASES, rng, 4 * runs), runs // 2)


def real(rng, runs):
    cases = ((name, *real_samplers.truth_and_runs(name)) for name in real_samplers.MODELS)
    _error_and_coverage("PyMC samplers", cases, runs)


def run_to_the_rule(process, chains, rng, eps=0.05):
    """Check after each 2% more draws. Returns the draws at the stop, and the ideal length."""
    needed = mv.min_ess(len(process.mean), eps=eps)
    ideal = needed / min(process.efficiency, 1) / chains
    x = process.sample(rng, chains, int(2.5 * ideal))
    monitor, seen, length = mv.Monitor(eps, **LABELLED), 0, -(-needed // chains)
    while seen < x.shape[1] and not monitor.update(x[:, seen:length]):
        seen, length = length, length + length // 50 + 1
        if length < 0.6 * ideal:
            length += length // 4
    return x[:, :length], ideal


def sequential(rng, runs):
    header("Run until the rule is met", "Case", "Runs", "Coverage", "Median length / ideal")
    everything = []
    for name, (process, chains, _) in known_chains.CASES.items():
        covered, ratios = [], []
        for _ in range(_repeats(runs, len(process.mean))):
            x, ideal = run_to_the_rule(process, chains, rng)
            covered.append(mv.confidence_region(x, **LABELLED).contains(process.mean))
            ratios.append(x.shape[1] / ideal)
        everything += covered
        row(name, len(covered), f"{np.mean(covered):.3f}", f"{np.median(ratios):.3f}")
    row("**All**", len(everything), f"**{np.mean(everything):.3f}**", "")


def faults(rng, runs):
    shapes = {"5,000 x 50": (5000, 50), "5,000 x 3": (5000, 3), "50,000 x 10": (50_000, 10)}
    header("Faulty runs refused by a mixing check", "Fault", *(f"4 x {shape}" for shape in shapes))
    for name, fault in faulty_chains.FAULTS.items():
        shares = []
        for draws, p in shapes.values():
            count = runs if draws < 10_000 else runs // 4
            verdicts = [mv.stopping_rule(fault(rng, draws, p)) for _ in range(count)]
            shares.append(np.mean([any("x[" in r for r in v.reasons) for v in verdicts]))
        row(name, *(f"{share:.3f}" for share in shares))


def sound(rng, runs):
    header("Sound runs refused at twice the minimum ESS", "Case", "Runs", "Refused")
    for name, (process, chains) in faulty_chains.SOUND.items():
        p = len(process.mean)
        draws = int(2 * mv.min_ess(p) / min(process.efficiency, 1) / chains)
        count = _repeats(2 * runs, p)
        samples = (process.sample(rng, chains, draws) for _ in range(count))
        row(name, count, f"{np.mean([not mv.stopping_rule(x, **LABELLED) for x in samples]):.3f}")


def interval_truths():
    """Cases with the exact mean, 2.5% and 97.5% quantile of each column, in that order."""
    z = ndtri(np.array([0.025, 0.975]))
    cases = known_chains.CASES | other_chains.CASES
    for name, (process, chains, draws) in cases.items():
        sd = np.sqrt(process.target_cov.diagonal())[:, None]
        if name.startswith("lognormal"):
            limits = np.exp(0.8 * z) * np.ones_like(sd)
        elif name in ("iid p2", "slow p5", "nuts-like p30", "two speeds p5", "gibbs p8", "slow p1"):
            limits = sd * z
        else:
            continue
        yield name, process, (chains, draws), np.column_stack([process.mean, limits]).ravel()


def intervals(rng, runs):
    header("Joint coverage of simultaneous intervals", "Case", "Runs", "Intervals", "Coverage")
    for name, process, shape, truth in interval_truths():
        tables = (mv.simultaneous_intervals(process.sample(rng, *shape)) for _ in range(4 * runs))
        covered = [((t["lower"] <= truth) & (truth <= t["upper"])).all() for t in tables]
        row(name, len(covered), len(truth), f"{np.mean(covered):.3f}")


TABLES = {t.__name__: t for t in (known, other, real, sequential, faults, sound, intervals)}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", nargs="*", help=f"some of {', '.join(TABLES)}; all by default")
    parser.add_argument("--runs", type=int, default=400, help="scales the number of runs")
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    warnings.simplefilter("ignore", mv.MixingWarning)
    for table in arguments.tables or TABLES:
        TABLES[table](np.random.default_rng(arguments.seed), arguments.runs)
