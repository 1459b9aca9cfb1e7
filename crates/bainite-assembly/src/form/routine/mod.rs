//! Element routines: kernels that loop over the points and shape functions of a cell themselves.

pub(crate) mod traced;
pub(crate) mod values;

use bainite_error::{Result, ensure, error};
use bainite_kernel::{Expr, fail};

use crate::form::{Domain, Form, Point, Region, Rule, short_name};
use traced::TracedRoutine;
use values::CellValues;

/// The physics of a whole cell, for what no pointwise [`Kernel`](crate::Kernel) can say: B-bar, beams, condensation. A
/// closure `|cell: &CellValues, system: &mut ElementSystem| ...` is a routine too.
///
/// It is called once for each type of cell, and its loops are unrolled and compiled for the device. That suits small
/// elements: it may use 64 unknowns of a cell and 200,000 operations.
pub trait ElementRoutine {
    /// Adds the cell's terms to `system`.
    fn evaluate(&self, cell: &CellValues, system: &mut ElementSystem);

    /// What messages call the routine.
    fn name(&self) -> &str {
        short_name(std::any::type_name::<Self>())
    }
}

impl<F: Fn(&CellValues, &mut ElementSystem)> ElementRoutine for F {
    fn evaluate(&self, cell: &CellValues, system: &mut ElementSystem) {
        self(cell, system);
    }
}

/// What an [`ElementRoutine`] fills, by the cell's unknowns u. The cell's residual is `residual + stiffness u − load`.
///
/// A linear problem gives a stiffness and a load. Any problem may give a residual, which the library differentiates.
#[derive(derive_more::Debug)]
#[debug("ElementSystem {{ .. }}")]
pub struct ElementSystem {
    len: usize,
    /// Less the load.
    pub(crate) source: Vec<Expr>,
    pub(crate) residual: Vec<Expr>,
    /// By row, where a row without entries is empty.
    pub(crate) stiffness: Vec<Vec<Expr>>,
    pub(crate) tangent: Vec<Vec<Expr>>,
}

fn add_entry(row: &mut Vec<Expr>, len: usize, j: usize, value: Expr) {
    row.resize(len, Expr::ZERO);
    row[j] += value;
}

impl ElementSystem {
    pub(crate) fn new(len: usize) -> ElementSystem {
        let (vector, matrix) = (vec![Expr::ZERO; len], vec![Vec::new(); len]);
        ElementSystem { len, source: vector.clone(), residual: vector, stiffness: matrix.clone(), tangent: matrix }
    }

    fn has(&self, index: usize) -> bool {
        if index >= self.len {
            fail(error!(Kernel, "the cell has {} unknowns, and none numbered {index}", self.len));
        }
        index < self.len
    }

    /// Adds to the element matrix, in row `i` and column `j`.
    pub fn add_stiffness(&mut self, i: usize, j: usize, value: impl Into<Expr>) {
        if self.has(i.max(j)) {
            add_entry(&mut self.stiffness[i], self.len, j, value.into());
        }
    }

    /// Adds to the right-hand side.
    pub fn add_load(&mut self, i: usize, value: impl Into<Expr>) {
        if self.has(i) {
            self.source[i] -= value.into();
        }
    }

    /// Adds to the residual.
    pub fn add_residual(&mut self, i: usize, value: impl Into<Expr>) {
        if self.has(i) {
            self.residual[i] += value.into();
        }
    }

    /// Adds to a tangent of your own, which replaces the derivative of all that
    /// [`add_residual`](ElementSystem::add_residual) was given. The form then counts as nonlinear.
    pub fn add_tangent(&mut self, i: usize, j: usize, value: impl Into<Expr>) {
        if self.has(i.max(j)) {
            add_entry(&mut self.tangent[i], self.len, j, value.into());
        }
    }
}

impl CellValues {
    /// A quadrature point, for parameters, time, data, known fields and [`store`](Point::store). The solution comes
    /// from [`unknown`](CellValues::unknown).
    ///
    /// # Panics
    /// If `q` is not one of [`points`](CellValues::points).
    pub fn point(&self, q: usize) -> &Point {
        &self.traced_points[q]
    }
}

impl Form {
    /// Adds an element routine on cells. It is called now, so the domain, or the form so far, names its quadrature.
    /// Without one, the highest order of the space's fields decides.
    ///
    /// The weights of its points include the form's thickness or 2πr.
    #[must_use]
    pub fn with_routine(mut self, domain: Domain, routine: impl ElementRoutine) -> Form {
        self.push_routine(domain, &routine);
        self
    }

    fn push_routine(&mut self, mut domain: Domain, routine: &dyn ElementRoutine) {
        let curved = self.test_space.groups().iter().map(|group| group.cell_type).max_by_key(|cell| cell.order());
        let usual = curved.map(|cell| Rule::for_all_fields(&self.test_space, cell, self.measure.is_axisymmetric()));
        self.is_rule_used |= domain.rule.is_none();
        let rule = domain.rule.take().or(self.rule.clone()).or(usual).unwrap_or(Rule::Degree(2));
        let traced = self.admit_routine(&domain).and_then(|()| TracedRoutine::trace(self, &rule, routine));
        self.push_traced(domain.with_rule(rule), routine.name(), traced);
    }

    fn admit_routine(&self, domain: &Domain) -> Result<()> {
        ensure!(domain.region == Region::Cells, Unsupported, "an element routine runs on cells, and not on facets");
        ensure!(self.is_on_one_space(), Unsupported, "an element routine needs a form on one space");
        Ok(())
    }
}
