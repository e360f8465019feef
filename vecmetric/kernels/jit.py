"""How every kernel is compiled."""

from collections.abc import Callable
from typing import Any

import numba
import numpy as np
from numba.core.compiler import Compiler

from vecmetric.kernels import startup
from vecmetric.kernels.disk_cache import DiskCache

startup.paid()

# Casts for kernels. An unsigned index spares numba its check for a negative one.
int32: Any = np.int32
int64: Any = np.int64
uint64: Any = np.uint64


def _compile_on_call(function: Callable[..., Any], **options: Any) -> Any:
    options.update(error_model="numpy", no_cfunc_wrapper=True)
    compiled: Any = numba.njit(**options)(function)
    # numba would compile a callee once more for each constant that it is passed.
    template = compiled.get_call_template
    compiled.get_call_template = lambda args, keywords: template(
        tuple(map(numba.types.unliteral, args)), keywords
    )
    return compiled


class _LinkOnly(Compiler):
    """Lowers a function to LLVM, and leaves optimising and machine code to its callers.

    They would do both again in any case, and doing it twice makes the first run slow.
    """

    def compile_extra(self, function: Callable[..., Any]) -> Any:
        context = self.state.targetctx
        library = self.state.library = context.codegen().create_library(function.__name__)
        library._optimize_functions = library._optimize_final_module = lambda *_: None
        library._finalize_final_module = lambda: setattr(library, "_finalized", True)
        self.state.flags.no_compile = True
        result = super().compile_extra(function)
        # numba files a function under its entry point, which must be some distinct built-in.
        entry_point = dict[Any, Any]().update
        context.insert_user_function(entry_point, result.fndesc, [library])
        return result._replace(entry_point=entry_point)


def kernel(**options: Any) -> Callable[[Callable[..., Any]], Any]:
    """Decorator: `numba.njit`, free of the GIL and cached on disk."""

    def decorate(function: Callable[..., Any]) -> Any:
        compiled = _compile_on_call(function, nogil=True, **options)
        compiled._cache = DiskCache(function)
        return compiled

    return decorate


def borrowing_kernel(function: Callable[..., Any]) -> Any:
    """A kernel that allocates nothing. It counts no references, so slices and calls are free."""
    return kernel(_nrt=False)(function)


def subroutine(function: Callable[..., Any], **options: Any) -> Any:
    """A function that allocates nothing and that only kernels call. It is cached inside them."""
    return _compile_on_call(
        function, _nrt=False, no_cpython_wrapper=True, pipeline_class=_LinkOnly, **options
    )
