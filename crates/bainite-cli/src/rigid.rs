//! Finding a rigid motion that the supports leave free.

use bainite::prelude::*;

use crate::invalid;
use crate::parts::Parts;

/// The slides along x, y and z, then the turns about those axes.
const MOTIONS: [&str; 6] =
    ["move along x", "move along y", "move along z", "turn about an axis", "turn about an axis", "turn about an axis"];

pub const IN_SPACE: &[usize] = &[0, 1, 2, 3, 4, 5];
pub const IN_PLANE: &[usize] = &[0, 1, 5];
pub const OF_REVOLUTION: &[usize] = &[1];

/// The first of `motions` that, together with earlier ones, moves none of the points along its `held` axis.
fn free_motion(held: &[([f64; 3], usize)], motions: &[usize]) -> Option<usize> {
    // Lengths are measured among the held points, so a small clamp holds a long beam.
    let origin = held.first().map_or([0.0; 3], |first| first.0);
    let offset = |point: [f64; 3]| [0, 1, 2].map(|axis| point[axis] - origin[axis]);
    let reach = held.iter().flat_map(|&(point, _)| offset(point)).fold(f64::MIN_POSITIVE, |most, x| most.max(x.abs()));
    let mut gram = [[0.0; 6]; 6];
    for &(point, axis) in held {
        let (arm, next, last) = (offset(point), (axis + 1) % 3, (axis + 2) % 3);
        let mut moved = [0.0; 6];
        (moved[axis], moved[3 + next], moved[3 + last]) = (1.0, arm[last] / reach, -arm[next] / reach);
        for (i, j) in (0..36).map(|k| (k / 6, k % 6)) {
            gram[i][j] += moved[i] * moved[j] / held.len() as f64;
        }
    }
    motions.iter().copied().find(|&k| {
        let pivot = gram[k];
        for (i, j) in (0..36).map(|k| (k / 6, k % 6)) {
            gram[i][j] -= pivot[i] * pivot[j] / pivot[k];
        }
        pivot[k] < 1e-13
    })
}

/// Fails if a part of the mesh can make one of the rigid `motions` with each of the `held` nodes still along its axis.
pub fn ensure_held(mesh: &Mesh, held: &[(u32, usize)], motions: &[usize]) -> Result<()> {
    let parts = Parts::new(mesh);
    let mut by_part = vec![Vec::new(); parts.count()];
    for &(node, axis) in held {
        parts.of(node).into_iter().for_each(|part| by_part[part].push((mesh.nodes()[node as usize], axis)));
    }
    for (part, held) in by_part.iter().enumerate() {
        let Some(motion) = free_motion(held, motions) else { continue };
        let body = if parts.count() == 1 { "the body".to_owned() } else { parts.describe(mesh, part) };
        let fault = if held.is_empty() { "has nothing fixed, and can" } else { "can still" };
        return Err(invalid(format_args!("{body} {fault} {}; hold it with --fix", MOTIONS[motion])));
    }
    Ok(())
}
