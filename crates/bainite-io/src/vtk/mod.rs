//! VTK's XML formats, which ParaView opens.

mod cell;
mod pvd;
mod pvtu;
mod stream;
mod values;
mod vtu;

pub use cell::VtkCell;
pub use pvd::PvdFile;
pub use pvtu::PvtuFiles;
pub use values::{Values, VtuCells};
pub use vtu::VtuFile;

/// `text` as the value of an XML attribute.
fn escape(text: &str) -> String {
    let mut escaped = String::new();
    for character in text.chars() {
        match character {
            '&' | '<' | '>' | '"' | '\'' | '\t' | '\n' | '\r' => escaped += &format!("&#{};", u32::from(character)),
            // XML has no way to write these.
            '\0'..='\x1f' | '\u{fffe}' | '\u{ffff}' => escaped.push(char::REPLACEMENT_CHARACTER),
            _ => escaped.push(character),
        }
    }
    escaped
}
