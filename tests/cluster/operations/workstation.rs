//! A user's machine: one version of Helm, a chart, and a namespace to deploy it to.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::Value;
use tempfile::TempDir;
use time::Duration;

use crate::doctor::fixture::cluster;
use crate::doctor::fixture::installation::{BUNDLE, Installation};
use crate::support::certificates::Authority;
use crate::support::cluster::User;
use crate::support::command::{Outcome, isolated, run};
use crate::support::tools;

pub const RELEASE: &str = "web";
/// Helm's default plugin folder, within the home folder.
pub const PLUGINS: &str = "data/helm/plugins";
/// How the summary names the one object that caulk changes.
pub const CHANGE: &str = "caulk: ValidatingWebhookConfiguration/";

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Version {
    Helm3,
    Helm4,
}

/// Runs `check` on a fresh workstation for each version of Helm.
pub fn on_both_helms(check: impl Fn(&Workstation)) {
    for version in [Version::Helm3, Version::Helm4] {
        println!("--- {version:?}");
        check(&Workstation::new(version));
    }
}

pub struct Workstation {
    pub version: Version,
    pub web: Installation<'static>,
    /// The chart's own CA, which has expired, in a bundle that an injector is also asked to fill.
    pub literal: String,
    chart: PathBuf,
    home: TempDir,
}

impl Workstation {
    pub fn new(version: Version) -> Self {
        let web = Installation::new("web");
        let last_year = Duration::days(-365)..Duration::days(-1);
        let literal = Authority::valid("the chart's CA", last_year).bundle();
        let chart = web.chart(&literal);
        let mut configuration = web.configuration(&literal);
        configuration["metadata"]["annotations"]["service.beta.openshift.io/inject-cabundle"] =
            "true".into();
        let workstation = Self {
            version,
            web,
            literal,
            chart,
            home: cluster().scratch(),
        };
        workstation.set_template(&configuration);
        fs::create_dir(workstation.path("tmp")).unwrap();
        workstation.edit_kubeconfig(|_| ());
        workstation
    }

    pub fn set_template(&self, object: &Value) {
        self.write_template(&serde_yaml::to_string(object).unwrap());
    }

    pub fn write_template(&self, text: &str) {
        fs::write(self.chart.join("templates/webhook.yaml"), text).unwrap();
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.home.path().join(name)
    }

    /// Replaces the kubeconfig with a variation of the administrator's.
    pub fn edit_kubeconfig(&self, edit: impl FnOnce(&mut Value)) {
        let mut content = cluster().kubeconfig_content(User::Admin);
        edit(&mut content);
        fs::write(self.path("kubeconfig"), content.to_string()).unwrap();
    }

    pub fn point_kubeconfig_at(&self, port: u16) {
        self.edit_kubeconfig(|config| {
            config["clusters"][0]["cluster"]["server"] = format!("https://127.0.0.1:{port}").into();
        });
    }

    /// Copies a program. Another process writes it: a file that any thread has open cannot be
    /// executed.
    pub fn copy_program(&self, program: &Path, name: &str) -> PathBuf {
        let path = self.path(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        run(Command::new("install").arg(program).arg(&path)).succeeds();
        path
    }

    pub fn script(&self, name: &str, body: &str) -> PathBuf {
        fs::write(self.path("draft"), format!("#!/bin/sh\n{body}\n")).unwrap();
        self.copy_program(&self.path("draft"), name)
    }

    pub fn command(&self, program: &Path) -> Command {
        let mut command = isolated(program, self.home.path());
        command
            .env("KUBECONFIG", self.path("kubeconfig"))
            .env("TMPDIR", self.path("tmp"));
        // Helm 4 installs a plugin into the default folder, whatever this variable says.
        command.env_remove("HELM_PLUGINS");
        command
    }

    pub fn helm_program(&self) -> PathBuf {
        match self.version {
            Version::Helm3 => tools::helm3(),
            Version::Helm4 => tools::helm4(),
        }
    }

    pub fn helm(&self, words: &[&str]) -> Command {
        let mut command = self.command(&self.helm_program());
        command.args(words);
        command
    }

    /// `helm WORDS RELEASE CHART`, as in `helm upgrade` or `helm caulk upgrade`.
    pub fn deploy(&self, words: &[&str]) -> Command {
        let mut command = self.helm(words);
        // Fetching and parsing the schemas would be most of the run time.
        command.arg(RELEASE).arg(&self.chart).args([
            "--namespace",
            &self.web.name,
            "--disable-openapi-validation",
        ]);
        command
    }

    /// `helm VERB --post-renderer`, with caulk and its `flags`.
    pub fn through_caulk(&self, verb: &str, flags: &[&str]) -> Command {
        let mut command = self.through(&tools::caulk(), verb);
        command.args(
            flags
                .iter()
                .map(|flag| format!("--post-renderer-args={flag}")),
        );
        command
    }

    /// `helm VERB --post-renderer`, with any program.
    pub fn through(&self, program: &Path, verb: &str) -> Command {
        let mut command = self.deploy(&[verb]);
        match self.version {
            Version::Helm3 => command.arg("--post-renderer").arg(program),
            Version::Helm4 => {
                let manifest = "apiVersion: v1\ntype: postrenderer/v1\nname: own\n\
                                version: 1.0.0\nruntime: subprocess\n\
                                runtimeConfig: {platformCommand: [{command: '${RENDERER}'}]}\n";
                fs::create_dir_all(self.path(PLUGINS).join("own")).unwrap();
                fs::write(self.path(PLUGINS).join("own/plugin.yaml"), manifest).unwrap();
                command
                    .args(["--post-renderer", "own"])
                    .env("RENDERER", program)
            }
        };
        command
    }

    /// `caulk render`, from outside Helm, on the chart's template.
    pub fn render(&self, flags: &[&str]) -> Command {
        let mut command = self.command(&tools::caulk());
        command
            .arg("render")
            .arg(self.chart.join("templates/webhook.yaml"))
            .args(flags);
        command
    }

    /// Installs the release without caulk, and lets the injector write its CA, which is returned.
    pub fn install_and_inject(&self) -> String {
        run(&mut self.deploy(&["install"])).succeeds();
        self.inject()
    }

    pub fn inject(&self) -> String {
        let injected = Authority::new("the injector's CA").bundle();
        self.web.api.set(
            "service-ca-operator",
            &self.web.configuration_path(),
            BUNDLE,
            &*injected,
        );
        injected
    }

    /// The plugin's own files, without a binary, in a folder ready for `helm plugin install`.
    pub fn plugin_source(&self) -> PathBuf {
        for file in ["plugin.yaml", "scripts/install-plugin"] {
            self.copy_program(
                &Path::new(env!("CARGO_MANIFEST_DIR")).join(file),
                &format!("my downloads/caulk/{file}"),
            );
        }
        self.path("my downloads/caulk")
    }

    pub fn install_plugin(&self) {
        self.copy_program(&tools::caulk(), "my downloads/caulk/bin/caulk");
        run(self.helm(&["plugin", "install"]).arg(self.plugin_source())).succeeds();
    }

    #[track_caller]
    pub fn assert_no_temporary_files(&self) {
        let left: Vec<_> = fs::read_dir(self.path("tmp"))
            .unwrap()
            .flatten()
            .map(|entry| entry.path())
            .collect();
        assert!(left.is_empty(), "left behind: {left:?}");
    }

    /// Expects the chart's manifest, without its literal.
    #[track_caller]
    pub fn assert_corrected(&self, outcome: &Outcome) {
        assert!(
            outcome.stdout.contains(&self.web.webhook()),
            "{}",
            outcome.stdout
        );
        assert!(
            !outcome.stdout.contains(&self.literal),
            "{}",
            outcome.stdout
        );
    }
}

#[track_caller]
pub fn assert_said_once(outcome: &Outcome, words: &str) {
    assert_eq!(
        outcome.stderr.matches(words).count(),
        1,
        "expected {words:?} once in:\n{}",
        outcome.stderr
    );
}

/// Expects a failure that names its `cause` once, and no output. Returns the exit code.
#[track_caller]
pub fn assert_stops(command: &mut Command, cause: &str) -> Option<i32> {
    let outcome = run(command).fails_with(cause);
    assert_said_once(&outcome, cause);
    assert_eq!(outcome.stdout, "");
    outcome.code
}
