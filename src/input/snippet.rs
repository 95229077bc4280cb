//! The one line of source that a report shows. Its neighbours might be a Secret's.

const LONGEST_VALUE: usize = 44;
/// Enough of a base64 run to recognise it, and too little to hold a key.
const SHOWN_OF_BLOB: usize = 20;

/// `key: value`, shortened. `value` is as written, and `None` where it must not or cannot be shown.
pub fn entry(key: &str, value: Option<&str>) -> String {
    let first_line = value.and_then(|value| value.lines().next());
    match first_line.unwrap_or_default().trim() {
        "" => format!("{key}:"),
        value => format!("{key}: {}", shortened(value)),
    }
}

fn shortened(value: &str) -> String {
    let (mut shown, mut run) = (String::new(), 0);
    for character in value.chars() {
        let is_base64 = character.is_ascii_alphanumeric() || "+/=".contains(character);
        run = if is_base64 { run + 1 } else { 0 };
        let is_blob = run > SHOWN_OF_BLOB && !ends_in_word(&shown, run - 1);
        if is_blob || shown.len() >= LONGEST_VALUE || shown.ends_with("-----") {
            shown.push('…');
            break;
        }
        shown.push(character);
    }
    shown
}

fn ends_in_word(text: &str, length: usize) -> bool {
    let mut last = text.chars().rev().take(length);
    last.all(|letter| letter.is_ascii_lowercase())
}
