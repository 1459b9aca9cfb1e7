"""Times the assembly of `heat-q2` from a kernel in Python, and prints the JSON line of `cargo xtask bench --json`."""

import argparse
import json
import math
import statistics
import time

import numpy as np

import bainite as bn


def perturbed_square(n: int) -> bn.Mesh:
    """The unit square, with each inner node moved by up to 15% of a cell."""
    grid = bn.Mesh.grid("quad", n)
    nodes = grid.nodes
    inner = ((nodes > 0) & (nodes < 1)).all(axis=1)
    nodes[inner] += np.random.default_rng(1).uniform(-0.15 / n, 0.15 / n, nodes[inner].shape)
    return grid.with_nodes(nodes)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device")
    parser.add_argument("--size", type=int, default=1000)
    options = parser.parse_args()
    device = bn.Device(options.device)
    u = bn.Space(perturbed_square(options.size), device, u=bn.Lagrange(2))["u"]
    conductivity, source = bn.Parameter(1), bn.Parameter(1)

    def heat(p: bn.Point) -> bn.Expr:
        return p.get(conductivity) * (p.unknown(u).grad @ p.test(u).grad) - p.get(source) * p.test(u).value

    assembler = bn.Assembler(bn.Form(u.space, degree=5).on_cells(heat))
    load = float(assembler.system(reuse=True)[1].numpy().sum())
    if not math.isclose(load, 1):
        raise SystemExit(f"the load on the unit square is {load}")

    def milliseconds() -> float:
        start = time.perf_counter()
        assembler.system(reuse=True)
        device.sync()
        return 1e3 * (time.perf_counter() - start)

    # A card that has been idle needs a moment of work to reach its full clock.
    waited = 0.0
    while waited < 200:
        waited += milliseconds()
    value = statistics.median(milliseconds() for _ in range(21))
    line = {"case": "heat-q2", "device": device.kind, "precision": "f64", "metric": "assemble_ms", "value": value}
    print(json.dumps(line))


if __name__ == "__main__":
    main()
