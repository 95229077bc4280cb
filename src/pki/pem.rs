//! PEM as Go reads it. Other readers accept text that the API server refuses.

use memchr::memmem;

use super::bundle::{decode_base64, encode_base64};

const BEGIN: &str = "-----BEGIN ";
const END: &str = "-----END ";
const DASHES: &str = "-----";
const LINE_LENGTH: usize = 64;
pub const CERTIFICATE: &str = "CERTIFICATE";

/// One PEM block, decoded.
#[derive(Clone, PartialEq, Eq)]
pub struct Block {
    pub label: String,
    pub der: Vec<u8>,
}

impl Block {
    /// Whether the label is that of a private key, in any format.
    pub fn is_private_key(&self) -> bool {
        self.label.ends_with("PRIVATE KEY")
    }
}

/// The well-formed blocks: each marker alone on its line, and not indented.
pub fn blocks(text: &[u8]) -> Vec<Block> {
    let mut blocks = Vec::new();
    let mut open: Option<(&[u8], Vec<u8>)> = None;
    for line in text.split(|&byte| byte == b'\n') {
        let line = line.trim_ascii_end();
        if let Some(label) = label_of(line, BEGIN) {
            open = Some((label, Vec::new()));
        } else if line.starts_with(END.as_bytes()) {
            if let Some((label, body)) = open.take()
                && label_of(line, END) == Some(label)
            {
                blocks.extend(block(label, &body));
            }
        } else if let Some((_, body)) = &mut open {
            body.extend_from_slice(line);
        }
    }
    blocks
}

fn label_of<'a>(line: &'a [u8], marker: &str) -> Option<&'a [u8]> {
    line.strip_prefix(marker.as_bytes())?
        .strip_suffix(DASHES.as_bytes())
}

/// The blocks that a person would see, however they are indented, joined or escaped.
pub fn salvage(text: &[u8]) -> Vec<Block> {
    let text = String::from_utf8_lossy(text)
        .replace("\\n", "\n")
        .replace("\\r", "");
    text.split(BEGIN).skip(1).filter_map(loose_block).collect()
}

/// Reads from just after a BEGIN marker.
fn loose_block(section: &str) -> Option<Block> {
    let (label, rest) = section.split_once(DASHES)?;
    let (body, _) = rest.split_once(END)?;
    block(label.as_bytes(), body.as_bytes())
}

fn block(label: &[u8], body: &[u8]) -> Option<Block> {
    let der = decode_base64(body).or_else(|| {
        let words: Vec<_> = body.split(u8::is_ascii_whitespace).collect();
        decode_base64(&words.concat())
    })?;
    Some(Block {
        label: String::from_utf8_lossy(label).into_owned(),
        der,
    })
}

/// Whether `text` has a private key's marker, even in a malformed block.
pub fn mentions_private_key(text: &[u8]) -> bool {
    memmem::find(text, b"PRIVATE KEY-----").is_some()
}

/// One PEM block, in lines of 64 characters.
pub fn encode(label: &str, der: &[u8]) -> String {
    let lines: Vec<_> = der.chunks(LINE_LENGTH / 4 * 3).map(encode_base64).collect();
    let body = lines.join("\n");
    format!("-----BEGIN {label}-----\n{body}\n-----END {label}-----\n")
}

/// Whether `text` holds the block `encoded`, however indented.
///
/// The last full line is enough to tell, since it has signature or key bytes.
pub fn is_quoted_in(encoded: &str, text: &str) -> bool {
    encoded
        .lines()
        .rfind(|line| line.len() == LINE_LENGTH)
        .is_some_and(|line| text.contains(line))
}
