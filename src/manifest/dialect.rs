//! Spellings that Helm or kubectl accepts and libyaml refuses.

/// `text` with a stand-in for the spelling that libyaml refused at `offset`. A stand-in has the
/// same length, which keeps every span right, and never reaches the output.
pub fn respell(text: &str, offset: usize, problem: &str) -> Option<String> {
    let rest = text.get(offset..)?;
    if text.contains('\u{feff}') {
        Some(text.replace('\u{feff}', "\u{fffd}"))
    } else if problem.contains("unknown escape") && rest.starts_with("\\'")
        || problem.contains("unexpected ':'") && rest.starts_with(':')
    {
        Some(format!("{}_{}", &text[..offset], &rest[1..]))
    } else if problem.contains("invalid Unicode") && text.trim_start().starts_with('{') {
        join_surrogates(text)
    } else {
        None
    }
}

/// JSON escapes an emoji as a pair of surrogates. `None` if there is no such pair.
fn join_surrogates(json: &str) -> Option<String> {
    const PAIR_LENGTH: usize = r"\ud83d\ude00".len();
    let mut joined = String::with_capacity(json.len());
    let mut rest = json;
    while let Some(backslash) = rest.find('\\') {
        joined += &rest[..backslash];
        rest = &rest[backslash..];
        match rest.get(..PAIR_LENGTH).and_then(character_of_pair) {
            Some(character) => {
                // An escaped line break stands for nothing, and makes up the length.
                joined += &format!("\\\n\\U{:08x}", u32::from(character));
                rest = &rest[PAIR_LENGTH..];
            }
            None => {
                let escape = if rest.starts_with(r"\\") { r"\\" } else { r"\" };
                joined += escape;
                rest = &rest[escape.len()..];
            }
        }
    }
    joined += rest;
    (joined != json).then_some(joined)
}

fn character_of_pair(escapes: &str) -> Option<char> {
    serde_json::from_str(&format!("\"{escapes}\"")).ok()
}
