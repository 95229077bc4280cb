//! The random parts of a value, as two renders of the same chart and values show them.

use std::collections::HashSet;

use crate::pki::decode_base64;

/// Starts a bcrypt hash, whose salt is new each time while the password stays the same.
const BCRYPT: &[u8] = b"$2a$";
/// Two random texts may share a shorter start or end by chance.
const SHORTEST_FIXED_END: usize = 4;
/// The same for a run of characters anywhere in them.
const SHORTEST_FIXED_RUN: usize = 8;

/// One random part of a value: as each of two renders has drawn it, and as the cluster holds it.
#[derive(Clone, Copy)]
pub struct Part<'v> {
    pub first: &'v str,
    pub second: &'v str,
    /// `None` when the cluster lacks the value, or has other text around this part.
    pub live: Option<&'v str>,
}

/// The random parts of a value that two renders give as `first` and `second`: the whole of it, or
/// the words in which they differ. Times are not among them.
pub fn random_parts<'v>(first: &'v str, second: &'v str, live: Option<&'v str>) -> Vec<Part<'v>> {
    let (firsts, seconds) = (words(first), words(second));
    let shares_a_word = firsts
        .iter()
        .zip(&seconds)
        .any(|(a, b)| a == b && !a.is_empty());
    let is_key = first.starts_with("-----BEGIN") && first.trim_end().ends_with("KEY-----");
    let mut parts = Vec::new();
    if is_key || !shares_a_word && !shares_a_run(first, second) {
        parts.push(Part {
            first,
            second,
            live,
        });
    } else if has_same_punctuation(first, second) {
        let is_fixed = |index: usize| firsts[index] == seconds[index];
        let lives = live
            .filter(|live| has_same_punctuation(first, live))
            .map(words);
        let lives =
            lives.filter(|it| (0..it.len()).all(|at| !is_fixed(at) || it[at] == firsts[at]));
        for index in (0..firsts.len()).filter(|&index| !is_fixed(index)) {
            parts.push(Part {
                first: firsts[index],
                second: seconds[index],
                live: lives.as_ref().map(|lives| lives[index]),
            });
        }
    }
    parts.retain(|part| !differs_only_in_time(part.first, part.second));
    for part in &mut parts {
        part.live = part
            .live
            .filter(|live| !live.is_empty() && part.has_ends_of(live));
    }
    parts
}

impl Part<'_> {
    /// Whether it looks like a hash, which may have been made from anything.
    pub fn is_digest(self) -> bool {
        [self.first, self.second].iter().all(|text| {
            text.len() >= SHORTEST_FIXED_RUN
                && text.bytes().all(|it| it.is_ascii_hexdigit())
                && !text.bytes().all(|it| it.is_ascii_digit())
        })
    }

    /// Whether `live` starts and ends with what both renders have there, as in `alice-RANDOM`.
    fn has_ends_of(self, live: &str) -> bool {
        let [first, second, live] = [self.first, self.second, live].map(str::bytes);
        let backwards = [
            first.clone().rev(),
            second.clone().rev(),
            live.clone().rev(),
        ];
        has_fixed_start([first, second, live]) && has_fixed_start(backwards)
    }
}

fn has_fixed_start([first, second, live]: [impl Iterator<Item = u8> + Clone; 3]) -> bool {
    let shared = |other| first.clone().zip(other).take_while(|(a, b)| a == b).count();
    // The first random characters may agree too.
    let fixed = shared(second);
    fixed < SHORTEST_FIXED_END || shared(live) + 2 >= fixed
}

/// Whether two renders of a text differ in nothing but what `now` has given.
pub fn differs_only_in_time(first: &str, second: &str) -> bool {
    let is_time = |(first, second): (&str, &str)| {
        let mut both = first.chars().chain(second.chars());
        let is_number = both.clone().all(|it| it.is_ascii_digit());
        // Seconds on their own, or the leading digits of a date or of a Unix time.
        let is_clock_reading =
            !is_number || first.len() <= 2 || first.get(..5) == second.get(..5) && first.len() > 5;
        first == second || is_clock_reading && both.all(|it| "0123456789.+-TZ".contains(it))
    };
    has_same_punctuation(first, second) && words(first).into_iter().zip(words(second)).all(is_time)
}

/// Whether `letter` is one that passwords, base64 and UUIDs are made of.
fn is_of_word(letter: char) -> bool {
    letter.is_alphanumeric() || "+/-_.".contains(letter)
}

fn words(text: &str) -> Vec<&str> {
    text.split(|letter| !is_of_word(letter)).collect()
}

fn has_same_punctuation(one: &str, other: &str) -> bool {
    let is_punctuation = |letter: char| !is_of_word(letter);
    one.matches(is_punctuation)
        .eq(other.matches(is_punctuation))
}

fn shares_a_run(one: &str, other: &str) -> bool {
    let runs: HashSet<_> = one.as_bytes().windows(SHORTEST_FIXED_RUN).collect();
    let mut others = other.as_bytes().windows(SHORTEST_FIXED_RUN);
    others.any(|run| runs.contains(run))
}

/// Whether `value`, in base64 or not, holds a salted hash.
pub fn is_salted(value: &str) -> bool {
    let bytes = decode_base64(value.as_bytes()).unwrap_or_else(|| value.into());
    memchr::memmem::find(&bytes, BCRYPT).is_some()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn kept<'v>(first: &'v str, second: &'v str, live: &'v str) -> Vec<Option<&'v str>> {
        let parts = random_parts(first, second, Some(live));
        parts.iter().map(|part| part.live).collect()
    }

    #[test]
    fn a_value_with_nothing_fixed_is_one_part() {
        assert_eq!(kept("aB3 $x:1", "Zq9;;k\"p", "o l,d"), [Some("o l,d")]);
    }

    #[test]
    fn each_random_word_is_a_part_while_the_text_around_it_is_unchanged() {
        let [first, second] = ["a=QwEr,host=db,b=TyUi", "a=AsDf,host=db,b=GhJk"];
        assert_eq!(
            kept(first, second, "a=one,host=db,b=two"),
            [Some("one"), Some("two")]
        );
        assert_eq!(kept(first, second, "a=one,host=old,b=two"), [None, None]);
    }

    #[test]
    fn a_fixed_start_belongs_to_the_chart() {
        assert_eq!(kept("bob-QwEr", "bob-AsDf", "bob-old"), [Some("bob-old")]);
        assert_eq!(kept("bob-QwEr", "bob-AsDf", "alice-old"), [None]);
    }

    #[test]
    fn a_time_is_not_random_and_a_pin_is() {
        assert_eq!(kept("1767085262", "1767085263", "1767000000"), []);
        assert_eq!(kept("at 09:01:02.5", "at 09:01:03.25", "at 08:00:00.1"), []);
        assert_eq!(kept("482913", "770154", "123456"), [Some("123456")]);
    }
}
