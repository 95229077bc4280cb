//! Names from a manifest inside commands that are printed for pasting.

use std::borrow::Cow;

/// `text` as one word of a POSIX shell, which runs nothing and expands nothing.
pub fn shell_word(text: &str) -> Cow<'_, str> {
    // A NUL is the one character that no quoting can carry.
    shlex::try_quote(text).unwrap_or(Cow::Borrowed("NAME"))
}
