"""The statistics of a step, between PyMC's dict per method and the columns of a trace."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from arviz_mvdiag.sequential.table import Rows, column_name

Stats = list[dict[str, Any]]

# As `pm.to_inference_data` has them.
RENAMED = {
    "model_logp": "lp",
    "mean_tree_accept": "acceptance_rate",
    "depth": "tree_depth",
    "tree_size": "n_steps",
}


class StatColumns:
    """A column for each statistic, with a trailing dimension if several methods record it."""

    def __init__(self, stats_dtypes: list[dict[str, type]]) -> None:
        self._dtypes = stats_dtypes
        self._sources: dict[str, list[tuple[int, str]]] = {}
        for method, names in enumerate(stats_dtypes):
            for name in names:
                column = column_name("sample_stats", RENAMED.get(name, name))
                self._sources.setdefault(column, []).append((method, name))

    def rows(self, draws: list[Stats]) -> Rows:
        """The columns for some draws. A statistic that a draw leaves out is zero, as in PyMC."""
        rows = {}
        for column, sources in self._sources.items():
            method, name = sources[0]
            values: NDArray = np.zeros((len(draws), len(sources)), self._dtypes[method][name])
            for at, (method, name) in enumerate(sources):
                for row, stats in enumerate(draws):
                    if method < len(stats) and name in stats[method]:
                        values[row, at] = stats[method][name]
            rows[column] = values if len(sources) > 1 or values.dtype.hasobject else values[:, 0]
        return rows

    def stats(self, rows: Rows, row: int) -> Stats:
        """One draw's statistics, as its step returned them."""
        stats: Stats = [{} for _ in self._dtypes]
        for column, sources in self._sources.items():
            for (method, name), value in zip(sources, np.ravel(rows[column][row]), strict=True):
                stats[method][name] = value
        return stats
