//! Runs the user's own Helm.

use std::ffi::OsString;
use std::io;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail};
use process_control::Output;

use crate::platform::{self, OFFLINE_LIMIT};

/// A Helm program on this machine.
pub struct Helm {
    program: OsString,
}

impl Helm {
    /// The Helm that ran us as a plugin, else the one on `PATH`.
    pub fn find() -> Self {
        Self {
            program: std::env::var_os("HELM_BIN")
                .filter(|program| !program.is_empty())
                .unwrap_or("helm".into()),
        }
    }

    /// The Helm at `path`.
    pub fn at(path: PathBuf) -> Self {
        let program = path.into();
        Self { program }
    }

    /// Whether it is a link to this very program, which would call itself for ever.
    pub fn is_caulk(&self) -> bool {
        let folders = std::env::var_os("PATH").unwrap_or_default();
        let mut paths = std::env::split_paths(&folders).map(|it| it.join(&self.program));
        let found = paths
            .find(|it| it.is_file())
            .zip(std::env::current_exe().ok());
        found.is_some_and(|(helm, caulk)| same_file::is_same_file(helm, caulk).unwrap_or(false))
    }

    /// A command that runs it, with no arguments yet.
    pub fn command(&self) -> Command {
        Command::new(&self.program)
    }

    /// The message for a Helm that could not be started.
    pub fn start_error(&self, error: &io::Error) -> anyhow::Error {
        anyhow!(
            "cannot run Helm ({}): {error}; install Helm 3 or 4, or set HELM_BIN",
            self.program.display()
        )
    }

    /// 3 or 4, by its own account.
    pub fn major_version(&self) -> Result<u32> {
        let version = self.ask(&["version", "--template", "{{.Version}}"])?;
        let major = version
            .trim_start_matches('v')
            .split('.')
            .next()
            .and_then(|major| major.parse().ok());
        major.with_context(|| format!("cannot tell Helm's version from {version:?}"))
    }

    /// The folders in which it looks for plugins.
    pub fn plugin_folders(&self) -> Result<Vec<PathBuf>> {
        Ok(std::env::split_paths(&self.ask(&["env", "HELM_PLUGINS"])?).collect())
    }

    /// The Helm of each folder on `PATH`, under the names that people give it.
    pub fn all_on_path() -> impl Iterator<Item = Self> {
        let folders: Vec<_> =
            std::env::split_paths(&std::env::var_os("PATH").unwrap_or_default()).collect();
        let named = |folder: PathBuf| {
            ["helm", "helm3"].map(|name| {
                folder
                    .join(name)
                    .with_extension(std::env::consts::EXE_EXTENSION)
            })
        };
        folders
            .into_iter()
            .flat_map(named)
            .filter(|path| path.is_file())
            .map(Self::at)
    }

    /// Where Helm keeps the charts that it has downloaded.
    pub fn cache_folders(&self) -> Vec<PathBuf> {
        let mut folders = Vec::new();
        for line in self.ask(&["env"]).unwrap_or_default().lines() {
            if let Some(("HELM_REPOSITORY_CACHE" | "HELM_CONTENT_CACHE", folder)) =
                line.split_once('=')
            {
                folders.push(folder.trim_matches('"').into());
            }
        }
        folders
    }

    /// Fetches a chart's dependencies. This is the one call that uses the network.
    pub fn download_dependencies(&self, chart: &Path) -> Result<()> {
        let mut command = self.command();
        command.args(["dependency", "build"]).arg(chart);
        command.stdin(Stdio::null());
        succeeded(self.output_within(command, b"", None)?).map(drop)
    }

    fn ask(&self, arguments: &[&str]) -> Result<String> {
        let mut command = self.command();
        command.args(arguments);
        let output = self.run(command, b"")?;
        Ok(String::from_utf8_lossy(&output.stdout).trim().to_owned())
    }

    /// The output of `command`, which needs no network, given `input`. Fails when Helm does.
    pub(crate) fn run(&self, mut command: Command, input: &[u8]) -> Result<Output> {
        command.stdin(Stdio::piped());
        succeeded(self.output_within(command, input, Some(OFFLINE_LIMIT))?)
    }

    /// The output of `command`, whatever its status. Past `limit`, it is ended.
    pub(super) fn output_within(
        &self,
        mut command: Command,
        input: &[u8],
        limit: Option<Duration>,
    ) -> Result<Output> {
        // Debug output would put the whole render, Secrets included, into an error.
        command.env_remove("HELM_DEBUG");
        platform::output_of(&mut command, input, limit).map_err(|error| match error.kind() {
            io::ErrorKind::TimedOut => TimedOut(error.to_string()).into(),
            _ => self.start_error(&error),
        })
    }
}

/// Helm was ended at a time limit, as happens when a template loops.
#[derive(Debug, Clone, thiserror::Error)]
#[error("Helm {0}")]
pub struct TimedOut(String);

fn succeeded(output: Output) -> Result<Output> {
    if !output.status.success() {
        bail!("Helm failed: {}", complaint(&output));
    }
    Ok(output)
}

/// Helm's error, without its warnings and its advice.
pub(super) fn complaint(output: &Output) -> String {
    let stderr = String::from_utf8_lossy(&output.stderr);
    let error = stderr
        .split_once("Error: ")
        .map_or(&*stderr, |(_, own)| own);
    match error.split("Use --debug flag").next().map(str::trim) {
        Some("") | None => output.status.to_string(),
        Some(error) => without_quoted_values(error),
    }
}

/// `error` without the text that Helm's YAML parser quotes, which may be a password.
fn without_quoted_values(error: &str) -> String {
    const PARSER_SIGNS: [&str; 3] = [
        "error converting YAML to JSON",
        "error unmarshaling JSON",
        " yaml: ",
    ];
    let Some(start) = PARSER_SIGNS
        .iter()
        .filter_map(|sign| error.find(sign))
        .min()
    else {
        return error.to_owned();
    };
    let (context, words) = error.split_at(start);
    let (_, words) = words.split_once("yaml: ").unwrap_or_default();
    match words
        .split(['\'', '"', '`', '{', '[', '('])
        .next()
        .map(str::trim_end)
    {
        Some("") | None => format!("{context}a value is of the wrong kind"),
        Some(unquoted) => format!("{context}{unquoted}"),
    }
}

impl std::fmt::Display for Helm {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.program.display().fmt(f)
    }
}
