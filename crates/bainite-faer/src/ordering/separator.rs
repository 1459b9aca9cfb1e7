//! Small vertex separators, by the multilevel method: find one in a coarse graph, and improve it in each finer one.

use std::collections::{BinaryHeap, VecDeque};

use super::graph::{Graph, random_below};

/// The side of a vertex that is on neither side 0 nor side 1.
pub(super) const SEPARATOR: u8 = 2;

/// Coarsening ends at this many vertices.
const COARSEST: usize = 80;

/// The separators that are grown in the coarsest graph.
const SEEDS: u64 = 4;

/// A graph above this size is coarsened to 1/30 of it, and the best of [`TRIALS`] separators of that is taken.
const LARGE: usize = 3000;
const TRIALS: u64 = 6;

/// The share of the weight that one side may have. A smaller separator is worth more than an even cut.
const LARGEST_SHARE: f64 = 0.65;

/// The most moves without a gain, after which a pass gives up.
const FRUITLESS_MOVES: usize = 300;

/// Two sides that no edge joins, and the separator.
pub(super) struct Bisection {
    pub sides: Vec<u8>,
    /// The weights of the two sides and of the separator.
    pub weights: [i64; 3],
}

impl Bisection {
    pub fn new(graph: &Graph) -> Bisection {
        if graph.len() <= LARGE {
            return Bisection::multilevel(graph, 0);
        }
        let trials = |coarse: &Graph| Bisection::best((0..TRIALS).map(|seed| Bisection::multilevel(coarse, seed)));
        Bisection::by_coarsening(graph, graph.len() / 30, 0, &trials)
    }

    fn multilevel(graph: &Graph, seed: u64) -> Bisection {
        let grown = |coarse: &Graph| Bisection::best((0..SEEDS).map(|k| Bisection::grown(coarse, SEEDS * seed + k)));
        Bisection::by_coarsening(graph, COARSEST, seed, &grown)
    }

    fn best(candidates: impl Iterator<Item = Bisection>) -> Bisection {
        candidates.min_by(|a, b| a.cost().total_cmp(&b.cost())).expect("there is a candidate")
    }

    /// The separator's weight, times (total / 2)² over the product of the sides, to the power ½.
    fn cost(&self) -> f64 {
        let [a, b, separator] = self.weights.map(|weight| weight as f64);
        (separator + 0.5) * (a + b + 1.0) / (a * b).sqrt()
    }

    /// Coarsens to about `size` vertices, takes a bisection `of_coarse`, and refines it on the way back.
    fn by_coarsening(graph: &Graph, size: usize, seed: u64, of_coarse: &dyn Fn(&Graph) -> Bisection) -> Bisection {
        if graph.len() <= size {
            return of_coarse(graph);
        }
        let (coarse, numbers) = graph.coarser(graph.total_weight() / size as u32 * 2 + 2, seed);
        if 10 * coarse.len() > 9 * graph.len() {
            return of_coarse(graph);
        }
        let Bisection { sides, weights } = Bisection::by_coarsening(&coarse, size, seed, of_coarse);
        Bisection { sides: numbers.iter().map(|&number| sides[number as usize]).collect(), weights }.refined(graph)
    }

    /// Grows side 0 breadth first from a random vertex, until it is as heavy as side 1.
    fn grown(graph: &Graph, seed: u64) -> Bisection {
        let mut bisection = Bisection { sides: vec![1; graph.len()], weights: [0, graph.total_weight().into(), 0] };
        let (first, mut queue) = (random_below(graph.len(), 0, seed), VecDeque::new());
        let mut starts = (first..graph.len()).chain(0..first);
        while bisection.weights[0] < bisection.weights[1] {
            let next = queue.pop_front().or_else(|| starts.find(|&vertex| bisection.sides[vertex] == 1));
            let Some(vertex) = next else { break };
            bisection.put(graph, vertex, 0);
            for &other in graph.neighbours(vertex) {
                if bisection.sides[other as usize] == 1 {
                    bisection.put(graph, other as usize, SEPARATOR);
                    queue.push_back(other as usize);
                }
            }
        }
        bisection.refined(graph)
    }

    /// Moves a vertex, and gives the side that it was on.
    fn put(&mut self, graph: &Graph, vertex: usize, side: u8) -> u8 {
        let (old, weight) = (std::mem::replace(&mut self.sides[vertex], side), i64::from(graph.weights[vertex]));
        self.weights[usize::from(old)] -= weight;
        self.weights[usize::from(side)] += weight;
        old
    }

    /// Shifts the separator towards one side and the other, until neither gains.
    fn refined(mut self, graph: &Graph) -> Bisection {
        let (mut gains, mut side, mut failures) =
            (vec![0; graph.len()], u8::from(self.weights[1] < self.weights[0]), 0);
        for _ in 0..20 {
            failures = if self.shift(graph, side, &mut gains) { 0 } else { failures + 1 };
            if failures == 2 {
                break;
            }
            side = 1 - side;
        }
        self
    }

    /// One pass after Fiduccia and Mattheyses. Moving a vertex of the separator to `side` pulls its neighbours on the
    /// other side into the separator. The pass makes the best moves, also through losses, and keeps those up to the
    /// best state. It says whether that is better than the first.
    fn shift(&mut self, graph: &Graph, side: u8, gains: &mut [i64]) -> bool {
        let (other, weight) = (1 - side, |vertex: usize| i64::from(graph.weights[vertex]));
        let neighbours = |vertex: usize| graph.neighbours(vertex).iter().map(|&neighbour| neighbour as usize);
        let mut heap = BinaryHeap::new();
        for vertex in (0..graph.len()).filter(|&vertex| self.sides[vertex] == SEPARATOR) {
            let pulled = neighbours(vertex).filter(|&neighbour| self.sides[neighbour] == other);
            gains[vertex] = weight(vertex) - pulled.map(weight).sum::<i64>();
            heap.push((gains[vertex], vertex as u32));
        }
        let heaviest = (LARGEST_SHARE * self.weights.iter().sum::<i64>() as f64) as i64;
        let (patience, mut fruitless) = ((3 * heap.len()).min(FRUITLESS_MOVES), 0);
        let (mut best, mut kept, mut moves) = (self.cost(), 0, Vec::new());
        while let Some((gain, vertex)) = heap.pop().map(|(gain, vertex)| (gain, vertex as usize)) {
            // The heap keeps a vertex's older gains too.
            if self.sides[vertex] != SEPARATOR || gain != gains[vertex] {
                continue;
            }
            if self.weights[usize::from(side)] + weight(vertex) > heaviest || fruitless > patience {
                break;
            }
            moves.push((vertex, self.put(graph, vertex, side)));
            for pulled in neighbours(vertex) {
                if self.sides[pulled] != other {
                    continue;
                }
                moves.push((pulled, self.put(graph, pulled, SEPARATOR)));
                gains[pulled] = weight(pulled);
                for next in neighbours(pulled) {
                    if self.sides[next] == other {
                        gains[pulled] -= weight(next);
                    } else if self.sides[next] == SEPARATOR {
                        gains[next] += weight(pulled);
                        heap.push((gains[next], next as u32));
                    }
                }
                heap.push((gains[pulled], pulled as u32));
            }
            fruitless += 1;
            if self.cost() < best {
                (best, kept, fruitless) = (self.cost(), moves.len(), 0);
            }
        }
        moves.drain(kept..).rev().for_each(|(vertex, old)| _ = self.put(graph, vertex, old));
        kept > 0
    }
}
