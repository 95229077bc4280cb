//! `caulk doctor`: the rules on a live cluster.

use std::process::ExitCode;

use anyhow::Result;

use super::common::{Common, Output};
use super::console;
use crate::analysis::doctor::{ClusterCheck, Scope};
use crate::cluster::Cluster;
use crate::plan;
use crate::report::text::printable;
use crate::trust::Probe;

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  caulk doctor
  caulk doctor validate.example.com      the name in \"failed calling webhook\"
  caulk doctor my-webhook --fix")]
pub struct Args {
    /// Configurations, webhooks, CRDs or APIServices to check [default: all]
    #[arg(value_name = "NAME")]
    names: Vec<String>,
    /// How to see the certificate that a backend serves
    #[arg(long, default_value = "forward")]
    probe: Probe,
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

pub fn run(args: &Args) -> Result<ExitCode> {
    let cluster = Cluster::new(args.common.kube_flags()?);
    let check = cluster_check(&cluster, &args.names, args.probe, &args.common)?;
    let diagnosis = check.diagnose(false)?;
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
    args.output.finish(&report, &args.common)
}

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
        now: common.now(),
    })
}

fn is_approved(changes: &[plan::Change], args: &Args) -> Result<bool> {
    for change in plan::describe(changes) {
        console::print_error(&format!("{}\n", printable(&change)));
    }
    Ok(args.yes || console::confirm("Make these changes?")?)
}
