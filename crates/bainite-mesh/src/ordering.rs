//! What a mesh shares with its clones and with the meshes that moving its nodes gives: their order, and its copies on
//! devices.

use std::any::Any;
use std::sync::{Arc, Mutex, PoisonError, Weak};

use bainite_error::Result;

use crate::mesh::Mesh;

#[derive(Clone, Default)]
pub(crate) struct Ordering {
    /// The mesh before its nodes first moved; `None` if they have not.
    unmoved: Option<Arc<Mesh>>,
    /// Weak, so that a mesh holds no device memory. Untyped, because this crate knows no device.
    device_copies: Arc<Mutex<Vec<Weak<dyn Any + Send + Sync>>>>,
}

impl Ordering {
    /// The ordering of a mesh that is `mesh` with other positions.
    pub fn after_moving(mesh: &Mesh) -> Ordering {
        let unmoved = mesh.ordering.unmoved.clone().unwrap_or_else(|| Arc::new(mesh.clone()));
        Ordering { unmoved: Some(unmoved), ..mesh.ordering.clone() }
    }
}

impl Mesh {
    /// The mesh before its nodes first moved, whose positions give the order; `None` if they have not moved.
    pub(crate) fn unmoved(&self) -> Option<&Mesh> {
        self.ordering.unmoved.as_deref()
    }
}

/// The copy of `mesh` on a device that `fits`. If none is in use, `make` builds it from the mesh before any move.
pub fn device_copy<T: Any + Send + Sync>(
    mesh: &Mesh,
    fits: impl Fn(&T) -> bool,
    make: impl FnOnce(&Mesh) -> Result<T>,
) -> Result<Arc<T>> {
    let lock = || mesh.ordering.device_copies.lock().unwrap_or_else(PoisonError::into_inner);
    let find = |copies: &[Weak<dyn Any + Send + Sync>]| {
        copies.iter().filter_map(|copy| copy.upgrade()?.downcast().ok()).find(|copy: &Arc<T>| fits(copy))
    };
    if let Some(copy) = find(&lock()) {
        return Ok(copy);
    }
    // Build without the lock: rayon may run another job on this thread that asks too. The first copy to finish wins.
    let made = Arc::new(make(mesh.unmoved().unwrap_or(mesh))?);
    let mut copies = lock();
    Ok(find(&copies).unwrap_or_else(|| {
        copies.retain(|copy| copy.strong_count() > 0);
        copies.push(Arc::<T>::downgrade(&made));
        made
    }))
}
