//! `caulk lint` beside the runs of Helm that it cannot do without.

use std::path::Path;
use std::process::Command;

use rayon::prelude::*;

use crate::inputs;
use crate::measure::{self, medians, verdict};
use crate::support::tools;
use crate::under_helm::{write, write_chart};

const CHARTS: usize = 50;

/// A full lint of many charts, and the hook on a generated large one.
pub fn all(scratch: &Path) {
    let faulty = inputs::release("guard");
    let guarded = format!("{{{{ if .Values.enabled }}}}\n{faulty}{{{{ end }}}}");
    // Each mode takes an install and an upgrade, and one more render to prove a fix.
    many_charts(
        &scratch.join("no finding"),
        &healthy("guard"),
        &["enabled=false"],
        2,
    );
    many_charts(&scratch.join("one finding"), &faulty, &["enabled=false"], 3);
    let modes = ["enabled=false", "enabled=true"];
    many_charts(
        &scratch.join("one finding behind a switch"),
        &guarded,
        &modes,
        3,
    );

    let chart = scratch.join("large");
    write_chart(&chart, "");
    for index in 0..200 {
        write(
            &chart.join(format!("templates/{index}.yaml")),
            &healthy(&format!("app-{index}")),
        );
    }
    for index in 0..12 {
        write(
            &chart.join(format!("ci/{index}-values.yaml")),
            &format!("set: {index}\n"),
        );
    }
    hook(&chart.join("templates/0.yaml"));
}

/// The pre-commit hook on a change to `template`.
pub fn hook(template: &Path) {
    let mut folders = template.ancestors();
    let chart = folders
        .find(|it| it.join("Chart.yaml").exists())
        .expect("a template in a chart");
    let mut hook = lint(template);
    hook.arg("--with-neighbours");
    let [helm, caulk] = medians(
        5,
        [Box::new(|| render(chart, "a=b")), measure::running(hook)],
    );
    println!(
        "{}: helm template {helm:.2} s, the hook {caulk:.2} s",
        template.display()
    );
    verdict("times as long", caulk / helm, ..6.0);
}

fn healthy(name: &str) -> String {
    let release = inputs::release(name);
    let lines = release.lines().filter(|line| !line.contains("caBundle"));
    lines.flat_map(|line| [line, "\n"]).collect()
}

fn many_charts(folder: &Path, template: &str, modes: &[&str], renders_per_mode: usize) {
    let charts = Vec::from_iter((0..CHARTS).map(|index| folder.join(index.to_string())));
    charts.iter().for_each(|chart| write_chart(chart, template));
    let render_all = || {
        let modes = modes.repeat(renders_per_mode);
        charts
            .par_iter()
            .for_each(|chart| modes.iter().for_each(|mode| render(chart, mode)));
    };
    let [helm, caulk] = medians(3, [Box::new(render_all), measure::running(lint(folder))]);
    let kind = folder.file_name().unwrap_or_default().display();
    println!("{CHARTS} charts with {kind}: helm template {helm:.2} s, caulk lint {caulk:.2} s");
    verdict("times as long", caulk / helm, ..1.3);
}

fn lint(path: &Path) -> Command {
    let mut lint = Command::new(tools::caulk());
    lint.arg("lint").arg(path).env("HELM_BIN", tools::helm3());
    lint
}

fn render(chart: &Path, mode: &str) {
    let mut helm = Command::new(tools::helm3());
    helm.args(["template", "--include-crds", "--set", mode, "bench"]);
    measure::run(helm.arg(chart));
}
