//! The backend that runs on CubeCL's runtimes, and shares their devices and memory with the user's own kernels.
//!
//! This crate is internal to Bainite and may change in any release. Depend on `bainite` instead.

// Each runtime uses a part of the shared code.
#![cfg_attr(not(all(feature = "cuda", feature = "hip", feature = "wgpu")), allow(dead_code, unused))]

#[cfg(feature = "runtime")]
mod backend;
#[cfg(feature = "runtime")]
mod kernel;
#[cfg(feature = "runtime")]
mod memory;
#[cfg(feature = "runtime")]
mod replay;
#[cfg(feature = "runtime")]
mod runtimes;
#[cfg(feature = "runtime")]
mod server;
#[cfg(feature = "runtime")]
mod sharing;
#[cfg(feature = "runtime")]
mod transfer;

use bainite_backend::{BackendKind, Device, Precision};
use bainite_error::Result;
use bainite_gpu::{Card, left_out, unavailable};

#[cfg(feature = "runtime")]
use runtimes::Platform;
#[cfg(feature = "runtime")]
pub use sharing::{export, import, open_client};

/// The cards of one of CubeCL's backends, the best first.
///
/// # Errors
/// If there is none, with the reason.
pub fn cards(kind: BackendKind) -> Result<Vec<Card>> {
    match kind {
        #[cfg(feature = "cuda")]
        BackendKind::CubeclCuda => cubecl::cuda::CudaRuntime::cards(),
        #[cfg(feature = "hip")]
        BackendKind::CubeclHip => cubecl::hip::HipRuntime::cards(),
        #[cfg(feature = "wgpu")]
        BackendKind::CubeclWgpu => cubecl::wgpu::WgpuRuntime::cards(),
        _ => Err(left_out(kind)),
    }
    .map_err(unavailable(kind))
}

/// Opens a card by its position in [`cards`], or the best one that computes in `precision`.
///
/// # Errors
/// If there is none, with the reason.
pub fn open_card(kind: BackendKind, precision: Precision, index: Option<usize>) -> Result<Device> {
    match kind {
        #[cfg(feature = "cuda")]
        BackendKind::CubeclCuda => backend::open_card::<cubecl::cuda::CudaRuntime>(precision, index),
        #[cfg(feature = "hip")]
        BackendKind::CubeclHip => backend::open_card::<cubecl::hip::HipRuntime>(precision, index),
        #[cfg(feature = "wgpu")]
        BackendKind::CubeclWgpu => backend::open_card::<cubecl::wgpu::WgpuRuntime>(precision, index),
        _ => Err(left_out(kind)),
    }
    .map_err(unavailable(kind))
}
