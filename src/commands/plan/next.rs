//! The one command that gets an upgrade through.

use anyhow::Result;

use super::helmfile;
use super::preview::Preview;
use crate::helm::PRIVATE_FLAGS;
use crate::judge::Verdict;
use crate::manifest::shell_word;

/// Words in the name of a value that is private even when no Secret is seen to hold it.
const PRIVATE_NAMES: [&str; 4] = ["password", "secret", "token", "apikey"];
/// A shorter value is private only when it is the whole of a Secret's.
const SHORTEST_PART: usize = 6;

/// The command for the upgrade with these `arguments`, whose preview is `first`. Each refusal names
/// the flag that cures it, and may hide another, so `preview_with` looks again with the flags so far.
/// Under helmfile it is helmfile's command, since those arguments name its temporary files.
pub fn command(
    arguments: &[String],
    first: &Preview,
    preview_with: impl Fn(&[&str]) -> Result<Preview>,
) -> Result<Option<String>> {
    let (mut flags, mut later) = (Vec::new(), None);
    loop {
        let preview = later.as_ref().unwrap_or(first);
        let count = flags.len();
        for cure in preview.with_caulk.findings.iter().filter_map(|it| it.cure) {
            if !flags.contains(&cure) && !arguments.iter().any(|it| it == cure) {
                flags.push(cure);
            }
        }
        let gets_through = !preview.stops && preview.with_caulk.verdict() != Verdict::Refused;
        if preview.takes_from_another_release || !gets_through && flags.len() == count {
            return Ok(None);
        }
        if gets_through {
            if let Some(sync) = helmfile::sync_command(&flags) {
                return Ok(Some(sync));
            }
            let mut words = vec!["caulk upgrade".to_owned()];
            words.extend(printed(arguments, &preview.private_values));
            words.extend(flags.into_iter().map(str::to_owned));
            return Ok(Some(words.join(" ")));
        }
        tracing::debug!("planning again, with {}", flags.join(" "));
        later = Some(preview_with(&flags)?);
    }
}

/// The `arguments` for a shell, with a variable in place of each private value.
pub fn printed(arguments: &[String], private: &[String]) -> Vec<String> {
    let may_be_private =
        |flag: &str| PRIVATE_FLAGS.contains(&flag) || helmfile::VALUE_FLAGS.contains(&flag);
    let (mut words, mut previous) = (Vec::new(), "");
    for word in arguments {
        words.push(match word.split_once('=') {
            _ if may_be_private(previous) => settings(previous, word, private),
            Some((flag, value)) if may_be_private(flag) => {
                format!("{flag}={}", settings(flag, value, private))
            }
            Some((flag, url)) if has_login(url) => {
                format!("{}={}", shell_word(flag), variable("url"))
            }
            _ if has_login(word) => variable("url"),
            Some((flag, value)) if shell_word(flag) == flag => {
                format!("{flag}={}", shell_word(value))
            }
            _ => shell_word(word).into_owned(),
        });
        previous = word;
    }
    words
}

/// The value of `flag`, which is a list of `KEY=VALUE` unless it is a credential itself.
fn settings(flag: &str, text: &str, private: &[String]) -> String {
    if !flag.starts_with("--set") {
        return variable(flag.trim_start_matches('-'));
    }
    let is_private = |key: &str, value: &str| {
        let name = key.rsplit('.').next().unwrap_or(key).to_ascii_lowercase();
        let is_named = PRIVATE_NAMES
            .iter()
            .any(|it| name.trim_end_matches('s').ends_with(it));
        is_named && !name.starts_with("existing")
            || private.iter().any(|it| {
                it == value
                    || value.len() >= SHORTEST_PART && it.contains(value)
                    || it.len() >= SHORTEST_PART && value.contains(it)
            })
    };
    // A comma may also stand inside a value, and then the rest counts as that value.
    let is_list = matches!(flag, "--set" | "--set-string") && !text.contains(['\\', '{']);
    let parts = text.splitn(if is_list { usize::MAX } else { 1 }, ',');
    let parts = parts.map(|part| match part.split_once('=') {
        Some((key, value))
            if is_private(key, value)
                || !is_list
                    && PRIVATE_NAMES
                        .iter()
                        .any(|it| value.to_ascii_lowercase().contains(it)) =>
        {
            format!("{}={}", shell_word(key), variable(key))
        }
        Some((key, value)) => format!("{}={}", shell_word(key), shell_word(value)),
        None => shell_word(part).into_owned(),
    });
    Vec::from_iter(parts).join(",")
}

fn has_login(word: &str) -> bool {
    let host = word
        .split_once("://")
        .and_then(|(_, rest)| rest.split('/').next());
    host.is_some_and(|it| it.contains('@'))
}

/// A shell variable named after `name`. The shell refuses the command while it is not set.
fn variable(name: &str) -> String {
    let name = name.replace(|it: char| !it.is_ascii_alphanumeric(), "_");
    format!(
        "\"${{{}:?}}\"",
        name.trim_start_matches(|it: char| it.is_ascii_digit())
            .to_ascii_uppercase()
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_private_value_becomes_a_variable_and_any_other_stays_one_word() {
        let line =
            "web --set tag=$(x),db.pw=hunter2 --kube-token=t --set-string=auth.password=a,n=1";
        let words: Vec<_> = line.split(' ').map(str::to_owned).collect();
        assert_eq!(
            printed(&words, &["hunter2".into()]).join(" "),
            r#"web --set tag='$(x)',db.pw="${DB_PW:?}" --kube-token="${KUBE_TOKEN:?}" --set-string=auth.password="${AUTH_PASSWORD:?}",n=1"#
        );
    }
}
