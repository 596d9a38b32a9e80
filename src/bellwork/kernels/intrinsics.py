"""The compiled form of `prefetch`. Importing this imports Numba."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, overload

from bellwork.kernels.runtime import prefetch

_FOR_READING, _KEEP_CLOSE, _DATA_CACHE = 0, 3, 1


def _typed_prefetch(typing_context: Any, array: Any, index: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        data = context.make_array(array)(context, builder, arguments[0]).data
        offset = context.cast(builder, arguments[1], index, types.intp)
        address = builder.bitcast(builder.gep(data, [offset]), cgutils.voidptr_t)
        kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, *[cgutils.int32_t] * 3])
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        hints = map(cgutils.int32_t, (_FOR_READING, _KEEP_CLOSE, _DATA_CACHE))
        builder.call(function, [address, *hints])

    return types.void(array, index), emit


_prefetch = intrinsic(_typed_prefetch)
overload(prefetch, jit_options={"forceinline": True, "_nrt": False})(
    lambda array, index: lambda array, index: _prefetch(array, index)
)
