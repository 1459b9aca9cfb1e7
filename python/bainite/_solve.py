"""Assembly, solvers and solutions."""

from collections.abc import Callable, Iterator
from dataclasses import KW_ONLY, dataclass
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from . import _core, _host
from ._arrays import Matrix, Vector
from ._form import Constraints, Form
from ._inputs import ComplexFunction, Function, Parameter, PointData, naming_nans
from ._point import Kernel, Part, Trace
from ._space import ComplexField, Field
from .errors import InvalidError


@dataclass(frozen=True)
class Solver:
    """How equations are solved. "auto" chooses between multigrid and a factorisation.

    `tolerance` is the relative residual of linear solves, and of Newton's method unless that has its own.
    `preconditioner` and `max_iterations` are for the four Krylov methods.
    """

    method: Literal["auto", "cg", "minres", "bicgstab", "gmres", "cholesky", "ldlt", "lu"] = "auto"
    _: KW_ONLY
    preconditioner: Literal["jacobi", "multigrid"] | None = None
    tolerance: float | None = None
    max_iterations: int | None = None
    newton_tolerance: float | None = None
    max_newton_iterations: int | None = None

    def __post_init__(self) -> None:
        is_krylov = self.method in ("cg", "minres", "bicgstab", "gmres")
        if not is_krylov and (self.preconditioner, self.max_iterations) != (None, None):
            raise InvalidError(f"the method {self.method!r} takes neither `preconditioner` nor `max_iterations`")

    def solve(self, matrix: Matrix, load: Any) -> Vector:
        """Solves a linear system."""
        handle, _ = _core.Sweep(self).solve(matrix._handle, Vector(load, matrix.device)._handle)
        return Vector._wrap(handle, matrix.device)


@dataclass(frozen=True)
class Report:
    """How a solve went."""

    iterations: int
    residual: float
    summary: str


def _by_parts(kernel: Kernel, shape: tuple[int, ...] | None, evaluate: Callable[[Trace], Any]) -> Any:
    """Something linear in a kernel, which is complex if that is."""
    real = Trace(kernel, shape, part="real")
    value = evaluate(real)
    return value + 1j * evaluate(Trace(kernel, shape, part="imag")) if real.is_complex else value


class Solution:
    """The unknowns of a form's space, and what follows from them. `solution[field]` is one field, as a `Function`.

    Expressions read the inputs as they are when you ask, not as they were in the solve.
    """

    #: `None` if the values are your own.
    report: Report | None = None

    def __init__(
        self, form: Form, values: Any, *, constraints: Constraints | None = None, time: float | None = None
    ) -> None:
        self.form, self._constraints, device = form, constraints, form.space.device
        self._handle = _core.Results(form._handle, Vector(values, device)._handle, time)
        self.vector = Vector._wrap(self._handle.vector(), device)

    @classmethod
    def _solved(cls, form: Form, constraints: Constraints | None, handle: Any, report: Any = None) -> "Solution":
        solution = cls(form, Vector._wrap(handle, form.space.device), constraints=constraints)
        solution.report = report and Report(*report)
        return solution

    def _unknowns(self) -> Vector:
        return self.vector

    def __getitem__(self, field: Field | str) -> Function:
        return Function(self.form.space[field] if isinstance(field, str) else field, self.vector)

    def integrate(self, integrand: Form | Kernel, *, cells: str | None = None, facets: str | None = None) -> Any:
        """The value of a form without test functions, or of a kernel, real or complex, with the form's thickness.

        A kernel is integrated over all cells, over a set of `cells`, or over a set of `facets`.
        """
        if isinstance(integrand, Form) + (cells is not None) + (facets is not None) > 1:
            raise InvalidError("a kernel takes either `cells` or `facets`, and a form has its own domains")
        if isinstance(integrand, Form):
            return float(self._handle.integrate(integrand._handle))
        empty, region = self.form._emptied(), "cells" if facets is None else "boundary"
        return _by_parts(integrand, (), lambda trace: self.integrate(empty._on(region, trace, cells or facets, None)))

    def value_at(self, point: ArrayLike, expression: Kernel) -> Any:
        """A scalar, a vector or a matrix, such as a stress, at a point."""

        def evaluate(trace: Trace) -> Any:
            entries = np.ravel(self._handle.value_at(_host.point(point), trace.argument))
            shape = trace.shape or ()
            return entries[: 3 ** len(shape)].reshape(shape)[()]

        return _by_parts(expression, None, evaluate)

    def cell_averages(self, expression: Kernel) -> Any:
        """The mean of a scalar over each cell."""
        return _by_parts(expression, (), lambda trace: _host.from_bytes(self._handle.cell_averages(trace.argument)))

    def project(self, expression: Kernel, field: Field) -> Function:
        """The L² projection of an expression onto a field of any space on the mesh."""

        def onto(field: Field, part: Part | None) -> Function:
            trace = Trace(expression, (3,) if field.is_vector else (), part=part)
            handle = self._handle.project(field.space._handle, field._handle, trace.argument)
            return Function(field, Vector._wrap(handle, field.space.device))

        return ComplexFunction._of(field, onto) if isinstance(field, ComplexField) else onto(field, None)

    def reaction(self, field: Field, where: str) -> Any:
        """The force or flux with which the constraints on a set hold a field, by component."""
        if isinstance(field, ComplexField):
            return self.reaction(field.real, where) + 1j * self.reaction(field.imag, where)
        if self._constraints is None:
            raise InvalidError("this solution knows no constraints; that of a `Problem` has `problem.reaction`")
        assembler = Assembler(self.form, self._constraints)
        return np.array(assembler._handle.reaction(self.vector._handle, field._handle, where))

    def __repr__(self) -> str:
        return f"<Solution of {len(self.vector)} unknowns{f': {self.report.summary}' if self.report else ''}>"


class Assembler:
    """Turns a form into matrices and vectors, again and again. The constraints are part of both."""

    def __init__(self, form: Form, constraints: Constraints | None = None) -> None:
        self.form, self.constraints = form, constraints or Constraints(form.space)
        self._handle = _core.Assembler(form._handle, self.constraints._handle)
        self._reused: tuple[Any, ...] = ()

    def _wrap(self, matrix: Any, vector: Any) -> tuple[Matrix, Vector]:
        device = self.form.space.device
        return Matrix._wrap(matrix, device), Vector._wrap(vector, device)

    def set_time(self, time: float) -> None:
        """Sets what kernels and prescribed values read as the time."""
        self._handle.set_time(time)

    def system(self, *, reuse: bool = False) -> tuple[Matrix, Vector]:
        """The matrix and the right-hand side of a linear form. Their solution is all the unknowns.

        Calls with `reuse` write to the same memory, so each changes what the one before has returned.
        """
        if not reuse:
            return self._wrap(*self._handle.system())
        self._reused = self._handle.system_into(*self._reused) if self._reused else self._handle.system()
        return self._wrap(*self._reused)

    def linearise(self, u: Any) -> tuple[Matrix, Vector]:
        """The Jacobian and the residual at `u`."""
        return self._wrap(*self._handle.linearise(Vector(u, self.form.space.device)._handle))

    def solve(self, solver: Solver | None = None, guess: Any = None) -> Solution:
        """Solves with the present inputs. A nonlinear form takes Newton's method, from `guess`.

        By default each scalar field starts at the mean of its fixed values, and all else at zero.
        """
        start = None if guess is None else Vector(guess, self.form.space.device)._handle
        with naming_nans({*self.form._inputs, *self.constraints._inputs}):
            return Solution._solved(self.form, self.constraints, *self._handle.solve(solver or Solver(), start))

    def commit(self, solution: Solution) -> None:
        """Makes the history that kernels store at a solution the one that they read."""
        self._handle.commit(solution.vector._handle)
        for own in self.form._inputs:
            if isinstance(own, PointData):
                own._touch()

    def __repr__(self) -> str:
        return f"<Assembler of {self.form!r}>"


def solve(
    form: Form, constraints: Constraints | None = None, *, solver: Solver | None = None, guess: Any = None
) -> Solution:
    """Finds where a residual vanishes, at the time zero. A `Problem` has steps, history and gradients."""
    return Assembler(form, constraints).solve(solver, guess)


def frequency_sweep(
    form: Form,
    constraints: Constraints | None,
    frequency: Parameter,
    values: ArrayLike,
    *,
    solver: Solver | None = None,
) -> Iterator[Solution]:
    """Solves a linear form for each value of a parameter, as you iterate. The pattern is analysed only once."""
    assembler, shared = Assembler(form, constraints), _core.Sweep(solver or Solver())
    for value in _host.flat(values).tolist():
        frequency.set(value)
        matrix, load = assembler.system(reuse=True)
        yield Solution._solved(form, assembler.constraints, *shared.solve(matrix._handle, load._handle))
