"""Numba's compiler, with one change: loops of unknown length are not unrolled.

Kernels unroll by hand, in vectors, and many of their inner loops run once or twice. LLVM would make eight
copies of each, which takes registers from the loops around it and lengthens compilation.
"""

from typing import Any

from llvmlite import ir
from numba.core import compiler, compiler_machinery, lowering, typed_passes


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


@compiler_machinery.register_pass(mutates_CFG=True, analysis_only=False)
class _Lowering(typed_passes.NativeLowering):
    _name = "fastknn_lowering"
    lowering_class = _Lower


class Compiler(compiler.CompilerBase):
    def define_pipelines(self) -> list[Any]:
        manager = compiler.DefaultPassBuilder.define_nopython_pipeline(self.state)
        manager.passes = [
            (_Lowering if step is typed_passes.NativeLowering else step, what)
            for step, what in manager.passes
        ]
        manager.finalize()
        return [manager]
