//! `caulk lint`: the rules on charts and manifests.

mod fix;
mod templates;
mod trace;

use std::collections::{HashMap, HashSet};
use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::Mutex;

use anyhow::{Context, Result, bail};

use super::common::{Common, Output};
use super::console;
use super::scene;
use super::sources::{self, Loaded, Set, Sources, Unit};
use crate::cluster::Snapshot;
use crate::config::Baseline;
use crate::plan::{self, Plan};
use crate::platform;
use crate::report::{Report, diff, summary};
use crate::rules::Finding;
use fix::{Checked, Rewrite};

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  caulk lint charts/
  caulk lint charts/web -f prod.yaml --fix
  helm template web ./chart -n apps | caulk lint - -n apps
  caulk lint --format sarif > caulk.sarif")]
pub struct Args {
    #[command(flatten)]
    sources: sources::Args,
    /// Repair manifests and templates in place
    #[arg(long)]
    fix: bool,
    /// Print what --fix would change; the report goes to standard error
    #[arg(long)]
    diff: bool,
    /// Leave out the findings that this file lists
    #[arg(long, value_name = "FILE")]
    baseline: Option<PathBuf>,
    /// Accept today's findings by listing them in this file
    #[arg(long, value_name = "FILE", conflicts_with = "baseline")]
    write_baseline: Option<PathBuf>,
    #[command(flatten)]
    output: Output,
    #[command(flatten)]
    common: Common,
}

pub fn run(args: &Args) -> Result<ExitCode> {
    if args.fix && args.sources.paths.iter().any(|path| console::is_stdin(path)) {
        bail!("--fix cannot rewrite standard input; pipe it through `caulk render` instead");
    }
    let baseline = args.baseline.as_deref().map(Baseline::load).transpose()?.map(Mutex::new);
    let sources = Sources::new(&args.sources, &args.common)?;
    let (outcomes, mut report) = sources.visit(|loaded| lint_unit(args, &sources, loaded, baseline.as_ref()))?;

    let mut patch = String::new();
    for (own, rewrites) in outcomes {
        report.absorb(own);
        for Rewrite { path, before, after } in rewrites {
            patch += &diff::unified(&path.display().to_string(), &before, &after);
        }
    }
    if let Some(path) = args.write_baseline.as_ref().filter(|_| report.errors.is_empty()) {
        Baseline::write(path, report.unfixed())?;
        report.notices.insert(format!(
            "wrote {} to {}",
            crate::report::text::count(report.unfixed().count(), "finding"),
            path.display()
        ));
        return args.output.finish(&report, &args.common).map(|_| ExitCode::SUCCESS);
    }
    if args.diff {
        console::print(patch.as_bytes())?;
        console::complain(&report.format(args.output.format, args.common.file_style()));
        return Ok(args.output.exit_code(&report));
    }
    args.output.finish(&report, &args.common)
}

/// Returns the rewrites too when a diff is wanted.
fn lint_unit(
    args: &Args,
    sources: &Sources,
    loaded: &Loaded,
    baseline: Option<&Mutex<Baseline>>,
) -> Result<(Report, Vec<Rewrite>)> {
    let mut checked = loaded.sets.iter().map(|set| check_set(sources, loaded, set)).collect::<Result<Vec<_>>>()?;
    if let Some(Ok(mut baseline)) = baseline.map(Mutex::lock) {
        // One entry excuses a finding in every set of values.
        let mut verdicts = HashMap::new();
        for set in &mut checked {
            set.report
                .findings
                .retain(|finding| !*verdicts.entry(identity(finding)).or_insert_with(|| baseline.excuses(finding)));
        }
    }
    let mut fixes = fix::Fixes::gather(loaded, &checked);
    let rewrites = if args.fix || args.diff { fixes.rewrites(sources, loaded, &checked)? } else { Vec::new() };
    for Rewrite { path, after, .. } in rewrites.iter().filter(|_| args.fix) {
        platform::write_atomically(path, after).with_context(|| format!("cannot write {}", path.display()))?;
    }

    let mut report = Report::default();
    if args.fix {
        report.changes = summary::describe(fixes.changes(&checked));
    }
    report.notices = fixes.notices(&checked, args.fix || args.diff);
    let (mut seen_findings, mut seen_points) = (HashSet::new(), HashSet::new());
    for (index, Checked { report: mut own, plan, .. }) in checked.into_iter().enumerate() {
        for (remedy, finding) in plan.remedies(&own.findings).into_iter().zip(&mut own.findings) {
            finding.fixable = remedy.is_some_and(|change| fixes.contains(index, change));
            finding.fixed = finding.fixable && args.fix;
        }
        // Each set of values repeats most of the others.
        own.findings.retain(|finding| seen_findings.insert(identity(finding)));
        own.trust_points.retain(|point| {
            seen_points.insert((point.object.clone(), point.webhook.clone(), point.bundle, point.source)) || index == 0
        });
        report.objects_checked = report.objects_checked.max(std::mem::take(&mut own.objects_checked));
        report.absorb(own);
    }
    Ok((report, if args.diff { rewrites } else { Vec::new() }))
}

fn check_set(sources: &Sources, loaded: &Loaded, set: &Set) -> Result<Checked> {
    let mut report = sources.view().analyse(&set.scene, |graph| scene::examine(graph, false))?;
    if report.findings.is_empty() {
        return Ok(Checked { report, plan: Plan::default(), lines: HashMap::new() });
    }
    // A source file must never receive a live value, so fixes are planned offline.
    let plan = Plan::make(
        &set.scene.graph(&Snapshot::offline()),
        &plan::Options { edits_source: true, ..plan::Options::default() },
    )?;
    let lines = match (loaded.unit, &set.options) {
        (Unit::Chart(path), Some(options)) => {
            templates::locate(sources, path, loaded.chart.as_ref(), options, &set.manifests[0], &mut report.findings)
        }
        _ => {
            let mut by_file = HashMap::<_, Vec<_>>::new();
            for finding in &mut report.findings {
                by_file.entry(finding.origin.as_ref().map(|origin| origin.file.clone())).or_default().push(finding);
            }
            set.manifests.iter().for_each(|manifest| {
                scene::locate(by_file.remove(&Some(manifest.file.clone())).unwrap_or_default(), manifest)
            });
            HashMap::new()
        }
    };
    scene::apply_config(&mut report, &set.scene.config);
    report
        .findings
        .sort_by_cached_key(|finding| finding.location.as_ref().map(|location| (location.file.clone(), location.line)));
    Ok(Checked { report, plan, lines })
}

fn identity(finding: &Finding) -> String {
    let place = finding.location.as_ref().map(|location| (&location.file, location.line, location.column));
    format!("{:?}", (finding.rule, finding.severity, &finding.object, &finding.webhook, &finding.path, place))
}
