"""
More latent states than draws
=============================

A state-space model has a parameter for every time point. Nobody can read a table of 3,000 rows,
and 2,800 draws cannot estimate their covariance matrix. The verdict needs neither.
"""

# %%
# A level that wanders
# --------------------
# The data are simulated: an autoregression, seen through noise of known size.

import sys

import matplotlib.pyplot as plt
import numpy as np
import pymc as pm
from scipy.signal import lfilter

import arviz_mvdiag as mv

STATES, MEMORY, NOISE = 3000, 0.8, 0.5
rng = np.random.default_rng(1)
observed = rng.normal(lfilter([1], [1, -MEMORY], rng.normal(size=STATES)), NOISE)

with pm.Model():
    start = pm.Normal.dist(0, 2)
    level = pm.AR("level", [MEMORY], sigma=pm.HalfNormal("sigma", 2), init_dist=start, shape=STATES)
    pm.Normal("y", level, NOISE, observed=observed)
    idata = pm.sample(
        700,
        tune=500,
        chains=4,
        cores=1,
        random_seed=1,
        quiet=True,
        compute_convergence_checks=False,
    )

# %%
# One verdict for all of them
# ---------------------------
# The ESS comes from blocks of neighbouring states, and every state is checked on its own.

print(mv.stopping_rule(idata, eps=0.1))

# %%
# The report is a DataFrame, so the rows that matter are easy to find.

table = mv.report(idata, eps=0.1)
print(table.nsmallest(3, "ess").rounded().to_string())

fig, ax = plt.subplots(figsize=(8, 3), layout="constrained")
shown = table.filter(like="level", axis=0).iloc[:120]
ax.fill_between(
    range(120), shown["lower"], shown["upper"], alpha=0.3, label="95% credible interval"
)
ax.plot(observed[:120], ".", color="C1", label="Observed")
ax.set(xlabel="Time (the first 120 of 3,000)", ylabel="Level")
ax.legend(ncols=2)

# %%
# A fault that no column shows
# ----------------------------
# Suppose that the sampler were slow in one direction that touches every state a little, as a
# shared trend might be. We imitate that by adding a slow series, a twentieth of each state's own
# spread, to the draws. Each column's ESS stays far above 400, and the run is refused all the same.

states = idata.posterior["level"]
slow = lfilter([np.sqrt(1 - 0.995**2)], [1, -0.995], rng.normal(size=(4, 2700)))[:, -700:]
spread = states.std(("chain", "draw")).to_numpy()
print(mv.stopping_rule(states + 0.05 * spread * slow[..., None], eps=0.1))

if "--show" in sys.argv:
    plt.show()
