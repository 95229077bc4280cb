//! Takes private values out of a message that another program wrote.

/// Shorter values are masked only as whole words, or `1` would spoil every number.
const SHORTEST_MASKED_ANYWHERE: usize = 6;

/// `text` with `…` for each of the `private` values, and for each line of one.
pub fn masked(text: &str, private: Vec<String>) -> String {
    let mut forms = Vec::new();
    for line in private.iter().flat_map(|value| value.lines()) {
        let line = line.trim();
        forms.extend([line.to_owned(), line.escape_debug().to_string()]);
    }
    forms.retain(|form| !form.is_empty() && text.contains(form.as_str()));
    forms.sort_by_key(|form| std::cmp::Reverse(form.len()));
    let mut text = text.to_owned();
    for form in forms {
        text = if form.len() < SHORTEST_MASKED_ANYWHERE {
            without_word(&text, &form)
        } else {
            text.replace(&form, "…")
        };
    }
    text
}

fn without_word(text: &str, word: &str) -> String {
    let (mut result, mut done) = (String::new(), 0);
    for (start, _) in text.match_indices(word) {
        let end = start + word.len();
        if !text[..start].ends_with(char::is_alphanumeric)
            && !text[end..].starts_with(char::is_alphanumeric)
        {
            result += &text[done..start];
            result.push('…');
            done = end;
        }
    }
    result + &text[done..]
}
