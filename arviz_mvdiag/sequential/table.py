"""The iterations of every chain, tuning included, as a column for each quantity."""

import numpy as np
from numpy.typing import NDArray

# Consecutive iterations of one chain, by the names that `column_name` gives.
Rows = dict[str, NDArray]


def column_name(group: str, name: object) -> str:
    """A variable and a statistic may share a name."""
    return f"{'stats' if group == 'sample_stats' else 'values'}/{name}"


class Table:
    """Arrays of shape (chain, iteration, ...). Each is filled up to its chain's length."""

    def __init__(self, chains: int, example: Rows) -> None:
        self.lengths = [0] * chains
        self.columns = {
            name: np.empty((chains, 0, *rows.shape[1:]), rows.dtype)
            for name, rows in example.items()
        }

    @property
    def bytes_per_row(self) -> int:
        """The memory that one more iteration of every chain takes."""
        sizes = (np.prod(x.shape[2:], dtype=int) * x.itemsize for x in self.columns.values())
        return len(self.lengths) * int(sum(sizes))

    def write(self, chain: int, start: int, rows: Rows) -> None:
        """Make `rows` the end of a chain, from iteration `start` on."""
        stop = start + len(next(iter(rows.values())))
        for name, column in self.columns.items():
            if stop > column.shape[1]:
                # Doubling keeps the copying linear, and unused room is never paged in.
                roomier = np.empty((len(column), 2 * stop, *column.shape[2:]), column.dtype)
                roomier[:, : max(self.lengths)] = column[:, : max(self.lengths)]
                self.columns[name] = column = roomier
            column[chain, start:stop] = rows[name]
        self.lengths[chain] = stop

    def rows(self, chain: int) -> Rows:
        """A view of one chain."""
        return {name: x[chain, : self.lengths[chain]] for name, x in self.columns.items()}
