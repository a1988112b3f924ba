"""Calling a Python function from compiled code."""

# mypy: disable-error-code="untyped-decorator"

from typing import Any

from numba import extending, types


@extending.intrinsic
def call_python(typing_context: Any, function_id: Any) -> Any:
    """Acquire the GIL and call the live object with this `id`. Its exceptions propagate."""

    def generate_code(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        python = context.get_python_api(builder)
        gil_state = python.gil_ensure()
        result = python.call_function_objargs(builder.inttoptr(arguments[0], python.pyobj), [])
        python.decref(result)
        python.gil_release(gil_state)
        with builder.if_then(builder.icmp_unsigned("==", result, result.type(None)), likely=False):
            context.call_conv.return_exc(builder)
        return context.get_dummy_value()

    return types.none(types.int64), generate_code
