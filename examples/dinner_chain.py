"""
The dinner chain
================

Tonight's dinner depends on last night's. This four-state Markov chain, from Kyosuke Bunji's
Bayesian statistics lectures at Kobe University, is small enough for every answer to be known
exactly. It shows what an effective sample size means when the draws are labels, not numbers.

Run it with ``python examples/dinner_chain.py``; add ``--show`` for the figures.
"""

# %%
# The chain forgets where it started
# ----------------------------------
# Each row of the matrix holds the chances of tonight's dish, given last night's. Whatever the
# first dinner was, the chances settle on one *stationary law*.

import sys
from itertools import permutations

import arviz as az
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pymc as pm
from pymc.step_methods.compound import BlockedStep

import arviz_mvdiag as mv

DISHES = np.array(["grilled fish", "fried rice", "salad", "steak"])
TRANSITION = np.array(
    [
        [0.4, 0.3, 0.2, 0.1],
        [0.2, 0.5, 0.1, 0.2],
        [0.2, 0.2, 0.3, 0.3],
        [0.3, 0.1, 0.6, 0.0],
    ]
)
ONE_HOT = np.eye(4)

starts = {"any dish": np.full(4, 0.25), "grilled fish": ONE_HOT[0], "steak": ONE_HOT[3]}
laws = pd.DataFrame(
    [
        law @ np.linalg.matrix_power(TRANSITION, day)
        for law in starts.values()
        for day in (1, 2, 50)
    ],
    pd.MultiIndex.from_product([starts, (1, 2, 50)], names=["start", "day"]),
    DISHES,
)
print("The chance of each dish", laws.round(4), sep="\n")

# %%

fig, axes = plt.subplots(1, 3, sharey=True, figsize=(9, 3), layout="constrained")
for ax, (start, law) in zip(axes, starts.items(), strict=True):
    path = [law @ np.linalg.matrix_power(TRANSITION, day) for day in range(7)]
    ax.plot(path, marker="o", markersize=4, label=DISHES)
    ax.set(title=f"Starting from {start}", xlabel="Day")
axes[0].set(ylabel="Chance of the dish")
axes[0].legend()

# %%
# The chain in PyMC
# -----------------
# The stationary law plays the part of the posterior. PyMC's own sampler for a categorical variable
# would be a different chain with the same law, so a small step method follows the matrix instead.

stationary = np.linalg.solve((ONE_HOT - TRANSITION + 1).T, np.ones(4))


class NextDinner(BlockedStep):
    def __init__(self, vars, model=None):
        self.vars = [pm.modelcontext(model).rvs_to_values[var] for var in vars]

    def step(self, point):
        tonight = self.rng.choice(4, p=TRANSITION[point["dish"]])
        return point | {"dish": np.array(tonight)}, [{}]


with pm.Model():
    dish = pm.Categorical("dish", stationary)
    idata = pm.sample(
        25_000,
        tune=0,
        step=NextDinner([dish]),
        chains=4,
        initvals=[{"dish": first} for first in range(4)],
        cores=1,  # no process is spawned, so the script needs no __main__ guard
        random_seed=1,
        quiet=True,
        compute_convergence_checks=False,
    )
dinners = idata.posterior["dish"].to_numpy()

# %%
# Dependent draws still get the frequencies right, just as independent draws do.

independent = np.random.default_rng(1).choice(4, dinners.shape, p=stationary)
frequencies = pd.DataFrame(
    {
        "chain": ONE_HOT[dinners].mean(axis=(0, 1)),
        "independent draws": ONE_HOT[independent].mean(axis=(0, 1)),
        "stationary law": stationary,
    },
    DISHES,
)
print(f"\nThe share of each dish in {dinners.size:,} dinners", frequencies.round(4), sep="\n")

fig, ax = plt.subplots(figsize=(7, 3.5), layout="constrained")
frequencies.plot.bar(ax=ax, rot=0, ylabel="Share of dinners")

# %%
# What is a dinner worth?
# -----------------------
# ``categorical`` says that the values are labels. Each dish becomes a column of zeros and ones.
# The four columns add up to one, so one is set aside and three dimensions are left.

verdict = mv.stopping_rule(idata, categorical="dish")
print(f"\n{verdict}")

# %%
# For a finite chain, the fundamental matrix gives the exact ESS per draw of any function of the
# state. ArviZ has an answer for each dish, and they differ widely. Steak never follows steak, so
# its share is estimated better than by independent draws. The multivariate ESS is one figure for
# all the shares at once.


def exact_ess_per_draw(features):
    """`features` has a row for each dish and a column for each quantity."""
    centred = features - stationary @ features
    weighted = centred.T * stationary
    cov = weighted @ centred
    forward = weighted @ np.linalg.solve(ONE_HOT - TRANSITION + stationary, centred)
    return (np.linalg.det(cov) / np.linalg.det(forward + forward.T - cov)) ** (1 / len(cov))


def arviz_ess_per_draw(values):
    """`values` has a number for each dish."""
    return float(az.ess(values[dinners], method="mean")) / dinners.size


columns = dict(zip(DISHES, ONE_HOT, strict=True)) | {"labels 0 to 3": np.arange(4.0)}
rows = {"mv.ess, all dishes": (verdict.ess / dinners.size, exact_ess_per_draw(ONE_HOT[:, :3]))}
for name, values in columns.items():
    rows[f"az.ess, {name}"] = arviz_ess_per_draw(values), exact_ess_per_draw(values[:, None])
per_draw = pd.DataFrame(rows, ["estimated", "exact"]).T
print("\nESS per draw", per_draw.round(4), sep="\n")

# %%
# Renumbering the dishes
# ----------------------
# The last row is what ``az.ess(idata, method="mean")`` reports: it reads the labels as numbers, so
# that a steak is three fried rices. Here are the same dinners under all 24 ways to number the
# dishes. ArviZ's answer moves, and the multivariate ESS does not.

numberings = [np.array(order) for order in permutations(range(4))]
renumbered = pd.DataFrame(
    {
        "az.ess": [arviz_ess_per_draw(number.astype(float)) for number in numberings],
        "mv.ess": [
            mv.ess({"dish": number[dinners]}, categorical="dish") / dinners.size
            for number in numberings
        ],
    },
    ["".join(map(str, number)) for number in numberings],
)
print("\nESS per draw over all numberings", renumbered.agg(["min", "max"]).round(4), sep="\n")

fig, ax = plt.subplots(figsize=(8, 3.5), layout="constrained")
ax.plot(renumbered.index, renumbered, "o", label=renumbered.columns)
ax.axhline(per_draw["exact"].iloc[0], color="grey", zorder=0, label="exact, all dishes")
ax.set(xlabel=f"The numbers given to {', '.join(DISHES)}", ylabel="ESS per draw")
ax.tick_params(axis="x", rotation=90)
fig.legend(loc="outside upper center", ncols=3, frameon=False)

if "--show" in sys.argv:
    plt.show()
