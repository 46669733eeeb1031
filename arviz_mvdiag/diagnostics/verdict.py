"""The result of the stopping rule, and how it reads."""

from dataclasses import dataclass
from html import escape
from math import isnan
from textwrap import fill

from arviz_mvdiag.wording import counted, listing


@dataclass(frozen=True, repr=False)
class Verdict:
    """Whether to stop sampling. Its truth value is `stop`, and printed it says what to do next.

    Attributes
    ----------
    stop : bool
        Whether the draws are enough and pass every mixing check.
    ess, min_ess : float, int
        The multivariate effective sample size, and what `eps` and `alpha` need.
    rhat, rhat_target : float
        Multivariate R-hat and its published target. They do not enter the verdict.
    p : int
        The dimensions really used.
    achieved_eps : float
        The precision that `ess` gives.
    draws_needed : int or None
        The projected total per chain; None when more draws will not help.
    reasons : tuple of str
        Why not to stop; empty when `stop`.
    eps, alpha : float
        The precision and error rate asked for.
    chains, draws : int
        The number of chains, and their mean length.
    method : str
        The estimator.
    batch_size : int or None
        Its batch size, if it has one.
    set_aside : dict
        ``"constant"`` or ``"redundant"``, for each column that was left out.
    slowest : str
        The column with the smallest effective sample size of its own.
    slowest_ess : float
        That size.
    """

    stop: bool
    ess: float
    min_ess: int
    rhat: float
    rhat_target: float
    p: int
    achieved_eps: float
    draws_needed: int | None
    reasons: tuple[str, ...]
    eps: float
    alpha: float
    chains: int
    draws: int
    method: str
    batch_size: int | None
    set_aside: dict[str, str]
    slowest: str = ""
    slowest_ess: float = float("nan")

    @property
    def more_draws_help(self) -> bool:
        """False when the sampler or the model must change first."""
        return self.draws_needed is not None

    def __bool__(self) -> bool:
        return self.stop

    def __repr__(self) -> str:
        lines = [self._headline(), *(_wrapped(reason, "  - ") for reason in self.reasons)]
        return "\n".join(lines + [_wrapped(text, f"  {key:<11}") for key, text in self._facts()])

    def _repr_html_(self) -> str:
        def text(words: str) -> str:
            # MathJax would read a pair of dollar signs as a formula.
            return escape(words).replace("$", "<span>$</span>")

        reasons = "".join(f"<li>{text(reason)}</li>" for reason in self.reasons)
        rows = "".join(
            f'<tr><th style="text-align:left">{key}</th>'
            f'<td style="text-align:left">{text(value)}</td></tr>'
            for key, value in self._facts()
        )
        return (
            '<div class="tex2jax_ignore mathjax_ignore">'
            f"<p><strong>{self._headline()}</strong></p><ul>{reasons}</ul><table>{rows}</table></div>"
        )

    def _headline(self) -> str:
        if self.stop:
            return f"Stop: the draws are enough for eps = {self.eps:g}."
        if self.draws_needed is None:
            return "Do not use these draws. More draws will not help."
        return (
            f"Keep sampling: about {self.draws_needed:,} draws per chain are needed, "
            f"{self.draws_needed - self.draws:,} more."
        )

    def _facts(self) -> list[tuple[str, str]]:
        run = f"{counted(self.chains, 'chain')} x {counted(self.draws, 'draw')}"
        facts = [("Run", f"{run}, {counted(self.p, 'dimension')}")]
        if not isnan(self.ess):
            confidence = f"{100 * (1 - self.alpha):g}% confidence"
            facts += [
                ("ESS", f"{int(self.ess):,} jointly, against a minimum of {self.min_ess:,}"),
                ("Precision", f"eps = {self.achieved_eps:.3g} at {confidence}"),
            ]
        if self.slowest and self.p > 1:
            facts.append(
                (
                    "Slowest",
                    f"{self.slowest}, with an ESS of {max(self.slowest_ess, 1):,.0f} on its own",
                )
            )
        constant, redundant = (
            [label for label, why in self.set_aside.items() if why == kind]
            for kind in ("constant", "redundant")
        )
        if redundant:
            facts.append(("Redundant", f"{listing(redundant)} (set aside)"))
        if constant:
            note = "set aside; a free parameter listed here is stuck"
            facts.append(("Constant", f"{listing(constant, None)} ({note})"))
        return facts


def _wrapped(text: str, first: str) -> str:
    """Break lines between words, but not inside a label such as ``corr[0, 0]``."""
    pieces = text.split("[")
    for at, piece in enumerate(pieces[1:], 1):
        inside, bracket, rest = piece.partition("]")
        pieces[at] = inside.replace(" ", "\0") + bracket + rest if bracket else piece
    wrapped = fill(
        "[".join(pieces),
        88,
        initial_indent=first,
        subsequent_indent=" " * len(first),
        break_long_words=False,
        break_on_hyphens=False,
    )
    return wrapped.replace("\0", " ")
