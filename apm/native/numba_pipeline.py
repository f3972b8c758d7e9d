"""Subclasses of numba's compiler that reduce the compilation time on first use."""

import gc
import logging
from functools import cache
from types import SimpleNamespace
from typing import Any

from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler


class KernelCompiler(Compiler):
    """Compiles a kernel. numba invokes it only if the kernel is not in the disk cache."""

    def compile_extra(self, function: Any) -> Any:
        _log_compilation_notice()
        was_gc_enabled = gc.isenabled()
        gc.disable()  # Garbage collection would take about 10% of the compilation time.
        try:
            return super().compile_extra(function)
        finally:
            if was_gc_enabled:
                gc.enable()


class HelperCompiler(Compiler):
    """Compiles a helper to LLVM IR, and defers machine code generation to the calling kernel.

    By default numba optimizes and assembles each helper separately, and again inside each caller.
    """

    def compile_extra(self, function: Any) -> Any:
        state: Any = self.state
        state.library = _UnassembledLibrary(state.targetctx.codegen(), function.__qualname__)
        return super().compile_extra(function)


class _UnassembledLibrary(JITCodeLibrary):
    """A code library that skips module-level optimization and machine code generation."""

    @property
    def codegen(self) -> Any:
        # The library is never loaded, so it has no environment pointer for `set_env` to write.
        return SimpleNamespace(set_env=lambda *_: None)

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalize_dynamic_globals()
        self._finalized = True


@cache
def _log_compilation_notice() -> None:
    logging.getLogger(__name__).warning(
        "apm is compiling its kernels for this processor. That takes some seconds, and only once."
    )
