"""The errors and warnings that this package raises."""


class OptionError(ValueError):
    """An option has a value that cannot be used."""


class DrawsError(ValueError):
    """The draws cannot be analysed as they are."""


class NothingVariesError(DrawsError):
    """Every selected column is constant."""


class TooFewDrawsError(DrawsError):
    """The run is too short for an estimate. ``draws_needed`` is a length per chain to try next."""

    def __init__(self, message: str, draws_needed: int = 0) -> None:
        super().__init__(message)
        self.draws_needed = draws_needed


class TooLargeError(DrawsError):
    """The selection is past a size limit."""


class NotPositiveDefiniteError(DrawsError):
    """The chosen method gave an estimate that is not a covariance matrix."""


# What a run that is still going may outgrow.
TOO_EARLY = (TooFewDrawsError, NothingVariesError, NotPositiveDefiniteError)


class CheckpointError(ValueError):
    """A folder cannot hold this run, or holds one that this call cannot continue."""


class MixingWarning(UserWarning):
    """The chains disagree or are copies, so a figure computed from them may mislead."""


class RuleNotMetWarning(UserWarning):
    """Sampling ended before the stopping rule was met."""
