"""Mistakes give exceptions that name their cause, and long work lets Python go on."""

import gc
import math
import signal
import subprocess
import sys
import threading
import time
import weakref
from collections.abc import Callable
from typing import Any

import numpy as np
import pytest
from problems import cold, mass, poisson, scalar_field

import bainite as bn
from bainite import model as md

U = scalar_field()
SPACE, MESH = U.space, U.space.mesh
V = bn.Space(MESH, v=bn.Lagrange(1, vector=True))["v"]
NOTHING: Any = lambda p: None
BROKEN = bn.kernels.NeoHookean(V, NOTHING, 0.3)
STEEL = [md.Section(md.Material(young=1, poisson=0.3))]


def assemble(kernel: Callable[[bn.Point], Any]) -> None:
    bn.Assembler(bn.Form(SPACE).on_cells(kernel)).system()


def run(*steps: Any) -> None:
    md.Model(bn.Mesh.grid("hex", 1), sections=STEEL, steps=steps).run()


MISTAKES: list[tuple[str, Callable[[], object]]] = [
    (r"bainite\.math\.where", lambda: assemble(lambda p: 1 if p.position[0] > 0 else 2)),
    ("not those of `math`", lambda: assemble(lambda p: math.sin(p.position[0]))),
    ("multiply tensors with `@`", lambda: assemble(lambda p: p.unknown(U).grad * p.test(U).grad)),
    ("returns nothing", lambda: assemble(lambda p: None)),
    (r"returns the shape \(3,\)", lambda: assemble(lambda p: p.test(U).grad)),
    (r"p\.get\(input\)", lambda: assemble(lambda p: p.test(U).value * bn.Parameter(1))),  # type: ignore[arg-type]
    (r"test_habits.py:\d+.*normal exists on facets", lambda: assemble(lambda p: p.normal[0] * p.test(U).value)),
    ("Poisson", lambda: bn.solve(bn.Form(V.space).on_cells(bn.kernels.LinearElasticity(V, 1, 0.7)))),
    ("returns nothing", lambda: bn.Form(V.space).on_cells(bn.kernels.NeoHookean(V, NOTHING, 0.3))),
    ("returns nothing", lambda: bn.Form(V.space).on_cells(lambda p: BROKEN(p) + SPACE.zeros().numpy().size)),
    (r"reads an input with `p\.get`", lambda: assemble(lambda p: bn.CellData(SPACE, 1).values.numpy()[0])),
    ("another space", lambda: assemble(lambda p: p.test(scalar_field()).value)),
    ("1 unknowns have 2 residuals", lambda: assemble(lambda p: bn.math.find_root(lambda x: [x, x], [1])[0])),
    ("no field 'v', only 'u'", lambda: SPACE["v"]),
    ('"lift"', lambda: cold(U).fix(U, "lift")),
    ("`value=`", lambda: cold(U).fix(U, 1.0)),  # type: ignore[arg-type]
    (r"shape \(9,\), not \(3, 3\)", lambda: bn.CellData(SPACE, 1).set(np.ones((3, 3)))),
    ("complex128", lambda: bn.Vector(np.ones(2, complex))),
    ("outside", lambda: bn.Function(U)([2, 0])),
    ("whole numbers from 0", lambda: bn.Mesh([[0], [1]], {"line2": [[0, -1]]})),
    ("node 7", lambda: bn.Mesh([[0], [1]], {"line2": [[0, 7]]})),
    ("no boundary facet", lambda: MESH.with_boundary_set("far", lambda x: x[0] > 2)),
    ("32-bit|too large|memory", lambda: bn.Mesh.grid("hex", 10**6)),
    ("32-bit|too large|memory", lambda: bn.PointData(SPACE, degree=2, components=2**62)),
    ("order", lambda: bn.Space(MESH, u=bn.Lagrange(10**9))),
    ("pixels", lambda: bn.Function(U).plot(size=(10**6, 10**6))),
    ("missing.msh", lambda: bn.Mesh.read("missing.msh")),
    ("abacus", lambda: bn.Device("abacus")),
    ("call `solve` first", lambda: (problem := bn.Problem(mass(U))).value(problem.unknowns)),
    ("method of this problem", lambda: bn.Problem(mass(U)).value(bn.Problem(mass(U)).unknowns)),
    ("in use", lambda: (problem := bn.Problem(mass(U))).solve(lambda step, solution: problem.solve())),
    ("singular|held|fix", lambda: bn.solve(poisson(U))),
    ("no node 99", lambda: run(md.Static([md.Force([99], 0, 1)]))),
    ("increment", lambda: run(md.Static(increments=0))),
]


@pytest.mark.parametrize(("message", "mistake"), MISTAKES)
def test_a_mistake_names_its_cause(message: str, mistake: Callable[[], object]) -> None:
    with pytest.raises((bn.Error, TypeError, ValueError), match=message):
        mistake()


@pytest.mark.parametrize("wrong", [0.7, -1.5, math.nan])
def test_data_that_is_set_later_is_checked_where_it_is_used(device: str, wrong: float) -> None:
    mesh = bn.Mesh.grid("quad", (3, 1)).with_cell_set("used", lambda x: x[0] < 0.6)
    v = bn.Space(mesh, device, v=bn.Lagrange(1, vector=True))["v"]
    ratio = bn.CellData(v.space, 0.3)
    assembler = bn.Assembler(bn.Form(v.space).on_cells(bn.kernels.LinearElasticity(v, 1, ratio), "used"))
    ratio.set([0.1, 0.2, wrong])
    assembler.system()
    ratio.set([0.1, wrong, 0.2])
    with pytest.raises(bn.Error, match=r"Poisson.* in cell 1"):
        assembler.system()


def test_a_failed_solve_names_the_input_that_is_not_finite(device: str) -> None:
    u = scalar_field("line", 4, device=device)
    conductivity = bn.CellData(u.space, 1.0)
    form = bn.Form(u.space).on_cells(lambda p: p.get(conductivity) * p.unknown(u).grad @ p.test(u).grad)
    ends = bn.Constraints(u.space).fix(u, "left").fix(u, "right", 1.0)
    problem, assembler = bn.Problem(form, ends, controls=[conductivity]), bn.Assembler(form, ends)
    conductivity.set([1, 1, math.nan, 1])
    for solve in (problem.solve, assembler.solve):
        with pytest.raises(bn.Error, match=r"CellData.* is not finite, first at \[2\]"):
            solve()


def test_a_solid_that_reads_its_owner_is_collected() -> None:
    class Owner:
        def __init__(self) -> None:
            self.young = 1.0
            self.solid = bn.kernels.LinearElasticity(V, lambda p: self.young, 0.3)

    is_alive = weakref.ref(Owner())
    gc.collect()
    assert is_alive() is None


def test_a_fork_raises_and_does_not_hang() -> None:
    code = "import os, bainite as bn; bn.Mesh.grid('hex', 2); os.wait() if os.fork() else bn.Mesh.grid('hex', 2)"
    outcome = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, timeout=60, check=True)
    assert 'start method "spawn"' in outcome.stderr


def test_an_exception_in_a_kernel_keeps_its_line() -> None:
    def kernel(p: bn.Point) -> bn.Expr:
        raise KeyError("mine")

    with pytest.raises(KeyError, match="mine") as caught:
        bn.Form(SPACE).on_cells(kernel)
    assert caught.traceback[-1].name == "kernel"


def test_what_outlives_its_kernel_is_refused() -> None:
    kept: list[Any] = []

    def keep(p: bn.Point) -> bn.Expr:
        kept.extend([p, p.position[0]])
        return p.test(U).value

    bn.Form(SPACE).on_cells(keep)
    with pytest.raises(bn.Error, match="outside the call of its kernel"):
        kept[0].test(U).value + 1
    for stale in (kept[1], bn.math.sin(kept[1]) * 2):
        with pytest.raises(bn.Error, match="another kernel"):
            assemble(lambda p, stale=stale: stale * p.test(U).value)  # type: ignore[misc]


def test_another_thread_runs_during_a_solve_and_ctrl_c_ends_it() -> None:
    # Conjugate gradients need as many iterations as this has cells, which takes many minutes.
    u = scalar_field("line", 400_000)
    matrix, load = bn.Assembler(poisson(u), cold(u)).system()
    solver = bn.Solver("cg", preconditioner="jacobi", tolerance=1e-14, max_iterations=10**7)
    timer, start = threading.Timer(0.3, signal.raise_signal, [signal.SIGINT]), time.monotonic()
    # A shell starts its background jobs with this signal ignored.
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    with pytest.raises(KeyboardInterrupt):
        timer.start()
        solver.solve(matrix, load)
    signal.signal(signal.SIGINT, before)
    assert time.monotonic() - start < 20
