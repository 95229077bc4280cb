//! The recipes in `docs/examples`, run as they are written.

mod helmfile;

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use serde_json::Value;
use tempfile::TempDir;

use crate::support::command::{isolated, run};
use crate::support::tools;

/// A folder with the sample as a chart, and one Helm first on `PATH`.
struct Project {
    folder: TempDir,
    helm: PathBuf,
}

impl Project {
    fn new(helm: PathBuf) -> Self {
        let project = Self {
            folder: TempDir::new().unwrap(),
            helm,
        };
        project.write(
            "chart/Chart.yaml",
            "apiVersion: v2\nname: guard\nversion: 1.0.0\n",
        );
        project.write("chart/templates/all.yaml", &sample());
        fs::create_dir(project.folder.path().join("bin")).unwrap();
        // A child of another test could inherit a file that this process has open for writing.
        run(Command::new("cp").arg(tools::caulk()).arg(project.caulk())).succeeds();
        project
    }

    /// A copy, since `caulk setup` makes a link beside it.
    fn caulk(&self) -> PathBuf {
        self.folder.path().join("bin/caulk")
    }

    fn write(&self, name: &str, content: &str) {
        let path = self.folder.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content).unwrap();
    }

    fn command(&self, program: &Path) -> Command {
        let ours = [&self.helm, &self.caulk(), &tools::extra("helmfile")]
            .map(|program| program.parent().unwrap().to_owned());
        let path = env::join_paths(
            ours.into_iter()
                .chain(env::split_paths(&env::var_os("PATH").unwrap())),
        )
        .unwrap();
        let mut command = isolated(program, self.folder.path());
        command.env("PATH", path);
        command
    }
}

fn sample() -> String {
    fs::read_to_string(tools::testdata("sample.yaml")).unwrap()
}

fn recipe(name: &str) -> String {
    fs::read_to_string(
        Path::new(env!("CARGO_MANIFEST_DIR"))
            .join("docs/examples")
            .join(name),
    )
    .unwrap()
}

#[track_caller]
fn assert_corrected(output: &str) {
    assert!(
        output.contains("kind: ValidatingWebhookConfiguration"),
        "{output}"
    );
    assert!(
        !output.contains("caBundle:") && !output.contains("nodePort:"),
        "{output}"
    );
}

#[test]
#[ignore = "needs kustomize; run scripts/test"]
fn kustomize_runs_caulk_as_a_transformer() {
    let project = Project::new(tools::helm3());
    project.write("sample.yaml", &sample());
    project.write("caulk.yaml", &recipe("kustomize-transformer.yaml"));
    project.write(
        "kustomization.yaml",
        "resources: [sample.yaml]\ntransformers: [caulk.yaml]\n",
    );
    let output = run(project.command(&tools::extra("kustomize")).args([
        "build",
        "--enable-alpha-plugins",
        "--enable-exec",
    ]))
    .succeeds();
    assert_corrected(&output.stdout);
    assert!(
        !output.stdout.contains("config.kubernetes.io"),
        "kustomize lost track of its objects:\n{}",
        output.stdout
    );
}

#[test]
#[ignore = "needs Helm; run scripts/test"]
fn the_argo_cd_plugin_generates_corrected_manifests_or_fails() {
    let plugin: Value = serde_yaml::from_str(&recipe("argocd-plugin.yaml")).unwrap();
    let project = Project::new(tools::helm3());
    let step = |name: &str| {
        let step = &plugin["spec"][name];
        let mut words = [&step["command"], &step["args"]]
            .into_iter()
            .filter_map(Value::as_array)
            .flatten()
            .filter_map(Value::as_str);
        let mut command = project.command(Path::new(words.next().unwrap()));
        command
            .args(words)
            .current_dir(project.folder.path().join("chart"));
        run(command.envs([
            ("ARGOCD_APP_NAME", "guard"),
            ("ARGOCD_APP_NAMESPACE", "apps"),
            ("KUBE_VERSION", "1.34"),
            ("KUBE_API_VERSIONS", "v1,apps/v1"),
        ]))
    };
    step("init").succeeds();
    assert_corrected(&step("generate").succeeds().stdout);

    project.write("chart/templates/broken.yaml", "{{ fail \"on purpose\" }}");
    step("generate").fails_with("on purpose");
}

#[test]
fn completions_and_the_manual_page_cover_the_commands() {
    for arguments in [
        &["completions", "bash"][..],
        &["completions", "zsh"],
        &["completions", "fish"],
        &["man"],
    ] {
        let text = run(Command::new(tools::caulk()).args(arguments))
            .succeeds()
            .stdout;
        assert!(
            ["doctor", "disown", "baseline"]
                .iter()
                .all(|word| text.contains(word)),
            "{arguments:?}"
        );
    }
}

#[test]
fn the_plugin_has_the_version_of_the_package() {
    let plugin: Value = serde_yaml::from_str(include_str!("../../../plugin.yaml")).unwrap();
    assert_eq!(plugin["version"], env!("CARGO_PKG_VERSION"));
}
