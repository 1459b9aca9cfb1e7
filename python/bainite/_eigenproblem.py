"""Vibration and buckling, with the gradients of their eigenvalues."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar

import numpy as np

from . import _core, _host
from ._arrays import Vector
from ._form import Constraints, Form
from ._inputs import Function, Input, naming_nans, revisions
from ._problem import Differentiable, Output
from ._solve import Solution, Solver
from .errors import InvalidError


@dataclass(frozen=True)
class Preload:
    """A steady problem that is solved first. Its solution goes to a `function`, which an eigenproblem's forms read."""

    form: Form
    constraints: Constraints
    function: Function
    solver: Solver = field(default_factory=Solver)


class Eigenproblem(Differentiable):
    """The `count` lowest eigenvalues of K x = λ M x, for two symmetric forms, and their gradients."""

    _buckles: ClassVar[bool] = False

    def __init__(
        self,
        stiffness: Form,
        mass: Form,
        constraints: Constraints | None = None,
        *,
        count: int,
        controls: Sequence[Input] = (),
        tolerance: float | None = None,
        preload: Preload | None = None,
    ) -> None:
        inputs, first = stiffness._inputs | mass._inputs, None
        if preload:
            inputs = inputs | preload.form._inputs | preload.constraints._inputs
            first = preload.form._handle, preload.constraints._handle, preload.function._handle, preload.solver
        super().__init__(constraints or Constraints(stiffness.space), controls, inputs)
        forms = (stiffness._handle, mass._handle), self._buckles
        handles = self.constraints._handle, [control._control for control in self.controls]
        self._handle = _core.Eigenproblem(forms, *handles, count, tolerance, first)
        self._mass = mass
        self._values: _host.Reals | None = None
        #: The output that is the array of eigenvalues.
        self.eigenvalues = self._primary = Output((count,), self._identity)

    def solve(self) -> _host.Reals:
        """Solves with the present inputs, and gives the eigenvalues, from the smallest."""
        self._solved, self._values = next(revisions), None
        with naming_nans(self._inputs):
            self._values = np.array(self._handle.solve())
        return self._values.copy()

    def value(self, output: Output) -> _host.Reals:
        """The eigenvalues of the last solve."""
        self._ensure_own([output])
        if self._values is None:
            raise InvalidError("the problem has no solution yet; call `solve` first")
        return self._values.copy()

    def modes(self) -> list[Solution]:
        """The eigenvectors of the last solve."""
        count = len(self.value(self.eigenvalues))
        return [Solution(self._mass, vector) for vector in self._vectors(self._handle.vectors())[:count]]

    def gradient(self, mode: int) -> list[Vector]:
        """The gradient of one eigenvalue, which must not be repeated: a flat vector for each control."""
        return self.vjp({self.eigenvalues: np.eye(self.eigenvalues.shape[0])[mode]})

    def _vjp(self, weights: Sequence[tuple[Output, Any]]) -> list[Vector]:
        total = sum((_host.reals(weight) for _, weight in weights), np.zeros(self.eigenvalues.shape))
        return self._vectors(self._handle.vjp(total.tolist()))


class Buckling(Eigenproblem):
    """The `count` factors λ nearest zero that make K + λ K_g singular. The second form is the geometric stiffness K_g."""

    _buckles = True
