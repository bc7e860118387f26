"""Numba's compiler, changed to make better loops and to finish sooner.

Loops of unknown length are not unrolled. Kernels unroll by hand, in vectors, and many of their inner loops
run once or twice. LLVM would make eight copies of each, which takes registers from the loops around it.

A function that Python never calls gets no machine code of its own, since every kernel links in a copy. The
passes for language features that kernels do without, such as closures, are left out.
"""

import gc
import types
from typing import Any

from llvmlite import ir
from numba.core import codegen, compiler, compiler_machinery, lowering, typed_passes, untyped_passes

_UNUSED = {
    untyped_passes.WithLifting,
    untyped_passes.InlineClosureLikes,
    untyped_passes.MakeFunctionToJitFunction,
    untyped_passes.InlineInlinables,
    untyped_passes.LiteralUnroll,
    typed_passes.InlineOverloads,
    typed_passes.NopythonRewrites,
}


class _Lower(lowering.Lower):
    def post_lower(self) -> None:
        module, blocks = self.module, self.function.blocks
        hint = module.add_metadata([ir.MetaDataString(module, "llvm.loop.unroll.runtime.disable")])
        loops: dict[Any, Any] = {}  # by the blocks seen so far, any of which may head a loop
        for block in blocks:
            loops[block] = None
            for target in block.terminator.operands if block.terminator else ():
                if isinstance(target, ir.Block) and target in loops:
                    if loops[target] is None:  # a loop's node has itself as its first operand
                        loop = loops[target] = ir.MDValue(module, [], name=str(len(module.metadata)))
                        loop.operands = loop, hint
                    block.terminator.set_metadata("llvm.loop", loops[target])
        super().post_lower()


class _ForLinking(codegen.JITCodeLibrary):
    """LLVM code that is never handed to the engine, which therefore has no environment to set for it."""

    codegen = types.SimpleNamespace(set_env=lambda name, environment: None)

    def _optimize_final_module(self) -> None:
        """Once, where Numba goes twice. Leaving it all to the kernel makes slower code."""
        passes, builder = self._codegen._module_pass_manager()
        passes.run(self._final_module, builder)

    def _finalize_final_module(self) -> None:
        self._finalized = True


@compiler_machinery.register_pass(mutates_CFG=True, analysis_only=False)
class _Lowering(typed_passes.NativeLowering):
    _name = "fastknn_lowering"
    lowering_class = _Lower

    def run_pass(self, state: Any) -> bool:
        if state.flags.no_cpython_wrapper:
            state.library = _ForLinking(state.targetctx.codegen(), state.func_id.func_qualname)
        return super().run_pass(state)


class Compiler(compiler.CompilerBase):
    def compile_extra(self, function: Any) -> Any:
        """With the garbage collector paused, which would otherwise take a tenth of the time."""
        collecting = gc.isenabled()
        gc.disable()
        try:
            return super().compile_extra(function)
        finally:
            if collecting:
                gc.enable()

    def define_pipelines(self) -> list[Any]:
        manager = compiler.DefaultPassBuilder.define_nopython_pipeline(self.state)
        manager.passes = [
            (_Lowering if step is typed_passes.NativeLowering else step, what)
            for step, what in manager.passes
            if step not in _UNUSED
        ]
        manager.finalize()
        return [manager]
