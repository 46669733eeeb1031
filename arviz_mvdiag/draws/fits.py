"""A sampler's own fit object -> ArviZ's container."""

from typing import Any

from arviz_mvdiag.errors import DrawsError

# By package and class name, so that no sampler need be imported.
_CONVERTERS = {
    ("beanmachine", "MonteCarloSamples"): "from_beanmachine",
    ("cmdstanpy", "CmdStanMCMC"): "from_cmdstanpy",
    ("emcee", "Backend"): "from_emcee",
    ("emcee", "EnsembleSampler"): "from_emcee",
    ("numpyro", "MCMC"): "from_numpyro",
    ("pyro", "MCMC"): "from_pyro",
    ("stan", "Fit"): "from_pystan",  # a Mapping, but one whose chains are interleaved
}


def converted(data: Any) -> Any:
    """What ArviZ's converter makes of a fit. Any other object comes back as it is."""
    kinds = ((kind.__module__.partition(".")[0], kind.__name__) for kind in type(data).__mro__)
    name = next((_CONVERTERS[kind] for kind in kinds if kind in _CONVERTERS), None)
    if name is None:
        return data
    try:
        return _convert(name, data)
    except Exception as error:
        raise DrawsError(
            f"This {type(data).__name__} is read by ArviZ's {name}, which failed: {error!r}. Check "
            "that the sampler has run, or convert it yourself and pass the result."
        ) from error


def _convert(converter: str, fit: Any) -> Any:
    import arviz

    if arviz.__version__.startswith("0."):
        return getattr(arviz, converter)(fit)
    import arviz_base

    # A fit has chains and draws, and some converters would label them by the user's setting.
    with arviz_base.rc_context({"data.sample_dims": ["chain", "draw"]}):
        return getattr(arviz_base, converter)(fit)
