//! Runs programs away from the user's own settings, and keeps what they print.

use std::env;
use std::path::Path;
use std::process::Command;

/// A command that inherits only `PATH`, so that it finds no real cluster, plugin or proxy.
pub fn isolated(program: &Path, home: &Path) -> Command {
    let mut command = Command::new(program);
    command
        .env_clear()
        .env("PATH", env::var_os("PATH").unwrap_or_default())
        .current_dir(home);
    command
        .env("HOME", home)
        .env("TMPDIR", home)
        .env("HELM_PLUGINS", home.join("plugins"));
    for (variable, folder) in [
        ("XDG_CACHE_HOME", "cache"),
        ("XDG_CONFIG_HOME", "config"),
        ("XDG_DATA_HOME", "data"),
    ] {
        command.env(variable, home.join(folder));
    }
    command
}

pub struct Outcome {
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

/// Runs `command` with an empty stdin. Its stderr goes to the test's log, which is shown on
/// failure.
pub fn run(command: &mut Command) -> Outcome {
    let output = command
        .output()
        .unwrap_or_else(|error| panic!("cannot run {command:?}: {error}"));
    let text = |bytes| String::from_utf8_lossy(bytes).into_owned();
    let outcome = Outcome {
        code: output.status.code(),
        stdout: text(&output.stdout),
        stderr: text(&output.stderr),
    };
    let words: Vec<_> = command
        .get_args()
        .map(|word| word.to_string_lossy())
        .collect();
    println!(
        "$ {} {}\n{}",
        command.get_program().display(),
        words.join(" "),
        outcome.stderr
    );
    outcome
}

impl Outcome {
    #[track_caller]
    pub fn succeeds(self) -> Self {
        assert_eq!(
            self.code,
            Some(0),
            "the command failed:\n{}{}",
            self.stdout,
            self.stderr
        );
        self
    }

    /// Expects a failure whose message contains `cause`.
    #[track_caller]
    pub fn fails_with(self, cause: &str) -> Self {
        assert_ne!(
            self.code,
            Some(0),
            "the command should have failed with {cause:?}:\n{}",
            self.stdout
        );
        assert!(
            self.stderr.contains(cause),
            "the command should have failed with {cause:?}:\n{}",
            self.stderr
        );
        self
    }
}
