//! Flags that several commands share.

use std::io::IsTerminal;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::sync::Arc;

use anyhow::{Result, bail};
use clap::ColorChoice;
use jiff::Timestamp;

use super::{FAILURE, FINDINGS, console};
use crate::cluster::{Cluster, Kubeconfig};
use crate::config::Config;
use crate::helm::KubeFlags;
use crate::input::{Depth, InputLoader, Settings};
use crate::judge::Report;
use crate::platform::Clock;
use crate::report::{self, Format, Style};
use crate::rules::Severity;

/// The flags that choose a cluster, a configuration, a time and colours.
#[derive(clap::Args)]
#[command(next_help_heading = "Common options")]
pub struct Common {
    /// The release's namespace; for a whole cluster, look only at backends in it
    #[arg(short, long)]
    pub namespace: Option<String>,
    /// The kubeconfig context to use
    #[arg(long, value_name = "NAME")]
    pub kube_context: Option<String>,
    /// The kubeconfig file to use
    #[arg(long, value_name = "FILE")]
    pub kubeconfig: Option<PathBuf>,
    /// The configuration file (lint finds .caulk.yaml by itself)
    #[arg(long, value_name = "FILE")]
    pub config: Option<PathBuf>,
    /// Judge certificates at this time, such as 2027-01-31T00:00:00Z
    #[arg(long, value_name = "RFC3339")]
    pub now: Option<Timestamp>,
    /// When to use colour; NO_COLOR turns `auto` off
    #[arg(long, value_name = "WHEN", default_value = "auto")]
    color: ColorChoice,
}

impl Common {
    /// The time at which certificates are judged.
    pub fn clock(&self) -> Clock {
        Clock(self.now)
    }

    /// The file that `--config` names, or else the nearest `.caulk.yaml`.
    pub fn config_file(&self) -> Option<PathBuf> {
        self.config.clone().or_else(|| Config::find(Path::new(".")))
    }

    /// The configuration in that file, or else the default one.
    pub fn config(&self) -> Result<Arc<Config>> {
        Config::load_if_named(self.config_file().as_deref())
    }

    /// The namespace that the user asked for. Helm takes `-n` from a plugin's arguments and passes
    /// it in a variable.
    pub fn chosen_namespace(&self) -> Option<String> {
        let is_plugin = std::env::var_os("HELM_PLUGIN_NAME").is_some();
        if self.namespace.is_some() || !is_plugin {
            return self.namespace.clone();
        }
        std::env::var("HELM_NAMESPACE")
            .ok()
            .filter(|namespace| namespace != "default")
    }

    /// Our flags, over the variables that Helm would read.
    pub fn kube_flags(&self) -> Result<KubeFlags> {
        let inherited = KubeFlags::from_environment();
        let kubeconfig = match &self.kubeconfig {
            Some(path) if path.exists() => vec![path.clone()],
            Some(path) => bail!("--kubeconfig: there is no file {}", path.display()),
            None => inherited.kubeconfig,
        };
        Ok(KubeFlags {
            kubeconfig,
            context: self.kube_context.clone().or(inherited.context),
            namespace: self.namespace.clone().or(inherited.namespace),
            ..inherited
        })
    }

    /// The loader of the inputs that `sources` name, and the cluster if `--live` asks for it.
    pub fn open(&self, sources: &Settings, depth: Depth) -> Result<(InputLoader, Option<Cluster>)> {
        let mut settings = Settings {
            namespace: self.chosen_namespace(),
            config: self.config.clone(),
            now: self.now,
            depth,
            ..sources.clone()
        };
        // Only the values of the real release can be compared with that release.
        if sources.live || sources.previous.as_ref().is_some_and(|it| it.exists()) {
            settings.depth = depth.min(Depth::Deployed);
        }
        let mut cluster = None;
        if sources.live {
            let flags = self.kube_flags()?;
            settings.namespace = Some(Kubeconfig::read(&flags)?.namespace());
            cluster = Some(Cluster::new(flags));
        }
        Ok((InputLoader::new(settings)?, cluster))
    }

    /// The colour and width for standard output.
    pub fn stdout_style(&self) -> Style {
        let stdout = std::io::stdout();
        let color = match self.color {
            ColorChoice::Always => true,
            ColorChoice::Auto => stdout.is_terminal() && terminal_wants_color(),
            ColorChoice::Never => false,
        };
        Style {
            color,
            width: terminal_size::terminal_size_of(&stdout).map(|(width, _)| width.0.into()),
            least_shown: Severity::Note,
        }
    }

    /// The style for a file or standard error: no wrapping, and colour only if forced.
    pub fn file_style(&self) -> Style {
        Style {
            color: self.color == ColorChoice::Always,
            width: None,
            least_shown: Severity::Note,
        }
    }
}

fn terminal_wants_color() -> bool {
    std::env::var_os("NO_COLOR").is_none_or(|value| value.is_empty())
        && std::env::var_os("TERM").is_none_or(|term| term != "dumb")
}

/// The value of `--fail-on`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum FailOn {
    Error,
    Warning,
    Note,
    Never,
}

impl FailOn {
    /// The least severity that fails a run. `None` for `never`.
    pub fn threshold(self) -> Option<Severity> {
        match self {
            Self::Error => Some(Severity::Error),
            Self::Warning => Some(Severity::Warning),
            Self::Note => Some(Severity::Note),
            Self::Never => None,
        }
    }
}

/// How `lint` and `doctor` report.
#[derive(clap::Args)]
#[command(next_help_heading = "Output")]
pub struct Output {
    /// The format of the report
    #[arg(long, default_value = "human")]
    pub format: Format,
    /// Exit with 1 when an unfixed finding is at or above this level
    #[arg(long, value_name = "LEVEL", default_value = "error")]
    fail_on: FailOn,
    /// Show notes too
    #[arg(short, long)]
    verbose: bool,
}

impl Output {
    /// The least severity that fails the run.
    pub fn threshold(&self) -> Option<Severity> {
        self.fail_on.threshold()
    }

    /// Whether a person reads the report, and has not asked for all of it.
    pub fn is_brief(&self) -> bool {
        !self.verbose
            && matches!(
                self.format,
                Format::Human | Format::Concise | Format::Markdown | Format::Github
            )
    }

    /// Prints the report, and returns the exit status.
    pub fn finish(&self, report: &Report, common: &Common) -> Result<ExitCode> {
        console::print(self.text(report, common.stdout_style()).as_bytes())?;
        Ok(self.exit_code(report))
    }

    /// The report in the chosen format, with notes only if they were asked for.
    pub fn text(&self, report: &Report, mut style: Style) -> String {
        // What fails a run is never hidden.
        if !self.verbose && self.fail_on != FailOn::Note {
            style.least_shown = Severity::Warning;
        }
        report::format(report, self.format, style)
    }

    /// The exit status for `report`, after printing its errors.
    pub fn exit_code(&self, report: &Report) -> ExitCode {
        if let Some(failure) = failure_of(report) {
            return failure;
        }
        match self.fail_on.threshold() {
            Some(threshold) if report.has_unfixed(threshold) => ExitCode::from(FINDINGS),
            _ => ExitCode::SUCCESS,
        }
    }
}

/// Prints the report's errors, and returns the failure status if there were any.
pub fn failure_of(report: &Report) -> Option<ExitCode> {
    for error in &report.errors {
        console::print_error(&console::error_text(error));
    }
    (!report.errors.is_empty()).then_some(ExitCode::from(FAILURE))
}
