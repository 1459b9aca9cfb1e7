"""Times reading a million tetrahedra beside meshio, and then ten times as many.

Run it from the repository's root on Linux: pip install meshio && python benches/read_mesh.py
It prints one JSON line a format. `bainite_s` includes checking the mesh. `parse_s` does not, as meshio checks nothing.
"""

import argparse
import json
import multiprocessing
import os
import subprocess
import tempfile
import time
from itertools import permutations
from pathlib import Path
from typing import TextIO

import meshio
import numpy as np
from numpy.typing import NDArray

FORMATS = {"gmsh41": "msh", "gmsh22": "msh", "abaqus": "inp", "gmsh41-binary": "msh", "gmsh22-binary": "msh"}


def lattice(divisions: tuple[int, int, int]) -> tuple[NDArray[np.float64], NDArray[np.int64]]:
    """A box of cubes with perturbed nodes, six positively oriented tetrahedra to a cube."""
    counts = np.array(divisions) + 1
    nodes = np.indices(tuple(counts)).reshape(3, -1).T.astype(np.float64)
    nodes += np.random.default_rng(0).uniform(-0.15, 0.15, nodes.shape)
    strides = np.array([counts[1] * counts[2], counts[2], 1])
    pattern = []
    for axes in permutations(range(3)):
        path = np.cumsum([0, *strides[list(axes)]])
        pattern.append(path if np.linalg.det(np.eye(3)[list(axes)]) > 0 else path[[0, 2, 1, 3]])
    corners = np.indices(divisions).reshape(3, -1).T @ strides
    return nodes, (corners[:, None, None] + np.array(pattern)).reshape(-1, 4)


def write_rows(out: TextIO, line: str, rows: NDArray[np.float64] | NDArray[np.int64]) -> None:
    """Writes each row through the format `line`."""
    for start in range(0, len(rows), 100_000):
        chunk = rows[start : start + 100_000]
        out.write(line * len(chunk) % tuple(chunk.ravel().tolist()))


def write(path: Path, name: str, divisions: tuple[int, int, int]) -> None:
    """Writes the lattice, with all its cells in one group."""
    nodes, cells = lattice(divisions)
    if name.endswith("-binary"):
        ones = [np.ones(len(cells), dtype=np.int32)]
        version, groups = ("4.1", {}) if "41" in name else ("2.2", {"gmsh:physical": ones, "gmsh:geometrical": ones})
        meshio.gmsh.write(path, meshio.Mesh(nodes, [("tetra", cells)], cell_data=groups), version, binary=True)
        return
    n, m = len(nodes), len(cells)
    numbered = np.column_stack([np.arange(1, n + 1), nodes])
    elements = np.column_stack([np.arange(m), cells]) + 1
    with path.open("w") as out:
        if name == "abaqus":
            out.write("*Node\n")
            write_rows(out, "%d, %.16g, %.16g, %.16g\n", numbered)
            out.write("*Element, type=C3D4, elset=body\n")
            write_rows(out, "%d, %d, %d, %d, %d\n", elements)
        elif name == "gmsh22":
            out.write(f"$MeshFormat\n2.2 0 8\n$EndMeshFormat\n$Nodes\n{n}\n")
            write_rows(out, "%d %.16g %.16g %.16g\n", numbered)
            out.write(f"$EndNodes\n$Elements\n{m}\n")
            write_rows(out, "%d 4 2 1 1 %d %d %d %d\n", elements)
            out.write("$EndElements\n")
        else:
            out.write("$MeshFormat\n4.1 0 8\n$EndMeshFormat\n$Entities\n0 0 0 1\n1 0 0 0 1 1 1 1 1 0\n$EndEntities\n")
            out.write(f"$Nodes\n1 {n} 1 {n}\n3 1 0 {n}\n")
            write_rows(out, "%d\n", numbered[:, :1])
            write_rows(out, "%.16g %.16g %.16g\n", nodes)
            out.write(f"$EndNodes\n$Elements\n1 {m} 1 {m}\n3 1 4 {m}\n")
            write_rows(out, "%d %d %d %d %d\n", elements)
            out.write("$EndElements\n")


def run_bainite(program: str, path: Path, cells: int) -> tuple[float, int]:
    """The seconds of reading, and the peak bytes of the process."""
    with subprocess.Popen([program, path], stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True) as process:
        _, _, usage = os.wait4(process.pid, 0)
        output = process.communicate()[0]
    if f"({cells} tet4)" not in output:
        raise RuntimeError(output)
    return float(output.split()[0]), usage.ru_maxrss * 1024


def run_parser(program: str, path: Path, cells: int) -> float:
    """The seconds of reading, up to the checks."""
    done = subprocess.run([program, "--parse-only", path], capture_output=True, text=True, check=True)
    if done.stdout.split() != ["cells", str(cells)]:
        raise RuntimeError(done.stdout)
    return float(done.stderr)


def run_meshio(path: Path, name: str) -> float:
    """The seconds of reading."""
    start = time.perf_counter()
    meshio.read(path, "abaqus" if name == "abaqus" else "gmsh")
    return time.perf_counter() - start


def main() -> None:
    """Reports the best of several runs, with the files in the page cache."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--format", choices=FORMATS, action="append")
    parser.add_argument("--runs", type=int, default=5)
    options = parser.parse_args()
    build = ["cargo", "build", "-q", "--release", "-p", "bainite-io", "--example", "read_mesh", "--message-format=json"]
    artifacts = map(json.loads, subprocess.run(build, check=True, stdout=subprocess.PIPE).stdout.splitlines())
    program = next(artifact["executable"] for artifact in artifacts if artifact.get("executable"))
    # A child's peak memory starts from its parent's, so the large arrays live in a worker.
    with tempfile.TemporaryDirectory() as folder, multiprocessing.Pool(1) as worker:
        for name in options.format or FORMATS:
            small, large = (Path(folder, f"{size}.{FORMATS[name]}") for size in ("small", "large"))
            worker.apply(write, (small, name, (56, 55, 55)))
            worker.apply(write, (large, name, (560, 55, 55)))
            cells = 6 * 56 * 55 * 55
            runs = [
                (
                    worker.apply(run_meshio, (small, name)),
                    run_bainite(program, small, cells),
                    run_bainite(program, large, 10 * cells),
                    run_parser(program, small, cells),
                )
                for _ in range(options.runs)
            ]
            theirs, parsing = min(run[0] for run in runs), min(run[3] for run in runs)
            (seconds, peak), (large_seconds, large_peak) = min(run[1] for run in runs), min(run[2] for run in runs)
            figures = {
                "bainite_s": seconds,
                "parse_s": parsing,
                "meshio_s": theirs,
                "speedup": theirs / seconds,
                "parse_speedup": theirs / parsing,
                "peak_mb": peak / 1e6,
                "tenfold_bytes": large.stat().st_size / small.stat().st_size,
                "tenfold_time": large_seconds / seconds,
                "tenfold_memory": large_peak / peak,
            }
            rounded = {key: round(value, 3) for key, value in figures.items()}
            print(json.dumps({"format": name, "cells": cells, **rounded}), flush=True)


if __name__ == "__main__":
    main()
