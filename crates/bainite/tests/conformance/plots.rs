//! Pictures, read back as a reader would: by the outline of the body and the colour bar.

use bainite::prelude::*;
use bainite::results::project;

use crate::support::irregular;

/// A picture at the default size, as red, green and blue.
struct Image(Vec<[u8; 3]>);

impl Image {
    fn of(plot: Plot) -> Image {
        let folder = tempfile::tempdir().unwrap();
        plot.title("").write(folder.path().join("a.png")).unwrap();
        let mut decoder = png::Decoder::new(std::io::Cursor::new(std::fs::read(folder.path().join("a.png")).unwrap()));
        decoder.set_transformations(png::Transformations::EXPAND);
        let mut bytes = vec![0; 800 * 600 * 3];
        decoder.read_info().unwrap().next_frame(&mut bytes).unwrap();
        Image(bytes.as_chunks().0.to_vec())
    }

    fn at(&self, x: usize, y: usize) -> [u8; 3] {
        self.0[800 * y + x]
    }

    /// The first and the last column and row with some colour, in a range of columns.
    fn extent(&self, columns: std::ops::Range<usize>) -> [[usize; 2]; 2] {
        let pixels = columns.flat_map(|x| (0..600).map(move |y| [x, y]));
        let coloured: Vec<_> = pixels.filter(|&[x, y]| self.at(x, y)[0] != self.at(x, y)[2]).collect();
        [0, 1].map(|k| [usize::min, usize::max].map(|pick| coloured.iter().map(|at| at[k]).reduce(pick).unwrap()))
    }

    fn body(&self) -> [[usize; 2]; 2] {
        self.extent(0..self.extent(0..800)[0][1] - 30)
    }

    /// Checks the body, seen as the unit square, against a function that goes from 0 to 1 along the bar.
    #[track_caller]
    fn assert_shows(&self, expected: impl Fn(f64, f64) -> f64) {
        let ([[left, right], [top, bottom]], bar) = (self.body(), self.extent(0..800)[0][1]);
        let [bar_top, bar_bottom] = self.extent(bar..bar + 1)[1];
        // Shade and the edges of cells darken a colour, and leave its hue.
        let hue = |colour: [u8; 3]| colour.map(|c| f64::from(c) / colour.map(f64::from).iter().sum::<f64>());
        for [x, y] in (0..400).map(|k| [k % 20, k / 20].map(|i| (f64::from(i) + 0.5) / 20.0)) {
            let own = hue(
                self.at(left + (x * (right - left) as f64) as usize, bottom - (y * (bottom - top) as f64) as usize)
            );
            let distance = |row: usize| (0..3).map(|c| (hue(self.at(bar, row))[c] - own[c]).abs()).sum::<f64>();
            let row = (bar_top..=bar_bottom).min_by(|&a, &b| distance(a).total_cmp(&distance(b))).unwrap();
            // That is the top row of a band, and the bar has 15.
            let read = (bar_bottom - row) as f64 / (bar_bottom - bar_top) as f64 - 1.0 / 30.0;
            assert!((read - expected(x, y)).abs() < 0.045, "{read} is shown at ({x}, {y}), not {}", expected(x, y));
        }
    }
}

fn cpu() -> Device {
    open_device(BackendKind::Cpu, Precision::F64).unwrap()
}

#[test]
fn colours_read_as_the_field_in_the_plane_and_on_solids() -> Result<()> {
    for shape in [Shape::Triangle, Shape::Quadrilateral, Shape::Tetrahedron, Shape::Hexahedron, Shape::Wedge] {
        let mut space = Space::builder(&irregular(shape, 2, 5));
        let field = space.scalar("u", Lagrange(2));
        let space = space.build(&cpu())?;
        let mut u = space.zeros()?;
        space.interpolate(field, |[x, y, z]: [f64; 3]| 2.0 * x * x + y + z, &mut u)?;
        let plot = Plot::new(&space, field, &u);
        if shape.dimension() == 2 {
            Image::of(plot.clone()).assert_shows(|x, y| (2.0 * x * x + y) / 3.0);
            Image::of(plot.range(1.0, 2.0)).assert_shows(|x, y| (2.0 * x * x + y - 1.0).clamp(0.0, 1.0));
        } else {
            Image::of(plot.clone().view_from([0.0, 0.0, 1.0])).assert_shows(|x, y| (2.0 * x * x + y + 1.0) / 4.0);
            Image::of(plot.view_from([-1.0, 0.0, 0.0])).assert_shows(|x, z| (1.0 - x + z) / 4.0);
        }
    }
    Ok(())
}

#[test]
fn a_vector_shows_its_magnitude_or_a_component_and_deforms_the_body() -> Result<()> {
    let mut space = Space::builder(&irregular(Shape::Triangle, 3, 1));
    let field = space.vector("e", Nedelec(1));
    let space = space.build(&cpu())?;
    let mut e = space.zeros()?;
    project(&space, field, |p| Vec3::new(-p.position()[1], p.position()[0], Expr::ZERO), &mut e)?;
    let plot = Plot::new(&space, field, &e);
    Image::of(plot.clone()).assert_shows(|x, y| x.hypot(y) / 2_f64.sqrt());
    Image::of(plot.clone().component(0)).assert_shows(|_, y| 1.0 - y);
    // So large a displacement turns the square by a right angle.
    Image::of(plot.component(1).deformed(&space, field, &e, 1e6)).assert_shows(|_, y| y);
    Ok(())
}

#[test]
fn a_cut_or_a_missing_value_bares_the_cells_behind() -> Result<()> {
    let mesh = Grid::new(Shape::Hexahedron, 4).build()?;
    let mut space = Space::builder(&mesh);
    space.scalar("u", Lagrange(1));
    let space = space.build(&cpu())?;
    let mut heights: Vec<_> = (0..64).map(|cell| mesh.cell_centre(cell)[2]).collect();
    let from_above = |plot: Plot| Image::of(plot.range(0.0, 1.0).view_from([0.0, 0.0, 1.0]));
    from_above(Plot::of_cells(&space, &heights)).assert_shows(|_, _| 0.875);
    from_above(Plot::of_cells(&space, &heights).cut([0.0, 0.0, 0.5], [0.0, 0.0, 1.0])).assert_shows(|_, _| 0.375);
    heights.iter_mut().filter(|height| **height > 0.25).for_each(|height| *height = f64::NAN);
    from_above(Plot::of_cells(&space, &heights)).assert_shows(|_, _| 0.125);
    Ok(())
}

#[test]
fn a_line_is_a_graph_whose_other_axis_is_the_bar() -> Result<()> {
    let mut space = Space::builder(&Grid::new(Shape::Line, 3).build()?);
    let field = space.scalar("u", Lagrange(2));
    let space = space.build(&cpu())?;
    let mut u = space.zeros()?;
    space.interpolate(field, |x: [f64; 3]| x[0] * x[0], &mut u)?;
    let image = Image::of(Plot::new(&space, field, &u));
    let [[left, right], [top, bottom]] = image.body();
    let [above, below] = image.extent(left.midpoint(right)..left.midpoint(right) + 1)[1];
    assert!(((bottom - above.midpoint(below)) as f64 / (bottom - top) as f64 - 0.25).abs() < 0.01);
    Ok(())
}

#[test]
fn a_mistake_is_named_and_leaves_no_file() -> Result<()> {
    let build = || -> Result<_> {
        let mut space = Space::builder(&Grid::new(Shape::Triangle, 1).build()?);
        let fields = (space.scalar("p", Lagrange(1)), space.vector("u", Lagrange(1)));
        Ok((space.build(&cpu())?, fields))
    };
    let ((space, (p, u)), (other, (q, v))) = (build()?, build()?);
    let (x, y, mut blown, folder) = (space.zeros()?, other.zeros()?, space.zeros()?, tempfile::tempdir()?);
    blown.fill(f64::NAN)?;
    let plot = || Plot::new(&space, p, &x);
    for (plot, cause) in [
        (Plot::new(&space, q, &x), "another space"),
        (Plot::new(&space, p, &blown), "no value is finite"),
        (Plot::new(&space, u, &x).component(2), "no component 2"),
        (Plot::of_cells(&space, &[1.0]), "1 values for 2 cells"),
        (plot().component(1), "has no component 1"),
        (plot().deformed(&other, v, &y, 1.0), "another mesh"),
        (plot().deformed(&space, u, &blown, 1.0), "is not finite"),
        (plot().cut([0.0; 3], [0.0; 3]), "no plane"),
        (plot().cut([0.0; 3], [1.0; 3]), "nothing to plot"),
        (plot().range(1.0, f64::NAN), "a finite range"),
        (plot().view_from([0.0; 3]), "the direction"),
        (plot().size(1, usize::MAX), "pixels"),
    ] {
        let message = plot.write(folder.path().join("a.png")).unwrap_err().to_string();
        assert!(message.contains(cause), "{message}");
    }
    assert_eq!(folder.path().read_dir()?.count(), 0);
    // The smallest picture has room for the longest numbers, and any title is cut at its edge.
    let title = "σ → Ω\n€ ".repeat(99);
    Plot::of_cells(&space, &[-1e-200, -1.00000000001e-200])
        .title(&title)
        .size(320, 240)
        .write(folder.path().join("a.png"))
}
