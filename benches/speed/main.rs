//! caulk beside its peers, as ratios from one run.
//!
//!     cargo bench --bench speed [-- [--yq-only] FILE...]
//!     cargo bench --bench speed -- --lint [TEMPLATE]
//!
//! Each FILE is a rendered chart. Without one, a large render is generated. `--yq-only` is for a
//! FILE that joins several releases, which neither kustomize nor Helm would take. `--lint` measures
//! only lint, and the hook on a TEMPLATE in a real chart.

mod inputs;
mod lint;
mod measure;
#[path = "../../tests/support/mod.rs"]
mod support;
mod under_helm;

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use measure::{medians, peak_memory, verdict};
use support::tools;

const MIB: f64 = 1024.0 * 1024.0;

fn main() {
    let scratch = tempfile::tempdir().expect("a temporary folder");
    let is_yq_only = std::env::args().any(|argument| argument == "--yq-only");
    let given = std::env::args()
        .skip(1)
        .filter(|argument| !argument.starts_with("--"));
    let mut files: Vec<PathBuf> = given
        .map(|file| fs::canonicalize(&file).unwrap_or_else(|error| panic!("{file}: {error}")))
        .collect();
    if std::env::args().any(|argument| argument == "--lint") {
        lint::all(scratch.path());
        return files.iter().for_each(|template| lint::hook(template));
    }
    if files.is_empty() {
        files.push(scratch.path().join("generated.yaml"));
        fs::write(&files[0], inputs::large_render()).expect("a writable folder");
    }
    for file in &files {
        let name = file.file_name().unwrap_or_default();
        println!("{} ({:.1} MiB)", name.display(), mebibytes(file));
        against("yq", yq(file), file);
        memory(file);
        if !is_yq_only {
            against("kustomize", kustomize(file, scratch.path()), file);
            under_helm::upgrade(file);
        }
    }
    if !is_yq_only {
        small_objects(scratch.path());
        scaling(scratch.path());
        lint::all(scratch.path());
    }
}

fn mebibytes(file: &Path) -> f64 {
    fs::metadata(file).expect("a readable input").len() as f64 / MIB
}

fn render(file: &Path) -> Command {
    let mut command = Command::new(tools::caulk());
    command.arg("render").arg(file);
    command
}

fn yq(file: &Path) -> Command {
    let mut yq = Command::new(tools::extra("yq"));
    // Without -M it colours output that goes to /dev/null, which takes it much longer.
    yq.arg("-M")
        .arg("del(select(.webhooks) | .webhooks[].clientConfig.caBundle)")
        .arg(file);
    yq
}

fn kustomize(file: &Path, scratch: &Path) -> Command {
    fs::copy(file, scratch.join("input.yaml")).expect("a writable folder");
    fs::write(scratch.join("kustomization.yaml"), inputs::KUSTOMIZATION)
        .expect("a writable folder");
    let mut kustomize = Command::new(tools::extra("kustomize"));
    kustomize.arg("build").arg(scratch);
    kustomize
}

fn against(name: &str, peer: Command, file: &Path) {
    let [caulk, peer] = medians(21, [render(file), peer].map(measure::running));
    println!(
        "  render {:.1} ms, {name} {:.0} ms",
        caulk * 1e3,
        peer * 1e3
    );
    // caulk does not parse a CRD's schema.
    let has_crds = fs::read_to_string(file).is_ok_and(|text| text.contains("openAPIV3Schema"));
    let target = if has_crds { 40.0 } else { 10.0 };
    verdict(&format!("times faster than {name}"), peer / caulk, target..);
}

fn memory(file: &Path) {
    let budget = 6.0 * mebibytes(file) + 16.0;
    match peak_memory(&render(file)) {
        Some(bytes) => verdict("MiB at the peak", bytes / MIB, ..budget),
        None => println!("  memory NOT MEASURED: it needs GNU time"),
    }
}

fn small_objects(scratch: &Path) {
    let file = scratch.join("config-maps.yaml");
    fs::write(&file, inputs::config_maps(100_000)).expect("a writable folder");
    println!("100,000 ConfigMaps ({:.1} MiB)", mebibytes(&file));
    memory(&file);
}

fn scaling(scratch: &Path) {
    let rendering = |releases: usize| {
        let file = scratch.join(format!("{releases}.yaml"));
        fs::write(&file, inputs::releases(releases)).expect("a writable folder");
        measure::running(render(&file))
    };
    let [few, many] = medians(15, [rendering(300), rendering(3000)]);
    println!(
        "300 releases {:.0} ms, 3,000 releases {:.0} ms",
        few * 1e3,
        many * 1e3
    );
    verdict("times as long", many / few, ..12.0);
}
