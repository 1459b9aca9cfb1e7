//! Text as editors and Fortran programs save it.

use std::borrow::Cow;

use chardetng::{EncodingDetector, Iso2022JpDetection, Utf8Detection};
use encoding_rs::{Encoding, UTF_8};

/// A line as text, in UTF-8 or an older encoding. The hint prefers Latin-1 where a short name fits several.
pub(crate) fn decode(bytes: &[u8]) -> Cow<'_, str> {
    // Nearly every line is numbers, which are the same in all of them.
    if bytes.is_ascii() {
        return UTF_8.decode_without_bom_handling(bytes).0;
    }
    let mut detector = EncodingDetector::new(Iso2022JpDetection::Deny);
    detector.feed(bytes, true);
    detector.guess(Some(b"de"), Utf8Detection::Allow).decode(bytes).0
}

/// The content of a file that may be binary. Only text has a byte-order mark, so only that is decoded.
pub(crate) fn without_mark(bytes: &[u8]) -> Cow<'_, [u8]> {
    Encoding::for_bom(bytes).map_or(bytes.into(), |_| UTF_8.decode(bytes).0.into_owned().into_bytes().into())
}

/// The start of some text, in quotes, for a message.
pub(crate) fn quote(bytes: &[u8]) -> String {
    const MOST: usize = 40;
    format!("{:?}{}", decode(&bytes[..bytes.len().min(MOST)]), if bytes.len() > MOST { "..." } else { "" })
}

/// The first line and what follows its end, which is LF, CRLF or CR.
pub(crate) fn split_line(bytes: &[u8]) -> (&[u8], &[u8]) {
    match bytes.split_at(bytes.iter().position(|&byte| byte == b'\n' || byte == b'\r').unwrap_or(bytes.len())) {
        (line, [b'\r', b'\n', rest @ ..] | [b'\r', b'\r', b'\n', rest @ ..] | [_, rest @ ..] | rest) => (line, rest),
    }
}

/// The number that the digits at the start spell, and how many they are. More than 19 may wrap around.
#[inline(always)]
pub(crate) fn leading_digits(bytes: &[u8]) -> (u64, usize) {
    const ONES: u64 = u64::MAX / 255;
    if let Some(&word) = bytes.first_chunk() {
        let digits = u64::from_le_bytes(word) ^ (ONES * u64::from(b'0'));
        // A byte's top bit ends up set unless the byte is below 10.
        let length = ((digits.wrapping_add(ONES * 118) | digits) & (ONES * 128)).trailing_zeros() as usize / 8;
        if (1..8).contains(&length) {
            // Neighbours are joined into numbers of two digits, then four, then eight.
            let digits = digits << (64 - 8 * length);
            let pairs = (digits * 10 + (digits >> 8)) & 0x00ff_00ff_00ff_00ff;
            let quads = (pairs * 100 + (pairs >> 16)) & 0x0000_ffff_0000_ffff;
            return ((quads & 0xffff) * 10_000 + (quads >> 32), length);
        }
    }
    let digits = bytes.iter().take_while(|byte| byte.is_ascii_digit());
    digits
        .fold((0, 0), |(value, length), digit| (value.wrapping_mul(10).wrapping_add((digit - b'0').into()), length + 1))
}

/// A finite number. Fortran's exponents are understood: `1.5D+03`, and `1.5+103` with no letter.
#[inline]
pub(crate) fn parse_real(text: &str) -> Option<f64> {
    text.parse().ok().or_else(|| parse_fortran(text)).filter(|value: &f64| value.is_finite())
}

#[cold]
fn parse_fortran(text: &str) -> Option<f64> {
    let (mantissa, exponent) = text.split_once(['d', 'D', 'q', 'Q']).or_else(|| {
        let split = text.split_at(text.rfind(['+', '-'])?);
        split.0.contains('.').then_some(split)
    })?;
    format!("{mantissa}e{exponent}").parse().ok()
}

#[cfg(test)]
mod tests {
    use super::parse_real;

    #[test]
    fn fortran_numbers_are_read_and_nothing_else_is_guessed() {
        for text in ["1500", "+1500.", "1.5e3", "1.5E+003", "1.5D+03", ".15d4", "1.5+3", "15000.-1"] {
            assert_eq!(parse_real(text), Some(1500.0), "{text}");
        }
        for text in ["", "nan", "inf", "1e999", "1,5", "1-3", "1.5D", "1.0-2.0", "0x10", "1.5 3"] {
            assert_eq!(parse_real(text), None, "{text}");
        }
    }
}
