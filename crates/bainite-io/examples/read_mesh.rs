//! Prints what a mesh file holds, and on standard error the seconds that reading it took. `benches/read_mesh.py` runs it.

use std::time::Instant;

fn main() -> bainite_error::Result<()> {
    for path in std::env::args_os().skip(1) {
        let start = Instant::now();
        let mesh = bainite_io::read_mesh(path)?;
        eprintln!("{}", start.elapsed().as_secs_f64());
        println!("{}", mesh.summary());
    }
    Ok(())
}
