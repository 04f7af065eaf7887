//! How each output language quotes text.

use std::io::{Result, Write};

/// Writes `text`, with each byte that `replacement` knows replaced.
pub fn replace(out: &mut impl Write, text: &[u8], replacement: impl Fn(u8) -> Option<&'static str>) -> Result<()> {
    let mut start = 0;
    for (index, &byte) in text.iter().enumerate() {
        if let Some(escape) = replacement(byte) {
            out.write_all(&text[start..index])?;
            out.write_all(escape.as_bytes())?;
            start = index + 1;
        }
    }
    out.write_all(&text[start..])
}

fn quoted(out: &mut impl Write, quote: u8, text: &[u8], escape: impl Fn(u8) -> Option<&'static str>) -> Result<()> {
    out.write_all(&[quote])?;
    replace(out, text, escape)?;
    out.write_all(&[quote])
}

pub fn csv(out: &mut impl Write, text: &[u8], separator: &[u8]) -> Result<()> {
    let is_plain = |byte: &u8| matches!(byte, b' '..=b'~') && !matches!(byte, b'"' | b'\'');
    let has_separator = match separator {
        [] => false,
        [byte] => text.contains(byte),
        _ => text.windows(separator.len()).any(|window| window == separator),
    };
    if text.iter().all(is_plain) && !has_separator {
        return out.write_all(text);
    }
    quoted(out, b'"', text, |byte| (byte == b'"').then_some("\"\""))
}

pub fn json(out: &mut impl Write, text: &[u8]) -> Result<()> {
    #[rustfmt::skip]
    const CONTROLS: [&str; 32] = [
        r"\u0000", r"\u0001", r"\u0002", r"\u0003", r"\u0004", r"\u0005", r"\u0006", r"\u0007",
        r"\b", r"\t", r"\n", r"\u000b", r"\f", r"\r", r"\u000e", r"\u000f",
        r"\u0010", r"\u0011", r"\u0012", r"\u0013", r"\u0014", r"\u0015", r"\u0016", r"\u0017",
        r"\u0018", r"\u0019", r"\u001a", r"\u001b", r"\u001c", r"\u001d", r"\u001e", r"\u001f",
    ];
    quoted(out, b'"', text, |byte| match byte {
        b'"' => Some("\\\""),
        b'\\' => Some("\\\\"),
        _ => CONTROLS.get(usize::from(byte)).copied(),
    })
}

pub fn html(out: &mut impl Write, text: &[u8]) -> Result<()> {
    replace(out, text, |byte| match byte {
        b'<' => Some("&lt;"),
        b'>' => Some("&gt;"),
        b'&' => Some("&amp;"),
        b'"' => Some("&quot;"),
        b'\'' => Some("&#39;"),
        _ => None,
    })
}

pub fn sql(out: &mut impl Write, text: &[u8]) -> Result<()> {
    quoted(out, b'\'', text, |byte| (byte == b'\'').then_some("''"))
}

/// A SQL expression for `text` that stays on one line.
pub fn sql_on_one_line(out: &mut impl Write, text: &[u8]) -> Result<()> {
    if !text.iter().any(|byte| matches!(byte, b'\n' | b'\r' | 0)) {
        return sql(out, text);
    }
    out.write_all(b"concat(")?;
    quoted(out, b'\'', text, |byte| match byte {
        b'\'' => Some("''"),
        b'\n' => Some("', chr(10), '"),
        b'\r' => Some("', chr(13), '"),
        0 => Some("', chr(0), '"),
        _ => None,
    })?;
    out.write_all(b")")
}
