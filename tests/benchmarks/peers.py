"""Run R's mcmcse, where it is installed."""

import shutil
import subprocess
import tempfile
from functools import cache
from pathlib import Path

import numpy as np


def _r(program):
    done = subprocess.run(["Rscript", "-e", program], capture_output=True, text=True, check=True)
    return done.stdout


@cache
def mcmcse_version():
    """None without R or mcmcse."""
    if not shutil.which("Rscript"):
        return None
    found = 'requireNamespace("mcmcse", quietly=TRUE)'
    return _r(f'if ({found}) cat(packageDescription("mcmcse")$Version)') or None


def for_each_run(runs, expression, width):
    """The `width` numbers that an R `expression` gives for each run `x`, its chains end to end."""
    if not mcmcse_version():
        return np.full((len(runs), width), np.nan)
    chains, draws, p = runs[0].shape
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "draws")
        with path.open("wb") as file:
            for run in runs:
                run.astype(float).tofile(file)
        printed = _r(f"""
            suppressMessages(library(mcmcse)); source <- file("{path.as_posix()}", "rb")
            for (run in 1:{len(runs)}) {{
              x <- matrix(readBin(source, "double", {chains * draws * p}), ncol={p}, byrow=TRUE)
              capture.output(value <- tryCatch(suppressWarnings({{{expression}}}),
                                               error=function(e) rep(NaN, {width})))
              cat(value, "\\n")
            }}""")
    return np.array(printed.replace("NA", "nan").split(), float).reshape(len(runs), width)


def ess_and_coverage(centred_runs):
    """mcmcse's ESS, and whether its 95% region holds 0, with its defaults."""
    expression = """
        fit <- mcse.multi(x); mu <- colMeans(x)
        statistic <- nrow(x) * sum(mu * solve(fit$cov, mu))
        c(multiESS(x, covmat=fit$cov), statistic < qchisq(0.95, ncol(x)))
    """
    return for_each_run(centred_runs, expression, 2).T


def seconds(draws, call, repeats):
    """The best time of an R `call` on `x`, which is in memory already."""
    expression = f"""min(replicate({repeats}, {{
        start <- Sys.time(); {call}; as.numeric(Sys.time() - start, units="secs") }}))"""
    return for_each_run([draws], expression, 1).item()
