//! Runs plain Helm on a chart that is one given manifest.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::PathBuf;

use caulk::apply::Method;
use caulk::helm::Operation;
use tempfile::TempDir;

use crate::model::table::Command;
use crate::support::cluster::{Cluster, User};
use crate::support::command::{Outcome, isolated, run};
use crate::support::tools;

/// The server refuses this name, which fails an upgrade once all else is applied.
const FAILING_HOOK: &str = "\
apiVersion: v1
kind: ConfigMap
metadata: {name: NOT_A_NAME, annotations: {helm.sh/hook: post-upgrade}}
";

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Version {
    Helm3,
    Helm4,
    RenamedHelm3,
    RenamedHelm4,
}

/// A way to run Helm.
pub struct Way {
    installer: Version,
    upgrader: Version,
    /// For upgrades and rollbacks.
    flags: &'static [&'static str],
    /// The column of the tables that holds its results.
    pub column: Option<Method>,
}

impl Way {
    pub fn of(version: Version, flags: &'static [&'static str], column: Method) -> Self {
        Self {
            column: Some(column),
            ..Self::without_column(version, flags)
        }
    }

    pub fn without_column(version: Version, flags: &'static [&'static str]) -> Self {
        Self {
            installer: version,
            upgrader: version,
            flags,
            column: None,
        }
    }

    pub fn installed_by(self, installer: Version) -> Self {
        Self { installer, ..self }
    }

    /// What caulk learns from Helm's command line.
    pub fn operation(&self, release: &str) -> Operation {
        let mut operation = Operation {
            release: Some(release.into()),
            is_helm4: self.upgrades_with_helm4(),
            ..Operation::default()
        };
        for &flag in self.flags {
            match flag {
                "--force" | "--force-replace" => operation.replaces = true,
                "--force-conflicts" => operation.forces_conflicts = true,
                "--server-side=true" => operation.server_side = Some(true),
                "--server-side=false" => operation.server_side = Some(false),
                _ => panic!("unknown flag {flag}"),
            }
        }
        operation
    }

    fn upgrades_with_helm4(&self) -> bool {
        matches!(self.upgrader, Version::Helm4 | Version::RenamedHelm4)
    }
}

pub struct Helm {
    pub way: Way,
    namespace: String,
    home: TempDir,
}

impl Helm {
    pub fn new(way: Way, namespace: &str) -> Self {
        let home = Cluster::shared().scratch();
        let chart = home.path().join("chart");
        fs::create_dir_all(chart.join("templates")).unwrap();
        let description = "apiVersion: v2\nname: model\nversion: 1.0.0\n";
        fs::write(chart.join("Chart.yaml"), description).unwrap();
        symlink(tools::helm3(), home.path().join("helm3")).unwrap();
        symlink(tools::helm4(), home.path().join("helm4")).unwrap();
        Self {
            way,
            namespace: namespace.into(),
            home,
        }
    }

    pub fn run(&self, command: Command, release: &str, manifest: &str) -> Outcome {
        let templates = self.home.path().join("chart/templates");
        let must_fail = matches!(command, Command::Fail | Command::Atomic);
        let hook = if must_fail { FAILING_HOOK } else { "" };
        fs::write(templates.join("hook.yaml"), hook).unwrap();
        fs::write(templates.join("objects.yaml"), manifest).unwrap();

        let (version, flags) = match command {
            Command::Install => (self.way.installer, &[][..]),
            _ => (self.way.upgrader, self.way.flags),
        };
        let mut helm = isolated(&self.program(version), self.home.path());
        helm.env("KUBECONFIG", Cluster::shared().kubeconfig(User::Admin));
        // Fetching and parsing the schemas would be most of the run time.
        let chart = [release, "./chart", "--disable-openapi-validation"];
        match command {
            Command::Install => helm.arg("install").args(chart),
            Command::Upgrade | Command::Fail => helm.arg("upgrade").args(chart),
            Command::Atomic => helm.arg("upgrade").args(chart).args(self.atomic_flags()),
            Command::Rollback(revision) => helm.args(["rollback", release, &revision.to_string()]),
        };
        helm.args([
            "--namespace",
            &self.namespace,
            "--qps=1000",
            "--burst-limit=1000",
        ]);
        run(helm.args(flags))
    }

    fn program(&self, version: Version) -> PathBuf {
        match version {
            Version::Helm3 => tools::helm3(),
            Version::Helm4 => tools::helm4(),
            Version::RenamedHelm3 => self.home.path().join("helm3"),
            Version::RenamedHelm4 => self.home.path().join("helm4"),
        }
    }

    fn atomic_flags(&self) -> &'static [&'static str] {
        if self.way.upgrades_with_helm4() {
            &["--rollback-on-failure", "--wait=legacy"]
        } else {
            &["--atomic"]
        }
    }
}
