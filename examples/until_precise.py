"""
Sampling until precise
======================

Ask for a precision in place of a number of draws. :func:`~arviz_mvdiag.sample_until` tunes once,
then extends the same chains until the stopping rule is met.
"""

# %%
# A regression
# ------------
# The data are simulated, with two correlated predictors.

import sys

import matplotlib.pyplot as plt
import numpy as np
import pymc as pm

import arviz_mvdiag as mv

rng = np.random.default_rng(1)
x = rng.multivariate_normal([0, 0], [[1, 0.8], [0.8, 1]], 100)
y = rng.normal(1 + x @ [0.5, -1.0], 0.7)

with pm.Model(coords={"predictor": ["height", "weight"]}):
    intercept = pm.Normal("intercept", 0, 5)
    slope = pm.Normal("slope", 0, 5, dims="predictor")
    pm.Normal("y", intercept + x @ slope, pm.HalfNormal("sigma", 2), observed=y)
    idata = mv.sample_until(
        eps=0.05, max_draws=20_000, chains=4, cores=1, random_seed=1, quiet=True
    )

# %%
# How the run went
# ----------------
# ``idata`` is what ``pm.sample`` would have returned, and carries a record of the run.

record = mv.sampling_record(idata)
print(record)

# %%
# The checks close in on the length that the rule forecasts, so few draws are wasted.

print(record.history[["draws", "ess", "draws_needed", "stop"]].round().to_string(index=False))

# %%
# In a healthy run the ESS grows in a straight line.

mv.plot_ess_evolution(idata)

# %%
# What to report
# --------------
# Each figure is rounded by its own Monte Carlo error, to the digits that another run would repeat.

print(mv.report(idata))

if "--show" in sys.argv:
    plt.show()
