"""Accuracy, coverage and refusals: python -m tests.benchmarks.accuracy [table ...]"""

import argparse
import warnings
from collections import Counter
from functools import partial
from itertools import product

import numpy as np
from scipy.special import ndtr, ndtri
from scipy.stats import gmean, multivariate_normal, norm

import arviz_mvdiag as mv
from tests import faulty_chains, known_chains, other_chains
from tests.benchmarks import peers
from tests.benchmarks.table import header, row
from tests.benchmarks.zoo import pooled
from tests.benchmarks.zoo.cases import PUBLISHED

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
        errors.append([np.sqrt(np.mean(ours**2)), np.sqrt(np.mean(answered**2)), ours.mean()])
        figures = [*errors[-1], np.mean(covered)]
        row(name, len(sizes), *(f"{x:.3f}" for x in figures), f"{np.nanmean(peer_covered):.2f}")
    row("**Mean**", "", *(f"**{x:.3f}**" for x in np.mean(errors, axis=0)), "", "")


def _simulated(cases, rng, runs):
    for name, (process, *shape) in cases.items():
        count = _repeats(runs, len(process.mean))
        yield name, process, (process.sample(rng, *shape) for _ in range(count))


def known(rng, runs):
    _error_and_coverage("Known chains", _simulated(known_chains.CASES, rng, 4 * runs), runs // 2)


def other(rng, runs):
    _error_and_coverage("Other families", _simulated(other_chains.CASES, rng, 4 * runs), runs // 2)


def skewed(rng, runs):
    _error_and_coverage(
        "Skewed Metropolis", _simulated(other_chains.SKEWED, rng, 4 * runs), runs // 2
    )


def real(rng, runs):
    errors = []

    def cases():
        for name in (name for name, case in PUBLISHED.items() if case.sound):
            truth, error, samples = pooled.truth_and_runs(name, pooled.RUNS)
            errors.append(error)
            yield f"{name}, p{len(truth.mean)}", truth, samples

    _error_and_coverage("The zoo's sound cases", cases(), runs)
    print(f"\nThe truth's own standard error: {min(errors):.3f} to {max(errors):.3f}")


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
    header("Faulty runs refused by a check that names a column", "Shape", "Runs", "Missed")
    for draws, p in (1000, 5), (1000, 300), (5000, 50), (5000, 3), (50_000, 10):
        count, missed = runs if draws * p <= 250_000 else runs // 4, Counter()
        for name, fault in faulty_chains.FAULTS.items():
            verdicts = (mv.stopping_rule(fault(rng, draws, p)) for _ in range(count))
            missed[name] = sum(not any(f.columns for f in v.findings) for v in verdicts)
        total = count * len(faulty_chains.FAULTS)
        row(f"4 x {draws:,} x {p}", f"{total:,}", dict(+missed) or 0)


def many(rng, runs):
    header("Many chains: runs that get Stop at eps=0.1", "Shape", "Sound", *faulty_chains.SHARED)
    spoilers = [lambda rng, x: x, *faulty_chains.SHARED.values()]
    for chains, draws in (16, 500), (64, 128), (256, 128), (1024, 64), (2000, 20), (4096, 8):
        stops = Counter()
        for _, spoil in product(range(runs), spoilers):
            x = spoil(rng, faulty_chains.sound(rng, draws, 10, chains))
            stops[spoil] += mv.stopping_rule(x, eps=0.1, **LABELLED).stop
        row(f"{chains:,} x {draws} x 10", *(f"{stops[spoil]} of {runs}" for spoil in spoilers))


def sound(rng, runs):
    header("Sound runs refused at twice the minimum ESS", "Cases", "Runs", "Refused")
    total, refused = 0, Counter()
    for name, (process, chains) in faulty_chains.SOUND.items():
        p = len(process.mean)
        draws = int(2 * mv.min_ess(p) / min(process.efficiency, 1) / chains)
        samples = (process.sample(rng, chains, draws) for _ in range(_repeats(2 * runs, p)))
        stops = [mv.stopping_rule(x, **LABELLED).stop for x in samples]
        total, refused[name] = total + len(stops), stops.count(False)
    row(len(faulty_chains.SOUND), f"{total:,}", dict(+refused) or 0)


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


def _run_to_a_target(x, options):
    """Check as `sample_until` does. Returns the length at which the rule first holds."""
    length = 500
    while not (verdict := mv.stopping_rule({"x": x[:, :length]}, **options)):
        step = 0.6 * ((verdict.draws_needed or 2 * length) - length)
        length += int(np.clip(step, length / 50, length))
        assert length <= x.shape[1]
    return length


def targets(rng, runs):
    header("Run to a target", "Target", "Runs", "Within it", "Length / ideal", "Forecast / ideal")
    slow, z, cut = known_chains.rotated_ar1([0.6]), ndtri(0.975), ndtri(0.99)
    sd = slow.target_cov.item() ** 0.5

    def tail_time(level):
        """Of the indicator of an AR(1) at 0.6 beyond `level`."""
        laws = (multivariate_normal(cov=[[1, r], [r, 1]]) for r in 0.6 ** np.arange(1, 40))
        both, chance = np.array([law.cdf([-level] * 2) for law in laws]), ndtr(-level)
        return 1 + 2 * (both - chance**2).sum() / (chance - chance**2)

    quantile_variance = tail_time(z) * 0.025 * 0.975 / norm.pdf(z) ** 2
    # The draws judged, the options, the estimate and its truth, the tolerance, and the ideal N.
    cases = {
        "atol on a mean": (lambda x: x, {"atol": 0.025}, np.mean, 0, 0.025, z**2 * 4),
        "rtol on a mean": (lambda x: x + 2, {"rtol": 0.0125}, np.mean, 2, 0.025, z**2 * 4),
        "rtol on a probability of 0.01": (
            *(lambda x: x > cut, {"rtol": 0.1}, np.mean, 0.01, 0.001),
            z**2 * 0.0099 * tail_time(cut),
        ),
        # It shares its 95% with the mean, whose error has a correlation of 0.5 with its own.
        "atol on a 97.5% quantile": (
            *(lambda x: x, {"atol": 0.06, "quantiles": 0.975}),
            *(lambda x: np.quantile(x, 0.975), z, 0.06, 2.212**2 * quantile_variance),
        ),
        "each, eps = 0.05": (lambda x: x, {"each": True, "eps": 0.05}, np.mean, 0, 0.025, z**2 * 4),
    }
    for name, (judged, options, estimate, truth, tolerance, variance) in cases.items():
        ideal, rows = variance / tolerance**2 / 4, []
        for _ in range(runs):
            x = judged(slow.sample(rng, 4, int(3 * ideal))[..., 0] / sd)
            length = _run_to_a_target(x, {"eps": 0.2} | options)
            forecast = mv.stopping_rule(
                x[:, : int(ideal / 3)], **{"eps": 0.2} | options
            ).draws_needed
            within = abs(estimate(x[:, :length]) - truth) <= tolerance
            rows.append([within, length / ideal, forecast / ideal])
        within, lengths, forecasts = np.transpose(rows)
        spread = " to ".join(f"{x:.2f}" for x in np.quantile(forecasts, [0.1, 0.9]))
        row(name, runs, f"{within.mean():.3f}", f"{np.median(lengths):.2f}", spread)


def wide(rng, runs):
    header("Wide chains, 4 x 1,000", "Case", "Columns", "Runs", "RMS error", "Refused")
    for p, count in (2000, runs // 4), (20_000, runs // 8), (100_000, runs // 40):
        phi = np.linspace(-0.3, 0.6, p)
        truth, rows = 4000 * gmean((1 - phi) / (1 + phi)), []
        for _ in range(count):
            x = np.empty((4, 1000, p), np.float32)
            x[:, 0] = rng.standard_normal((4, p))
            for at in range(1, 1000):
                x[:, at] = phi * x[:, at - 1] + np.sqrt(1 - phi**2) * rng.standard_normal((4, p))
            verdict = mv.stopping_rule(x, eps=0.1)
            rows.append([np.log(verdict.ess / truth) ** 2, not verdict])
        square, refused = np.mean(rows, axis=0)
        row("AR(1), -0.3 to 0.6", f"{p:,}", count, f"{square**0.5:.3f}", round(refused * count))


def thin(rng, runs):
    sizes = 10, 40, 400
    header(
        "A direction spread over all blocks: refused", "Columns", "Fast factors", *map(str, sizes)
    )
    for width, factors in product((1000, 3000), (0, 10)):
        sample = partial(faulty_chains.with_slow_direction, rng, width, factors=factors)
        refused = (sum(not mv.stopping_rule(sample(ess)) for _ in range(runs)) for ess in sizes)
        row(f"{width:,}", factors, *(f"{count} of {runs}" for count in refused))


def narrow(rng, runs):
    offsets = 0, 1, 3
    header("Chains apart in one narrow sum: refused", "Columns", "Terms", *map(str, offsets))
    for width, terms in (1200, 2), (1200, 1200), (3000, 2), (3000, 3), (3000, 3000):
        sample = partial(faulty_chains.with_narrow_sum, rng, width, terms)
        refused = (sum(not mv.stopping_rule(sample(off)) for _ in range(runs)) for off in offsets)
        row(f"{width:,}", f"{terms:,}", *(f"{count} of {runs}" for count in refused))


OF_THE_ESTIMATE = known, other, skewed, real, intervals, targets
OF_THE_VERDICT = sequential, faults, many, sound, wide, thin, narrow
TABLES = {table.__name__: table for table in (*OF_THE_ESTIMATE, *OF_THE_VERDICT)}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", nargs="*", help=f"some of {', '.join(TABLES)}; all by default")
    parser.add_argument("--runs", type=int, default=400, help="scales the number of runs")
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    warnings.simplefilter("ignore", mv.MixingWarning)
    for table in arguments.tables or TABLES:
        TABLES[table](np.random.default_rng(arguments.seed), arguments.runs)
