"""Kernels get our NamedTuples by reference, and can read their fields but not make or return one.

numba would pass a tuple word by word, and the folksonomy has some 240. That slows every call, and
the compiler far more. Those that kernels do make are marked `by_value`.
"""

import hashlib
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.typing.templates import AttributeTemplate
from numba.extending import (
    NativeValue,
    infer_getattr,
    lower_getattr_generic,
    models,
    register_model,
    typeof_impl,
    unbox,
)

ADDRESS = ir.IntType(8).as_pointer()
_RECORD_DATA = object.__basicsize__ + 8
"""Where `obval` lies in numpy's `PyVoidScalarObject`."""
_OURS = "tagreuse_state.", "producers."
_type_by_value = typeof_impl.dispatch(tuple)


def by_value[Named: type](named: Named) -> Named:
    typeof_impl.register(named, _type_by_value)
    return named


class _Bundle(types.Type):  # type: ignore[misc]
    def __init__(self, named: Any, members: tuple[Any, ...]) -> None:
        self.named, self.members = named, members
        super().__init__(f"{named.__module__}.{named.__name__}{members}")

    @property
    def mangling_args(self) -> tuple[str, tuple[()]]:
        return self.named.__name__ + hashlib.sha1(self.name.encode()).hexdigest()[:12], ()

    @property
    def has_tuples(self) -> bool:
        return any(
            it.has_tuples if isinstance(it, _Bundle) else isinstance(it, types.BaseTuple)
            for it in self.members
        )

    def layout(self, context: Any) -> Any:
        """Bundles within it lie in it."""
        return ir.LiteralStructType(
            it.layout(context) if isinstance(it, _Bundle) else context.get_value_type(it)
            for it in self.members
        )


@typeof_impl.register(tuple)  # type: ignore[untyped-decorator]
def _type_of(value: Any, context: Any) -> Any:
    if not type(value).__module__.startswith(_OURS):
        return _type_by_value(value, context)
    return _Bundle(type(value), tuple(typeof_impl(it, context) for it in value))


register_model(_Bundle)(models.OpaqueModel)


@infer_getattr
class _Fields(AttributeTemplate):  # type: ignore[misc]
    key = _Bundle

    def generic_resolve(self, kind: _Bundle, name: str) -> Any:
        return dict(zip(kind.named._fields, kind.members, strict=True)).get(name)


def _field(context: Any, builder: Any, kind: _Bundle, address: Any, place: int) -> Any:
    struct = builder.bitcast(address, kind.layout(context).as_pointer())
    return cgutils.gep_inbounds(builder, struct, 0, place)


@lower_getattr_generic(_Bundle)  # type: ignore[untyped-decorator]
def _read(context: Any, builder: Any, kind: _Bundle, address: Any, name: str) -> Any:
    place = kind.named._fields.index(name)
    field = _field(context, builder, kind, address, place)
    if isinstance(kind.members[place], _Bundle):
        return builder.bitcast(field, ADDRESS)
    value = builder.load(field)
    # It never changes, so it can stay in a register.
    value.set_metadata("invariant.load", builder.module.add_metadata([]))
    return value


@unbox(_Bundle)  # type: ignore[untyped-decorator]
def _unbox(kind: _Bundle, value: Any, boxes: Any) -> Any:
    builder = boxes.builder
    address = builder.bitcast(cgutils.alloca_once(builder, kind.layout(boxes.context)), ADDRESS)
    failed = _fill(kind, value, address, boxes)
    # An empty instruction that the optimiser can't see through keeps reads after these writes.
    barrier = ir.FunctionType(ADDRESS, [ADDRESS])
    return NativeValue(builder.asm(barrier, "", "=r,0,~{memory}", [address], True), failed)


def _fill(kind: _Bundle, value: Any, address: Any, boxes: Any) -> Any:
    builder, failed = boxes.builder, cgutils.false_bit
    for place, member in enumerate(kind.members):
        item = boxes.pyapi.tuple_getitem(value, place)
        field = _field(boxes.context, builder, kind, address, place)
        if isinstance(member, _Bundle):
            failed = builder.or_(failed, _fill(member, item, field, boxes))
        elif isinstance(member, types.Record):  # numba's way has numpy spell out the fields.
            start = builder.gep(builder.bitcast(item, ADDRESS), [cgutils.intp_t(_RECORD_DATA)])
            builder.store(builder.load(builder.bitcast(start, field.type)), field)
        else:
            native = boxes.unbox(member, item)
            builder.store(native.value, field)
            failed = builder.or_(failed, native.is_error)
    return failed
