//! Text as editors and shells save it: UTF-8, or UTF-16 from PowerShell.

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Encoding {
    Utf8,
    Utf16 { big_endian: bool },
}

/// Converts to UTF-8, keeping any byte-order mark. `None` for damaged UTF-16.
pub fn to_utf8(bytes: Vec<u8>) -> Option<Vec<u8>> {
    decode(bytes).map(|(text, _)| text)
}

/// Like [`to_utf8`], for text that will be written back.
pub(super) fn decode(bytes: Vec<u8>) -> Option<(Vec<u8>, Encoding)> {
    let big_endian = match bytes[..] {
        [0xFF, 0xFE, ..] | [1..=0x7F, 0, 1..=0x7F, 0, ..] => false,
        [0xFE, 0xFF, ..] | [0, 1..=0x7F, 0, 1..=0x7F, ..] => true,
        _ => return Some((bytes, Encoding::Utf8)),
    };
    let (pairs, []) = bytes.as_chunks::<2>() else {
        return None;
    };
    let unit = if big_endian {
        u16::from_be_bytes
    } else {
        u16::from_le_bytes
    };
    let text: String = char::decode_utf16(pairs.iter().copied().map(unit))
        .collect::<Result<_, _>>()
        .ok()?;
    Some((text.into_bytes(), Encoding::Utf16 { big_endian }))
}

impl Encoding {
    /// The inverse of [`decode`].
    pub fn encode(self, text: Vec<u8>) -> Vec<u8> {
        let Self::Utf16 { big_endian } = self else {
            return text;
        };
        let pair = if big_endian {
            u16::to_be_bytes
        } else {
            u16::to_le_bytes
        };
        String::from_utf8_lossy(&text)
            .encode_utf16()
            .flat_map(pair)
            .collect()
    }
}
