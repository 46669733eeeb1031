"""Verdicts on real runs, beside az.diagnose: python -m tests.benchmarks.zoo [--half tuning]"""

import argparse
import warnings
from collections import Counter

import arviz as az
import numpy as np

import arviz_mvdiag as mv
from tests.benchmarks.table import header, row
from tests.benchmarks.zoo import cases, runs

EPS = 0.1
# A sound model is never hopeless, however early it is judged.
SHORTENED = (1, 4, 16)


def covers(run, truth):
    """Whether the 95% simultaneous intervals of all the means hold those that are known."""
    posterior = run["posterior"].data_vars
    shapes = {name: values.shape[2:] for name, values in posterior.items()}
    means = [np.broadcast_to(truth.get(name, np.nan), shape) for name, shape in shapes.items()]
    means = np.concatenate([values.ravel() for values in means])
    table = mv.simultaneous_intervals(run, quantiles=None)
    rounding = 1e-12 * np.abs(means)
    return not ((means < table["lower"] - rounding) | (means > table["upper"] + rounding)).any()


def outcomes(name, count, with_peer):
    """Counts over the runs of a case, and its number of columns."""
    case, counts = cases.CASES[name], Counter()
    for seed in range(count):
        run = runs.run(name, seed)
        verdict = mv.stopping_rule(run, eps=EPS)
        counts.update(runs=1, stop=verdict.stop)
        if verdict and (truth := runs.truth(name)):
            counts.update(known=1, covered=covers(run, truth))
        counts.update(peer=with_peer and not az.diagnose(run, show_diagnostics=False))
        for share in SHORTENED if case.sound else ():
            early = mv.stopping_rule(run.isel(draw=slice(case.draws // share)), eps=EPS)
            counts.update(judged=1, hopeless=not early.more_draws_help)
    return counts, verdict.p + len(verdict.set_aside)


def table(half, sound, count, with_peer):
    columns = ["Case", "Draws", "Columns", "Stop", "az.diagnose passes", "Covered, of Stop"]
    header(f"{'Sound' if sound else 'Broken'} cases, {count} runs of each", *columns)
    total = Counter()
    for name, case in half.items():
        if case.sound == sound:
            counts, width = outcomes(name, count, with_peer)
            total += counts
            covered = counts["covered"] if counts["known"] else "-"
            row(name, f"{case.draws:,}", f"{width:,}", counts["stop"], counts["peer"], covered)
    shares = [total["stop"] / total["runs"], total["peer"] / total["runs"]]
    shares.append(total["covered"] / total["known"] if total["known"] else np.nan)
    row("**All**", "", "", *(f"**{share:.1%}**".replace("**nan%**", "-") for share in shares))
    if sound:
        print(f"\nTold that more draws will not help: {total['hopeless']} of {total['judged']:,}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--half", choices=["published", "tuning"], default="published")
    parser.add_argument("--runs", type=int, default=40)
    parser.add_argument("--no-peer", action="store_true", help="az.diagnose is slow, and needs 1.x")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    for sound in (True, False):
        table(getattr(cases, arguments.half.upper()), sound, arguments.runs, not arguments.no_peer)
