//! The one line of source that a report shows. Its neighbours might be a Secret's, so there are none.

const LONGEST_VALUE: usize = 44;
/// Enough of a base64 run to recognise it, and too little to hold a key.
const SHOWN_OF_BLOB: usize = 20;

/// `value` is as written, and `None` where it must not or cannot be shown.
pub fn entry(key: &str, value: Option<&str>) -> String {
    let Some(value) = value
        .map(|value| value.lines().next().unwrap_or_default().trim())
        .filter(|value| !value.is_empty())
    else {
        return format!("{key}:");
    };
    let mut shown = String::new();
    let mut run = 0;
    for character in value.chars() {
        run = if character.is_ascii_alphanumeric() || "+/=".contains(character) {
            run + 1
        } else {
            0
        };
        let is_word = || {
            shown
                .chars()
                .rev()
                .take(run - 1)
                .all(|letter| letter.is_ascii_lowercase())
        };
        if run > SHOWN_OF_BLOB && !is_word()
            || shown.len() >= LONGEST_VALUE
            || shown.ends_with("-----")
        {
            shown.push('…');
            break;
        }
        shown.push(character);
    }
    format!("{key}: {shown}")
}
