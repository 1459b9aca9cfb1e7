//! Finding and opening a CPU or a GPU.

use std::fmt;
use std::str::FromStr;

pub use bainite_backend::{BackendKind, Counters, Device, DeviceReport, Phase, PhaseReport, Precision};
use bainite_error::{ensure, error};
pub use bainite_gpu::Card;

use crate::{Error, Result};

/// A backend, and perhaps one of its cards. It parses from and prints as `cuda` or `cuda:1`.
///
/// A [`BackendKind`] converts to one, and then means that backend's best card.
///
/// ```
/// use bainite::device::{BackendKind, DeviceId};
///
/// assert_eq!("cuda:1".parse::<DeviceId>()?, DeviceId::new(BackendKind::Cuda, 1));
/// assert_eq!("wgpu".parse::<DeviceId>()?, BackendKind::Wgpu.into());
/// # Ok::<(), bainite::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct DeviceId {
    /// The backend.
    pub kind: BackendKind,
    /// The card's position in [`list_cards`], from 0.
    pub card: Option<usize>,
}

impl DeviceId {
    /// The card at this position in [`list_cards`].
    pub fn new(kind: BackendKind, card: usize) -> DeviceId {
        DeviceId { kind, card: Some(card) }
    }
}

impl From<BackendKind> for DeviceId {
    fn from(kind: BackendKind) -> DeviceId {
        DeviceId { kind, card: None }
    }
}

impl FromStr for DeviceId {
    type Err = Error;

    fn from_str(name: &str) -> Result<DeviceId> {
        let Some((kind, card)) = name.split_once(':') else { return Ok(name.parse::<BackendKind>()?.into()) };
        let kind = kind.parse()?;
        let no_number = |_| error!(Invalid, "{card:?} is no card's number; they count from 0, as in cuda:1");
        Ok(DeviceId::new(kind, card.parse().map_err(no_number)?))
    }
}

impl fmt::Display for DeviceId {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self.card {
            Some(card) => f.pad(&format!("{}:{card}", self.kind)),
            None => self.kind.fmt(f),
        }
    }
}

/// The cards that a GPU backend finds, the best first. None is opened.
///
/// # Errors
/// If there is none. The message says whether the backend's feature, its driver or a card is missing.
pub fn list_cards(kind: BackendKind) -> Result<Vec<Card>> {
    #[cfg(feature = "cubecl")]
    if kind.is_cubecl() {
        return bainite_cubecl::cards(kind);
    }
    bainite_gpu::cards(kind)
}

/// Opens the best card that computes in `precision`, through the first of CUDA, ROCm and wgpu that has one, or else
/// the CPU. It never takes a GPU that software imitates. [`Device::kind`] says which it took.
///
/// The environment variable `BAINITE_DEVICE` overrides the choice with a [`DeviceId`] such as `cpu` or `cuda:1`,
/// which then opens as by [`open_device`].
///
/// # Errors
/// If the card that was found does not open, or `BAINITE_DEVICE` names no backend or one that does not open.
pub fn best_device(precision: Precision) -> Result<Device> {
    open_best(precision, &|id| open_device(id, precision))
}

/// Has `open` open what [`best_device`] chooses.
pub(crate) fn open_best(precision: Precision, open: &dyn Fn(DeviceId) -> Result<Device>) -> Result<Device> {
    if let Some(name) = std::env::var_os("BAINITE_DEVICE").filter(|name| !name.is_empty()) {
        let device = name.to_string_lossy().parse().and_then(open);
        return device.map_err(|cause| cause.context(format_args!("BAINITE_DEVICE is {name:?}")));
    }
    let has_card =
        |&kind: &BackendKind| list_cards(kind).is_ok_and(|cards| cards.iter().any(|card| serves(card, precision)));
    open(bainite_gpu::KINDS.into_iter().find(has_card).unwrap_or(BackendKind::Cpu).into())
}

/// Whether a card may be taken without being named.
pub(crate) fn serves(card: &Card, precision: Precision) -> bool {
    !card.is_software && (card.has_f64 || precision == Precision::F32)
}

/// Opens the CPU with all its cores, the best card of a GPU backend, or the card that a [`DeviceId`] names.
///
/// # Errors
/// If the backend's feature is off, or its driver, the card or the precision is missing. The message says which.
pub fn open_device(id: impl Into<DeviceId>, precision: Precision) -> Result<Device> {
    let DeviceId { kind, card } = id.into();
    if let Some(card) = card {
        ensure_listed(kind, card)?;
    }
    match kind {
        BackendKind::Cpu => bainite_cpu::open(precision, None),
        #[cfg(feature = "cubecl")]
        _ if kind.is_cubecl() => bainite_cubecl::open_card(kind, precision, card),
        _ => bainite_gpu::open_card(kind, precision, card),
    }
}

fn ensure_listed(kind: BackendKind, card: usize) -> Result<()> {
    let id = DeviceId::new(kind, card);
    ensure!(kind != BackendKind::Cpu, Invalid, "there is no {id}: `cpu` has all cores, and takes no number");
    let cards = list_cards(kind)?;
    let names: Vec<_> =
        cards.iter().enumerate().map(|(index, card)| format!("{kind}:{index} ({})", card.name)).collect();
    ensure!(card < cards.len(), Device, "there is no card {id}, only {}", names.join(", "));
    Ok(())
}

/// Opens the CPU with a number of threads. The results do not depend on that number.
///
/// # Errors
/// If `threads` is zero, or the threads cannot be started.
pub fn open_cpu(precision: Precision, threads: usize) -> Result<Device> {
    bainite_cpu::open(precision, Some(threads))
}
