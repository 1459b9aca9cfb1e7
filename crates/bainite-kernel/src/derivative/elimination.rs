//! The chain rule, as the elimination of vertices from a graph whose edges are partial derivatives.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, BinaryHeap};
use std::ops::Range;

use super::guard::Guarded;

/// The order in which vertices go. It changes the cost of the result, and its value only by rounding.
#[derive(Clone, Copy, Debug)]
pub(super) enum Order {
    /// Always the vertex that takes the fewest products (Markowitz's rule).
    Cheapest,
    /// From the inputs on: forward mode.
    Forward,
    /// From the outputs back: reverse mode.
    Backward,
}

#[derive(Clone, Debug, Default)]
struct Vertex {
    sources: BTreeMap<usize, Guarded>,
    users: BTreeSet<usize>,
}

/// Vertices, each after its sources.
#[derive(Clone, Debug)]
pub(super) struct Chain(Vec<Vertex>);

impl Chain {
    pub fn new(vertices: usize) -> Chain {
        Chain(vec![Vertex::default(); vertices])
    }

    /// The derivative of `user` by `source`, unless it is zero.
    pub fn edge(&self, source: usize, user: usize) -> Option<&Guarded> {
        self.0[user].sources.get(&source)
    }

    /// Adds to the derivative of `user` by `source`.
    pub fn add(&mut self, source: usize, user: usize, term: Guarded) {
        if term.is_zero() {
            return;
        }
        let sum = match self.edge(source, user) {
            Some(edge) => edge.plus(&term),
            None => term,
        };
        if sum.is_zero() {
            self.0[user].sources.remove(&source);
            self.0[source].users.remove(&user);
        } else {
            self.0[user].sources.insert(source, sum);
            self.0[source].users.insert(user);
        }
    }

    /// Joins the sources of a vertex to its users, and gives the vertex as it was.
    fn bypass(&mut self, index: usize) -> Vertex {
        let vertex = std::mem::take(&mut self.0[index]);
        for source in vertex.sources.keys() {
            self.0[*source].users.remove(&index);
        }
        for &user in &vertex.users {
            if let Some(outer) = self.0[user].sources.remove(&index) {
                vertex.sources.iter().for_each(|(&source, inner)| self.add(source, user, inner.times(&outer)));
            }
        }
        vertex
    }

    fn products(&self, index: usize) -> usize {
        self.0[index].sources.len() * self.0[index].users.len()
    }

    /// Eliminates the `inner` vertices, and gives the products that this took, or nothing if they exceed `limit`.
    pub fn eliminate(&mut self, inner: Range<usize>, order: Order, limit: usize) -> Option<usize> {
        let rank = |chain: &Chain, index: usize| match order {
            Order::Cheapest => chain.products(index),
            Order::Forward => index,
            Order::Backward => inner.end - index,
        };
        let mut queue: BinaryHeap<_> = inner.clone().map(|index| Reverse((rank(self, index), index))).collect();
        let mut products = 0;
        while let Some(Reverse((queued, index))) = queue.pop() {
            if queued != rank(self, index) {
                continue;
            }
            products += self.products(index);
            if products > limit {
                return None;
            }
            let vertex = self.bypass(index);
            if let Order::Cheapest = order {
                let neighbours = vertex.sources.keys().chain(&vertex.users).filter(|index| inner.contains(index));
                queue.extend(neighbours.map(|&index| Reverse((rank(self, index), index))));
            }
        }
        Some(products)
    }
}
