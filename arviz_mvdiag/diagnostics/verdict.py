"""The result of the stopping rule, and how it reads."""

from dataclasses import dataclass
from math import isnan
from textwrap import fill

from arviz_mvdiag.diagnostics.findings import Finding
from arviz_mvdiag.diagnostics.precision import achieved_eps
from arviz_mvdiag.wording import as_html, counted, listing

# A stuck parameter hides among the constant columns, so many more of those are named.
_MOST_CONSTANTS = 100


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
    findings : tuple of Finding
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
        ``"constant"``, ``"redundant"``, ``"not finite"`` or ``"row counter"``, for each
        column that was left out.
    slowest : str
        The column with the smallest effective sample size of its own.
    slowest_ess : float
        That size.
    divergences : int or None
        Their number; None if the draws came without that statistic.
    heavy_tailed : tuple of str
        The columns whose mean has no standard error. They are judged by their ranks.
    blocks : int
        1 if `ess` is the exact joint one; otherwise the number of blocks of columns behind it.
    binding : str
        The quantity that is furthest from its `atol` or `rtol`, if there are any.
    """

    stop: bool
    ess: float
    min_ess: int
    rhat: float
    rhat_target: float
    p: int
    achieved_eps: float
    draws_needed: int | None
    findings: tuple[Finding, ...]
    eps: float
    alpha: float
    chains: int
    draws: int
    method: str
    batch_size: int | None
    set_aside: dict[str, str]
    slowest: str = ""
    slowest_ess: float = float("nan")
    divergences: int | None = None
    heavy_tailed: tuple[str, ...] = ()
    blocks: int = 1
    binding: str = ""

    @property
    def reasons(self) -> tuple[str, ...]:
        """The messages of the `findings`."""
        return tuple(finding.message for finding in self.findings)

    @property
    def slowest_eps(self) -> float:
        """The precision that the `slowest` column has on its own."""
        return achieved_eps(1, self.slowest_ess, self.alpha) if self.slowest else float("nan")

    @property
    def more_draws_help(self) -> bool:
        """False when the sampler or the model must change first."""
        return self.draws_needed is not None

    @property
    def unreachable(self) -> bool:
        """Whether more draws will not help only because a target cannot be met."""
        return {f.kind for f in self.findings if f.growth is None} == {"unreachable_target"}

    def __bool__(self) -> bool:
        return self.stop

    def __repr__(self) -> str:
        lines = [self.headline, *(_wrapped(reason, "  - ") for reason in self.reasons)]
        return "\n".join(lines + [_wrapped(text, f"  {key:<10} ") for key, text in self._facts()])

    def _repr_html_(self) -> str:
        reasons = "".join(f"<li>{as_html(reason)}</li>" for reason in self.reasons)
        rows = "".join(
            f'<tr><th style="text-align:left">{key}</th>'
            f'<td style="text-align:left">{as_html(value)}</td></tr>'
            for key, value in self._facts()
        )
        return (
            '<div class="tex2jax_ignore mathjax_ignore">'
            f"<p><strong>{as_html(self.headline)}</strong></p><ul>{reasons}</ul><table>{rows}</table></div>"
        )

    @property
    def headline(self) -> str:
        """The answer in a line."""
        if self.stop:
            answer = f"Stop: the draws are enough for eps = {self.eps:g}."
        elif self.draws_needed is None:
            answer = "Do not use these draws. More draws will not help."
            if self.unreachable:
                answer = "A target cannot be met. More draws will not help."
        else:
            answer = (
                f"Keep sampling: about {self.draws_needed:,} draws per chain are needed, "
                f"{self.draws_needed - self.draws:,} more."
            )
        if self.heavy_tailed:
            names = listing(self.heavy_tailed, 3)
            answer += f" Heavy tails leave no standard error for the mean of {names}."
        return answer

    def _facts(self) -> list[tuple[str, str]]:
        run = f"{counted(self.chains, 'chain')} x {counted(self.draws, 'draw')}"
        facts = [("Run", f"{run}, {counted(self.p, 'dimension')}")]
        if self.divergences is not None:
            facts.append(("Sampler", counted(self.divergences, "divergence")))
        if not isnan(self.ess):
            how = "jointly" if self.blocks == 1 else f"from {self.blocks:,} blocks of columns"
            confidence = f"{100 * (1 - self.alpha):g}% confidence"
            facts += [
                ("ESS", f"{int(self.ess):,} {how}, against a minimum of {self.min_ess:,}"),
                ("Precision", f"eps = {self.achieved_eps:.3g} at {confidence}"),
            ]
        if self.slowest and self.p > 1:
            own = f"an ESS of {max(self.slowest_ess, 1):,.0f} and eps = {self.slowest_eps:.3g}"
            facts.append(("Slowest", f"{self.slowest}, with {own} on its own"))
        if self.binding:
            facts.append(("Target", f"tightest for {self.binding}"))
        for why, most, note in (
            ("redundant", 5, "set aside"),
            ("not finite", 5, "in every draw; set aside"),
            ("row counter", 5, "set aside"),
            ("constant", _MOST_CONSTANTS, "set aside; a free parameter listed here is stuck"),
        ):
            if labels := [label for label, reason in self.set_aside.items() if reason == why]:
                facts.append((why.capitalize(), f"{listing(labels, most)} ({note})"))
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
