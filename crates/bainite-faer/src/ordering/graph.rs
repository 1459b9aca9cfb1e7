//! Undirected graphs with weights, and coarser ones that stand for them.

use rayon::prelude::*;
use xxhash_rust::xxh3::xxh3_64_with_seed;

const NONE: u32 = u32::MAX;

/// Up to this size vertices are matched in a random order. A larger graph would not stay in the cache.
const SHUFFLED: usize = 20_000;

/// Each edge is listed at both its ends, and no vertex is its own neighbour.
#[derive(Clone)]
pub(crate) struct Graph {
    starts: Vec<usize>,
    neighbours: Vec<u32>,
    /// The edges of the finest graph that each edge stands for.
    strengths: Vec<u32>,
    /// The unknowns that each vertex stands for.
    pub weights: Vec<u32>,
}

/// A number below `count` that looks random, and depends only on its arguments.
pub(super) fn random_below(count: usize, index: usize, seed: u64) -> usize {
    (xxh3_64_with_seed(&(index as u64).to_le_bytes(), seed) % count as u64) as usize
}

impl Graph {
    fn with_capacity(edges: usize) -> Graph {
        let (neighbours, strengths) = (Vec::with_capacity(edges), Vec::with_capacity(edges));
        Graph { starts: vec![0], neighbours, strengths, weights: Vec::new() }
    }

    fn end_vertex(&mut self, weight: u32) {
        self.starts.push(self.neighbours.len());
        self.strengths.resize(self.neighbours.len(), 1);
        self.weights.push(weight);
    }

    /// The graph of A + Aᵀ on *nodes*: runs of rows with the same columns. Also gives the first row of each node, and
    /// the end of the last.
    pub fn of_pattern(starts: &[u32], columns: &[u32]) -> (Graph, Vec<u32>) {
        let (size, row) =
            (starts.len() - 1, |row: u32| &columns[starts[row as usize] as usize..starts[row as usize + 1] as usize]);
        let rows = (0..size as u32).into_par_iter().with_min_len(4096);
        let mut firsts: Vec<u32> = rows.filter(|&k| k == 0 || row(k) != row(k - 1)).collect();
        firsts.push(size as u32);
        let nodes = || firsts.windows(2).zip(0_u32..);
        let node_of: Vec<u32> = nodes().flat_map(|(rows, node)| (rows[0]..rows[1]).map(move |_| node)).collect();
        let list = |(node, &first): (usize, &u32)| {
            let mut list: Vec<u32> = row(first).iter().map(|&column| node_of[column as usize]).collect();
            list.dedup();
            list.retain(|&other| other as usize != node);
            list.shrink_to_fit();
            list
        };
        let mut lists: Vec<Vec<u32>> =
            firsts[..firsts.len() - 1].par_iter().with_min_len(1024).enumerate().map(list).collect();
        let unmirrored = |(node, list): (usize, &Vec<u32>)| {
            let lacks = |other: &&u32| lists[**other as usize].binary_search(&(node as u32)).is_err();
            list.iter().filter(lacks).map(|&other| (other, node as u32)).collect::<Vec<_>>()
        };
        let missing: Vec<_> = lists.par_iter().with_min_len(1024).enumerate().flat_map_iter(unmirrored).collect();
        missing.into_iter().for_each(|(node, other)| lists[node as usize].push(other));
        let mut graph = Graph::with_capacity(lists.iter().map(Vec::len).sum());
        for (list, (rows, _)) in lists.into_iter().zip(nodes()) {
            graph.neighbours.extend(list);
            graph.end_vertex(rows[1] - rows[0]);
        }
        (graph, firsts)
    }

    pub fn len(&self) -> usize {
        self.weights.len()
    }

    /// Twice the number of edges.
    pub fn degree_sum(&self) -> usize {
        self.neighbours.len()
    }

    pub fn neighbours(&self, vertex: usize) -> &[u32] {
        &self.neighbours[self.starts[vertex]..self.starts[vertex + 1]]
    }

    fn edges(&self, vertex: usize) -> impl Iterator<Item = (usize, u32)> {
        let strengths = &self.strengths[self.starts[vertex]..];
        self.neighbours(vertex).iter().map(|&other| other as usize).zip(strengths.iter().copied())
    }

    pub fn total_weight(&self) -> u32 {
        self.weights.iter().sum()
    }

    /// The graph of some vertices, which it numbers in their order.
    pub fn part(&self, vertices: &[u32]) -> Graph {
        let mut numbers = vec![NONE; self.len()];
        vertices.iter().zip(0..).for_each(|(&vertex, number)| numbers[vertex as usize] = number);
        let mut part =
            Graph::with_capacity(vertices.iter().map(|&vertex| self.neighbours(vertex as usize).len()).sum());
        for &vertex in vertices {
            let renumbered = self.neighbours(vertex as usize).iter().map(|&other| numbers[other as usize]);
            part.neighbours.extend(renumbered.filter(|&number| number != NONE));
            part.end_vertex(self.weights[vertex as usize]);
        }
        part
    }

    /// Pairs each vertex with the free neighbour to which its edge is strongest for that neighbour's weight, or with
    /// itself. No pair weighs more than `heaviest`.
    fn matching(&self, heaviest: u32, seed: u64) -> Vec<u32> {
        let (mut order, mut partners): (Vec<usize>, _) = ((0..self.len()).collect(), vec![NONE; self.len()]);
        if self.len() <= SHUFFLED {
            (1..self.len()).for_each(|k| order.swap(k, random_below(k + 1, k, seed)));
        }
        for vertex in order {
            if partners[vertex] != NONE {
                continue;
            }
            let (mut best, mut rating) = (vertex, (0, 1));
            for (other, strength) in self.edges(vertex).filter(|edge| partners[edge.0] == NONE) {
                let (strength, weight) = (u64::from(strength), u64::from(self.weights[other]));
                if strength * rating.1 > rating.0 * weight && self.weights[vertex] + self.weights[other] <= heaviest {
                    (best, rating) = (other, (strength, weight));
                }
            }
            (partners[vertex], partners[best]) = (best as u32, vertex as u32);
        }
        partners
    }

    /// The graph in which matched vertices are one, and the vertex there of each one here.
    pub fn coarser(&self, heaviest: u32, seed: u64) -> (Graph, Vec<u32>) {
        let partners = self.matching(heaviest, seed);
        let pairs = || partners.iter().enumerate().map(|(a, &b)| (a, b as usize)).filter(|(a, b)| a <= b);
        let mut numbers = vec![0; self.len()];
        pairs().zip(0..).for_each(|((a, b), number)| (numbers[a], numbers[b]) = (number, number));
        // One more than where each coarse neighbour was last listed.
        let (mut coarse, mut listed) = (Graph::with_capacity(self.neighbours.len()), vec![0; self.len()]);
        for (a, b) in pairs() {
            let (start, members) = (coarse.neighbours.len(), &[a, b][..1 + usize::from(a != b)]);
            for &member in members {
                for (other, strength) in self.edges(member).map(|(other, strength)| (numbers[other], strength)) {
                    let at = &mut listed[other as usize];
                    if *at > start {
                        coarse.strengths[*at - 1] += strength;
                    } else if other != numbers[a] {
                        coarse.neighbours.push(other);
                        coarse.strengths.push(strength);
                        *at = coarse.neighbours.len();
                    }
                }
            }
            coarse.end_vertex(members.iter().map(|&member| self.weights[member]).sum());
        }
        (coarse, numbers)
    }
}
