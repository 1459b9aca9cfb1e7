//! What a kernel sees of a field with any number of components.

use bainite_element::Mapping;
use bainite_error::error;
use bainite_kernel::{Expr, fail};
use bainite_space::{Components, Field, Function, Scalar};

use super::integrand::{Operand, Quantity, Role};
use super::{Jet, Point};

impl Point {
    /// Each component of a field of the solution.
    pub fn unknown_components(&self, field: Field<Components>) -> Vec<Jet<Scalar>> {
        self.components(Operand::new(Role::Unknown, self.spaces()[1], field.id()))
    }

    /// Each component of the test function of a field.
    pub fn test_components(&self, field: Field<Components>) -> Vec<Jet<Scalar>> {
        self.components(Operand::new(Role::Test, self.spaces()[0], field.id()))
    }

    /// Each component of a field with given values.
    pub fn known_components(&self, field: &Function<Components>) -> Vec<Jet<Scalar>> {
        self.components(self.known_operand(field))
    }

    fn components(&self, operand: Operand) -> Vec<Jet<Scalar>> {
        // After a fault the kernel still runs to its end, and must be able to index the list.
        let zeros = || vec![Jet::new(Mapping::Identity, 0, 0, |_| Expr::ZERO); operand.field.width()];
        let Some(get) = self.quantities(operand.clone()) else { return zeros() };
        if operand.info().has_vector_functions() {
            fail(error!(Unsupported, "the unknowns of {:?} are not components along the axes", operand.info().name));
            return zeros();
        }
        let component = |component| {
            Jet::new(Mapping::Identity, 1, self.dimension(), |quantity| match quantity {
                Quantity::Gradient { axis, .. } => get(Quantity::Gradient { component, axis }),
                _ => get(Quantity::Value(component)),
            })
        };
        (0..operand.field.width()).map(component).collect()
    }
}
