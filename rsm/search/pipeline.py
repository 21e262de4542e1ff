"""Numba's compiler, without the work that makes the first search on a machine slow.

Numba optimizes a function three times and turns it into machine code, and does both again inside
each caller. Here a kernel and its helpers go through LLVM once, from a much shorter text. The price
is one rule: **an index into an array must not be negative**. ``NUMBA_BOUNDSCHECK=1``, with an empty
``NUMBA_CACHE_DIR``, enforces it, as CI does.
"""

from collections import Counter
from copy import copy
from functools import cache, cached_property
from types import SimpleNamespace
from typing import Any

from llvmlite import binding as llvm
from numba import types
from numba.core import (
    cgutils,
    codegen,
    compiler,
    compiler_machinery,
    ir,
    lowering,
    typed_passes,
    untyped_passes,
)

_CALLED_BY_PYTHON = "_ZN7cpython"  # how the name of a kernel's wrapper begins


class _Lower(lowering.Lower):
    """Writes LLVM's text, with no copies of arrays or records for the optimizer to remove."""

    @cached_property
    def _fixed(self) -> dict[str, Any]:
        """The values of the variables that are set once, at the top. They need no memory."""
        names = {
            label: [each.target.name for each in block.find_insts(ir.Assign)]
            for label, block in self.blocks.items()
        }
        counts = Counter(name for each in names.values() for name in each)
        return {name: None for name in names[self.firstblk] if counts[name] == 1}

    def storevar(self, value: Any, name: str, argidx: Any = None) -> None:
        if name in self._fixed:
            self._fixed[name] = value
        else:
            super().storevar(value, name, argidx)

    def loadvar(self, name: str) -> Any:
        return self._fixed[name] if name in self._fixed else super().loadvar(name)

    def delvar(self, name: str) -> None:
        """There are no references to release."""

    def _address(self, array: Any, index: Any) -> Any:
        """That of one element of a contiguous array. None for any other kind of subscript."""
        kind, places, build = self.typeof(array.name), self.typeof(index.name), self.builder
        several = isinstance(places, types.BaseTuple)
        places = list(places) if several else [places]
        whole = all(isinstance(each, types.Integer) for each in places)
        if not (whole and getattr(kind, "layout", "") == "C" and len(places) == kind.ndim):
            return None
        record, indices = self.loadvar(array.name), self.loadvar(index.name)
        field, offset = self.context.data_model_manager[kind].get_field_position, None
        for axis, place in enumerate(places):
            at = build.extract_value(indices, axis) if several else indices
            at = self.context.cast(build, at, place, types.intp)
            length = build.extract_value(record, [field("shape"), axis])
            if self.context.enable_boundscheck:
                cgutils.do_boundscheck(self.context, build, at, length, axis)
            if axis:
                at = build.add(build.mul(offset, length, flags=["nsw"]), at, flags=["nsw"])
            offset = at
        return build.gep(build.extract_value(record, field("data")), [offset], inbounds=True)

    def lower_getitem(self, resty: Any, expr: Any, value: Any, index: Any, signature: Any) -> Any:
        if (address := self._address(value, index)) is None:
            return super().lower_getitem(resty, expr, value, index, signature)
        element = self.context.unpack_value(self.builder, signature.return_type, address)
        return self.context.cast(self.builder, element, signature.return_type, resty)

    def lower_setitem(self, target: Any, index: Any, value: Any, signature: Any) -> Any:
        if (address := self._address(target, index)) is None:
            return super().lower_setitem(target, index, value, signature)
        kind = self.typeof(target.name).dtype
        return self.context.pack_value(self.builder, kind, self._cast_var(value, kind), address)

    def lower_binop(self, resty: Any, expr: Any, op: Any) -> Any:
        """Arithmetic on numbers, without the hunt for a version made for constants."""
        signature = self.fndesc.calltypes[expr]
        operands = list(map(self._cast_var, (expr.lhs, expr.rhs), signature.args))
        result = self.context.get_function(op, signature)(self.builder, operands)
        return self.context.cast(self.builder, result, signature.return_type, resty)


@compiler_machinery.register_pass(mutates_CFG=True, analysis_only=False)
class _Lowering(typed_passes.NativeLowering):
    _name, lowering_class = "rsm_lowering", _Lower


class _KernelCode(codegen.JITCodeLibrary):
    """A kernel's text, which is optimized once its helpers have joined it."""

    def _optimize_functions(self, ll_module: Any) -> None:
        ll_module.data_layout = self._codegen._data_layout

    def _optimize_final_module(self) -> None:
        for function in self._final_module.functions:
            if not (function.is_declaration or function.name.startswith(_CALLED_BY_PYTHON)):
                function.linkage = "internal"
        tuning = llvm.create_pipeline_tuning_options(2)
        tuning.loop_vectorization, tuning.slp_vectorization = True, False
        tuning.loop_unrolling = tuning.loop_interleaving = False  # our loops are too short to gain
        builder = llvm.create_pass_builder(self._codegen._tm, tuning)
        builder.getModulePassManager().run(self._final_module, builder)


class _HelperCode(_KernelCode):
    """A helper's text. It never runs on its own, so it gets no machine code."""

    codegen: Any = SimpleNamespace(set_env=lambda name, environment: None)

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True

    def get_pointer_to_function(self, name: str) -> int:
        self._ensure_finalized()
        return 0


@cache
def _remembering(typing: Any) -> Any:
    """A copy of numba's typing context that works out each operator's signature only once."""
    resolve, typing = typing.resolve_function_type, copy(typing)
    known = cache(lambda function, args: resolve(function, args, {}))
    typing.resolve_function_type = lambda function, args, keywords: (
        resolve(function, args, keywords) if keywords else known(function, tuple(args))
    )
    return typing


class LeanCompiler(compiler.Compiler):
    """The `pipeline_class` of kernels and helpers."""

    def define_pipelines(self) -> list[Any]:
        state, (pipeline,) = self.state, super().define_pipelines()
        code = _HelperCode if state.flags.no_cpython_wrapper else _KernelCode
        state.library = code(state.targetctx.codegen(), state.func_id.func_qualname)
        state.library.enable_object_caching()
        state.typingctx = _remembering(state.typingctx)
        pipeline.passes = [
            (_Lowering if each is typed_passes.NativeLowering else each, text)
            for each, text in pipeline.passes
            if each is not untyped_passes.InlineClosureLikes  # slow, and kernels have no closures
        ]
        pipeline.finalize()
        return [pipeline]
