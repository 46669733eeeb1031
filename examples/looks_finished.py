"""
A run that looks finished and is not
====================================

Each parameter can pass its own checks while the chains disagree about a combination of them.
"""

# %%
# Two posts along a road
# ----------------------
# GPS places each of two posts to within 10 metres. A tape says that they are one metre apart, but
# not which comes first. So the posterior has two modes, and we start two chains in each. We set
# the step size ourselves, because the wild first steps of tuning can throw a chain into either.

import sys

import arviz as az
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pymc as pm

import arviz_mvdiag as mv

SAMPLING = {"chains": 4, "cores": 1, "random_seed": 1, "quiet": True}


def observe(position):
    pm.Normal("gps", position, 10, observed=[3.0, -2.0])
    pm.Normal("tape", abs(position[1] - position[0]), 0.15, observed=1.0)


with pm.Model(coords={"post": ["red", "blue"]}):
    observe(pm.Flat("position", dims="post"))
    starts = [{"position": np.array([0.0, side])} for side in (1, -1, 1, -1)]
    idata = pm.sample(2500, tune=0, step=pm.NUTS(step_scale=0.18), initvals=starts, **SAMPLING)

# %%
# One parameter at a time, all is well
# ------------------------------------
# The usual advice is an R-hat of at most 1.01 and an ESS of at least 400.

alone = {"R-hat": az.rhat(idata), "ESS": az.ess(idata)}
print(pd.DataFrame({name: found["position"].to_series() for name, found in alone.items()}).round(3))

# %%
# Together, it is not
# -------------------
# The rule also checks the directions in which the chains differ most.

print(mv.stopping_rule(idata, eps=0.1))

# %%
# No chain ever changes its mind about which post comes first. The gap is small beside the GPS
# error, so neither position shows it. Any answer to "is the red post first?" would only count how
# many chains we started on each side.

position = idata.posterior["position"].to_numpy()
fig, (left, right) = plt.subplots(1, 2, figsize=(9, 3.4), layout="constrained")
for chain, (red, blue) in enumerate(position.transpose(0, 2, 1)):
    left.plot(red, linewidth=0.5, alpha=0.7, label=f"chain {chain}")
    right.plot(blue - red, linewidth=0.5, alpha=0.7)
left.set(title="position[red]", xlabel="Draw", ylabel="Metres")
right.set(title="position[blue] - position[red]", xlabel="Draw")
fig.legend(loc="outside lower center", ncols=4, frameon=False)

# %%
# The cure
# --------
# Write the same posterior in terms of a midpoint, a gap and an order. A Gibbs step can then swap
# the posts in one move.

with pm.Model(coords={"post": ["red", "blue"]}):
    middle = pm.Flat("middle")
    gap = pm.HalfFlat("gap")
    red_first = pm.Bernoulli("red_first", 0.5)
    offsets = (2 * red_first - 1) * gap * np.array([-0.5, 0.5])
    observe(pm.Deterministic("position", middle + offsets, dims="post"))
    mended = pm.sample(1500, **SAMPLING)

print(mv.stopping_rule(mended, var_names="position", eps=0.1))

if "--show" in sys.argv:
    plt.show()

# %%
# Had every chain started on the same side, nothing in the draws would have hinted at the other
# mode, and no diagnostic could have found it. Start chains far apart.
