"""Time the dg-maxwell case in plain PyTorch: matrix products and gathers, checked against the exact mode."""

import argparse
import itertools
import math
import time
from typing import Any

import numpy as np
import torch

ORDER = 4
KEEP = [0.0, -0.41789047449985195, -1.192151694642677, -1.6977846924715279, -1.5141834442571558]
WEIGHT = [0.14965902199922912, 0.37921031299962726, 0.8229550293869817, 0.6994504559491221, 0.15305724796815198]


def lattice(dimension: int) -> Any:
    """Equally spaced nodes times the order, which are also the monomials' exponents."""
    return np.array([p for p in itertools.product(range(ORDER + 1), repeat=dimension) if sum(p) <= ORDER])


def monomials(powers: Any, exponents: Any) -> Any:
    return np.prod((powers[:, None, :] / ORDER) ** np.maximum(exponents, 0)[None], axis=2)


def mass(dimension: int) -> Any:
    powers = lattice(dimension)
    moments = [
        [math.prod(map(math.factorial, a + b)) / math.factorial(sum(a + b) + dimension) for a in powers] for b in powers
    ]
    inverse = np.linalg.inv(monomials(powers, powers))
    return inverse.T @ np.array(moments) @ inverse


def reference() -> tuple[Any, Any, Any, Any]:
    """The nodes' barycentric coordinates times the order, the faces' nodes, the derivatives and the lift."""
    powers = lattice(3)
    inverse = np.linalg.inv(monomials(powers, powers))
    derivatives = [(monomials(powers, powers - np.eye(3, dtype=int)[k]) * powers[:, k]) @ inverse for k in range(3)]
    weights = np.column_stack([ORDER - powers.sum(axis=1), powers])
    ordered = np.lexsort(weights.T)
    faces = np.array([ordered[weights[ordered, f] == 0] for f in range(4)])
    lift = np.hstack([np.linalg.inv(mass(3))[:, face] @ mass(2) for face in faces])
    return weights, faces, np.vstack(derivatives), lift


def mesh(size: int) -> tuple[Any, Any]:
    """A cube of perturbed cubes, each of six tetrahedra whose vertices ascend."""
    points = np.indices((size + 1,) * 3).reshape(3, -1).T
    inner = ((points > 0) & (points < size)).all(axis=1, keepdims=True)
    moved = (points + inner * np.random.default_rng(1).uniform(-0.15, 0.15, points.shape)) / size
    paths = np.array([np.cumsum([0, *steps]) for steps in itertools.permutations([1, size + 1, (size + 1) ** 2])])
    return moved, (np.flatnonzero((points < size).all(axis=1))[:, None, None] + paths).reshape(-1, 4)


def neighbours(cells: Any) -> Any:
    """The face behind each face, or the face itself on the boundary. Ascending vertices make their nodes agree."""
    corners = np.stack([np.delete(cells, f, axis=1) for f in range(4)], axis=1).reshape(-1, 3)
    order = np.lexsort(corners.T)
    first = np.flatnonzero((corners[order[1:]] == corners[order[:-1]]).all(axis=1))
    behind = np.arange(len(corners))
    behind[order[first]], behind[order[first + 1]] = order[first + 1], order[first]
    return behind.reshape(-1, 4)


def mode(x: Any, t: float) -> Any:
    s, c, phase = torch.sin(math.pi * x), torch.cos(math.pi * x), math.pi * math.sqrt(3) * t
    e = torch.stack([c[0] * s[1] * s[2], 2 * s[0] * c[1] * s[2], -3 * s[0] * s[1] * c[2]])
    h = torch.stack([5 * s[0] * c[1] * c[2], -4 * c[0] * s[1] * c[2], -c[0] * c[1] * s[2]])
    return torch.cat([e * math.cos(phase), h * (math.sin(phase) / math.sqrt(3))])


def cross(a: Any, b: Any) -> Any:
    return torch.stack([a[i] * b[j] - a[j] * b[i] for i, j in [(1, 2), (2, 0), (0, 1)]])


def run(size: int, device: str, dtype: Any) -> float:
    """Billions of unknowns advanced one stage a second."""

    def real(array: Any) -> Any:
        return torch.tensor(np.ascontiguousarray(array), dtype=dtype, device=device)

    weights, faces, derivatives, lift = reference()
    points, cells = mesh(size)
    count, nodes, face_nodes = len(cells), len(weights), faces.shape[1]
    vertices, behind = points[cells], neighbours(cells)
    gradients = np.linalg.inv(vertices[:, 1:] - vertices[:, :1]).transpose(1, 2, 0)  # space, reference, cell
    outward = np.concatenate([gradients.sum(axis=1, keepdims=True), -gradients], axis=1).transpose(0, 2, 1)[..., None]
    length = np.linalg.norm(outward, axis=0)
    normal, scale, metric = real(outward / length), real(length / 2), real(gradients[..., None])
    own = torch.tensor(faces, device=device)
    other = torch.tensor((behind // 4)[..., None] * nodes + faces[behind % 4], device=device)
    sign = real(np.where(behind == np.arange(4 * count).reshape(-1, 4), -1.0, 1.0)[..., None])
    derivatives, lift = real(derivatives.reshape(3, nodes, nodes).transpose(0, 2, 1)), real(lift.T)
    x = real((weights / ORDER @ vertices).transpose(2, 0, 1))

    def rate(u: Any) -> Any:
        local = [u @ matrix for matrix in derivatives]

        def derivative(field: int, axis: int) -> Any:
            r, s, t = (metric[axis, k] * local[k][field] for k in range(3))
            return r + s + t

        def curl(first: int) -> Any:
            pairs = [(1, 2), (2, 0), (0, 1)]
            return torch.stack([derivative(first + j, i) - derivative(first + i, j) for i, j in pairs])

        inner, outer = u[:, :, own], u.reshape(6, -1)[:, other]
        electric = cross(normal, outer[3:] - inner[3:] - cross(normal, sign * outer[:3] - inner[:3]))
        flux = scale * torch.cat([electric, -cross(normal, electric)])
        return torch.cat([curl(3), -curl(0)]) + flux.reshape(6, count, 4 * face_nodes) @ lift

    start, step, steps = 0.1, 0.015 / size, 6
    u = mode(x, start)
    carry, times = torch.zeros_like(u), []
    for _ in range(steps):
        begun = time.perf_counter()
        for keep, weight in zip(KEEP, WEIGHT, strict=True):
            carry.mul_(keep).add_(rate(u), alpha=step)
            u.add_(carry, alpha=weight)
        u[0, 0, 0].item()  # Waits for the device.
        times.append(time.perf_counter() - begun)
    share = float((u - mode(x, start + steps * step)).norm() / (u - mode(x, start)).norm())
    if not share < 0.05:
        raise SystemExit(f"the error is {share} of the change")
    return float(5e-9 * u.numel() / sorted(times)[steps // 2])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--size", type=int, default=33, help="cubes a side")
    parser.add_argument("--device", default="cuda")
    options = parser.parse_args()
    for precision in (torch.float64, torch.float32):
        print(f"pytorch dg-maxwell {precision}: {run(options.size, options.device, precision):.3f} gdofs_per_s")
