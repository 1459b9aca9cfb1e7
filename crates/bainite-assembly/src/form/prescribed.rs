//! Tracing a prescribed value, whose closure sees the point that a kernel does.

use bainite_element::Mapping;
use bainite_error::{Result, bail, ensure};
use bainite_kernel::Expr;
use bainite_space::{LocalField, Space, TracedPoint, TracedValue, ValueInput};

use super::integrand::{Integrand, Operand, Quantity, Source};
use super::{Form, Point, Region};

const READS: &str = "a prescribed value reads only the position, the time, parameters, and the values of known \
                     nodal fields";

impl TracedPoint for Point {
    fn trace(space: &Space, body: &dyn Fn(&Point) -> Vec<Expr>) -> Result<TracedValue> {
        let Integrand { operands, sources, stores, program, reads, limits, .. } =
            Integrand::trace(&Form::new(space), Region::Facets, body)?;
        ensure!(stores.is_empty() && limits.is_empty(), Unsupported, "{READS}, with `get` and `known`");
        // A jet declares its derivatives too, whether they are used or not.
        let input = |(source, is_used): (Source, bool)| {
            Ok(match source {
                _ if !is_used => ValueInput::Position(0),
                Source::Position(axis) => ValueInput::Position(axis),
                Source::Time => ValueInput::Time,
                Source::Parameter(parameter) => ValueInput::Parameter(parameter),
                Source::Field { operand, quantity: Quantity::Value(component) }
                    if let Operand { space, field, values: Some(values), revision, .. } = operands[operand].clone()
                        && operands[operand].mapping() == Mapping::Identity =>
                {
                    ValueInput::Known(LocalField { space, field, values, revision }, component)
                }
                _ => bail!(Unsupported, "{READS}"),
            })
        };
        let inputs = sources.into_iter().zip(program.used_inputs()).map(input).collect::<Result<_>>()?;
        Ok(TracedValue { program, inputs, reads })
    }
}
