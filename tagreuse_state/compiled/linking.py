"""A numba compiler that optimises and assembles each entry once, with all the kernels in it.

Left to itself, numba does both for every kernel, and again within each of its callers.
"""

import gc
from typing import Any

from llvmlite.binding import Linkage
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler


class _EntryLibrary(JITCodeLibrary):  # type: ignore[misc]
    def _optimize_functions(self, module: Any) -> None:
        module.data_layout = self._codegen._data_layout

    def _optimize_final_module(self) -> None:
        for function in self._final_module.functions:
            if function.linkage == Linkage.linkonce_odr:
                function.linkage = Linkage.internal
        passes, builder = self._codegen._module_pass_manager()
        passes.run(self._final_module, builder)


class _KernelLibrary(_EntryLibrary):
    """It is only ever linked into others, so it never reaches the processor."""

    def add_ir_module(self, module: Any) -> None:
        for function in module.functions:  # Calls are cheap, and long functions slow to compile.
            if function.blocks and not (function.linkage or "alwaysinline" in function.attributes):
                function.attributes.add("noinline")
        super().add_ir_module(module)

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True

    @property
    def codegen(self) -> Any:
        return self

    def set_env(self, *_: object) -> None:
        pass


class EntryCompiler(Compiler):  # type: ignore[misc]
    library = _EntryLibrary

    def compile_extra(self, function: Any) -> Any:
        self.state.library = self.library(self.state.targetctx.codegen(), function.__qualname__)
        self.state.library.enable_object_caching()
        collecting = gc.isenabled()
        gc.disable()  # It would take a tenth of the time, and find little.
        try:
            return super().compile_extra(function)
        finally:
            if collecting:
                gc.enable()


class KernelCompiler(EntryCompiler):
    library = _KernelLibrary
