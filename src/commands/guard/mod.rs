//! `caulk guard`: a policy with which the API server itself keeps working CA bundles.

mod roster;

use std::process::ExitCode;

use anyhow::{Context, Result};

use crate::apply::guard;
use crate::cli::FINDINGS;
use crate::cli::common::Common;
use crate::cli::console::{self, say};
use crate::cluster::Cluster;
use crate::judge::Session;
use crate::report::text::count;
use roster::survey;

const HEADING: &str = "\
# Written by `caulk guard`. It keeps the working caBundle of webhooks, CRD conversions and APIServices
# when a deployer would overwrite it, and never refuses a write. It does not cover an object that is
# deleted and made anew, a regenerated CA or password, or a conflict of server-side apply.
";

const UNSUPPORTED: &str = "the cluster does not serve MutatingAdmissionPolicy. That takes Kubernetes 1.36, \
    or 1.34 with --feature-gates=MutatingAdmissionPolicy=true and \
    --runtime-config=admissionregistration.k8s.io/v1beta1=true on the API server. \
    Until then, `caulk gitops` prints the settings for Argo CD and Flux";

/// The arguments of `caulk guard`.
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  caulk guard | kubectl apply -f -
  caulk guard --check
  caulk guard | kubectl delete -f -")]
pub struct Args {
    /// Exit with 1 if the installed policy is missing or out of date
    #[arg(long)]
    check: bool,
    #[command(flatten)]
    common: Common,
}

/// Prints the policy for the cluster, or compares it with the installed one.
pub fn run(args: &Args) -> Result<ExitCode> {
    let cluster = Cluster::new(args.common.kube_flags()?);
    let api_version = cluster.policy_api_version()?.context(UNSUPPORTED)?;
    let mut session = Session::new(Some(&cluster));
    let roster = survey(
        &mut session,
        args.common.config()?,
        args.common.clock().now(),
    )?;
    session
        .blind_spot_notices()
        .iter()
        .for_each(|it| say(&format!("note: {it}")));
    if !args.check {
        let mut text = HEADING.to_owned();
        for object in guard::manifests(api_version, &roster) {
            text += &format!("---\n{}", serde_yaml::to_string(&object)?);
        }
        return console::print(text.as_bytes()).map(|()| ExitCode::SUCCESS);
    }
    let state = match session.read(|it| it.guard().map(|it| guard::is_current(it, &roster)))? {
        Some(true) => {
            let writers = count(roster.writers.len(), "object");
            console::print(format!("The guard is up to date, and lists {writers}.\n").as_bytes())?;
            return Ok(ExitCode::SUCCESS);
        }
        Some(false) => "is out of date",
        None => "is not installed, or you may not read it",
    };
    console::print(
        format!("The guard {state}. Run `caulk guard | kubectl apply -f -`.\n").as_bytes(),
    )?;
    Ok(ExitCode::from(FINDINGS))
}
