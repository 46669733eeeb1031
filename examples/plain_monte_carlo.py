"""
Plain Monte Carlo
=================

The stopping rule does not need a Markov chain, or PyMC. Here it decides how many independent
points are enough to estimate π and the normal distribution's mass on [-1, 1],
two opening exercises of Kyosuke Bunji's Bayesian statistics lectures at Kobe University.
"""

# %%
# Two means
# ---------
# A point in the unit square lies in the quarter circle with probability π / 4, and a
# normal draw lies in [-1, 1] with probability 0.6827. Both are means of a yes or no.

import math
import sys

import matplotlib.pyplot as plt
import numpy as np

import arviz_mvdiag as mv

EXACT = {"pi": math.pi, "normal mass": math.erf(1 / math.sqrt(2))}
rng = np.random.default_rng(1)


def simulate(size):
    x, y = rng.random((2, size))
    return {"pi": 4.0 * (x**2 + y**2 < 1), "normal mass": 1.0 * (abs(rng.normal(size=size)) < 1)}


# %%
# Draw until the rule says stop
# -----------------------------
# A :class:`~arviz_mvdiag.Monitor` takes the draws block by block and judges all it has seen. Its
# verdict is true once they are enough. Independent draws are worth about one effective draw each,
# so the run ends soon after it reaches the minimum ESS.

monitor = mv.Monitor(eps=0.01)
blocks = []
while not monitor.verdict:
    blocks.append(simulate(5000))
    monitor.update(blocks[-1])
print(monitor.verdict)

# %%
# The answers
# -----------
# The monitor keeps sums, not draws. We kept the blocks, so we can put error bars on the estimates.
# With 95% confidence, both intervals hold at once.

draws = {name: np.concatenate([block[name] for block in blocks]) for name in EXACT}
table = mv.simultaneous_intervals(draws, quantiles=None).droplevel("statistic")
print(table.assign(exact=EXACT).round(4))

# %%

fig, axes = plt.subplots(1, 2, figsize=(9, 3.2), layout="constrained")
for ax, (name, values) in zip(axes, draws.items(), strict=True):
    count = np.arange(1, len(values) + 1)
    ax.semilogx(count[100:], (values.cumsum() / count)[100:], label="running mean")
    ax.axhline(EXACT[name], color="grey", zorder=0, label="exact")
    ax.axvline(len(values), color="C1", linestyle="--", label="the rule stops")
    ax.set(title=name, xlabel="Draws")
fig.legend(*ax.get_legend_handles_labels(), loc="outside lower center", ncols=3, frameon=False)

if "--show" in sys.argv:
    plt.show()
