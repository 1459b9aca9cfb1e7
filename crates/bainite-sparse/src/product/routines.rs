//! The product as routines for a GPU.

use bainite_backend::{Adjacency, Ints, Job, Reals, Slot, Uniform, uniform_size};
use bainite_error::Result;
use bainite_kernel::{Expr, Int, Memory, Var, barrier, for_range, for_step, group, thread, when, when_else};

use crate::Pattern;
use crate::transpose::Columns;

const GROUP: u32 = 128;
/// The entries of a line that one thread takes at most. Longer lines get a group each.
const MOST_PER_THREAD: u32 = 256;
/// The tallest block whose rows one team sums together.
const TALLEST: u32 = 8;

/// How the threads of a product share the lines.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ProductShape {
    /// A group reads its lines' entries as one stream, and then each thread sums one line in shared memory.
    Stream {
        /// The entries that a thread reads at a time.
        depth: u32,
    },
    /// A team of threads reads each line.
    Teams {
        /// The threads of a team, a power of two.
        lanes: u32,
        /// The entries of each row that a thread reads at a time.
        depth: u32,
    },
}

/// The compiled product of the matrices with one pattern.
pub(crate) struct Product {
    arguments: ProductArguments,
    short_lines: Job,
    long_lines: Option<Job>,
}

struct ProductArguments {
    values: Slot<Expr>,
    x: Slot<Expr>,
    y: Slot<Expr>,
    factors: [Uniform<Expr>; 2],
}

/// The rows or the columns of a pattern.
struct Lines<'a> {
    pattern: &'a Pattern,
    columns: Option<&'a Columns>,
    adjacency: &'a Adjacency,
    /// A block's size in the result and in the argument.
    height: u32,
    width: u32,
    arguments: &'a ProductArguments,
}

impl Product {
    pub fn new(pattern: &Pattern, by_columns: bool, shape: Option<ProductShape>) -> Result<Product> {
        let [values, x, y] = Default::default();
        let arguments = ProductArguments { values, x, y, factors: [Uniform::new(1.0), Uniform::new(0.0)] };
        let columns = if by_columns { Some(pattern.by_columns()?) } else { None };
        let adjacency = columns.map_or(pattern.adjacency(), |columns| &columns.rows);
        let [height, width] = [by_columns, !by_columns].map(|axis| pattern.blocks()[usize::from(axis)] as u32);
        let lines = Lines { pattern, columns, adjacency, height, width, arguments: &arguments };

        let shape = shape.unwrap_or_else(|| lines.shape());
        let lanes = if let ProductShape::Teams { lanes, .. } = shape { lanes } else { 1 };
        let limit = (lanes * MOST_PER_THREAD / width).max(1);
        let short_lines = match shape {
            ProductShape::Stream { depth } => lines.stream(depth, limit)?,
            ProductShape::Teams { lanes, depth } => lines.teams(lanes, depth, limit, None)?,
        };
        let mut long_lines = None;
        if adjacency.longest_row()? > limit as usize {
            let is_long = |line| adjacency.row_len(line).gt(uniform_size(limit as usize));
            let long = pattern.device().filter(adjacency.rows(), is_long)?;
            long_lines = Some(lines.teams(GROUP, 4, u32::MAX, Some(&long))?);
        }
        Ok(Product { arguments, short_lines, long_lines })
    }

    pub fn run(&self, values: &Reals, [alpha, beta]: [f64; 2], [x, y]: [&Reals; 2]) -> Result<()> {
        let own = &self.arguments;
        let run = |job: &Job, beta: f64| {
            let (x, y) = (own.x.bind(x), own.y.bind(y));
            job.run(&[own.values.bind(values), x, y, own.factors[0].bind(alpha), own.factors[1].bind(beta)])
        };
        // The first job treats long lines as empty, and the second adds their sums.
        run(&self.short_lines, beta)?;
        self.long_lines.as_ref().map_or(Ok(()), |job| run(job, 1.0))
    }
}

impl Lines<'_> {
    fn shape(&self) -> ProductShape {
        let lines = self.adjacency.rows().max(1);
        let mean = (self.adjacency.len() * self.width as usize).div_ceil(lines) as u32;
        // With few lines, only wide teams fill the device.
        let is_large = lines >= 1 << 16;
        if self.height * self.width == 1 && self.columns.is_none() && mean <= 32 && is_large {
            return ProductShape::Stream { depth: if mean <= 6 { 4 } else { 8 } };
        }
        // The rows of a block give a thread enough loads in flight, so wider teams, which read whole lines of memory, win.
        let (per_lane, depth) = match (is_large, self.height) {
            (true, 1) => (8, 4),
            (true, _) => (4, 1),
            (false, 1) => (2, 4),
            (false, _) => (2, 2),
        };
        ProductShape::Teams { lanes: (mean / per_lane).next_power_of_two().clamp(2, 64), depth }
    }

    /// Where a line starts, and its length unless that is over `limit`.
    fn short_range(&self, line: Int, limit: u32) -> (Int, Int) {
        let (start, end) = self.adjacency.range(line);
        (start, (end - start).le(uniform_size(limit as usize)).select_int(end - start, 0))
    }

    fn finish(&self, row: Int, sum: Expr) {
        let ([alpha, beta], y) = (self.arguments.factors.map(|factor| factor.get()), self.arguments.y);
        when_else(beta.equals(0.0), || y.store(row, alpha * sum), || y.store(row, alpha * sum + beta * y.load(row)));
    }

    fn stream(&self, depth: u32, limit: u32) -> Result<Job> {
        let (ProductArguments { values, x, .. }, Adjacency { starts, targets }) = (self.arguments, self.adjacency);
        let (rows, chunk) = (self.adjacency.rows(), GROUP * depth);
        self.pattern.device().job("multiply_stream", GROUP, rows.div_ceil(GROUP as usize), || {
            let (rows, row) = (uniform_size(rows), group() * GROUP + thread());
            let first = starts.load(group() * GROUP);
            let count = starts.load(group() * GROUP + (rows - group() * GROUP).min(GROUP)) - first;
            let (start, len) = self.short_range(row.min(rows - 1), limit);
            // Padding keeps rows of equal length off one bank.
            let (terms, padded) = (Memory::<Expr>::shared((chunk + chunk / 16) as usize), |k: Int| k + (k >> 4));
            let sum = Var::<Expr>::new(0.0);
            for_step(0, count, chunk, |done| {
                let own = (0..depth).map(|round| thread() + round * GROUP);
                let entries: Vec<Int> = own.clone().map(|k| first + (done + k).min(count - 1)).collect();
                let loaded: Vec<_> = entries.iter().map(|&entry| (targets.load(entry), values.load(entry))).collect();
                let products: Vec<Expr> = loaded.iter().map(|&(column, value)| value * x.load(column)).collect();
                own.zip(products).for_each(|(k, product)| terms.store(padded(k), product));
                barrier();
                let clip = |entry: Int| ((entry - first).max(done) - done).min(chunk);
                for_range(clip(start), clip(start + len), |k| sum.increase(terms.load(padded(k))));
                barrier();
            });
            when(row.lt(rows), || self.finish(row, sum.get()));
        })
    }

    /// Each team sums a slice of a line: all rows of its blocks, or one row if they are tall.
    fn teams(&self, lanes: u32, depth: u32, limit: u32, chosen: Option<&Ints>) -> Result<Job> {
        let rows = if self.height <= TALLEST { self.height } else { 1 };
        let (slices, teams) = (self.height / rows, GROUP / lanes);
        let count = chosen.map_or(self.adjacency.rows(), Ints::len) * slices as usize;
        let locate = |slice: Int| (chosen.map_or(slice / slices, |lines| lines.load(slice / slices)), slice % slices);
        self.pattern.device().job("multiply_teams", GROUP, count.div_ceil(teams as usize), || {
            let (team, lane, count) = (thread() / lanes, thread() % lanes, uniform_size(count));
            let (line, first_row) = locate((group() * teams + team).min(count - 1));
            let (start, len) = self.short_range(line, limit);
            let sums: Vec<Var<Expr>> = (0..rows).map(|_| Var::new(0.0)).collect();
            let end = len * self.width;
            for_step(lane, end, lanes * depth, |first| {
                for j in (0..depth).map(|round| first + round * lanes) {
                    let (x, entry) = self.term(start, len, j.min(end - 1));
                    let x = j.lt(end).select(x, 0.0);
                    for (a, sum) in (0..).zip(&sums) {
                        sum.increase(self.arguments.values.load(entry(first_row + a)) * x);
                    }
                }
            });
            let partial = Memory::<Expr>::shared((teams * rows * (lanes + 1)) as usize);
            (0..).zip(&sums).for_each(|(a, sum)| partial.store((team * rows + a) * (lanes + 1) + lane, sum.get()));
            barrier();
            for_step(thread(), (count - group() * teams).min(teams) * rows, GROUP, |own| {
                let (line, first_row) = locate(group() * teams + own / rows);
                let mut terms: Vec<Expr> = (0..lanes).map(|lane| partial.load(own * (lanes + 1) + lane)).collect();
                while terms.len() > 1 {
                    terms = terms.chunks(2).map(|pair| pair[0] + pair[1]).collect();
                }
                self.finish(line * self.height + first_row + own % rows, terms[0]);
            });
        })
    }

    /// The element of `x` at place `j` of a line, and where each row of the line has its entry there.
    fn term(&self, start: Int, len: Int, j: Int) -> (Expr, impl Fn(Int) -> Int) {
        let (block, b) = (start + j / self.width, j % self.width);
        let node = self.adjacency.targets.load(block);
        let (first, stride) = match self.columns {
            None => (start * (self.height * self.width) + j, len * self.width),
            Some(columns) => (self.pattern.row(node).entry(columns.offsets.load(block), b, 0), 1.into()),
        };
        (self.arguments.x.load(node * self.width + b), move |a| first + a * stride)
    }
}
