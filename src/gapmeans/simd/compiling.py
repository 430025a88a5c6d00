"""The decorators that every compiled function goes through.

Kernels are serial and release the GIL; drivers run them under a thread pool or under Dask.
They allocate nothing, so Numba's reference counting is switched off. NaN marks a gap, so the only
fast-math licence is to fuse a multiplication with an addition.

The cache class, `_nrt` and `cgutils` are not public in Numba, so pyproject.toml bounds its version.
"""

import hashlib
import logging
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from pickle import UnpicklingError
from typing import Any, TypeVar, cast

from numba import njit, typeof
from numba.core.caching import FunctionCache
from numba.core.compiler import Compiler
from numba.core.compiler_machinery import register_pass
from numba.core.lowering import Lower
from numba.core.typed_passes import NativeLowering

F = TypeVar("F", bound=Callable[..., Any])

_PATTERNS = "simd/*.py", "*/kernels.py", "*/kernels/*.py"
_SOURCES = sorted(path for pattern in _PATTERNS for path in Path(__file__).parents[1].glob(pattern))
_VERSION = hashlib.sha256(b"".join(map(Path.read_bytes, _SOURCES))).hexdigest()[:8]


@cache
def _announce() -> None:
    logging.getLogger("gapmeans").info("Compiling for this processor; later runs skip this.")


class _DiskCache(FunctionCache):
    """Numba's cache of one kernel. Damage to it, or a full disk, costs only a compilation."""

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        try:
            return super().load_overload(sig, target_context)
        except Exception:  # Unpickling a damaged file can raise anything.
            with suppress(OSError):
                self.flush()
            return None

    def save_overload(self, sig: Any, data: Any) -> None:
        with suppress(OSError, EOFError, UnpicklingError):
            super().save_overload(sig, data)


class _Compact(Lower):
    """Kernels state their own vectors. Unrolled, their short loops run and compile slower."""

    def pre_lower(self) -> None:
        super().pre_lower()
        self.function.attributes.add("optsize")


@register_pass(mutates_CFG=True, analysis_only=False)
class _CompactLowering(NativeLowering):
    _name, lowering_class = "compact_lowering", _Compact


class _Compiler(Compiler):
    """It is made only when the cache has no code."""

    def define_pipelines(self) -> Any:
        _announce()
        (own,) = super().define_pipelines()
        own.passes = [(_CompactLowering if p is NativeLowering else p, n) for p, n in own.passes]
        own.finalize()
        return [own]


_OPTIONS: dict[str, Any] = {
    "error_model": "numpy",
    "fastmath": {"contract"},
    "_nrt": False,
    "pipeline_class": _Compiler,
}


def kernel(function: F) -> F:
    """Compile, on first use, a function that Python calls; keep it on disk where possible."""
    return _cached(function, nogil=True)


def brief_kernel(function: F) -> F:
    """A `kernel` that keeps the GIL, since to get it back would take longer than its work."""
    return _cached(function, nogil=False)


def _cached(function: F, nogil: bool) -> F:
    # Numba checks only the kernel's own file for changes. The name covers its callees' files.
    function.__qualname__ += f"_{_VERSION}"
    compiled: Any = njit(nogil=nogil, **_OPTIONS)(function)
    with suppress(RuntimeError):  # No folder is writable.
        compiled._cache = _DiskCache(function)
    return cast(F, compiled)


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
