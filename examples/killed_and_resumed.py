"""
Killed, resumed and tightened
=============================

With a ``checkpoint``, :func:`~arviz_mvdiag.sample_until` saves as it goes. Here a job is killed
outright, finished by calling it again, and then asked for more precision.
"""

# %%
# The job
# -------
# It is an ordinary script, with nothing in it about resuming. The data are simulated.

import runpy
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import matplotlib.pyplot as plt
import xarray as xr

import arviz_mvdiag as mv

JOB = """
from pathlib import Path

import numpy as np
import pymc as pm

import arviz_mvdiag as mv

def sample(eps):
    waits = np.random.default_rng(1).gamma(3, 2, size=400)
    with pm.Model():
        pm.Gamma("wait", pm.HalfNormal("shape", 5), pm.HalfNormal("rate", 2), observed=waits)
        folder = Path(__file__).with_name("run")
        return mv.sample_until(eps, checkpoint=folder, chains=4, cores=1, random_seed=1, quiet=True)

if __name__ == "__main__":
    sample(eps=0.05)
"""

scratch = tempfile.TemporaryDirectory()
script = Path(scratch.name, "job.py")
script.write_text(JOB)
file = script.with_name("run") / "checkpoint.nc"

# %%
# Killed
# ------
# Any process can read the checkpoint while the job runs. This one waits for the first saved draws,
# and then kills the job with no chance to clean up.


def saved_draws():
    return xr.load_dataset(file, group="posterior").sizes["draw"] if file.exists() else 0


with subprocess.Popen([sys.executable, script]) as job:
    while job.poll() is None and not saved_draws():
        time.sleep(0.2)
    job.kill()

survived = xr.load_dataset(file, group="posterior")
print(mv.sampling_record(survived).ended, "at", survived.sizes["draw"], "draws per chain")

# %%
# Resumed
# -------
# The same call goes on from the last save, without tuning again.

sample = runpy.run_path(str(script))["sample"]
resumed = sample(eps=0.05)
print(mv.sampling_record(resumed))

# %%
# Tightened
# ---------
# A smaller ``eps`` extends the same chains once more.

tightened = sample(eps=0.04)
print(mv.sampling_record(tightened))
scratch.cleanup()

shape = tightened["posterior"]["shape"]
assert shape.sel(draw=survived["draw"]).equals(survived["shape"])

_, ax = plt.subplots(figsize=(7, 3), layout="constrained")
ends = [survived.sizes["draw"], resumed["posterior"].sizes["draw"], shape.sizes["draw"]]
for label, start, stop in zip(
    ["before the kill", "resumed", "tightened"], [0, *ends], ends, strict=False
):
    ax.plot(range(start, stop), shape[0, start:stop], linewidth=0.4, label=label)
ax.set(xlabel="Draw", ylabel="shape, in the first chain")
ax.legend(ncols=3)

if "--show" in sys.argv:
    plt.show()
