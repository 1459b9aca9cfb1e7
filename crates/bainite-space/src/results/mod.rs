//! Between fields and their unknowns: interpolation, and values at nodes and points.

mod functions;
mod locator;
mod points;
mod sample;
mod unknowns;

pub(crate) use locator::Locator;
