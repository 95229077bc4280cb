//! `caulk audit`: which releases are at risk.

mod advice;
mod auditor;
mod next_upgrade;
mod output;
mod stored_manifest;

use std::process::ExitCode;

use anyhow::{Context, Result, bail};
use indicatif::{ProgressBar, ProgressStyle};
use rayon::prelude::*;

use super::render::namespace_of;
use crate::cli::common::{Common, FailOn};
use crate::cli::{FINDINGS, console};
use crate::cluster::{Cluster, ReleaseName};
use crate::helm::Helm;
use crate::judge::Verdict;
use auditor::{Auditor, Row};

/// Each one holds a whole history in memory, so this does not grow with the number of cores.
const RELEASES_AT_ONCE: usize = 4;

/// The arguments of `caulk audit`.
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  caulk audit -A
  caulk audit web -n apps --format json")]
pub struct Args {
    /// The releases to audit; all by default
    #[arg(value_name = "RELEASE")]
    releases: Vec<String>,
    /// Look in every namespace
    #[arg(short = 'A', long, conflicts_with = "namespace")]
    all_namespaces: bool,
    /// The format of the report
    #[arg(long, default_value = "human")]
    format: Format,
    /// Exit with 1 when an upgrade, made as the last one was, breaks or is refused (error), or is unknown too (warning),
    /// or a rollback is not safe either (note)
    #[arg(long, value_name = "LEVEL", default_value = "error")]
    fail_on: FailOn,
    #[command(flatten)]
    common: Common,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    Human,
    Json,
    /// For a comment on a pull request
    Markdown,
}

/// Audits the chosen releases, and prints a row for each.
pub fn run(args: &Args) -> Result<ExitCode> {
    let flags = args.common.kube_flags()?;
    let namespace = (!args.all_namespaces).then(|| namespace_of(&flags));
    let cluster = Cluster::new(flags);
    let auditor = Auditor {
        cluster: &cluster,
        helm: Helm::find(),
        has_helm: Helm::find().major_version().is_ok(),
        kube_flags: kube_flags_for_helm(&args.common),
        config: args.common.config()?,
        clock: args.common.clock(),
    };
    let releases = chosen(&cluster, namespace.as_deref(), &args.releases)?;
    let rows = audit_all(&auditor, &releases)?;
    let text = match args.format {
        Format::Human => output::human(&rows, args.common.stdout_style()),
        Format::Json => output::json(&rows),
        Format::Markdown => output::markdown(&rows),
    };
    console::print(text.as_bytes())?;
    if rows.iter().any(|row| fails(row, args.fail_on)) {
        return Ok(ExitCode::from(FINDINGS));
    }
    Ok(ExitCode::SUCCESS)
}

fn kube_flags_for_helm(common: &Common) -> Vec<String> {
    let mut flags = Vec::new();
    flags.extend(
        common
            .kubeconfig
            .iter()
            .map(|it| format!("--kubeconfig={}", it.display())),
    );
    flags.extend(
        common
            .kube_context
            .iter()
            .map(|it| format!("--kube-context={it}")),
    );
    flags
}

fn chosen(
    cluster: &Cluster,
    namespace: Option<&str>,
    names: &[String],
) -> Result<Vec<ReleaseName>> {
    let place = namespace.unwrap_or("all namespaces");
    let mut releases = cluster
        .release_names(namespace)?
        .with_context(|| format!("listing Helm's release records in {place} is forbidden"))?;
    for name in names {
        if !releases.iter().any(|release| release.name == *name) {
            bail!("there is no release {name} in {place}");
        }
    }
    releases.retain(|release| names.is_empty() || names.contains(&release.name));
    Ok(releases.into_iter().collect())
}

fn audit_all(auditor: &Auditor, releases: &[ReleaseName]) -> Result<Vec<Row>> {
    let style = ProgressStyle::with_template("auditing {pos}/{len} {wide_bar}")?;
    let progress = ProgressBar::new(releases.len() as u64).with_style(style);
    let pool = rayon::ThreadPoolBuilder::new()
        .num_threads(RELEASES_AT_ONCE)
        .build()?;
    let rows = pool.install(|| {
        let rows = releases.par_iter().map(|release| auditor.audit(release));
        let rows = rows.inspect(|_| progress.inc(1));
        rows.filter_map(Result::transpose).collect()
    });
    progress.finish_and_clear();
    rows
}

fn fails(row: &Row, level: FailOn) -> bool {
    let upgrade = row.as_deployed().verdict();
    match level {
        FailOn::Error => upgrade >= Verdict::Breaks,
        FailOn::Warning => upgrade != Verdict::Safe,
        FailOn::Note => !row.advice.is_empty(),
        FailOn::Never => false,
    }
}
