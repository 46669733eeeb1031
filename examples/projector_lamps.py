"""
Projector lamps
===============

A maker rates its LCD projector lamps at 1,500 hours, and 31 of them were run until they failed.
How long does a lamp really last, and how long must a sampler run before we may say so?

This follows the worked example in Vats, Robertson, Flegal and Jones (2020), *Analyzing Markov
chain Monte Carlo output*. The data are from Hamada, Wilson, Reese and Martz (2008), *Bayesian
Reliability*. Run it with ``python examples/projector_lamps.py``; add ``--show`` for the figures.
"""

# %%
# The model
# ---------
# A lamp survives ``t`` hours with probability ``R(t) = exp(-lam * t**beta)``. What we
# want to know is not ``lam`` and ``beta`` but two functions of them: the mean time to
# failure (MTTF) and ``R(1500)``. The stopping rule should judge those, so they go in a
# ``transform``.

import sys

import arviz as az
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pymc as pm
from pymc.step_methods.compound import BlockedStep
from scipy import optimize, special

import arviz_mvdiag as mv

HOURS = np.array([
    387, 182, 244, 600, 627, 332, 418, 300, 798, 584, 660, 39, 274, 174, 50, 34,
    1895, 158, 974, 345, 1755, 1752, 473, 81, 954, 1407, 230, 464, 380, 131, 1205,
], float)  # fmt: skip
RATED = 1500
PRIOR_SHAPE, PRIOR_RATE = 2.5, 2350

# With one core no process is spawned, so the script needs no __main__ guard.
SAMPLING = {"cores": 1, "random_seed": 1, "quiet": True, "compute_convergence_checks": False}


def lamp_model(**prior_options):
    with pm.Model() as model:
        lam = pm.Gamma("lam", PRIOR_SHAPE, PRIOR_RATE, **prior_options)
        beta = pm.Gamma("beta", 1, 1, **prior_options)
        pm.Weibull("hours", alpha=beta, beta=lam ** (-1 / beta), observed=HOURS)
    return model


def of_interest(draws):
    lam, beta = draws["lam"], draws["beta"]
    return {
        "MTTF": lam ** (-1 / beta) * special.gamma(1 + 1 / beta),
        "R(1500)": np.exp(-lam * RATED**beta),
    }


# %%
# How many effective draws?
# -------------------------
# That is known before sampling. It depends only on the number of quantities, the confidence level
# and the precision: here a Monte Carlo error of 5% of the posterior's spread.

minimum = mv.min_ess(2, alpha=0.05, eps=0.05)
print(f"Minimum ESS for 2 quantities: {minimum:,}")

# %%
# The paper's sampler
# -------------------
# Given ``beta``, the posterior of ``lam`` is a gamma distribution, so a Gibbs step
# draws it directly. Random-walk Metropolis then moves ``beta``. Both work on the parameters'
# own scale, not on PyMC's usual log scale.


def lam_given(beta):
    """The shape and rate of the posterior of lam, given beta."""
    return PRIOR_SHAPE + len(HOURS), PRIOR_RATE + np.power.outer(HOURS, beta).sum(axis=0)


class GibbsForLam(BlockedStep):
    def __init__(self, vars, model=None):
        self.vars = [pm.modelcontext(model).rvs_to_values[var] for var in vars]

    def step(self, point):
        shape, rate = lam_given(point["beta"])
        return point | {"lam": np.array(self.rng.gamma(shape, 1 / rate))}, [{}]


def sample_as_in_paper(steps):
    with lamp_model(default_transform=None) as model:
        step = [GibbsForLam([model["lam"]]), pm.Metropolis([model["beta"]], scaling=0.1)]
        return pm.sample(steps, tune=0, chains=1, step=step, initvals={"beta": 1.12}, **SAMPLING)


# %%
# A first run of 7,529 steps would do if the draws were independent. They are not.

short = sample_as_in_paper(minimum)
short_verdict = mv.stopping_rule(short, transform=of_interest)
print(f"\nGibbs and Metropolis, {minimum:,} steps\n{short_verdict}")

# %%
# Their traces look like noise, but underneath them ``beta`` wanders slowly.

traces = of_interest(short.posterior) | {"beta": short.posterior["beta"]}
fig, axes = plt.subplots(3, sharex=True, figsize=(8, 5), layout="constrained")
for ax, (name, values) in zip(axes, traces.items(), strict=True):
    ax.plot(values[0, :1000], linewidth=0.7)
    ax.set(ylabel=name)
axes[-1].set(xlabel="Step (the first 1,000)")

# %%
# So each quantity is correlated with its own past (on the diagonal) and with the other's past (off
# it), weakly but for a long time. An ESS for one quantity at a time sees only the diagonal.

mv.plot_cross_correlation(short, transform=of_interest, max_lag=100)

# %%
# The paper goes on to 100,000 steps.

long = sample_as_in_paper(100_000)
long_verdict = mv.stopping_rule(long, transform=of_interest)
print(f"\nGibbs and Metropolis, 100,000 steps\n{long_verdict}")

# %%
# The same with NUTS
# ------------------
# PyMC's default sampler needs fewer draws, though each costs more. The rule is the same.

with lamp_model():
    nuts = pm.sample(8000, tune=1000, chains=4, **SAMPLING)
nuts_verdict = mv.stopping_rule(nuts, transform=of_interest)
print(f"\nNUTS\n{nuts_verdict}")

# %%
# Beside the paper and ArviZ
# --------------------------
# The paper estimates the ESS by batch means, with batches of ``sqrt(n)`` draws. Its figures
# and ours each come from one random run, so expect them to differ by some 15% for the short
# run and 8% for the long one. Short batches overstate the ESS of a slow chain, which the default
# method corrects.
#
# ArviZ's ESS takes each quantity alone. The joint ESS can be below both of its figures, because a
# combination of the two quantities moves more slowly than either.

runs = {"7,529 steps": short, "100,000 steps": long, "NUTS": nuts}


def effective_sizes(idata):
    alone = {
        f"az.ess, {name}": float(az.ess(values.to_numpy()))
        for name, values in of_interest(idata.posterior).items()
    }
    return {
        "mv.ess, batch means": mv.ess(idata, transform=of_interest, method="bm", batch_size="sqrt"),
        "mv.ess, default": mv.ess(idata, transform=of_interest),
    } | alone


sizes = pd.DataFrame({name: effective_sizes(idata) for name, idata in runs.items()})
sizes.loc["the paper, batch means"] = [1196, 11834, np.nan]
print("\nEffective sample sizes")
print(sizes.to_string(float_format="{:,.0f}".format, na_rep="-", col_space=8))

# %%
# Beside the exact answers
# ------------------------
# With ``lam`` integrated out only ``beta`` is left, and quadrature on a grid gives
# the posterior means and quantiles with no Monte Carlo error.

grid = np.linspace(0.4, 2.2, 1001)
shape, rate = lam_given(grid)
weights = special.softmax(
    -grid + len(HOURS) * np.log(grid) + grid * np.log(HOURS).sum() - shape * np.log(rate)
)
unit_mttf = special.gamma(1 + 1 / grid)


def exact_quantile(probability, lam_at, bracket):
    """Both quantities fall as lam rises: each is below x where lam is above lam_at(x)."""
    return optimize.brentq(
        lambda x: weights @ special.gammaincc(shape, rate * lam_at(x)) - probability, *bracket
    )


exact = {
    ("MTTF", "mean"): weights @ (unit_mttf * rate ** (1 / grid) * special.poch(shape, -1 / grid)),
    ("R(1500)", "mean"): weights @ (rate / (rate + RATED**grid)) ** shape,
}
for label, probability in {"2.5%": 0.025, "97.5%": 0.975}.items():
    exact["MTTF", label] = exact_quantile(probability, lambda x: (unit_mttf / x) ** grid, (1, 1e4))
    exact["R(1500)", label] = exact_quantile(
        probability, lambda x: -np.log(x) / RATED**grid, (1e-9, 1)
    )

estimates = {
    name: mv.simultaneous_intervals(idata, transform=of_interest) for name, idata in runs.items()
}
answers = pd.DataFrame(
    {
        name: table.apply("{0.estimate:.4g} +/- {0.mcse:.2g}".format, axis=1)
        for name, table in estimates.items()
    }
)
answers["quadrature"] = pd.Series(exact).map("{:.4g}".format)
print("\nEstimates and their Monte Carlo standard errors", answers.to_string(), sep="\n")

# %%
# The Monte Carlo error, drawn
# ----------------------------
# The true pair of means lies in the ellipse with 95% confidence. The two estimates err together,
# so the ellipse is smaller than the box that separate intervals need for the same guarantee.

ax = mv.plot_confidence_region(long, transform=of_interest)
truth = exact["MTTF", "mean"], exact["R(1500)", "mean"]
ax.plot(*truth, "*", color="C3", markersize=10)
ax.annotate("exact", truth, (-12, -14), textcoords="offset points")
# sphinx_gallery_thumbnail_number = 3

# %%
# Bands mark the Monte Carlo error of the means and of the ends of the 95% credible intervals.
# After 7,529 steps they are plain to see.

mv.plot_intervals(short, transform=of_interest)

# %%
# After 100,000 steps they are thin beside the posterior's own spread.

mv.plot_intervals(long, transform=of_interest)

# %%
# The table for the paper
# -----------------------
# Suppose that we want the mean time to failure to within one hour. ``atol`` asks for that, and
# ``sample_until`` runs NUTS until it holds. The report shows the digits that the run supports.

with lamp_model():
    precise = mv.sample_until(transform=of_interest, atol={"MTTF": 1}, chains=4, **SAMPLING)
table = mv.report(precise, transform=of_interest, atol={"MTTF": 1})
print(f"\n{table}")

mttf, reliability = table.loc["MTTF"], table.loc["R(1500)"]
print(
    f"\nWith 95% probability the mean time to failure is between {mttf['lower']:.0f} and "
    f"{mttf['upper']:.0f} hours,\nfar below the maker's {RATED:,}. "
    f"About {reliability['mean']:.0%} of lamps last that long."
)

if "--show" in sys.argv:
    plt.show()
