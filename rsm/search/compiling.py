"""How the kernels are compiled and cached, and the notice that comes with the first time."""

import gc
import sys
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

from numba import njit, version_info
from numba.core import event
from numba.core.caching import FunctionCache

_OPTIONS: dict[str, Any] = {
    "error_model": "numpy",
    # Sums may be reordered, so that they vectorize. Infinity and NaN keep their meaning.
    "fastmath": {"reassoc", "contract", "arcp", "nsz"},
    "no_cfunc_wrapper": True,
    "no_rewrites": True,
    # Kernels allocate nothing, so they need no reference counts, which are slow to compile.
    "_nrt": False,
}
# Our pipeline reaches inside numba, so a release that it was not tried with gets numba's own.
if version_info.short <= (0, 68):
    from rsm.search.pipeline import LeanCompiler

    _OPTIONS["pipeline_class"] = LeanCompiler

helper: Any = njit(no_cpython_wrapper=True, **_OPTIONS)  # type: ignore[call-overload]
"""Compile a function that only a kernel in the same file calls."""


class _ForgivingCache(FunctionCache):
    """Numba's own cache raises if a file is damaged or the disk is full. This one compiles."""

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        try:
            return super().load_overload(sig, target_context)
        except Exception:  # unpickling a damaged file can raise anything
            with suppress(OSError):
                self.flush()  # an empty index, to which the new code can be added
            return None

    def save_overload(self, sig: Any, data: Any) -> None:
        with suppress(Exception):
            super().save_overload(sig, data)


def kernel(*records: Any) -> Callable[[Any], Any]:
    """Compile a function that Python calls with these named tuples, and that frees the GIL."""

    def compiled(function: Any) -> Any:
        # The machine code reads fields by position, but numba checks only the kernel's own file
        # for changes. Its cache is named after the function, so the fields go into that name.
        fields = repr([record._fields for record in records])
        function.__qualname__ += f"_{zlib.crc32(fields.encode()):08x}"
        dispatcher = njit(nogil=True, **_OPTIONS)(function)
        with suppress(RuntimeError):  # no folder can be written to, not even the user's cache
            dispatcher._cache = _ForgivingCache(function)
        return dispatcher

    return compiled


@contextmanager
def without_collecting() -> Iterator[None]:
    """Hold off the garbage collector, which otherwise takes a quarter of the compiler's time."""
    collecting = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if collecting:
            gc.enable()


class _Notice(event.Listener):
    """Numba sends this event only when it finds nothing in its cache."""

    def on_start(self, compilation: event.Event) -> None:
        dispatcher = compilation.data["dispatcher"]
        function = dispatcher.py_func
        if function.__module__.startswith(__package__) and not function.__name__.startswith("_"):
            kept = "is kept" if dispatcher.stats.cache_path else "no folder can keep it"
            print(
                f"rsm: compiling the search's {function.__name__!r} step for this machine. "
                f"It takes a few seconds, and {kept} for next time.",
                file=sys.stderr,
            )

    def on_end(self, compilation: event.Event) -> None:
        pass


event.register("numba:compile", _Notice())
