//! Who started us. Helm tells a post-renderer nothing, so this looks at the processes above.

use jiff::Timestamp;

use super::HelmCommand;
use crate::platform::{self, Process};

const SHELLS: &[&str] = &[
    "sh",
    "ash",
    "bash",
    "dash",
    "zsh",
    "ksh",
    "mksh",
    "fish",
    "csh",
    "tcsh",
    "busybox",
    "nu",
    "elvish",
    "pwsh",
    "powershell",
    "cmd",
    "make",
    "just",
];
/// Programs that run a command on behalf of whoever ran them.
const LAUNCHERS: &[&str] = &[
    "env", "time", "timeout", "gtimeout", "nice", "nohup", "sudo", "doas", "xargs", "strace",
];
/// Programs that embed Helm and apply what we print, even through a shell script.
const EMBEDDERS: &[&str] = &["terraform", "tofu", "pulumi"];

pub enum Caller {
    Helm(Box<HelmProcess>),
    Shell,
    /// A program that may be about to apply the output to a cluster that it has not named.
    Other(String),
}

pub struct HelmProcess {
    pub pid: u32,
    pub started: Timestamp,
    pub command: HelmCommand,
    /// Helm 4 shows us hooks and hides our errors; Helm 3 does the opposite.
    pub is_helm4: bool,
}

impl Caller {
    pub fn detect() -> Self {
        let mut through_shell = false;
        let mut direct_caller = None;
        for process in platform::ancestors() {
            if let Some(helm) = HelmProcess::recognise(&process) {
                return Self::Helm(Box::new(helm));
            }
            let name = process.program();
            if direct_caller.is_some() || LAUNCHERS.contains(&name.as_str()) {
                continue;
            }
            if SHELLS.contains(&name.as_str()) {
                through_shell = true;
            } else if through_shell && !EMBEDDERS.iter().any(|embedder| name.starts_with(embedder))
            {
                direct_caller = Some(Self::Shell);
            } else {
                direct_caller = Some(Self::Other(name));
            }
        }
        direct_caller.unwrap_or(if through_shell {
            Self::Shell
        } else {
            Self::Other("an unknown program".into())
        })
    }

    pub fn helm(&self) -> Option<&HelmProcess> {
        match self {
            Self::Helm(helm) => Some(helm),
            _ => None,
        }
    }
}

impl HelmProcess {
    fn recognise(process: &Process) -> Option<Self> {
        let (_, arguments) = process.arguments.split_first()?;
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
            started: details.started,
            command,
            is_helm4,
        })
    }
}
