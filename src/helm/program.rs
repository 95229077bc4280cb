//! Runs the user's own Helm.

use std::ffi::OsString;
use std::io;
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};

use anyhow::{Context, Result, anyhow, bail};

#[derive(Debug, Clone, Default)]
pub struct RenderOptions {
    pub release: String,
    pub namespace: String,
    pub values: Vec<PathBuf>,
    pub set: Vec<String>,
    pub kube_version: Option<String>,
    pub api_versions: Vec<String>,
}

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

    pub fn command(&self) -> Command {
        Command::new(&self.program)
    }

    pub fn start_error(&self, error: &io::Error) -> anyhow::Error {
        anyhow!(
            "cannot run Helm ({}): {error}; install Helm 3 or 4, or set HELM_BIN",
            self.program.display()
        )
    }

    pub fn major_version(&self) -> Result<u32> {
        let version = self.ask(&["version", "--template", "{{.Version}}"])?;
        let major = version
            .trim_start_matches('v')
            .split('.')
            .next()
            .and_then(|major| major.parse().ok());
        major.with_context(|| format!("cannot tell Helm's version from {version:?}"))
    }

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
            .map(|path| Self {
                program: path.into(),
            })
    }

    /// The chart with its hooks and `crds/`.
    pub fn template(&self, chart: &Path, options: &RenderOptions) -> Result<Vec<u8>> {
        let mut command = self.command();
        command.args([
            "template",
            "--include-crds",
            "--namespace",
            &options.namespace,
        ]);
        for file in &options.values {
            command.arg("--values").arg(file);
        }
        command.args(options.set.iter().flat_map(|setting| ["--set", setting]));
        command.args(
            options
                .kube_version
                .iter()
                .flat_map(|version| ["--kube-version", version]),
        );
        command.args(
            options
                .api_versions
                .iter()
                .flat_map(|version| ["--api-versions", version]),
        );
        command.args(["--", &options.release]).arg(chart);
        Ok(self.run(command)?.stdout)
    }

    fn ask(&self, arguments: &[&str]) -> Result<String> {
        let mut command = self.command();
        command.args(arguments);
        Ok(String::from_utf8_lossy(&self.run(command)?.stdout)
            .trim()
            .to_owned())
    }

    fn run(&self, mut command: Command) -> Result<Output> {
        // Debug output would put the whole render, Secrets included, into an error.
        let output = command
            .env_remove("HELM_DEBUG")
            .stdin(Stdio::null())
            .output()
            .map_err(|error| self.start_error(&error))?;
        if !output.status.success() {
            let stderr = String::from_utf8_lossy(&output.stderr);
            let error = stderr
                .split_once("Error: ")
                .map_or(stderr.as_ref(), |(_, error)| error);
            let error = error
                .split("Use --debug flag")
                .next()
                .unwrap_or_default()
                .trim();
            bail!(
                "Helm failed: {}",
                if error.is_empty() {
                    output.status.to_string()
                } else {
                    error.to_owned()
                }
            );
        }
        Ok(output)
    }
}

impl std::fmt::Display for Helm {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.program.display().fmt(f)
    }
}
