"""
A hierarchical model, centred and not
=====================================

The eight schools model (Rubin, 1981) can be written in two ways with the same posterior. NUTS
struggles with one and not the other. The multivariate ESS compares them in one number, provided
both are judged on the same quantities.
"""

# %%
# Two ways to write one model
# ---------------------------
# The centred form samples the school effects ``theta`` directly. The non-centred form samples
# standardised offsets ``z``, and ``theta`` is a Deterministic.

import sys

import matplotlib.pyplot as plt
import numpy as np
import pymc as pm

import arviz_mvdiag as mv

SCHOOLS = list("ABCDEFGH")
EFFECT = np.array([28, 8, -3, 7, -1, 1, 18, 12])
ERROR = np.array([15, 10, 16, 11, 9, 11, 10, 18])


def sample(centred):
    with pm.Model(coords={"school": SCHOOLS}):
        mu = pm.Normal("mu", 0, 5)
        tau = pm.HalfCauchy("tau", 5)
        if centred:
            theta = pm.Normal("theta", mu, tau, dims="school")
        else:
            z = pm.Normal("z", dims="school")
            theta = pm.Deterministic("theta", mu + tau * z, dims="school")
        pm.Normal("effect", theta, ERROR, observed=EFFECT)
        return pm.sample(chains=4, cores=1, random_seed=1, quiet=True)


centred, noncentred = sample(centred=True), sample(centred=False)

# %%
# Deterministics count
# --------------------
# Nothing in a trace marks a Deterministic. ``theta`` is not a linear function of the others, so
# its means have Monte Carlo errors of their own, and the joint row has 18 dimensions, not 10.

print(mv.summary(noncentred).round(3).to_string())

# %%
# Judge both on the same quantities
# ---------------------------------
# ``z`` is only a device for the sampler, so leave it out. First the centred form:

of_interest = ["mu", "tau", "theta"]
print(mv.stopping_rule(centred, var_names=of_interest, eps=0.1))

# %%
# The non-centred form gets more from the same number of draws. Compare the "Slowest" lines.

print(mv.stopping_rule(noncentred, var_names=of_interest, eps=0.1))

# %%
# Where the centred form is slow
# ------------------------------
# The joint ESS is the geometric mean of the ESS along ten directions. Only two are slow, so the
# joint figure is high. But those two run through every column, and ArviZ's figures are all low.
# When the verdict's "Slowest" line is far below its ESS, look at this plot.

mv.plot_ess_comparison(centred, var_names=of_interest)

# %%
# Why more draws will not help
# ----------------------------
# Where ``tau`` is small the centred posterior is a narrow funnel, which NUTS seldom enters. If
# every chain stays out, the chains agree with each other, and a long run looks fine but is biased.
# The sampler's own statistics give it away: divergences, together with a low E-BFMI. A few
# divergences without that, as the non-centred form may have, do not hold a run back.

for name, idata in {"centred": centred, "non-centred": noncentred}.items():
    divergences = idata.sample_stats["diverging"].sum().item()
    small = (idata.posterior["tau"] < 0.5).mean().item()
    print(f"{name}: {divergences} divergences, and tau < 0.5 in {small:.1%} of the draws")

if "--show" in sys.argv:
    plt.show()
