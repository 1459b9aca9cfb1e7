//! Prints what mesh files hold.

fn main() -> bainite_error::Result<()> {
    for path in std::env::args_os().skip(1) {
        println!("{}", bainite_io::read_mesh(path)?.summary());
    }
    Ok(())
}
