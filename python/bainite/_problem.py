"""Problems in steps, and their gradients."""

import math
import threading
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NoReturn, Self, TypedDict, Unpack

import numpy as np
from numpy.typing import ArrayLike

from . import _core, _host
from ._arrays import Vector
from ._form import Constraints, Form
from ._inputs import Function, Input, Nodes, PointData, naming_nans, revisions
from ._point import Kernel, Trace
from ._solve import Solution, Solver
from ._space import Field
from .errors import InvalidError, UnsupportedError


def _handle(of: Form | Function | None) -> Any:
    return None if of is None else of._handle


class Schedule(TypedDict, total=False):
    """What all kinds of `Steps` take."""

    #: The time before the first step; 0 by default.
    start: float
    #: The most states that are kept for a gradient, 16 by default. The others are solved for again.
    checkpoints: int


class Steps:
    """The steps of a `Problem`. Each of the `times` ends one, and history is committed there."""

    def __init__(
        self,
        handle: Any,
        times: _host.Reals,
        reads: Iterable[Form | Function | None],
        *,
        start: float = 0.0,
        checkpoints: int = 16,
    ) -> None:
        self._handle, self.times = handle.scheduled(start, checkpoints), times
        self._inputs = {one for own in reads if own for one in (own._inputs if isinstance(own, Form) else [own])}

    @classmethod
    def loading(cls, times: ArrayLike, *, guess: Function | None = None, **schedule: Unpack[Schedule]) -> Self:
        """An equilibrium at each time, which kernels and prescribed values take as the load factor.

        Newton's method starts from `guess`, or else as `solve` does.
        """
        times = _host.flat(times).copy()
        return cls(_core.Steps(times.tolist(), None, None, _handle(guess)), times, [], **schedule)

    @classmethod
    def theta(
        cls,
        mass: Form,
        times: ArrayLike,
        *,
        theta: float = 1.0,
        initial: Function | None = None,
        **schedule: Unpack[Schedule],
    ) -> Self:
        """M du/dt + R(u) = 0 by the θ method: backward Euler at 1, and Crank–Nicolson at ½."""
        times = _host.flat(times).copy()
        steps = _core.Steps(times.tolist(), mass._handle, float(theta), _handle(initial))
        return cls(steps, times, [mass, initial], **schedule)

    @classmethod
    def newmark(
        cls,
        mass: Form,
        times: ArrayLike,
        *,
        damping: Form | None = None,
        initial: Function | None = None,
        velocity: Function | None = None,
        beta: float = 0.25,
        gamma: float = 0.5,
        **schedule: Unpack[Schedule],
    ) -> Self:
        """M d²u/dt² + C du/dt + R(u) = 0 by Newmark's method, by default that of the average acceleration."""
        times = _host.flat(times).copy()
        steps = _core.Steps(times.tolist(), mass._handle, None, _handle(initial))
        steps = steps.with_motion((beta, gamma), _handle(damping), _handle(velocity))
        return cls(steps, times, [mass, damping, initial, velocity], **schedule)

    def __repr__(self) -> str:
        return f"<{len(self.times)} steps>"


class _Owner:
    """What a problem and its outputs share."""

    #: The steps whose unknowns a solve keeps.
    kept = 0


@dataclass(frozen=True, eq=False)
class Output:
    """A result of a problem that can be differentiated, at its last step."""

    shape: tuple[int, ...]
    _owner: _Owner = field(repr=False)
    #: `None` for the unknowns or the eigenvalues.
    _handle: Any = field(default=None, repr=False)
    _steps: int = field(default=0, repr=False)

    @property
    def at_each_step(self) -> "Output":
        """The output as an array over the steps. For the unknowns, each later solve keeps a row for each step."""
        if not self._steps:
            raise InvalidError("this output has no steps, or is an array over them already")
        if self._handle is None:
            self._owner.kept = self._steps
        return replace(self, shape=(self._steps, *self.shape), _steps=0)


@dataclass(frozen=True)
class Taylor:
    """The slope along a direction by the gradient and by differences, and the order of the remainders: 2 if right."""

    slope: float
    difference: float
    order: float


class Differentiable:
    """What `bainite.torch` and `bainite.jax` need of a problem."""

    #: The output that holds the unknowns or the eigenvalues.
    _primary: Output

    def __init__(self, constraints: Constraints, controls: Sequence[Input], inputs: Iterable[Input]) -> None:
        self.constraints, self.controls, self.space = constraints, tuple(controls), constraints.space
        self._inputs = {*inputs, *constraints._inputs}
        self._identity, self._lock, self._solved = _Owner(), threading.RLock(), 0

    def _stamp(self) -> tuple[int, int]:
        """The last change of the solution or a control, and that of any other input."""
        moves = any(isinstance(control, Nodes) for control in self.controls)
        others = [own._revision for own in self._inputs.difference(self.controls)]
        own = [self._solved, self.space._nodes_revision, *(control._revision for control in self.controls)]
        return max(own), max([0 if moves else self.space._nodes_revision, *others])

    def _ensure_own(self, outputs: Iterable[Output]) -> None:
        if any(not isinstance(output, Output) or output._owner is not self._identity for output in outputs):
            raise InvalidError("an output must come from a method of this problem")

    def _vectors(self, handles: list[Any]) -> list[Vector]:
        return [Vector._wrap(handle, self.space.device) for handle in handles]

    def solve(self) -> Any:
        """Solves with the present inputs."""
        raise NotImplementedError

    def value(self, output: Output) -> Any:
        """An output of the last solve."""
        raise NotImplementedError

    def _vjp(self, weights: Sequence[tuple[Output, Any]]) -> list[Vector]:
        raise NotImplementedError

    def vjp(self, weights: Mapping[Output, Any]) -> list[Vector]:
        """The gradient of any objective, from its derivatives by some outputs: a flat vector for each control."""
        self._ensure_own(weights)
        return self._vjp(list(weights.items()))

    def __reduce__(self) -> NoReturn:
        raise UnsupportedError("a problem cannot be copied or pickled; build it again, and save a module's `state_dict`")

    def __repr__(self) -> str:
        return f"<{type(self).__name__} on {self.space!r}, with the controls {list(self.controls)}>"


class Problem(Differentiable):
    """A form under constraints, steady or in steps, whose outputs can be differentiated by its `controls`.

    Name the outputs, `solve`, and take a `gradient`. Then `set` the controls and solve again, which compiles nothing.
    `nodal_forces` is a load by unknown, as a right-hand side is. `guess` starts Newton's method in a steady problem.
    """

    def __init__(
        self,
        form: Form,
        constraints: Constraints | None = None,
        *,
        controls: Sequence[Input] = (),
        steps: Steps | None = None,
        solver: Solver | None = None,
        nodal_forces: Function | None = None,
        guess: Function | None = None,
    ) -> None:
        if steps and guess:
            raise InvalidError("a problem in steps takes its start from them; give the `guess` to `Steps.loading`")
        self.form, self.steps = form, steps or Steps.loading([0.0], guess=guess)
        inputs = [*form._inputs, *self.steps._inputs, *([nodal_forces] if nodal_forces else [])]
        super().__init__(constraints or Constraints(form.space), controls, inputs)
        handles = form._handle, self.constraints._handle, [control._control for control in self.controls]
        self._handle = _core.Problem(*handles, self.steps._handle, solver or Solver(), _handle(nodal_forces))
        self._solution: Solution | None = None
        #: The output that is the vector of the last step's unknowns.
        self.unknowns = self._primary = Output((form.space.dofs,), self._identity, None, len(self.steps.times))

    def _output(self, handle: Any, inputs: Iterable[Input] = ()) -> Output:
        self._inputs.update(inputs)
        self._solved = next(revisions)
        return Output((), self._identity, handle, len(self.steps.times))

    def integral(self, form: Form) -> Output:
        """Adds an output: the value of a form without test functions."""
        return self._output(self._handle.integral(form._handle), form._inputs)

    def point_value(self, point: ArrayLike, expression: Kernel) -> Output:
        """Adds an output: a scalar at a point, which goes with its cell if the nodes move."""
        trace = Trace(expression)
        return self._output(self._handle.point_value(_host.point(point), trace.argument), trace.inputs)

    def reaction(self, field: Field, where: str, component: int = 0) -> Output:
        """Adds an output: one component of the force or flux with which a set's constraints hold a field."""
        return self._output(self._handle.reaction(field._handle, where, component))

    def solve(self, observer: Callable[[int, Solution], object] | None = None) -> Solution:
        """Solves all steps, and gives the last. The observer sees each step's number and solution.

        Point data has each step's history during that call. Afterwards it is as before the solve, until `commit`.
        """

        def observe(step: int, handle: Any) -> None:
            if observer:
                observer(step, Solution._solved(self.form, None, handle))

        self._solved, self._solution = next(revisions), None
        with naming_nans(self._inputs):
            last, report, kept = self._handle.solve(observer and observe, self._identity.kept)
        self._kept = Vector._wrap(kept, self.space.device)
        # Without constraints it refuses reactions, which would miss the nodal forces and the history.
        self._solution = Solution._solved(self.form, None, last, report)
        return self._solution

    def _last(self) -> Solution:
        if self._solution is None:
            raise InvalidError("the problem has no solution yet; call `solve` first")
        return self._solution

    def value(self, output: Output) -> Any:
        """An output of the last solve: a float, an array over the steps, or a flat `Vector` of unknowns."""
        self._ensure_own([output])
        solution = self._last()
        if len(output.shape) == 2:
            if not len(self._kept):
                raise InvalidError("the last solve has not kept its steps; name `at_each_step` before `solve`")
            return self._kept
        if output._handle is None:
            return solution.vector
        values = self._handle.values(output._handle)
        return np.array(values) if output.shape else values[-1]

    def gradient(self, output: Output) -> list[Vector]:
        """The gradient of a scalar output: a flat vector for each control."""
        self._ensure_own([output])
        if output.shape:
            raise InvalidError("only a scalar has a gradient; `vjp` takes the weights of an array")
        return self.vjp({output: 1.0})

    def _vjp(self, weights: Sequence[tuple[Output, Any]]) -> list[Vector]:
        self._last()
        scalars, solutions, last = [], [], len(self.steps.times) - 1
        for output, weight in weights:
            if output._handle is None:
                vector = Vector(weight, self.space.device)
                if len(vector) != math.prod(output.shape):
                    raise InvalidError(f"an output of the shape {output.shape} has {len(vector)} weights")
                solutions.append((0 if len(output.shape) == 2 else last, vector._handle))
            else:
                by_step = _host.flat(np.broadcast_to(_host.reals(weight), output.shape)).tolist()
                scalars.append((output._handle, by_step if output.shape else [0.0] * last + by_step))
        return self._vectors(self._handle.vjp(scalars, solutions))

    def commit(self) -> None:
        """Gives the point data the history of the last step. Later solves start from that."""
        self._handle.commit()
        for data in self._inputs:
            if isinstance(data, PointData):
                data._revision = next(revisions)

    def taylor_test(self, output: Output, control: Input, direction: Any) -> Taylor:
        """Checks a gradient against solves along a direction, which should be about a hundredth of the control."""
        if control not in self.controls:
            raise InvalidError(f"{control!r} is no control of the problem")

        def objective() -> Any:
            self.solve()
            return self.value(output)

        objective()
        gradient = self.gradient(output)[self.controls.index(control)]
        along = control._fitted(direction, self.space.device)
        return Taylor(*control._control.taylor_test(along._handle, gradient._handle, objective))
