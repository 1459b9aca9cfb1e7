"""Arrays, meshes and files that other libraries read and write."""

import gc
import subprocess
import sys
import weakref
from pathlib import Path
from typing import Any

import meshio
import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose, assert_array_equal
from problems import place, scalar_field

import bainite as bn


def test_dlpack_shares_memory_both_ways_and_frees_it() -> None:
    array = np.arange(6.0)
    is_alive, vector = weakref.ref(array), bn.Vector(array, "cpu")
    tensor = torch.from_dlpack(vector)
    assert tensor.data_ptr() == array.ctypes.data == np.from_dlpack(vector).ctypes.data
    assert np.from_dlpack(vector, copy=True).ctypes.data != array.ctypes.data
    vector.__dlpack__()
    del array, vector
    assert is_alive() is not None and tensor.tolist() == [0, 1, 2, 3, 4, 5]
    del tensor
    gc.collect()
    # Any call lets the extension module drop the references that it could not drop at once.
    bn.Parameter(0)
    assert is_alive() is None


def test_work_on_a_shared_tensor_keeps_its_order(device: str) -> None:
    data = bn.CellData(scalar_field("line", 2**18, device=device).space, 0.0)
    tensor = torch.zeros(2**18, dtype=torch.float64, device=place(device))
    vector = bn.Vector(tensor, device)
    for _ in range(200):
        tensor += 1
    data.set(vector)
    # wgpu has made a copy.
    assert set(data.values.numpy()) == {0 if device == "wgpu" else 200}
    with torch.cuda.stream(torch.cuda.Stream() if tensor.is_cuda else None):
        other = torch.zeros_like(tensor)
        for _ in range(200):
            other += 2
        data.set(other)
    assert set(data.values.numpy()) == {400}


def test_tensors_with_gradients_serve_as_numbers(device: str) -> None:
    tensor = torch.full((9,), 2.0, device=place(device), requires_grad=True)
    data = bn.CellData(scalar_field(device=device).space, tensor)  # type: ignore[arg-type, unused-ignore]
    data.set(3 * tensor.double())
    assert data.values.numpy().tolist() == [6] * 9
    data.set(tensor[0])
    assert data.values.numpy().tolist() == [2] * 9
    assert bn.Parameter(tensor[0]).value == 2  # type: ignore[arg-type, unused-ignore]


def test_arrays_that_cannot_be_shared_are_copied(device: str) -> None:
    base = np.arange(12.0)
    shared, frozen = bn.Vector(base, device), np.arange(3.0)
    frozen.flags.writeable = False
    unaligned = np.frombuffer(bytearray(25), np.float64, offset=1)
    arrays: list[Any] = [
        base,
        base[::2],
        base[::-1],
        base.reshape(3, 4).T,
        base.astype("f4"),
        base.astype(">f8"),
        frozen,
    ]
    for array in [*arrays, unaligned, np.arange(3), np.zeros(0), torch.ones(1).double().expand(4), [1, 2], shared]:
        assert_array_equal(bn.Vector(array, device).numpy(), np.ravel(array))


@pytest.mark.parametrize(
    ("cell", "order"), [("tri", 2), ("quad", 2), ("tet", 2), ("hex", 2), ("wedge", 1), ("pyramid", 1)]
)
def test_vtk_and_bainite_agree_on_the_order_of_nodes(cell: Any, order: int) -> None:
    mesh = bn.Mesh.grid(cell, 2, high=2).with_geometry_order(order)
    u = bn.Space(mesh, u=bn.Lagrange(order))["u"]
    function = bn.Function.interpolate(u, lambda x: x[0] * x[1] ** (order - 1))
    grid = bn.interop.to_pyvista(mesh, function, cell_data={"x": mesh.centres[:, 0]})
    assert_allclose(grid.compute_cell_sizes()["Volume" if mesh.dimension == 3 else "Area"].sum(), 2**mesh.dimension)
    assert_allclose(grid.cell_centers().points[:, 0], grid["x"], atol=0.1 if cell == "pyramid" else 1e-5)
    assert_allclose(grid["u"], grid.points[:, 0] * grid.points[:, 1] ** (order - 1), atol=1e-12)
    assert_array_equal(bn.interop.from_pyvista(grid).cells[0][1], mesh.cells[0][1])


def test_meshio_carries_sets() -> None:
    cells = [("line", [[0, 3]]), ("triangle", [[0, 1, 2], [0, 2, 3]])]
    sets = {"wall": [np.array([0]), np.array([], int)], "upper": [np.array([], int), np.array([1])]}
    theirs = meshio.Mesh([[0.0, 0], [2, 0], [2, 1], [0, 1]], cells, cell_sets=sets, point_sets={"tip": np.array([2])})
    mesh = bn.interop.from_meshio(theirs)
    assert (mesh.measure, sorted(mesh.sets)) == (2, [("tip", "nodes"), ("upper", "cells"), ("wall", "facets")])
    back = bn.interop.to_meshio(mesh)
    assert (back.point_sets["wall"].tolist(), back.cell_sets["upper"][0].tolist()) == ([0, 3], [1])


def test_a_gmsh_file_reads_as_in_meshio() -> None:
    path = Path(__file__).parents[2] / "crates/bainite/examples/meshes/link.msh"
    ours, theirs = bn.Mesh.read(path), bn.interop.from_meshio(meshio.read(path))
    assert_allclose(ours.nodes[ours.cells[0][1]], theirs.nodes[theirs.cells[0][1]])


def test_files_and_pictures_hold_the_function(tmp_path: Path) -> None:
    import pyvista

    u = scalar_field()
    function = bn.Function.from_nodes(u, u.space.mesh.nodes[:, 1])
    bn.write_vtu(tmp_path / "u.vtu", function, cell_data={"centre": u.space.mesh.centres})
    grid = pyvista.read(tmp_path / "u.vtu")
    assert_allclose(grid["u"], grid.points[:, 1])
    assert_allclose(grid["centre"][:, :2], grid.cell_centers().points[:, :2])
    assert function._repr_png_().startswith(b"\x89PNG")
    assert function.plot(size=(320, 240)).png[16:24] == (320).to_bytes(4) + (240).to_bytes(4)


def test_importing_bainite_needs_only_numpy() -> None:
    code = "import sys, bainite; assert not {'torch', 'jax', 'scipy', 'meshio', 'pyvista'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)


def test_jax_takes_and_gives_arrays_through_dlpack() -> None:
    import jax

    array = jax.numpy.arange(4, dtype="float32", device=jax.devices("cpu")[0])
    vector = bn.Vector(array, bn.Device("cpu", "f32"))
    assert np.from_dlpack(vector).ctypes.data == array.unsafe_buffer_pointer()
    assert jax.numpy.from_dlpack(vector).tolist() == [0, 1, 2, 3]
