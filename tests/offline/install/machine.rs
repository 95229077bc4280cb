//! A user's machine with one Helm and no cargo, and the releases that are published for it.

use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use tempfile::TempDir;

use crate::support::command::{isolated, run};
use crate::support::tools;

pub const VERSION: &str = env!("CARGO_PKG_VERSION");

/// What the hook and git run.
const PROGRAMS: &str = "sh dirname chmod mkdir touch cp mv git basename sed uname";
const PLUGIN_FILES: [&str; 6] = [
    ".gitignore",
    "Cargo.toml",
    "LICENSE",
    "plugin.yaml",
    "scripts/install-plugin",
    "scripts/package-plugin",
];
const WEBHOOK: &str = "\
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata:
  name: hook
  annotations: {cert-manager.io/inject-ca-from: apps/hook}
webhooks:
  - name: check.example.com
    clientConfig:
      caBundle: Cg==
      service: {name: hook, namespace: apps}
";

pub fn on_both_helms(check: impl Fn(&Machine)) {
    for is_helm4 in [false, true] {
        check(&Machine::new(is_helm4));
    }
}

pub struct Machine {
    is_helm4: bool,
    home: TempDir,
}

impl Machine {
    pub fn new(is_helm4: bool) -> Self {
        let machine = Self {
            is_helm4,
            home: TempDir::new().expect("a temporary folder"),
        };
        for folder in ["path", "www"] {
            fs::create_dir(machine.path(folder)).unwrap();
        }
        let search_path = env::var_os("PATH").unwrap();
        for program in PROGRAMS.split(' ') {
            let mut candidates = env::split_paths(&search_path).map(|own| own.join(program));
            let found = candidates.find(|path| path.is_file()).expect(program);
            symlink(found, machine.path("path").join(program)).unwrap();
        }
        let metadata = "apiVersion: v2\nname: web\nversion: 1.0.0\n";
        machine.write("chart/Chart.yaml", metadata);
        machine.write("chart/templates/webhook.yaml", WEBHOOK);
        machine
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.home.path().join(name)
    }

    pub fn helm(&self, words: &[&str]) -> Command {
        let helm = if self.is_helm4 {
            tools::helm4()
        } else {
            tools::helm3()
        };
        let mut command = isolated(&helm, self.home.path());
        // Helm 4 installs into the default folder, whatever this variable says.
        command.env_remove("HELM_PLUGINS");
        command.env("PATH", self.path("path")).args(words);
        command
    }

    /// From a URL or an archive, for which Helm 4 would want a signature.
    pub fn install(&self, source: &str) {
        let mut command = self.helm(&["plugin", "install", source]);
        run(command.args(self.is_helm4.then_some("--verify=false"))).succeeds();
    }

    pub fn uninstall(&self, plugins: &[&str]) {
        run(self.helm(&["plugin", "uninstall"]).args(plugins)).succeeds();
        let left = fs::read_dir(self.path("data/helm/plugins")).unwrap();
        let left: Vec<_> = left.flatten().map(|entry| entry.file_name()).collect();
        assert!(left.is_empty(), "left behind: {left:?}");
    }

    /// Stands for a release of caulk: it has a version of its own, and runs the real program.
    pub fn binary(&self, name: &str, version: &str) {
        let script = format!(
            "#!/bin/sh\n\
             if [ \"$1\" = --version ]; then echo 'caulk {version}'; else exec '{}' \"$@\"; fi\n",
            tools::caulk().display()
        );
        self.write("draft", &script);
        // Another process writes it: a file that any thread has open cannot be executed.
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        self.run("install", &["draft", name]);
    }

    /// The files of this repository that bear on the plugin, as of `version`.
    pub fn write_checkout(&self, folder: &str, version: &str) {
        for file in PLUGIN_FILES {
            let text = fs::read_to_string(Path::new(env!("CARGO_MANIFEST_DIR")).join(file));
            let text = text.unwrap().replace(VERSION, version);
            self.write(&format!("{folder}/{file}"), &text);
        }
    }

    /// Pushes `version` to the repository `www/caulk.git`.
    pub fn publish(&self, version: &str) {
        self.write_checkout("source", version);
        for line in [
            "init --bare --initial-branch=main www/caulk.git",
            "init --initial-branch=main source",
            "-C source add --all",
            "-C source -c user.name=a -c user.email=a@example.com commit --message=release",
            "-C source push ../www/caulk.git main",
            "-C www/caulk.git update-server-info",
        ] {
            self.run("git", &Vec::from_iter(line.split(' ')));
        }
    }

    /// Returns the name of the archive, which is in `www`.
    pub fn package(&self, version: &str) -> String {
        let archive = format!("caulk-{version}-linux-amd64.tgz");
        self.write_checkout("source", version);
        self.binary("built", version);
        let destination = format!("www/{archive}");
        let arguments = ["source/scripts/package-plugin", "built", &destination];
        self.run("bash", &arguments);
        archive
    }

    pub fn unpack(&self, archive: &str) {
        self.run("tar", &["-xzf", &format!("www/{archive}")]);
    }

    #[track_caller]
    pub fn assert_works(&self, version: &str) {
        let shown = run(&mut self.helm(&["caulk", "--version"])).succeeds();
        assert_eq!(shown.stdout.trim(), format!("caulk {version}"));
        self.assert_corrects(&["caulk", "template", "web", "./chart"]);
    }

    #[track_caller]
    pub fn assert_corrects(&self, words: &[&str]) {
        let output = run(&mut self.helm(words)).succeeds().stdout;
        assert!(output.contains("check.example.com"), "{output}");
        assert!(!output.contains("caBundle"), "{output}");
    }

    fn write(&self, name: &str, content: &str) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), content).unwrap();
    }

    fn run(&self, program: &str, arguments: &[&str]) {
        run(isolated(Path::new(program), self.home.path()).args(arguments)).succeeds();
    }
}
