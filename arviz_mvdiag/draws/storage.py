"""Whether xarray holds a variable in memory, which its public interface does not say."""

import numpy as np
import xarray as xr


def is_unread(variable: xr.Variable) -> bool:
    """Whether `variable` was opened from a file without chunks, and has not been loaded."""
    if not variable.encoding or variable.chunks is not None or not variable.size:
        return False
    # Two looks at an array in memory are views of it; two looks at a file are two reads.
    corner = (slice(1),) * variable.ndim
    return not np.may_share_memory(variable[corner].values, variable[corner].values)
