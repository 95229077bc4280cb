//! `caulk doctor`: the rules on a live cluster.

mod diagnosis;
mod names;
mod scope;

use std::process::ExitCode;

use anyhow::Result;

use crate::cli::common::{Common, Output};
use crate::cli::{FINDINGS, console};
use crate::cluster::Cluster;
use crate::context::Probe;
use crate::judge::{Health, Report};
use crate::repair;
use crate::report::text::{count, printable};
use diagnosis::ClusterCheck;
use scope::Scope;

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  caulk doctor
  caulk doctor 'Error: failed calling webhook \"validate.example.com\": x509: ...'
  caulk doctor web -n apps --fix
  caulk doctor --probe direct --format prometheus")]
/// The arguments of `caulk doctor`.
pub struct Args {
    /// An error as it was printed, or the name of a release, Service, webhook, CRD or APIService [default: all]
    #[arg(value_name = "WHAT")]
    names: Vec<String>,
    /// How to see the certificate that a backend serves
    #[arg(long, default_value = "forward")]
    probe: Probe,
    /// Exit with 1 also when a CA bundle could not be checked
    #[arg(long)]
    strict: bool,
    /// Set a wrong bundle to the CA in the backend's own Secret
    #[arg(long)]
    fix: bool,
    /// Do not ask before --fix changes anything
    #[arg(short, long, requires = "fix")]
    yes: bool,
    #[command(flatten)]
    output: Output,
    #[command(flatten)]
    common: Common,
}

/// Checks the cluster, makes the fixes if asked to, and prints the report.
pub fn run(args: &Args) -> Result<ExitCode> {
    let cluster = Cluster::new(args.common.kube_flags()?);
    let check = cluster_check(&cluster, &args.names, args.probe, &args.common)?;
    let diagnosis = check.diagnose(false)?;
    let unlisted_kinds = diagnosis.unlisted_kinds.clone();
    let mut report =
        if args.fix && !diagnosis.changes.is_empty() && is_approved(&diagnosis.changes, args)? {
            check.repair(diagnosis)?
        } else {
            diagnosis.report
        };
    // Helm gives a plugin the context's namespace as if the user had asked for it.
    if let Some(namespace) = &check.scope.namespace
        && args.common.namespace.is_none()
        && args.names.is_empty()
    {
        report.notices.insert(format!(
            "only backends in Helm's namespace, {namespace}, were checked; \
             run caulk directly for the whole cluster"
        ));
    }
    let exit_code = args.output.finish(&report, &args.common)?;
    if args.strict
        && exit_code == ExitCode::SUCCESS
        && let Some(unseen) = what_is_unseen(&report, &unlisted_kinds)
    {
        console::print_error(&format!("caulk: --strict: {unseen}\n"));
        return Ok(ExitCode::from(FINDINGS));
    }
    Ok(exit_code)
}

fn what_is_unseen(report: &Report, unlisted_kinds: &[&str]) -> Option<String> {
    let summaries = report.trust_points.iter().filter_map(|it| it.live.as_ref());
    // An insecure APIService has that verdict even when its backend was not seen.
    let unknown = summaries.filter(|it| it.verdict == Health::Unknown || it.unseen.is_some());
    match (unknown.count(), unlisted_kinds) {
        (0, []) => None,
        (0, kinds) => Some(format!("could not list any {}", kinds.join(" or "))),
        (number, _) => Some(format!("could not check {}", count(number, "CA bundle"))),
    }
}

/// The check that a command line asks for.
pub fn cluster_check<'a>(
    cluster: &'a Cluster,
    names: &[String],
    probe: Probe,
    common: &Common,
) -> Result<ClusterCheck<'a>> {
    let scope = Scope::new(names, common.chosen_namespace());
    Ok(ClusterCheck {
        cluster,
        scope,
        probe,
        config: common.config()?,
        now: common.clock().now(),
    })
}

fn is_approved(changes: &[repair::Change], args: &Args) -> Result<bool> {
    for change in repair::describe(changes) {
        console::print_error(&format!("{}\n", printable(&change)));
    }
    Ok(args.yes || console::confirm("Make these changes?")?)
}
