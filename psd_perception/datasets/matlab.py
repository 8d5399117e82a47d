"""MATLAB's two file formats. Neither reader unpickles."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from psd_perception.errors import PsdError


def read_variable(path: Path, name: str) -> Any:
    """From a file of version 7 or earlier. Structs become dictionaries, and cells lists or arrays."""
    import scipy.io  # slow to import

    try:
        with path.open("rb") as file:
            return scipy.io.loadmat(file, variable_names=[name], simplify_cells=True)[name]
    except (OSError, ValueError, LookupError, NotImplementedError, scipy.io.matlab.MatReadError) as error:
        raise PsdError(f"cannot read '{name}' from {path}: {error}") from error


@contextmanager
def open_hdf5(path: Path) -> Iterator[Any]:
    """A file of version 7.3. It is opened for each use, because a handle must not pass to a loader process."""
    import h5py  # only these data sets need it

    try:
        with h5py.File(path) as file:
            yield file
    except (OSError, LookupError) as error:
        raise PsdError(f"cannot read {path}: {error}") from error
