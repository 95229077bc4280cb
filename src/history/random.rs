//! The random part of a value, as two renders of the same chart and values show it.

use crate::pki::decode_base64;

/// Starts a bcrypt hash, whose salt is new each time while the password stays the same.
const BCRYPT: &[u8] = b"$2a$";
/// Two random texts may well share fewer characters at either end.
const SHORTEST_FIXED_PART: usize = 3;

/// The text that stands before and after the random part of a value.
pub struct Frame<'a> {
    before: &'a str,
    after: &'a str,
}

impl<'a> Frame<'a> {
    /// What two renders of one value have in common, in whole words.
    pub fn of(first: &'a str, second: &str) -> Self {
        let is_of_word = |letter: char| letter.is_alphanumeric() || "+/-".contains(letter);
        let shared = first
            .bytes()
            .zip(second.bytes())
            .take_while(|(a, b)| a == b)
            .count();
        let before = first[..first.floor_char_boundary(shared)].trim_end_matches(is_of_word);
        let (first, second) = (&first[before.len()..], &second[before.len()..]);
        let shared = first
            .bytes()
            .rev()
            .zip(second.bytes().rev())
            .take_while(|(a, b)| a == b)
            .count();
        let after =
            first[first.ceil_char_boundary(first.len() - shared)..].trim_start_matches(is_of_word);
        let if_fixed = |part: &'a str| {
            let is_fixed = part.len() >= SHORTEST_FIXED_PART || part.ends_with('\n');
            if is_fixed { part } else { "" }
        };
        Self {
            before: if_fixed(before),
            after: if_fixed(after),
        }
    }

    /// The random part of `value`. `None` when the rest differs, or when that part spans more than
    /// one word or PEM block and so may hold settings too.
    pub fn random_part<'v>(&self, value: &'v str) -> Option<&'v str> {
        let part = value.strip_prefix(self.before)?.strip_suffix(self.after)?;
        let is_whole = self.before.is_empty() && self.after.is_empty() && !part.contains('\n');
        let is_pem = self.before.trim_end().ends_with("KEY-----") && !part.contains("-----");
        (is_whole || is_pem || !part.contains(char::is_whitespace)).then_some(part)
    }
}

/// Whether `value`, in base64 or not, holds a salted hash.
pub fn is_salted(value: &str) -> bool {
    let bytes = decode_base64(value.as_bytes()).unwrap_or_else(|| value.into());
    memchr::memmem::find(&bytes, BCRYPT).is_some()
}
