//! The wrapper's own flags, taken out from among Helm's.

use std::ffi::{OsStr, OsString};
use std::time::Duration;

use jiff::SignedDuration;

/// The arguments that follow a Helm verb.
pub struct Words(pub Vec<OsString>);

impl Words {
    /// Whether `flag` is given, with or without a value.
    pub fn has(&self, flag: &str) -> bool {
        self.0.iter().any(|word| flag_of(word) == Some(flag))
    }

    /// Whether the switch was on.
    pub fn take_switch(&mut self, flag: &str) -> bool {
        let (on, off) = (format!("{flag}=true"), format!("{flag}=false"));
        let mut is_on = false;
        self.0.retain(|word| {
            let is_ours = word == flag || *word == *on || *word == *off;
            is_on = if is_ours { *word != *off } else { is_on };
            !is_ours
        });
        is_on
    }

    /// Removes each use of a flag that takes a value, and returns the values.
    pub fn take_values(&mut self, flag: &str) -> Vec<OsString> {
        let mut values = Vec::new();
        let mut words = std::mem::take(&mut self.0).into_iter();
        while let Some(word) = words.next() {
            if word == flag {
                values.extend(words.next());
            } else if let Some((name, value)) = word.to_str().and_then(|word| word.split_once('='))
                && name == flag
            {
                values.push(value.into());
            } else {
                self.0.push(word);
            }
        }
        values
    }

    /// The values of `flag`, which stays in place.
    pub fn values(&self, flag: &str) -> Vec<OsString> {
        Self(self.0.clone()).take_values(flag)
    }

    /// Helm's `--timeout`. One that cannot be read is Helm's to refuse.
    pub fn timeout(&self) -> Option<Duration> {
        let timeout: SignedDuration = self.values("--timeout").last()?.to_str()?.parse().ok()?;
        timeout.try_into().ok()
    }

    /// The whole command line, for Helm's parser.
    pub fn after(&self, verb: &str) -> Vec<String> {
        let words = self
            .0
            .iter()
            .map(|word| word.to_string_lossy().into_owned());
        std::iter::once(verb.to_owned()).chain(words).collect()
    }
}

fn flag_of(word: &OsStr) -> Option<&str> {
    word.to_str()?.split('=').next()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn words(line: &str) -> Words {
        Words(line.split(' ').map(OsString::from).collect())
    }

    #[test]
    fn takes_only_its_own_flags() {
        let mut line = words("web --prepare ./chart --set a=--prepare --x=1 --x 2 --timeout 1m30s");
        assert!(line.take_switch("--prepare"));
        assert_eq!(line.take_values("--x"), ["1", "2"]);
        assert_eq!(line.timeout(), Some(Duration::from_secs(90)));
        assert_eq!(
            line.after("upgrade").join(" "),
            "upgrade web ./chart --set a=--prepare --timeout 1m30s"
        );
        assert!(!words("--prepare --prepare=false").take_switch("--prepare"));
    }
}
