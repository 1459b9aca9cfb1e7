//! The manual's charts, as SVG.

use plotters::coord::Shift;
use plotters::prelude::*;
use plotters::style::text_anchor::{HPos, Pos, VPos};
use serde_json::Value;

use crate::Result;

const BLUE: RGBColor = RGBColor(0, 114, 178);
const ORANGE: RGBColor = RGBColor(230, 159, 0);
const GREY: RGBColor = RGBColor(153, 153, 153);
const DOT_COLOURS: [RGBColor; 4] = [BLUE, RGBColor(209, 73, 91), RGBColor(42, 157, 111), ORANGE];
const LINE_COLOURS: [RGBColor; 4] = [RGBColor(68, 68, 68), RGBColor(166, 107, 190), GREY, RGBColor(58, 166, 185)];

/// Each bar's metric, name and colour.
const BARS: [(&str, &str, RGBColor); 3] = [
    ("assemble_ms", "Bainite", BLUE),
    ("baseline_ms", "best hand-written CUDA", ORANGE),
    ("floor_ms", "memory floor", GREY),
];

type Area<'a> = DrawingArea<SVGBackend<'a>, Shift>;

fn font(anchor: HPos) -> TextStyle<'static> {
    TextStyle::from(("sans-serif", 16)).pos(Pos::new(anchor, VPos::Center))
}

/// A white picture with a legend along its top, and below it what `draw` makes.
fn picture(size: (u32, u32), legend: &[(&str, RGBColor)], draw: impl FnOnce(Area) -> Result<()>) -> Result<String> {
    let mut svg = String::new();
    {
        let root = SVGBackend::with_string(&mut svg, size).into_drawing_area();
        root.fill(&WHITE)?;
        let mut x = 76;
        for (name, colour) in legend {
            root.draw(&Rectangle::new([(x, 15), (x + 10, 25)], colour.filled()))?;
            root.draw_text(name, &font(HPos::Left), (x + 16, 20))?;
            x += 40 + 7 * name.chars().count() as i32;
        }
        draw(root.margin(40, 0, 0, 20))?;
        root.present()?;
    }
    Ok(svg)
}

fn columns<'a>(rows: impl Iterator<Item = &'a str>, count: usize) -> Result<Vec<Vec<f64>>> {
    let mut columns = vec![Vec::new(); count];
    for row in rows {
        let numbers: Option<Vec<f64>> = row.split(',').map(|number| number.trim().parse().ok()).collect();
        let numbers = numbers.filter(|numbers| numbers.len() == count && numbers.iter().all(|x| x.is_finite()));
        let numbers = numbers.ok_or_else(|| format!("the row {row:?} is not {count} finite numbers"))?;
        columns.iter_mut().zip(numbers).for_each(|(column, number)| column.push(number));
    }
    if columns[0].len() < 2 { Err("a chart needs two rows".into()) } else { Ok(columns) }
}

/// The range of some values, with a margin.
fn range(values: &[f64]) -> std::ops::Range<f64> {
    let [low, high] = [f64::min, f64::max].map(|pick| values.iter().copied().fold(values[0], pick));
    let margin = if low < high { 0.03 * (high - low) } else { 1.0 };
    low - margin..high + margin
}

/// A chart of a table that an example writes: CSV with the header `x label,y label: first series,second series,…`.
///
/// A series whose name starts with "Bainite" is drawn as dots, and any other as a line. Series of one name share a
/// colour.
pub fn lines(table: &str) -> Result<String> {
    let mut lines = table.lines();
    let header = lines.next().and_then(|header| header.split_once(','));
    let header = header.and_then(|(x_label, rest)| Some((x_label, rest.split_once(':')?)));
    let (x_label, (y_label, names)) = header.ok_or("the header must be `x label,y label: series,…`")?;
    let names: Vec<&str> = names.split(',').map(str::trim).collect();
    let columns = columns(lines, names.len() + 1)?;
    let (xs, series) = (&columns[0], &columns[1..]);

    let is_dotted = |name: &str| name.starts_with("Bainite");
    let mut legend: Vec<(&str, RGBColor)> = Vec::new();
    for &name in &names {
        if legend.iter().all(|entry| entry.0 != name) {
            let alike = legend.iter().filter(|entry| is_dotted(entry.0) == is_dotted(name)).count();
            legend.push((name, if is_dotted(name) { DOT_COLOURS } else { LINE_COLOURS }[alike % 4]));
        }
    }
    picture((640, 400), &legend, |area| {
        let mut chart = ChartBuilder::on(&area);
        chart.x_label_area_size(50).y_label_area_size(76);
        let mut chart = chart.build_cartesian_2d(range(xs), range(&series.concat()))?;
        // Ticks carry rounding, and the default would print a zero as -0.0.
        let noise = 1e-9 * (chart.y_range().end - chart.y_range().start);
        let label = |y: &f64| if y.abs() < noise { "0".to_owned() } else { (*y as f32).to_string() };
        let mut grid = chart.configure_mesh();
        grid.y_label_formatter(&label);
        grid.max_light_lines(0).label_style(("sans-serif", 16)).x_desc(x_label).y_desc(y_label).draw()?;
        let radius = (200 / xs.len()).clamp(2, 3) as u32;
        for &(name, colour) in &legend {
            for (ys, _) in series.iter().zip(&names).filter(|(_, own)| **own == name) {
                let points = xs.iter().copied().zip(ys.iter().copied());
                if is_dotted(name) {
                    chart.draw_series(points.map(|point| Circle::new(point, radius, colour.filled())))?;
                } else {
                    chart.draw_series(LineSeries::new(points, colour))?;
                }
            }
        }
        Ok(())
    })
}

/// The label of each run that has an assembly time, with its time for each of [`BARS`].
fn runs(output: &str) -> Result<Vec<(String, [Option<f64>; 3])>> {
    let mut runs: Vec<(String, [Option<f64>; 3])> = Vec::new();
    for line in output.lines().filter(|line| line.starts_with('{')) {
        let figure: Value = serde_json::from_str(line)?;
        let Some(bar) = BARS.iter().position(|bar| figure["metric"] == bar.0) else { continue };
        let label = ["case", "device", "precision"].map(|key| figure[key].as_str().unwrap_or_default()).join(", ");
        let run = runs.iter().position(|run| run.0 == label).unwrap_or_else(|| {
            runs.push((label, [None; 3]));
            runs.len() - 1
        });
        // The library's own plan comes first, and any that were asked for follow.
        runs[run].1[bar] = runs[run].1[bar].or(figure["value"].as_f64());
    }
    runs.retain(|run| run.1[0].is_some());
    Ok(runs)
}

/// A bar chart of the assembly times in the `output` of `cargo xtask bench --json`. Each run has its own scale.
pub fn assembly_times(output: &str) -> Result<String> {
    let runs = runs(output)?;
    if runs.is_empty() {
        return Err("the input has no assembly time; pass the output of `cargo xtask bench --json`".into());
    }
    let shown = (0..BARS.len()).filter(|&bar| runs.iter().any(|run| run.1[bar].is_some()));
    let legend: Vec<_> = shown.map(|bar| (BARS[bar].1, BARS[bar].2)).collect();
    picture((720, 70 + 60 * runs.len() as u32), &legend, |area| {
        let title = "Assembly of a matrix and a vector, in ms. Shorter is better; each group has its own scale.";
        let area = area.titled(title, ("sans-serif", 16))?;
        for (row, (label, times)) in area.split_evenly((runs.len(), 1)).iter().zip(&runs) {
            row.draw_text(label, &font(HPos::Right), (182, 30))?;
            let longest = times.iter().flatten().copied().fold(0.0, f64::max);
            let row = row.margin(7, 7, 190, 0);
            let mut chart = ChartBuilder::on(&row).build_cartesian_2d(0.0..1.1 * longest, -3.0..0.0)?;
            for (bar, time) in times.iter().enumerate().filter_map(|(bar, time)| Some((bar, (*time)?))) {
                let (top, figure) = (-(bar as f64), format!("{time:.*}", if time < 100.0 { 2 } else { 0 }));
                chart.draw_series([Rectangle::new([(0.0, top), (time, top - 0.85)], BARS[bar].2.filled())])?;
                chart.draw_series([Text::new(figure, (time + 0.01 * longest, top - 0.45), font(HPos::Left))])?;
            }
        }
        Ok(())
    })
}
