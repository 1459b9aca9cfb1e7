"""Checks that VTK opens every cell type that Bainite writes, and measures the same volume.

Run it from the repository's root: pip install vtk numpy && python benches/vtk_cells.py [BUILT_EXAMPLE]
"""

import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import numpy as np
from numpy.typing import NDArray
from vtkmodules.vtkCommonCore import reference
from vtkmodules.vtkFiltersVerdict import vtkCellSizeFilter
from vtkmodules.vtkIOXML import vtkXMLUnstructuredGridReader

Array = NDArray[np.float64]

# The number of faces and of edges tells the shapes apart.
TRIANGLE, TETRAHEDRON, WEDGE, PYRAMID = (0, 3), (4, 6), (5, 9), (5, 8)


def position(point: Array, is_curved: bool) -> Array:
    """The map in crates/bainite-io/examples/vtk_cells.rs."""
    x, y, z = point
    bend = 0.2 if is_curved else 0.0
    return np.array([2 * x + 0.3 * y + bend * x * x, 1.5 * y + 0.2 * z + bend * x * y, z + 0.1 * x])


def interpolate(cell: Any, parametric: Array) -> tuple[Array, Array]:
    """VTK's position, and its weight for each node, at a point of its parametric cell."""
    x, weights = [0.0] * 3, [0.0] * cell.GetNumberOfPoints()
    cell.EvaluateLocation(reference(0), list(parametric), x, weights)
    return np.array(x), np.array(weights)


def integrate(cell: Any) -> float:
    """The signed measure of the cell, from VTK's own shape functions."""
    dimension, shape = cell.GetCellDimension(), (cell.GetNumberOfFaces(), cell.GetNumberOfEdges())
    points, weights = np.polynomial.legendre.leggauss(7)
    total = 0.0
    for index in np.ndindex((7,) * dimension):
        at, weight = np.zeros(3), float(np.prod(weights[list(index)] / 2))
        at[:dimension] = (points[list(index)] + 1) / 2
        # A cube collapses onto a simplex, one axis after another.
        for axis in range(1, {TRIANGLE: 2, WEDGE: 2, TETRAHEDRON: 3}.get(shape, 0)):
            room = 1 - at[:axis].sum()
            at[axis] *= room
            weight *= room
        steps = 1e-5 * np.eye(3)[:dimension]
        tangents = np.array([interpolate(cell, at + h)[0] - interpolate(cell, at - h)[0] for h in steps]) / 2e-5
        gram = np.linalg.det(tangents @ tangents.T)
        total += weight * float(np.linalg.det(tangents) if dimension == 3 else np.sqrt(gram))
    return total


def check(path: Path) -> list[str]:
    """What is wrong with one file."""
    ElementTree.parse(path)
    reader, sizes = vtkXMLUnstructuredGridReader(), vtkCellSizeFilter()
    reader.SetFileName(str(path))
    sizes.SetInputConnection(reader.GetOutputPort())
    sizes.Update()
    grid = sizes.GetOutput()
    cell, data = grid.GetCell(0), grid.GetCellData()
    measure, is_curved = data.GetArray("measure").GetValue(0), bool(data.GetArray("curved").GetValue(0))
    faults = []
    if abs(integrate(cell) / measure - 1) > 1e-8:
        faults.append(f"VTK's shape functions give the measure {integrate(cell)}, not {measure}")
    # The filter cuts a cell into straight pieces, so it only approaches a curved one.
    size = data.GetArray(["Length", "Area", "Volume"][cell.GetCellDimension() - 1]).GetValue(0)
    if abs(size / measure - 1) > (2e-2 if is_curved else 1e-9):
        faults.append(f"vtkCellSizeFilter gives {size}, not {measure}")
    nodes = [cell.GetPointId(i) for i in range(cell.GetNumberOfPoints())]
    ours = np.asarray(grid.GetPointData().GetArray("reference <&\"é'>"))[nodes]
    for parametric in np.random.default_rng(0).uniform(0.05, 0.3, (5, 3)):
        parametric[cell.GetCellDimension() :] = 0
        x, weights = interpolate(cell, parametric)
        is_pyramid = (cell.GetNumberOfFaces(), cell.GetNumberOfEdges()) == PYRAMID
        # VTK's parametric pyramid is a collapsed cube. Its other cells are Bainite's reference cells.
        expected = position(weights @ ours if is_pyramid else parametric, is_curved)
        if np.abs(x - expected).max() > (1e-2 if is_pyramid and is_curved else 1e-9):
            faults.append(f"the point {parametric} lies at {x}, not {expected}")
    return faults


def main() -> int:
    """Writes the files and checks each."""
    with tempfile.TemporaryDirectory() as folder:
        example = sys.argv[1:] or ["cargo", "run", "-q", "-p", "bainite-io", "--example", "vtk_cells"]
        subprocess.run([*example, folder], check=True)
        listed = [Path(folder, step.attrib["file"]) for step in ElementTree.parse(f"{folder}/all.pvd").iter("DataSet")]
        paths = sorted({*Path(folder).glob("*.vtu"), *listed})
        faults = [f"{path.name}: {fault}" for path in paths for fault in check(path)]
    print(*faults, f"{len(paths)} files, {len(faults)} faults", sep="\n")
    return 1 if faults or not listed else 0


if __name__ == "__main__":
    sys.exit(main())
