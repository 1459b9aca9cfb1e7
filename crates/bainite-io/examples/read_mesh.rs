//! Prints what a mesh file holds and its defects. On standard error it prints the seconds that reading took, which
//! `benches/read_mesh.py` collects. After `--parse-only` it stops before the checks.

use std::time::Instant;

fn main() -> bainite_error::Result<()> {
    let mut arguments = std::env::args_os().skip(1).peekable();
    let stops_early = arguments.next_if(|first| first == "--parse-only").is_some();
    for path in arguments {
        let start = Instant::now();
        if stops_early {
            let cells = bainite_io::parse_only(path)?;
            eprintln!("{}", start.elapsed().as_secs_f64());
            println!("cells      {cells}");
            continue;
        }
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
