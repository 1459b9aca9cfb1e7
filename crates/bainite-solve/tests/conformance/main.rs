//! The solvers on every device, against known solutions and residuals that the host computes.

mod assembled;
mod automatic;
mod components;
mod contrast;
mod eigen;
mod extension;
mod krylov;
mod maxwell;
mod models;
mod nonlinear;
mod parts;
mod preconditioners;
mod problems;
mod ranks;
mod scaling;
