//! What one thread of a team does.

use bainite_backend::{Ints, Reals, uniform_size};
use bainite_kernel::{Bool, Expr, Int, Memory, barrier, group, thread, when};

use super::CellTeams;
use super::component::{FieldComponent, InputComponent, Line, to_points};
use crate::form::integrand::Source;
use crate::local::gather::At;
use crate::local::nodal::NodeArray;
use crate::local::pullback::{PointInput, PointProgram};

/// One thread, inside a trace.
pub(super) struct TeamThread<'a> {
    teams: &'a CellTeams<'a>,
    /// The cell among the group's, and its item. Spare teams repeat the last item.
    cell: Int,
    item: Int,
    /// Its indices along the axes that a contraction does not follow.
    across: [Int; 2],
    work: Memory<Expr>,
    nodes: Memory<Expr>,
}

impl<'a> TeamThread<'a> {
    pub fn new(teams: &'a CellTeams) -> TeamThread<'a> {
        let (cell, lane) = (thread() % teams.cells, thread() / teams.cells);
        let item = (group() * teams.cells + cell).min(uniform_size(teams.batch.len - 1));
        let across = if teams.axes == 3 { [lane % teams.side, lane / teams.side] } else { [lane, 0.into()] };
        let [work, nodes] =
            [teams.work_len(), teams.nodes_len()].map(|len| Memory::shared((len * teams.cells) as usize));
        TeamThread { teams, cell, item, across, work, nodes }
    }

    /// Whether it has a line in the contraction along `axis`, where the earlier axes are at the points.
    fn has_line(&self, axis: usize, functions: usize) -> Bool {
        let within = |k: usize| {
            let len = if k < axis { self.teams.points } else { functions } as u32;
            if len == self.teams.side { true.into() } else { self.across[k].lt(len) }
        };
        (0..self.teams.axes - 1).map(within).fold(true.into(), |all, each| all & each)
    }

    /// Where element `k` of its line along `axis` lies in one of the cell's arrays.
    fn address(&self, array: usize, axis: usize, k: usize) -> Int {
        let (teams, others) = (self.teams, (0..self.teams.axes).filter(|&other| other != axis));
        let line =
            others.zip(self.across).fold(self.cell, |at, (other, i)| at + i * (teams.stride(other) * teams.cells));
        line + (array as u32 * teams.stride(teams.axes) + k as u32 * teams.stride(axis)) * teams.cells
    }

    fn load(&self, array: usize, axis: usize, len: usize) -> Line {
        (0..len).map(|k| self.work.load(self.address(array, axis, k))).collect()
    }

    fn store(&self, array: usize, axis: usize, line: &Line) {
        line.iter().enumerate().for_each(|(k, &value)| self.work.store(self.address(array, axis, k), value));
    }

    /// Its lines along `axis` of each slot of an input, where the earlier axes are at the points.
    fn load_input(&self, index: usize, axis: usize) -> Vec<Line> {
        let (input, first) = (&self.teams.inputs[index], index * self.teams.axes);
        let len = input.component.functions();
        let line =
            |slot| if input.needs(slot, axis) { self.load(first + slot, axis, len) } else { vec![Expr::ZERO; len] };
        (0..=axis).map(line).collect()
    }

    fn store_output(&self, index: usize, axis: usize, lines: &[Line]) {
        let first = index * self.teams.output_arrays();
        lines.iter().enumerate().for_each(|(order_set, line)| self.store(first + order_set, axis, line));
    }

    /// Interpolates axis by axis, evaluates the kernel, and integrates in reverse order.
    pub fn compute(
        &self,
        sources: &[(Ints, usize)],
        geometry_table: &Reals,
        others: &[PointProgram; 2],
        results: &Reals,
    ) {
        let (CellTeams { system, inputs, outputs, points, .. }, last) = (self.teams, self.teams.axes - 1);
        self.stage_nodes();
        for axis in 0..last {
            self.interpolate(axis, sources);
            barrier();
        }
        when(self.has_line(last, *points), || {
            let at_points = |index: usize| to_points(inputs[index].component.tensor, &self.load_input(index, last));
            let fields: Vec<_> = (0..inputs.len()).map(at_points).collect();
            let coefficients = self.coefficients(&fields, &self.geometry(geometry_table), others);
            for (index, output) in outputs.iter().enumerate() {
                self.store_output(index, last, &output.integrate(last, &output.at_points(system, &coefficients)));
            }
        });
        for axis in (0..last).rev() {
            barrier();
            self.integrate(axis, results);
        }
    }

    /// The contraction that takes the inputs to the points along one axis.
    fn interpolate(&self, axis: usize, sources: &[(Ints, usize)]) {
        for (index, input @ InputComponent { component, .. }) in self.teams.inputs.iter().enumerate() {
            when(self.has_line(axis, component.functions()), || {
                let lines =
                    if axis == 0 { vec![self.fetch(component, &sources[index])] } else { self.load_input(index, axis) };
                let needed = to_points(component.tensor, &lines).into_iter().enumerate();
                for (slot, line) in needed.filter(|(slot, _)| input.needs(*slot, axis + 1)) {
                    self.store(index * self.teams.axes + slot, axis, &line);
                }
            });
        }
    }

    /// The contraction that integrates the outputs along one axis. The first axis comes last, and gives the results.
    fn integrate(&self, axis: usize, results: &Reals) {
        let (teams, threads) = (self.teams, self.teams.threads());
        let width: usize = teams.outputs.iter().map(|output| output.component.functions()).sum();
        let mut first = group() * (width as u32 * threads) + thread();
        for (index, output) in teams.outputs.iter().enumerate() {
            when(self.has_line(axis, output.component.functions()), || {
                let line = |order_set| self.load(index * teams.output_arrays() + order_set, axis, teams.points);
                let lines =
                    output.integrate(axis, &(0..output.order_sets(axis + 1).len()).map(line).collect::<Vec<_>>());
                match axis {
                    0 => (0_u32..).zip(&lines[0]).for_each(|(i, &value)| results.store(first + i * threads, value)),
                    _ => self.store_output(index, axis, &lines),
                }
            });
            first = first + output.component.functions() as u32 * threads;
        }
    }

    /// A component's coefficients on its line along the first axis.
    fn fetch(&self, component: &FieldComponent, (table, shift): &(Ints, usize)) -> Line {
        let (batch, threads, len) = (self.teams.batch, self.teams.threads(), component.functions() as u32);
        let values = batch.values(component.operand);
        let unknowns: Vec<Int> = (0..len).map(|i| table.load((group() * len + i) * threads + thread())).collect();
        unknowns.into_iter().map(|unknown| values.load(unknown + *shift as u32)).collect()
    }

    /// The high and the low part of one coordinate of a node of its cell.
    fn coordinate(&self, node: Int, axis: usize) -> [Expr; 2] {
        let (batch, group) = (self.teams.batch, self.teams.batch.group(0));
        let node = group.nodes.load(batch.cell(0, self.item) * group.cell_type.node_count() as u32 + node);
        [NodeArray::High, NodeArray::Low].map(|array| batch.load_at_node(array, node, axis))
    }

    /// Puts the nodes in shared memory, relative to the first, which keeps the digits of a cell far from the origin.
    fn stage_nodes(&self) {
        let (teams, dimension) = (self.teams, self.teams.batch.space.coordinates().dimension);
        let count = teams.nodes_len() / dimension as u32;
        for round in 0..count.div_ceil(teams.team()) {
            // Spare threads load too, so that no branch keeps these loads from overlapping with the later ones.
            let task = thread() / teams.cells + round * teams.team();
            let relative = |axis: usize| {
                let ([high, low], origin) =
                    (self.coordinate(task.min(count - 1), axis), self.coordinate(0.into(), axis));
                (high - origin[0]) + (low - origin[1])
            };
            let values: Vec<Expr> = (0..dimension).map(relative).collect();
            when(task.lt(count), || {
                (0_u32..)
                    .zip(values)
                    .for_each(|(axis, x)| self.nodes.store((task + axis * count) * teams.cells + self.cell, x));
            });
        }
    }

    /// By coordinate and slot: the position relative to the first node, and its derivatives, at the points of its line.
    fn geometry(&self, table: &Reals) -> Vec<Vec<Line>> {
        let Some(tensor) = self.teams.geometry else { return Vec::new() };
        let (side, count, points) = (tensor.factors[0].rows, tensor.indices.len(), self.teams.points);
        let weights = |factor: usize, point: Int| -> Line {
            (0..side).map(|i| table.load(point + ((factor * side + i) * points) as u32)).collect()
        };
        let weights: Vec<_> =
            self.across[..self.teams.axes - 1].iter().map(|&q| [weights(0, q), weights(1, q)]).collect();
        let contract = |weights: &Line, values: &Line| -> Line {
            values.chunks(side).map(|run| run.iter().zip(weights).map(|(&x, &weight)| weight * x).sum()).collect()
        };
        let coordinate = |axis: usize| {
            let mut slots = vec![vec![Expr::ZERO; count]];
            for (node, [i, j, k]) in tensor.indices.iter().enumerate().skip(1) {
                let at = self.cell + (axis * count + node) as u32 * self.teams.cells;
                slots[0][i + side * (j + side * k)] = self.nodes.load(at);
            }
            for [values, slopes] in &weights {
                slots = slots.iter().map(|slot| contract(values, slot)).chain([contract(slopes, &slots[0])]).collect();
            }
            to_points(tensor, &slots)
        };
        (0..self.teams.batch.space.coordinates().dimension).map(coordinate).collect()
    }

    /// The point program's outputs at each point of its line.
    fn coefficients(&self, fields: &[Vec<Line>], geometry: &[Vec<Line>], others: &[PointProgram; 2]) -> Vec<Vec<Expr>> {
        let CellTeams { batch, system, inputs, points, axes, .. } = self.teams;
        let (item, first) = (batch.item(self.item), self.across[0] + self.across[1] * *points as u32);
        let evaluate = |program: &PointProgram, point: Int| -> Vec<(PointInput, Expr)> {
            let values = program.outputs.expand(&item.evaluate(program, At::Point(point))[0]);
            program.inputs.iter().copied().zip(values).collect()
        };
        let (uniform, is_used) = (evaluate(&others[0], first), system.program.outputs.program.used_inputs());
        let at_point = |q: usize| {
            let varying = evaluate(&others[1], first + (q * points.pow(*axes as u32 - 1)) as u32);
            let value = |(input, is_used): (&PointInput, &bool)| {
                if let Some(known) = uniform.iter().chain(&varying).find(|known| known.0 == *input) {
                    return known.1;
                }
                match *input {
                    PointInput::Field(slot) if *is_used => {
                        let is_own = |input: &InputComponent| input.component.slot(slot.slot) == slot;
                        inputs.iter().position(is_own).map_or(Expr::ZERO, |index| fields[index][slot.slot][q])
                    }
                    PointInput::Tangent { column, axis, .. } if *is_used => geometry[axis][1 + column][q],
                    PointInput::Source(source) if *is_used => {
                        let Source::Position(axis) = batch.term.integrand.sources[source] else { return Expr::ZERO };
                        let [high, low] = self.coordinate(0.into(), axis);
                        high + (low + geometry[axis][0][q])
                    }
                    _ => Expr::ZERO,
                }
            };
            system.program.outputs.call(&system.program.inputs.iter().zip(&is_used).map(value).collect::<Vec<_>>())
        };
        (0..*points).map(at_point).collect()
    }
}
