//! Finds the hooks that Helm 3 hides from a post-renderer, by rendering the chart once before.

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};

use super::Words;
use crate::cli::console::say;
use crate::helm::{DryRun, Helm};
use crate::platform::PrivateFolder;

/// Saves the hooks to a file. If that fails, the upgrade is no worse than without `--prepare`.
pub fn save(helm: &Helm, words: &Words, folder: &PrivateFolder) -> Option<PathBuf> {
    render_hooks(helm, words, folder)
        .inspect_err(|error| say(&format!("note: the chart's hooks stay hidden: {error:#}")))
        .ok()
}

fn render_hooks(helm: &Helm, words: &Words, folder: &PrivateFolder) -> Result<PathBuf> {
    let arguments = &words.after("upgrade")[1..];
    ensure!(
        !arguments.iter().any(|word| names_a_stream(word)),
        "a value comes from a pipe, which can be read only once"
    );
    let [_, hooks] = DryRun::new(arguments)?.run(helm, None)?.manifests()?;
    Ok(folder.write("hooks.yaml", hooks.text())?)
}

/// Any part of any argument, so that no flag that takes a file is missed.
fn names_a_stream(argument: &str) -> bool {
    let argument = argument.strip_prefix("-f").unwrap_or(argument);
    argument.split([',', '=']).map(Path::new).any(|path| {
        let is_special = path
            .metadata()
            .is_ok_and(|it| !it.is_file() && !it.is_dir());
        path == "-" || path.starts_with("/dev") || is_special
    })
}

#[test]
fn a_pipe_is_seen_behind_any_flag() {
    for argument in [
        "-",
        "-f-",
        "--values=a.yaml,-",
        "/dev/fd/63",
        "--set-file=key=/dev/stdin",
    ] {
        assert!(names_a_stream(argument), "{argument}");
    }
    for argument in ["-f", "Cargo.toml", "--set=a=b", "."] {
        assert!(!names_a_stream(argument), "{argument}");
    }
}
