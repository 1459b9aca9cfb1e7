//! The positions of the nodes on the device.

use bainite_backend::{Precision, Reals};
use bainite_error::Result;
use bainite_mesh::Mesh;
use rayon::prelude::*;

use crate::device_mesh::DeviceMesh;

/// The coordinates of the nodes that cells use, node after node, in the order of their ranks.
#[derive(Clone, Debug)]
pub struct Coordinates {
    /// The number of coordinates of a node.
    pub dimension: usize,
    /// The coordinates, rounded to the device's precision.
    pub high: Reals,
    /// In single precision, what rounding took away. Differences of both parts stay exact far from the origin.
    pub low: Option<Reals>,
}

impl Coordinates {
    pub(crate) fn new(device_mesh: &DeviceMesh, mesh: &Mesh) -> Result<Coordinates> {
        let dimension = mesh.space_dimension();
        let allocate = || device_mesh.device.allocate(device_mesh.node_count() * dimension);
        let low = (device_mesh.device.precision() == Precision::F32).then(allocate).transpose()?;
        let coordinates = Coordinates { dimension, high: allocate()?, low };
        coordinates.write(device_mesh, mesh)?;
        Ok(coordinates)
    }

    /// Overwrites them with the nodes of a mesh.
    pub(crate) fn write(&self, device_mesh: &DeviceMesh, mesh: &Mesh) -> Result<()> {
        let (device, dimension) = (&device_mesh.device, self.dimension as u32);
        let exact = mesh.nodes().as_flattened();
        let given: Reals = device.allocate(exact.len())?;
        let place = |part: &[f64], target: &Reals| {
            given.write(0, part)?;
            device.for_each("place_coordinates", target.len(), |i| {
                target.store(i, given.load(device_mesh.user_nodes.load(i / dimension) * 3 + i % dimension));
            })
        };
        place(exact, &self.high)?;
        if let Some(low) = &self.low {
            let rest: Vec<f64> = exact.par_iter().with_min_len(1 << 14).map(|&x| x - f64::from(x as f32)).collect();
            place(&rest, low)?;
        }
        Ok(())
    }
}
