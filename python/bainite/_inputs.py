"""What kernels read and gradients are taken by. New values compile nothing."""

import itertools
import math
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from typing import Any, Literal, Unpack

import numpy as np
from numpy.typing import ArrayLike

from . import _core, _host
from ._arrays import Device, Vector
from ._mesh import Path
from ._picture import Picture, View
from ._space import ComplexField, Field, Space
from .errors import Error, InvalidError, SolverError

#: Numbers every change of an input and every solve, so that a backward pass can tell what has come between.
revisions = itertools.count(1)


class Input:
    """Numbers that can change between solves, and be a control of a `Problem`."""

    shape: tuple[int, ...]
    _handle: Any
    _device: Device
    _revision = 0

    @property
    def _control(self) -> Any:
        return _core.Control(self._handle)

    @property
    def values(self) -> Vector:
        """A copy of its numbers, flattened."""
        return Vector._wrap(self._control.values(self._device._handle), self._device)

    def _fitted(self, values: Any, device: Device) -> Vector:
        values = values._unknowns() if hasattr(values, "_unknowns") else values
        shape = (len(values),) if isinstance(values, Vector) else tuple(np.shape(values))
        if shape == () and self.shape != ():
            return Vector(np.full(self.shape, _host.reals(values)), device)
        if shape not in (self.shape, (math.prod(self.shape),)):
            raise InvalidError(f"{self!r} takes values of the shape {self.shape}, not {shape}")
        return Vector(values, device)

    def set(self, values: Any) -> None:
        """Copies an array of its `shape`, a flat one, or one number for all. An array on its device stays there."""
        vector = self._fitted(values, self._device)
        self._touch()
        self._control.set(vector._handle)

    def _touch(self) -> None:
        self._revision = next(revisions)

    def __repr__(self) -> str:
        return f"<{type(self).__name__} of the shape {self.shape}>"


def _nans(own: Input) -> Iterator[str]:
    for part in (own.real, own.imag) if isinstance(own, ComplexInput) else (own,):
        if len(wrong := np.argwhere(~np.isfinite(part.values.numpy()).reshape(own.shape or 1))):
            place = f", first at {wrong[0].tolist()}" if own.shape else ""
            yield f"A possible cause: {own!r} is not finite{place}"


@contextmanager
def naming_nans(inputs: Iterable[Input]) -> Iterator[None]:
    """Lets an error name the inputs that are not finite, as those of an optimiser that has diverged are."""
    try:
        yield
    except (InvalidError, SolverError) as error:
        with suppress(Error):
            causes = sorted(cause for own in inputs for cause in _nans(own))
            error.args = ("\n".join([str(error), *causes]),)
        raise


class ComplexInput(Input):
    """Complex numbers, as two real inputs. Gradients are taken by those."""

    real: Any
    imag: Any

    @property
    def _handle(self) -> Any:
        raise InvalidError(f"real numbers are needed, and {self!r} is complex; take its `.real` or `.imag`")

    def set(self, values: Any) -> None:
        """Copies complex or real values."""
        self.real.set(np.real(values))
        self.imag.set(np.imag(values))

    def _touch(self) -> None:
        self.real._touch()
        self.imag._touch()


class Parameter(Input):
    """One number, real or complex. A kernel reads it with `p.get(parameter)`."""

    shape = ()

    def __new__(cls, value: complex) -> "Parameter":  # noqa: PYI034
        return object.__new__(ComplexParameter if np.iscomplexobj(_host.as_array(value)) else cls)

    def __init__(self, value: complex) -> None:
        self._handle, self._device = _core.Parameter(_host.reals(value)[()]), Device("cpu")

    @property
    def value(self) -> Any:
        """Its number. In a kernel that is a constant, so use `p.get` there."""
        return float(self._handle.get())

    def __repr__(self) -> str:
        return f"Parameter({self._handle.shown()})"


class ComplexParameter(ComplexInput, Parameter):
    def __init__(self, value: complex) -> None:
        self.real, self.imag = Parameter(float(value.real)), Parameter(float(value.imag))

    @property
    def value(self) -> complex:
        return complex(self.real.value, self.imag.value)

    def __repr__(self) -> str:
        return f"Parameter({complex(self.real._handle.shown(), self.imag._handle.shown())})"


class CellData(Input):
    """A real or complex number, or a row of them, for each cell in the mesh's order."""

    def __new__(cls, space: Space, values: ArrayLike) -> "CellData":  # noqa: PYI034
        return object.__new__(ComplexCellData if np.iscomplexobj(_host.as_array(values)) else cls)

    def __init__(self, space: Space, values: ArrayLike) -> None:
        array, cells = _host.reals(values), space.mesh.cell_count
        array = np.full(cells, array) if array.ndim == 0 else array
        if array.ndim > 2 or len(array) != cells:
            raise InvalidError(f"the mesh has {cells} cells, and their data the shape {array.shape}")
        self.space, self.shape, self._device = space, array.shape, space.device
        self._handle = _core.Data.on_cells(space._handle, math.prod(array.shape[1:]), array.reshape(-1))

    def plot(self, **view: Unpack[View]) -> Picture:
        """A picture of data with one number for each cell."""
        return Picture(lambda options: self.space._handle.plot_cells(self.values.numpy(), options), view)


class ComplexCellData(ComplexInput, CellData):
    def __init__(self, space: Space, values: ArrayLike) -> None:
        array = _host.as_array(values)
        self.real, self.imag = CellData(space, array.real), CellData(space, array.imag)
        self.space, self.shape = space, self.real.shape


class PointData(Input):
    """Numbers at each point of the quadrature rule of a `degree`, at first zero. Kernels can `store` history in it."""

    def __init__(self, space: Space, *, degree: int, components: int = 1) -> None:
        handle, points = _core.Data.on_points(space._handle, components, degree)
        self._adopt(space, handle, points, components)

    def _adopt(self, space: Space, handle: Any, points: int, components: int) -> None:
        self._handle, self.space, self._device = handle, space, space.device
        self.shape = (space.mesh.cell_count, points, components)


class Function(Input):
    """A field with values: a number for each unknown of its space, by default zero. `p.known` reads it."""

    def __new__(cls, field: Field, values: Any = None) -> "Function":  # noqa: PYI034
        return object.__new__(ComplexFunction if isinstance(field, ComplexField) else cls)

    def __init__(self, field: Field, values: Any = None) -> None:
        self.field, self.shape, self._device = field, (field.space.dofs,), field.space.device
        vector = field.space.zeros() if values is None else self._fitted(values, self._device)
        self._handle = _core.Function(field.space._handle, field._handle, vector._handle)

    @classmethod
    def interpolate(cls, field: Field, value: Callable[[_host.Reals], ArrayLike]) -> "Function":
        """Interpolates a NumPy function. `x[0]` holds the first coordinate of all points, and a vector is a list."""
        if isinstance(field, ComplexField):
            return ComplexFunction._of(field, lambda own, part: cls.interpolate(own, lambda x: _part(value(x), part)))

        def values_at(data: Any) -> _host.Reals:
            x = _host.from_bytes(data).reshape(-1, 3).T
            values: Any = value(x[: field.space.mesh.dimension])
            components = list(values) if field.is_vector else [values]
            if len(components) != width:
                raise InvalidError(f"{field!r} has {width} components, and its value {len(components)}")
            return _host.flat(np.column_stack([np.broadcast_to(own, x.shape[1]) for own in components]))

        space, width = field.space, math.prod(field._shape)
        return Function(field, Vector._wrap(space._handle.interpolate(field._handle, width, values_at), space.device))

    @classmethod
    def from_nodes(cls, field: Field, values: ArrayLike) -> "Function":
        """Interpolates values at the mesh's nodes, with a row for each."""
        if isinstance(field, ComplexField):
            return ComplexFunction._of(field, lambda own, part: cls.from_nodes(own, _part(values, part)))
        space = field.space
        return Function(
            field, Vector._wrap(space._handle.interpolate_nodes(field._handle, _host.flat(values)), space.device)
        )

    def __call__(self, points: ArrayLike) -> Any:
        """Its value at a point, or at each row of an array of points."""
        values = _host.from_bytes(self._handle.values_at(_host.points(points)))
        return values.reshape(np.shape(points)[:-1] + self.field._shape)[()]

    def node_values(self) -> _host.Reals:
        """Its value at each node of the mesh."""
        return _host.from_bytes(self._handle.node_values()).reshape(-1, *self.field._shape)

    def plot(self, **view: Unpack[View]) -> Picture:
        """A picture of it, or of a vector's length."""
        return Picture(self._handle.plot, view)

    def _unknowns(self) -> Vector:
        return self.values

    def _repr_png_(self) -> bytes:
        return self.plot().png

    def __repr__(self) -> str:
        return f"<Function {self.field.name!r} with {self.shape[0]} unknowns>"


def _part(values: Any, name: str) -> Any:
    """The real or the imaginary part of a number, an array, or a list of either."""
    return [_part(own, name) for own in values] if isinstance(values, list | tuple) else getattr(np, name)(values)


def _joined(real: Function, imag: Function) -> Any:
    """The unknowns of a space, with those of each part of a complex field from its own function."""
    values = real.values.numpy().copy()
    values[imag.field.dofs] = imag.values.numpy()[imag.field.dofs]
    return values


class ComplexFunction(ComplexInput, Function):
    """A function of a complex field. Its `values` are the real unknowns of its space, and its parts real functions."""

    real: Function
    imag: Function

    def __init__(self, field: ComplexField, values: Any = None) -> None:
        self.real, self.imag = Function(field.real, values), Function(field.imag, values)
        self.field, self.shape = field, self.real.shape

    @staticmethod
    def _of(field: ComplexField, make: Callable[[Field, Literal["real", "imag"]], Function]) -> Function:
        return Function(field, _joined(make(field.real, "real"), make(field.imag, "imag")))

    @property
    def values(self) -> Vector:
        """A copy of the unknowns."""
        return Vector(_joined(self.real, self.imag), self.field.space.device)

    def set(self, values: Any) -> None:
        """Copies a vector of its space."""
        self.real.set(values)
        self.imag.set(values)

    def __call__(self, points: ArrayLike) -> Any:
        return self.real(points) + 1j * self.imag(points)

    def node_values(self) -> Any:
        return self.real.node_values() + 1j * self.imag.node_values()

    def _whole(self) -> tuple[Any, Any]:
        """The handles of a real part that has the unknowns of both, and of the imaginary field."""
        return Function(self.real.field, self.values)._handle, self.imag.field._handle

    def _plot(self, is_phase: bool, view: View) -> Picture:
        real, imaginary = self._whole()
        return Picture(lambda options: real.plot_polar(imaginary, is_phase, options), view)

    def plot(self, **view: Unpack[View]) -> Picture:
        """A picture of its amplitude."""
        return self._plot(False, view)

    def plot_phase(self, **view: Unpack[View]) -> Picture:
        """A picture of its phase, in radians. That of a vector needs a `component`."""
        return self._plot(True, view)


class Nodes(Input):
    """The coordinates of a space's nodes. The `others` are the spaces of known functions, which move with it."""

    def __init__(self, space: Space, *others: Space) -> None:
        self._spaces, self._device = (space, *others), space.device
        self._handle = space._handle, [other._handle for other in others]
        self.shape = (space.mesh.node_count, space.mesh.dimension)

    def set(self, values: Any) -> None:
        """Moves the nodes. Fields keep their unknowns."""
        for space in self._spaces:
            space._nodes_revision = next(revisions)
        super().set(values)


def write_vtu(
    path: Path, function: Function, *others: Function, cell_data: Mapping[str, ArrayLike] | None = None
) -> None:
    """Writes functions on one mesh, and arrays with a row for each cell, for ParaView.

    A complex function gives its two parts, its amplitude and its phase.
    """
    arrays = {name: _host.reals(values) for name, values in (cell_data or {}).items()}
    data = [(name, math.prod(array.shape[1:]), array.reshape(-1)) for name, array in arrays.items()]
    shown = [own._whole() if isinstance(own, ComplexFunction) else (own._handle, None) for own in (function, *others)]
    function.field.space._handle.write_vtu(path, shown, data)
