"""The two decorators that every compiled function goes through.

Kernels are serial and release the GIL; the engine runs them under a thread pool or under Dask.
They allocate nothing, so Numba's reference counting is switched off. NaN marks a gap, so the only
fast-math licence is to fuse a multiplication with an addition.
"""

import hashlib
import logging
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

from numba import njit, typeof
from numba.core import event

F = TypeVar("F", bound=Callable[..., Any])

_OPTIONS: dict[str, Any] = {"error_model": "numpy", "fastmath": {"contract"}, "_nrt": False}
_SOURCES = b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py")))
_VERSION = hashlib.sha256(_SOURCES).hexdigest()[:8]


def kernel(function: F) -> F:
    """Compile, on first use, a function that Python calls; keep it on disk where possible."""
    # Numba checks only the kernel's own file for changes. The name covers its callees' files.
    function.__qualname__ += f"_{_VERSION}"
    try:
        return cast(F, njit(cache=True, nogil=True, **_OPTIONS)(function))
    except RuntimeError:  # No folder is writable.
        return cast(F, njit(nogil=True, **_OPTIONS)(function))


def part(function: F) -> F:
    """Compile a function that only other compiled functions call."""
    options: Any = _OPTIONS | {
        "no_cpython_wrapper": True,
        "no_cfunc_wrapper": True,
        "forceinline": True,
    }
    return cast(F, njit(**options)(function))


def specialised(compiled: Any, *examples: Any) -> Callable[..., Any]:
    """A kernel's code for arguments of exactly these types, which are then not looked at again."""
    return cast(Callable[..., Any], compiled.compile(tuple(map(typeof, examples))))


class _Announcer(event.Listener):
    """Logs once that compiling has begun. Loading from the disk cache raises no such event."""

    announced = False

    def on_start(self, started: Any) -> None:
        ours = started.data["dispatcher"].py_func.__module__.startswith(__package__)
        if ours and not self.announced:
            self.announced = True
            logging.getLogger("gapmeans").info(
                "Compiling for this processor; later runs skip this."
            )

    def on_end(self, ended: Any) -> None:
        """Nothing to add."""


event.register("numba:compile", _Announcer())
