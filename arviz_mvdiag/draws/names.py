"""What a variable's name says about it, in whichever container."""

import re
from collections.abc import Collection, Container

from arviz_mvdiag.errors import DrawsError

_ELEMENT = re.compile(r"(.+?)(?:\[.+\]|(?:\.\d+)+)")
# PyMC's name for a variable on its unconstrained scale.
_UNCONSTRAINED = re.compile(
    r"(.+)_(?:log|logodds|log_exp_m1|interval|simplex|sumto1|zerosum|ordered|circular|chain"
    r"|cholesky[\w-]*)__"
)
# The weights of R's posterior and of cobaya. Alone, "weight" may well be a parameter.
_WEIGHTED = ((".log_weight",), ("weight", "minuslogpost"))


def stem(name: str) -> str:
    """``beta`` for ``beta[1]``, ``beta[1,2]``, ``beta.1.2`` or ``beta``."""
    return match[1] if (match := _ELEMENT.fullmatch(name)) else name


def element_columns(names: Collection[str]) -> dict[str, list[str]]:
    """The columns of each array that is spread over several, unless its name is taken."""
    arrays: dict[str, list[str]] = {}
    for name in names:
        if (match := _ELEMENT.fullmatch(name)) and match[1] not in names:
            arrays.setdefault(match[1], []).append(name)
    return arrays


def parameters(names: Collection[str]) -> list[str]:
    """All but the sampler's own records, whose names end in ``__``, unless there is no other.

    ``s_log__`` is such a record beside ``s``. Without it, it is all there is of a parameter.
    """
    marked = [name for name in names if "__" in name]
    present = set(map(stem, names)) if marked else set()
    records = {name for name in marked if _is_record(stem(name), present)}
    return [name for name in names if name not in records] or list(names)


def _is_record(name: str, present: Collection[str]) -> bool:
    original = _UNCONSTRAINED.fullmatch(name)
    return name.endswith("__") and (original is None or original[1] in present)


def check_unweighted(names: Container[object]) -> None:
    """Refuse weighted draws, whose plain mean is not the posterior's."""
    for weight, *companions in _WEIGHTED:
        if weight in names and all(name in names for name in companions):
            raise DrawsError(
                f"The column {weight!r} holds weights, and weighted draws are not supported. If "
                "they count how long the chain stayed at each row, repeat each row that often and "
                "drop the column. If they are importance weights, drop the column to judge the "
                "chain as it was sampled; the figures then do not describe the weighted means."
            )
