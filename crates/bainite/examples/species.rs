//! Five species diffuse into a slab, where each decays into the next.

use bainite::prelude::*;

fn main() -> Result<()> {
    let device = best_device(Precision::F64)?;
    let mesh = Grid::with_divisions(Shape::Quadrilateral, [40, 2]).build()?;

    // ANCHOR: form
    let rates = [9.0, 4.0, 6.25, 1.0, 2.25];
    let mut space = Space::builder(&mesh);
    let species = space.components("concentration", Lagrange(2), rates.len());
    let space = space.build(&device)?;

    let chain = Form::new(&space).on_cells(|p: &Point| {
        let (c, v) = (p.unknown_components(species), p.test_components(species));
        let decay = |i: usize| rates[i] * c[i].value();
        let growth = |i: usize| if i == 0 { -decay(0) } else { decay(i - 1) - decay(i) };
        (0..rates.len()).map(|i| c[i].grad().dot(v[i].grad()) - growth(i) * v[i].value()).sum()
    });
    let inlet = Constraints::new(&space).fix(species, "left", 0.0)?.fix_component(species, 0, "left", 1.0)?;
    // ANCHOR_END: form

    let concentration = solve(&chain, &inlet)?.function(species)?;
    Plot::of(&concentration).component(4).title("The fifth species").write("species.png")?;
    Vtu::of(&concentration).write("species.vtu")?;

    // Bateman's solution, with cosh(√k (1 − x)) / cosh √k in place of exp(−k t).
    let at_the_back = concentration.value_at([1.0, 0.5, 0.0])?;
    for (n, found) in at_the_back.iter().enumerate() {
        let gaps = |j: usize| (0..=n).filter(|&i| i != j).map(|i| rates[i] - rates[j]).product::<f64>();
        let modes: f64 = (0..=n).map(|j| 1.0 / f64::sqrt(rates[j]).cosh() / gaps(j)).sum();
        let exact = rates[..n].iter().product::<f64>() * modes;
        println!("species {n}: {found:.6} at the back, and {exact:.6} in theory");
        assert!((found / exact - 1.0).abs() < 1e-5);
    }
    Ok(())
}
