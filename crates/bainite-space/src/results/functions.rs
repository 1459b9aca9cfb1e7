//! The basis functions at an arbitrary point.

use bainite_element::vector::{Triple, scale};
use bainite_error::{Result, bail};

use super::locate::Whereabouts;
use crate::field::FieldId;
use crate::geometry::Jacobian;
use crate::space::Space;

#[doc(hidden)]
impl Space {
    /// The local unknowns of a field on the cell that holds a point, each with the value of its basis function there.
    pub fn functions_at(&self, id: FieldId, point: Triple) -> Result<Vec<(u32, Vec<f64>)>> {
        let (field, locator) = (self.field(id)?, self.locator());
        let (user, reference) = match self.locate(&|cell| self.lives_on(id, cell), &[point])?[0] {
            Whereabouts::Outside => bail!(Invalid, "{point:?} is outside the cells of the field {:?}", field.name),
            Whereabouts::Elsewhere => return Ok(Vec::new()),
            Whereabouts::In(user, reference) => (user, reference),
        };
        let cells = self.local_cells(&[user], Some(id))?;
        let cell = cells.get(0);
        let Some(element) = cell.element else { return Ok(vec![(field.offset, vec![1.0])]) };
        let at = [cell.reference_point(locator.mesh.cell(user as usize).1, reference)];
        let (table, mut functions) = (element.tabulate(&at), Vec::new());
        let jacobian = Jacobian::new(&locator.mesh, cell.nodes, &cell.cell_type.geometry().tabulate(&at), 0);
        for (dof, &function) in cell.functions.iter().enumerate() {
            let value = scale(cell.sign(dof), jacobian.push(element.mapping(), table.vector(0, dof)));
            let of_component = |c: usize| match field.has_vector_functions() {
                true => value[..field.width].to_vec(),
                false => (0..field.width).map(|k| if k == c { value[0] } else { 0.0 }).collect(),
            };
            functions.extend((0..field.components as usize).map(|c| (field.unknown(function, c), of_component(c))));
        }
        Ok(functions)
    }
}
