//! Who started us. Helm tells a post-renderer nothing, so this looks at the processes above.

use std::path::PathBuf;

use jiff::Timestamp;

use super::{Helm, HelmCommand};
use crate::platform::{self, Process};

#[rustfmt::skip]
const SHELLS: &[&str] = &[
    "sh", "ash", "bash", "dash", "zsh", "ksh", "mksh", "fish", "csh", "tcsh", "busybox", "nu",
    "elvish", "pwsh", "powershell", "cmd", "make", "just",
];
/// Programs that run a command on behalf of whoever ran them.
const LAUNCHERS: &[&str] = &[
    "env", "time", "timeout", "gtimeout", "nice", "nohup", "sudo", "doas", "xargs", "strace",
];
/// Programs that embed Helm and apply what we print, even through a shell script.
const EMBEDDERS: &[&str] = &["terraform", "tofu", "pulumi"];
/// Programs that run Helm and keep its standard error to themselves.
const DRIVERS: &[&str] = &["helmfile"];
const MAX_SCRIPT_BYTES: usize = 1 << 20;

/// The program that started caulk.
pub enum Caller {
    Helm(Box<HelmProcess>),
    Shell,
    /// A program feeds a shell, which runs us: a CI job, or a program that embeds Helm.
    FedShell {
        program: String,
        /// The shell runs a file, as a post-renderer is, rather than a command line.
        is_script: bool,
    },
    /// A program that may be about to apply the output to a cluster that it has not named.
    Other {
        program: String,
        started: Timestamp,
    },
}

/// A run of Helm that has caulk as its post-renderer.
pub struct HelmProcess {
    pub pid: u32,
    /// A program above Helm that hides what Helm writes to its standard error.
    pub driver_pid: Option<u32>,
    pub started: Timestamp,
    pub program: Helm,
    /// Those that follow the name of the program.
    pub arguments: Vec<String>,
    pub command: HelmCommand,
    /// Helm 4 shows us hooks and hides our errors; Helm 3 does the opposite.
    pub is_helm4: bool,
}

impl Caller {
    /// Looks at the processes above this one.
    pub fn detect() -> Self {
        let mut ancestors = platform::ancestors();
        let mut passed = Vec::new();
        while let Some(process) = ancestors.next() {
            if let Some(mut helm) = HelmProcess::recognise(&process) {
                let driver = ancestors.find(|above| is_one_of(DRIVERS, above));
                helm.driver_pid = driver.map(|driver| driver.pid);
                return Self::Helm(Box::new(helm));
            }
            if !is_one_of(LAUNCHERS, &process) {
                passed.push(process);
            }
        }
        Self::without_helm(&passed)
    }

    /// `ancestors` start with our parent.
    fn without_helm(ancestors: &[Process]) -> Self {
        let count = ancestors
            .iter()
            .take_while(|process| is_one_of(SHELLS, process))
            .count();
        let (shells, above) = ancestors.split_at(count);
        let (outermost, parent) = match (shells.last(), above.first()) {
            (None, None) => {
                let (program, started) = ("an unknown program".into(), Timestamp::now());
                return Self::Other { program, started };
            }
            (None, Some(parent)) => return Self::other(parent),
            (Some(_), None) => return Self::Shell,
            (Some(outermost), Some(parent)) => (outermost, parent),
        };
        let program = parent.program();
        if EMBEDDERS.iter().any(|name| program.starts_with(name)) {
            return Self::other(parent);
        }
        if !platform::may_feed(parent.pid, outermost.pid) || shells.iter().any(runs_helm_template) {
            return Self::Shell;
        }
        Self::FedShell {
            program,
            is_script: script_of(outermost).is_some(),
        }
    }

    fn other(process: &Process) -> Self {
        Self::Other {
            program: process.program(),
            started: process.details().started,
        }
    }

    /// Helm, if it is the caller.
    pub fn helm(&self) -> Option<&HelmProcess> {
        match self {
            Self::Helm(helm) => Some(helm),
            _ => None,
        }
    }
}

fn is_one_of(programs: &[&str], process: &Process) -> bool {
    programs.contains(&process.program().as_str())
}

/// The file that a shell was told to run.
fn script_of(shell: &Process) -> Option<PathBuf> {
    let directory = shell.details().directory;
    let words = shell.arguments.iter().skip(1);
    let mut paths = words
        .take_while(|word| *word != "-c")
        .map(|word| directory.join(word));
    paths.find(|path| path.is_file())
}

/// Whether the shell renders a chart itself, which a post-renderer has no cause to do.
fn runs_helm_template(shell: &Process) -> bool {
    let script = script_of(shell)
        .and_then(|path| platform::read_limited(&path, MAX_SCRIPT_BYTES).ok())
        .unwrap_or_else(|| shell.arguments.join(" ").into());
    let script = String::from_utf8_lossy(&script).to_lowercase();
    script.lines().any(|line| {
        let code = line.split('#').next().unwrap_or_default();
        code.contains("helm") && code.split_whitespace().any(|word| word == "template")
    })
}

impl HelmProcess {
    fn recognise(process: &Process) -> Option<Self> {
        let (name, arguments) = process.arguments.split_first()?;
        if !process.program().contains("helm")
            || !arguments
                .iter()
                .any(|argument| argument.starts_with("--post-renderer"))
        {
            return None;
        }
        // A wrapper script may have changed our own environment and directory, but not Helm's.
        let details = process.details();
        let command = HelmCommand::parse(arguments, &details.environment, &details.directory)?;
        // Helm 4 runs a post-renderer as the plugin that the flag names.
        let plugin = std::env::var("HELM_PLUGIN_NAME").ok();
        let is_helm4 = plugin.is_some() && plugin == command.post_renderer;
        Some(Self {
            pid: process.pid,
            driver_pid: None,
            started: details.started,
            program: Helm::at(process.executable.clone().unwrap_or(name.into())),
            arguments: arguments.to_vec(),
            command,
            is_helm4,
        })
    }
}
