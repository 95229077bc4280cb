//! Text as editors and shells save it: UTF-8, or UTF-16 with a byte-order mark from PowerShell.

use encoding_rs::{Encoding, UTF_8, UTF_16BE};

/// Converts to UTF-8, keeping any byte-order mark. `None` for damaged UTF-16.
pub fn to_utf8(bytes: Vec<u8>) -> Option<Vec<u8>> {
    decode(bytes).map(|(text, _)| text)
}

/// Like [`to_utf8`], with the encoding in which to write the text back.
pub(super) fn decode(bytes: Vec<u8>) -> Option<(Vec<u8>, &'static Encoding)> {
    match Encoding::for_bom(&bytes) {
        Some((encoding, _)) if encoding != UTF_8 => {
            let text = encoding.decode_without_bom_handling_and_without_replacement(&bytes)?;
            Some((text.into_owned().into_bytes(), encoding))
        }
        _ => Some((bytes, UTF_8)),
    }
}

/// The inverse of [`decode`]. `encoding_rs` writes no UTF-16.
pub(super) fn encode(text: Vec<u8>, encoding: &'static Encoding) -> Vec<u8> {
    if encoding == UTF_8 {
        return text;
    }
    let pair = if encoding == UTF_16BE {
        u16::to_be_bytes
    } else {
        u16::to_le_bytes
    };
    String::from_utf8_lossy(&text)
        .encode_utf16()
        .flat_map(pair)
        .collect()
}
