//! Distributed vectors and matrices against the whole ones. Whole numbers make every result exact.

use bainite_backend::{Device, Precision, Transfer};
use bainite_error::Result;
use bainite_ranks::{Ranks, on_thread_ranks};
use bainite_sparse::{Distribution, Exchange, Halo, HostMatrix, Layout, Matrix, Split, Vector, block_of};
use bainite_testing::{all_devices, devices, fresh_devices, only};

use crate::{random, whole_numbers};

/// Unknowns whose nodes are dealt out at random, and all of which every rank sees. The second rank owns none.
struct Dealt {
    halo: Halo,
    /// The global number of each.
    numbers: Vec<usize>,
}

impl Dealt {
    fn new(device: &Device, ranks: &Ranks, nodes: usize, block: usize) -> Result<Dealt> {
        let mut below = random(nodes as u64);
        let owners = (0..nodes).map(|_| below(ranks.size())).map(|owner| if owner == 1 { 0 } else { owner });
        let owners: Vec<usize> = owners.flat_map(|owner| vec![owner; block]).collect();
        let all = Distribution::new(device, ranks, owners.iter().filter(|&&owner| owner == ranks.rank()).count())?;
        let mut ranges = Vec::from_iter((0..ranks.size()).map(|rank| all.range_of(rank)));
        let globals: Vec<u64> = owners.into_iter().filter_map(|owner| ranges[owner].next()).collect();
        Ok(Dealt {
            numbers: globals.iter().map(|&global| global as usize).collect(),
            halo: Halo::from_globals(all, &globals)?,
        })
    }

    fn vector(&self, values: &[f64]) -> Result<Vector> {
        let mut vector = self.halo.zeros()?;
        vector.copy_from_host(values).map(|()| vector)
    }
}

/// A random matrix as it is distributed over the ranks, and the whole of it in global numbers.
fn deal(
    rows: &Dealt,
    columns: &Dealt,
    blocks: [usize; 2],
    layout: Layout,
    per_row: usize,
) -> Result<(Matrix, HostMatrix)> {
    let ([height, width], mut below) = ([rows, columns].map(|dealt| dealt.numbers.len()), random(7));
    let triplets = Vec::from_iter((0..height * per_row).map(|_| (below(height), below(width), below(9) as f64 - 4.0)));
    let local = HostMatrix::from_triplets(height, width, triplets)?.to_layout(layout);
    let local = local.to_device_in_blocks(rows.halo.distribution().device(), blocks)?;
    let split = Split::new(local.pattern(), layout, &rows.halo, &columns.halo)?;
    let mut matrix = split.zeros()?;
    split.copy(&local, &mut matrix)?;
    let stored = local.to_host()?;
    let whole = stored.triplets().map(|(row, column, value)| (rows.numbers[row], columns.numbers[column], value));
    Ok((matrix, HostMatrix::from_triplets(height, width, whole)?.to_layout(layout)))
}

fn by_transfer(matrix: &Matrix, transfer: Transfer) -> Result<Matrix> {
    matrix.off_rank().expect("it is distributed").rebuilt(matrix.owned_block(), transfer)
}

fn combination(alpha: f64, x: &[f64], beta: f64, y: &[f64]) -> Vec<f64> {
    x.iter().zip(y).map(|(x, y)| alpha * x + beta * y).collect()
}

#[test]
fn products_and_transposed_products_equal_the_serial_ones() -> Result<()> {
    let cases = [
        (1, [30, 30], [1, 1], Layout::Csr),
        (3, [90, 90], [1, 1], Layout::Csr),
        (4, [40, 25], [3, 2], Layout::Csr),
        (4, [20, 50], [1, 1], Layout::Csc),
    ];
    let is_affordable = |device: &Device| !device.info().is_software || device.precision() == Precision::F64;
    for device in only(all_devices(), "software takes one precision", is_affordable) {
        for (size, nodes, blocks, layout) in cases {
            on_thread_ranks(size, |ranks| {
                let (rows, columns) = (
                    Dealt::new(&device, &ranks, nodes[0], blocks[0])?,
                    Dealt::new(&device, &ranks, nodes[1], blocks[1])?,
                );
                let (matrix, whole) = deal(&rows, &columns, blocks, layout, 3)?;
                assert_eq!((matrix.to_host()?, matrix.entries()), (whole.clone(), whole.entries()));
                for (seed, transfer) in (0..).zip([Transfer::Pinned, Transfer::Mapped, Transfer::Blocking]) {
                    let matrix = by_transfer(&matrix, transfer)?;
                    // The second round finds the first one's values in the buffers.
                    for seed in [seed, seed + 10] {
                        let (xs, ys) = (whole_numbers(matrix.columns(), seed), whole_numbers(matrix.rows(), seed + 5));
                        let (x, y) = (columns.vector(&xs)?, rows.vector(&ys)?);
                        let (mut image, mut back) = (y.duplicate()?, x.duplicate()?);
                        matrix.multiply_add(2.0, &x, -3.0, &mut image)?;
                        matrix.multiply_transposed_add(-2.0, &y, 4.0, &mut back)?;
                        assert_eq!(
                            image.to_host()?,
                            combination(2.0, &whole.multiply(&xs)?, -3.0, &ys),
                            "{device} {transfer:?}"
                        );
                        assert_eq!(
                            back.to_host()?,
                            combination(-2.0, &whole.clone().transpose().multiply(&ys)?, 4.0, &xs)
                        );
                        image.fill(f64::NAN).and(back.fill(f64::NAN))?;
                        matrix.multiply(&x, &mut image).and(matrix.multiply_transposed(&y, &mut back))?;
                        assert_eq!(image.dot(&y)?, x.dot(&back)?);
                    }
                }
                Ok(())
            })?;
        }
    }
    Ok(())
}

#[test]
fn only_the_first_product_allocates_and_a_new_assembly_moves_nothing() -> Result<()> {
    for kind in 0..devices().len() {
        let own: Vec<Device> = (0..3).map(|_| fresh_devices().remove(kind)).collect();
        on_thread_ranks(3, |ranks| {
            let device = &own[ranks.rank()];
            let dealt = Dealt::new(device, &ranks, 50, 1)?;
            let local =
                HostMatrix::from_triplets(50, 50, (0..150).map(|k| (k / 3, k * 7 % 50, 1.0)))?.to_device(device)?;
            let split = Split::new(local.pattern(), Layout::Csr, &dealt.halo, &dealt.halo)?;
            let (mut matrix, x, mut y) = (split.zeros()?, dealt.vector(&[1.0; 50])?, dealt.halo.zeros()?);
            matrix.multiply(&x, &mut y).and(matrix.multiply_transposed(&x, &mut y))?;
            let before = device.counters();
            split.copy(&local, &mut matrix)?;
            let assembled = device.counters();
            assert_eq!((assembled.uploads, assembled.downloads), (before.uploads, before.downloads));
            matrix.multiply_transposed(&x, &mut y).and(matrix.multiply(&x, &mut y))?;
            let after = device.counters();
            assert_eq!(after.allocations, before.allocations);
            assert!(after.downloads <= before.downloads + 2 && after.uploads <= before.uploads + 2);
            assert_eq!(y.to_host()?, [3.0; 50]);
            Ok(())
        })?;
    }
    Ok(())
}

#[test]
fn matrices_transpose_add_multiply_and_split_as_the_whole_ones_do() -> Result<()> {
    let nonzero =
        |matrix: &HostMatrix| Vec::from_iter(matrix.to_layout(Layout::Csr).triplets().filter(|entry| entry.2 != 0.0));
    for device in devices() {
        on_thread_ranks(4, |ranks| {
            let (rows, columns) = (Dealt::new(&device, &ranks, 40, 3)?, Dealt::new(&device, &ranks, 25, 2)?);
            let (mut a, whole) = deal(&rows, &columns, [3, 2], Layout::Csr, 2)?;
            let mut transposed = a.transposed()?;
            assert_eq!(transposed.to_host()?, whole.clone().transpose().to_layout(Layout::Csr));
            assert_eq!(a.to_layout(Layout::Csc)?.to_host()?, whole.to_layout(Layout::Csc));

            let mut product = transposed.times(&a)?;
            a.scale(2.0)?;
            a.transpose_into(&mut transposed).and(transposed.times_into(&a, &mut product))?;
            let pairs = whole.triplets().flat_map(|left| {
                whole.triplets().filter(move |right| right.0 == left.0).map(move |right| (left, right))
            });
            let exact = HostMatrix::from_triplets(
                50,
                50,
                pairs.map(|(left, right)| (left.1, right.1, 4.0 * left.2 * right.2)),
            )?;
            assert_eq!(nonzero(&product.to_host()?), nonzero(&exact), "{device}");
            assert_eq!(product.diagonal()?.to_host()?, Vec::from_iter((0..50).map(|k| exact.get(k, k))));

            // The same seed gives a part of the entries, which reach fewer ghosts.
            let (mut fewer, part) = deal(&rows, &columns, [3, 2], Layout::Csr, 1)?;
            assert!(fewer.add_scaled(1.0, &a).is_err());
            a.add_scaled(0.5, &fewer)?;
            let terms = whole.triplets().map(|(i, j, value)| (i, j, 2.0 * value + 0.5 * part.get(i, j)));
            let sum = HostMatrix::from_triplets(120, 50, terms)?;
            assert_eq!(a.to_host()?, sum);

            // Each rank leaves its first node out.
            let sides = [(&rows, 3), (&columns, 2)].map(|(dealt, block)| (dealt.halo.distribution(), block));
            let [own_rows, own_columns] = sides.map(|(all, block)| all.owned().min(block)..all.owned());
            let [kept_rows, kept_columns] =
                sides.map(|(all, block)| Vec::from_iter((0..4).flat_map(|rank| all.range_of(rank).skip(block))));
            let place = |kept: &[u64], index: usize| kept.binary_search(&(index as u64)).ok();
            let kept = sum
                .triplets()
                .filter_map(|(i, j, value)| Some((place(&kept_rows, i)?, place(&kept_columns, j)?, value)));
            let exact = HostMatrix::from_triplets(kept_rows.len(), kept_columns.len(), kept)?;
            assert_eq!(block_of(&a, own_rows, own_columns)?.to_host()?, exact);
            Ok(())
        })?;
    }
    Ok(())
}

#[test]
fn vectors_speak_of_the_whole_with_the_same_bits_on_every_rank() -> Result<()> {
    let values = Vec::from_iter((0..1000).map(|k| (k as f64).sin() * 1e3));
    for device in devices() {
        let results = on_thread_ranks(4, |ranks| {
            let dealt = Dealt::new(&device, &ranks, 1000, 1)?;
            let (x, local) = (dealt.vector(&values)?, device.allocate(1000)?);
            dealt.halo.expand(&x, &local)?;
            assert_eq!(local.to_host()?, Vec::from_iter(dealt.numbers.iter().map(|&global| values[global])));
            assert_eq!((x.len(), x.get(999)?), (1000, values[999]));
            let whole = Vector::from_host(&device, &values)?;
            assert!(x.dot(&whole).is_err_and(|error| error.to_string().contains("not distributed over the ranks")));
            Ok([x.sum()?, x.norm()?, x.max_norm()?])
        })?;
        let exact = [
            values.iter().sum(),
            values.iter().copied().fold(0.0, f64::hypot),
            values.iter().fold(0.0, |a, b| b.abs().max(a)),
        ];
        assert!(results.iter().all(|result| *result == results[0]));
        assert!(results[0].iter().zip(exact).all(|(found, exact)| (found - exact).abs() < 1e-9), "{results:?}");
    }
    Ok(())
}

#[test]
fn an_exchange_passes_items_round_a_ring_and_adds_them_back() -> Result<()> {
    for device in devices() {
        on_thread_ranks(3, |ranks| {
            let items = |rank: usize| Vec::from_iter((0..6).map(|k| (10 * rank + k) as f64));
            let (own, next, last) = (ranks.rank(), (ranks.rank() + 1) % 3, (ranks.rank() + 2) % 3);
            let (exchange, array) = (
                Exchange::sending(&device, &ranks, &[(next, 2), (next, 0), (next, 2)], 2)?,
                device.upload(&items(own))?,
            );
            exchange.gather(&array, || array.fill(0.5))?;
            assert_eq!(exchange.ghosts().to_host()?, [4, 5, 0, 1, 4, 5].map(|k| items(last)[k]));
            exchange.add_back(&array, || Ok(()))?;
            let sums =
                [1.0, 1.0, 0.0, 0.0, 2.0, 2.0].into_iter().zip(items(own)).map(|(copies, item)| 0.5 + copies * item);
            assert_eq!(array.to_host()?, Vec::from_iter(sums));
            Ok(())
        })?;
    }
    Ok(())
}

#[test]
fn ranks_that_disagree_get_an_error() -> Result<()> {
    let (device, message) =
        (&devices()[0], |result: Result<Vec<()>>| result.expect_err("the ranks disagree").to_string());
    let halo = |globals: &[u64]| {
        on_thread_ranks(2, |ranks| Halo::from_globals(Distribution::new(device, &ranks, 1)?, globals).map(drop))
    };
    assert!(message(halo(&[0, Halo::UNUSED])).contains("1..2 do not ascend"));
    assert!(message(halo(&[0, 1, 2])).contains("none of the 2 unknowns"));
    let both: Vec<Device> = all_devices().into_iter().filter(|other| other.kind() == device.kind()).collect();
    let mixed = on_thread_ranks(2, |ranks| Distribution::new(&both[ranks.rank()], &ranks, 1).map(drop));
    assert!(message(mixed).contains("same backend and precision"));
    Ok(())
}
