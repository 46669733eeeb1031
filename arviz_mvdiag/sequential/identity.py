"""What a checkpoint remembers of the call that began it, to tell it from any other."""

import warnings
from typing import Any

import numpy as np
import pymc as pm
import pytensor
from pytensor.compile import SharedVariable
from pytensor.graph import Constant, Variable
from pytensor.graph.traversal import toposort
from scipy import sparse

from arviz_mvdiag.sequential.arguments import Arguments
from arviz_mvdiag.sequential.parts import digest
from arviz_mvdiag.sequential.sampler import Sampler
from arviz_mvdiag.wording import listing

Identity = dict[str, Any]


def identify(arguments: Arguments, sampler: Sampler) -> Identity:
    """Describe the model, its data and the sampler, as JSON."""
    model = arguments.model
    settings = arguments.shaping | {
        "nuts_sampler": sampler.name,
        "chains": arguments.chains,
        "tune": sampler.tune,
    }
    return {
        "versions": f"PyMC {pm.__version__} with PyTensor {pytensor.__version__}",
        "data": _data_digest(model, sampler),
        "graph": _graph_digest(model),
        "probe": _probe(model),
        "seed": None if arguments["random_seed"] is None else int(arguments.seeds[0]),
        "settings": {name: digest(value) for name, value in settings.items()},
        "layout": digest(sampler.layout()),
    }


def mismatch(then: Identity, now: Identity) -> str | None:
    """Why a call cannot continue the chains of an earlier one, if it cannot."""
    upgraded = then["versions"] != now["versions"]
    if then["data"] != now["data"]:
        return "the data or the coords have changed"
    # Another version may build another graph from the same code.
    if (then["graph"] != now["graph"] and not upgraded) or not _agree(then["probe"], now["probe"]):
        return "the model, or data inside it, has changed"
    changed = {name for name, _ in then["settings"].items() ^ now["settings"].items()}
    if now["seed"] not in (None, then["seed"]):
        changed.add("random_seed")
    fits = then["layout"] == now["layout"]
    if changed and (fits or not upgraded):
        return f"it was sampled with another {listing(sorted(changed))}"
    if not fits:
        return f"the sampler's state, saved under {then['versions']}, no longer fits"
    return None


def _data_digest(model: pm.Model, sampler: Sampler) -> str:
    groups = [sampler.templates.get(name, {}) for name in ("observed_data", "constant_data")]
    data = {name: np.ravel(group[name]) for group in groups for name in group}
    coords = {dim: list(map(str, labels or ())) for dim, labels in model.coords.items()}
    return digest((data, repr(sorted(coords.items()))))


def _graph_digest(model: pm.Model) -> str:
    """Every operation and constant. It sees changes that leave the probe's point untouched."""
    outputs = [*model.basic_RVs, *model.deterministics, *model.potentials]
    hashes: dict[Variable, str] = {}

    def hashed(variable: Variable) -> str:
        if variable not in hashes:
            hashes[variable] = digest(_value(variable))
        return hashes[variable]

    for node in toposort(outputs):
        options = [getattr(node.op, name) for name in getattr(node.op, "__props__", None) or ()]
        call = digest((type(node.op), options, list(map(hashed, node.inputs))))
        hashes |= {output: f"{call}{at}" for at, output in enumerate(node.outputs)}
    return digest({output.name: hashed(output) for output in outputs})


def _value(leaf: Variable) -> Any:
    if not isinstance(leaf, Constant | SharedVariable):
        return leaf.name
    value = leaf.data if isinstance(leaf, Constant) else leaf.get_value(borrow=True)
    return sparse.find(value) if sparse.issparse(value) else value


def _probe(model: pm.Model) -> dict[str, float | None]:
    """Each term of the model at one point. It sees into custom densities and black boxes."""
    terms = [*model.basic_RVs, *model.potentials, *model.deterministics]
    with warnings.catch_warnings(action="ignore"), np.errstate(all="ignore"):
        outputs = [*model.logp(sum=False), *model.replace_rvs_by_values(model.deterministics)]
        # The Python backend compiles nothing.
        evaluate = model.compile_fn(
            outputs,
            inputs=model.value_vars,
            on_unused_input="ignore",
            mode="FAST_COMPILE",
            random_seed=0,
        )
        point = {name: _nudged(value) for name, value in model.initial_point(0).items()}
        first, second = ([float(np.sum(term)) for term in evaluate(point)] for _ in range(2))
    # A term that is random, or not finite here, says nothing.
    return {
        term.name: value if value == again and np.isfinite(value) else None
        for term, value, again in zip(terms, first, second, strict=True)
    }


def _nudged(value: Any) -> Any:
    """A little off the initial point, where a coefficient of zero would hide its predictor."""
    value = np.asarray(value)
    if value.dtype.kind != "f":
        return value
    return np.asarray(value + np.linspace(0.01, 0.1, value.size).reshape(value.shape), value.dtype)


def _agree(then: dict[str, float | None], now: dict[str, float | None]) -> bool:
    # Half of the digits: another machine may round differently.
    tolerance = np.finfo(pytensor.config.floatX).eps ** 0.5
    return then.keys() == now.keys() and all(
        old is None or new is None or np.isclose(old, new, tolerance, tolerance)
        for old, new in ((then[name], now[name]) for name in then)
    )
