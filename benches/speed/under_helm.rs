//! What caulk adds to Helm's own work.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

use serde_json::json;

use crate::measure::{self, medians, verdict};
use crate::support::cluster::{Cluster, Options};
use crate::support::helm::{Helm, Mode};
use crate::support::tools;

/// Upgrades a real release of `file`, with and without a live render.
pub fn upgrade(file: &Path) {
    let text = fs::read_to_string(file).expect("a UTF-8 input");
    for mode in [Mode::Helm3, Mode::Helm4] {
        let cluster = Cluster::start(&Options::default());
        for namespace in namespaces(&text)
            .into_iter()
            .filter(|name| *name != "default" && !name.starts_with("kube-"))
        {
            cluster.api().create_namespace(namespace);
        }
        let helm = Helm::new(mode, &cluster, "default");
        let chart = helm.home().join("chart");
        write_as_chart(&text, &chart);

        let upgrade = |verb, through_caulk: bool| {
            let mut command = helm.command(verb);
            command.arg("bench").arg(&chart).arg("--no-hooks");
            match (through_caulk, mode) {
                (false, _) => &mut command,
                (true, Mode::Helm3) => command.arg("--post-renderer").arg(tools::caulk()),
                (true, _) => command.args(["--post-renderer", "caulk-render"]),
            };
            command
        };
        // Registers the Helm 4 plugin as a side effect.
        drop(
            helm.deploy("install", "bench", &chart, &json!({}))
                .through_caulk(),
        );
        measure::run(&mut upgrade("install", true));
        let [plain, live] = medians(
            21,
            [
                measure::running(upgrade("upgrade", false)),
                measure::running(upgrade("upgrade", true)),
            ],
        );
        println!("  {mode:?} upgrade {plain:.2} s, through caulk {live:.2} s");
        verdict("% added", (live / plain - 1.0) * 100.0, ..10.0);
    }
}

fn namespaces(text: &str) -> BTreeSet<&str> {
    let named = text.lines().filter_map(|line| {
        line.strip_prefix("  namespace: ").or_else(|| {
            line.strip_prefix("metadata: {")?
                .split_once("namespace: ")
                .map(|(_, rest)| rest)
        })
    });
    named
        .map(|name| name.trim_matches(['"', '}', ' ']))
        .collect()
}

/// CRDs go in a subchart's `crds/`, as in real charts of this size: a record holds only 1 MiB.
fn write_as_chart(text: &str, chart: &Path) {
    let (crds, rest): (Vec<_>, Vec<_>) = text
        .split("\n---\n")
        .partition(|document| document.contains("\nkind: CustomResourceDefinition"));
    write_chart(chart, "{{ .Files.Get \"render.yaml\" }}");
    write(&chart.join("render.yaml"), &rest.join("\n---\n"));
    write(
        &chart.join("charts/crds/Chart.yaml"),
        "apiVersion: v2\nname: crds\nversion: 1.0.0\n",
    );
    for (index, crd) in crds.iter().enumerate() {
        write(&chart.join(format!("charts/crds/crds/{index}.yaml")), crd);
    }
}

/// A chart with one template.
pub fn write_chart(chart: &Path, template: &str) {
    write(
        &chart.join("Chart.yaml"),
        "apiVersion: v2\nname: bench\nversion: 1.0.0\n",
    );
    write(&chart.join("templates/all.yaml"), template);
}

/// Writes a file, and the folders that lead to it.
pub fn write(path: &Path, content: &str) {
    fs::create_dir_all(path.parent().expect("a folder"))
        .and_then(|()| fs::write(path, content))
        .expect("a writable folder");
}
