//! Prints what a mesh file holds and its defects. On standard error it prints the seconds that reading took, which
//! `benches/read_mesh.py` collects.

use std::time::Instant;

fn main() -> bainite_error::Result<()> {
    for path in std::env::args_os().skip(1) {
        let start = Instant::now();
        let mesh = bainite_io::read_mesh(path)?;
        eprintln!("{}", start.elapsed().as_secs_f64());
        let start = Instant::now();
        let defects = mesh.defects()?;
        let seconds = start.elapsed().as_secs_f64();
        println!("{}\ndefects    {}, after a search of {seconds:.3} s", mesh.summary(), defects.len());
        defects.iter().for_each(|defect| println!("defect     {defect}"));
    }
    Ok(())
}
