//! Drives real Helm, with or without caulk, in each way that Helm can apply a release.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::Value;
use tempfile::TempDir;

use super::cluster::{Cluster, User};
use super::command::{Outcome, isolated, run};
use super::tools;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Mode {
    /// A three-way patch, computed by the client.
    Helm3,
    /// `--force`, which replaces each object.
    Helm3Force,
    /// Installed by Helm 3 and upgraded by Helm 4, which keeps to client-side patches.
    Helm3Then4,
    /// Server-side apply.
    Helm4,
    /// Server-side apply with `--force-conflicts`.
    Helm4ForceConflicts,
}

impl Mode {
    fn uses_helm4_for(self, verb: &str) -> bool {
        match self {
            Self::Helm3 | Self::Helm3Force => false,
            Self::Helm3Then4 => verb != "install",
            Self::Helm4 | Self::Helm4ForceConflicts => true,
        }
    }

    fn flag_for(self, verb: &str) -> Option<&'static str> {
        match (self, verb) {
            (Self::Helm3Force, "upgrade" | "rollback") => Some("--force"),
            (Self::Helm4ForceConflicts, "upgrade" | "rollback") => Some("--force-conflicts"),
            _ => None,
        }
    }

    /// The flags that make a failed upgrade wait, and roll back.
    pub fn atomic_flags(self) -> &'static [&'static str] {
        // Only the legacy waiter takes a paused Deployment for ready, and nothing here runs pods.
        if self.uses_helm4_for("upgrade") {
            &["--rollback-on-failure", "--wait=legacy"]
        } else {
            &["--atomic"]
        }
    }
}

/// Helm, with a home folder of its own, working in one namespace of a test cluster.
pub struct Helm {
    pub mode: Mode,
    pub namespace: String,
    pub kubeconfig: PathBuf,
    /// More variables for every program, such as `HELM_DRIVER`.
    pub environment: Vec<(&'static str, String)>,
    /// The program for the modes of Helm 3.
    pub helm3: PathBuf,
    home: TempDir,
}

impl Helm {
    pub fn new(mode: Mode, cluster: &Cluster, namespace: &str) -> Self {
        let (kubeconfig, home) = (cluster.kubeconfig(User::Admin), cluster.scratch());
        Self {
            mode,
            namespace: namespace.to_owned(),
            kubeconfig,
            environment: Vec::new(),
            helm3: tools::helm3(),
            home,
        }
    }

    /// Writes a file into the home folder, which is also every command's working directory.
    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        fs::write(self.home().join(name), content).expect("a writable folder");
    }

    pub fn home(&self) -> &Path {
        self.home.path()
    }

    /// Any program, such as caulk or kubectl, in the environment that Helm gets.
    pub fn beside(&self, program: &Path) -> Command {
        let mut command = isolated(program, self.home());
        command
            .env("KUBECONFIG", &self.kubeconfig)
            .envs(self.environment.iter().cloned());
        command
    }

    /// A command of caulk's own, in this namespace and with the Helm that upgrades.
    pub fn caulk(&self, words: &[&str]) -> Command {
        let mut command = self.beside(&tools::caulk());
        command
            .env("HELM_BIN", self.command("upgrade").get_program())
            .args(words)
            .args(["-n", &self.namespace]);
        command
    }

    /// `helm VERB`, in the version and with the flags that the mode calls for.
    pub fn command(&self, verb: &str) -> Command {
        let mut command = self.beside(&if self.mode.uses_helm4_for(verb) {
            tools::helm4()
        } else {
            self.helm3.clone()
        });
        // One plugin of Helm 4's stops Helm 3 from loading any, so they cannot share a folder.
        if self.mode.uses_helm4_for(verb) {
            command.env("HELM_PLUGINS", self.helm4_plugins());
        }
        command
            .args([verb, "--namespace", &self.namespace])
            .args(self.mode.flag_for(verb));
        command
    }

    /// `helm install` or `helm upgrade`. It runs without caulk unless told otherwise.
    pub fn deploy(
        &self,
        verb: &'static str,
        release: &str,
        chart: &Path,
        values: &Value,
    ) -> Deploy<'_> {
        self.write("values.json", values.to_string());
        let mut command = self.command(verb);
        // Fetching and parsing the schemas would be most of the run time.
        command.arg(release).arg(chart).args([
            "--values=values.json",
            "--disable-openapi-validation",
            "--timeout=60s",
        ]);
        Deploy {
            helm: self,
            verb,
            command,
        }
    }

    /// The same command through caulk's wrapper.
    pub fn wrapped(&self, plain: &Command) -> Command {
        let mut command = self.beside(&tools::caulk());
        command
            .env("HELM_BIN", plain.get_program())
            .args(plain.get_args());
        command
    }

    /// Makes caulk the post-renderer of `command`.
    pub fn attach_caulk(&self, command: &mut Command, verb: &str) {
        if self.mode.uses_helm4_for(verb) {
            self.set_up_helm4_plugin();
            command.args(["--post-renderer", "caulk-render"]);
        } else {
            command.arg("--post-renderer").arg(tools::caulk());
        }
    }

    fn helm4_plugins(&self) -> PathBuf {
        self.home().join("helm4-plugins")
    }

    fn set_up_helm4_plugin(&self) {
        if !self.helm4_plugins().exists() {
            let mut setup = self.beside(&tools::caulk());
            // A Helm 3 on the developer's own `PATH` would keep the plugin from being registered.
            run(setup
                .arg("setup")
                .env("PATH", "")
                .env("HELM_BIN", tools::helm4())
                .env("HELM_PLUGINS", self.helm4_plugins()))
            .succeeds();
        }
    }
}

#[must_use = "nothing happens until it is run"]
pub struct Deploy<'a> {
    helm: &'a Helm,
    verb: &'static str,
    command: Command,
}

impl Deploy<'_> {
    pub fn through_caulk(self) -> Self {
        self.through_caulk_with(&[])
    }

    pub fn through_caulk_with(mut self, caulk_flags: &[&str]) -> Self {
        self.helm.attach_caulk(&mut self.command, self.verb);
        self.command.args(
            caulk_flags
                .iter()
                .map(|flag| format!("--post-renderer-args={flag}")),
        );
        self
    }

    /// Runs it as `caulk install` or `caulk upgrade`.
    pub fn wrapped(mut self) -> Self {
        self.command = self.helm.wrapped(&self.command);
        self
    }

    /// Adds flags of Helm's own.
    pub fn flags(mut self, helm_flags: &[&str]) -> Self {
        self.command.args(helm_flags);
        self
    }

    pub fn into_command(self) -> Command {
        self.command
    }

    #[track_caller]
    pub fn succeeds(mut self) -> Outcome {
        run(&mut self.command).succeeds()
    }

    #[track_caller]
    pub fn fails_with(mut self, cause: &str) -> Outcome {
        run(&mut self.command).fails_with(cause)
    }
}
