//! The verdict when Helm stops before it has sent anything.

use anyhow::Result;

use super::preview::{Preview, Request};
use crate::helm::HelmFailure;
use crate::judge::Report;
use crate::judge::forecast::{Forecast, Verdict};

/// Words of Helm's, with what they mean for the upgrade and the way out. The first match counts.
const FAILURES: [(&str, Verdict, &str); 9] = [
    (
        " is forbidden: User ",
        Verdict::Unknown,
        "Use credentials that may read the release's records and objects.",
    ),
    (
        "another operation",
        Verdict::Refused,
        "Wait for it. If it was interrupted, run `caulk rollback` first.",
    ),
    (
        "has no deployed releases",
        Verdict::Refused,
        "Check the name and the namespace, or add --install.",
    ),
    (
        "invalid ownership metadata",
        Verdict::Refused,
        "Delete or rename the object, or adopt it with --take-ownership.",
    ),
    (
        "from current release manifest",
        Verdict::Refused,
        "Helm must be able to read the last manifest: serve that API again, or rewrite the \
         record with the mapkubeapis plugin.",
    ),
    (
        "from release manifest: resource mapping not found",
        Verdict::Unknown,
        "A dry run installs nothing from crds/. Apply the CRDs first, and plan again.",
    ),
    (
        "unable to build kubernetes objects",
        Verdict::Refused,
        "Correct the object, or install its CRD first: an upgrade applies nothing from crds/.",
    ),
    ("error validating", Verdict::Refused, "Correct the object."),
    (
        "execution error at",
        Verdict::Refused,
        "The chart itself refuses these values.",
    ),
];

/// An error when the failure is not about the upgrade, such as a chart that is not there.
pub fn preview(request: &Request, failure: HelmFailure) -> Result<Preview> {
    let mut failures = FAILURES.iter();
    let Some(&(_, outcome, help)) = failures.find(|(words, ..)| failure.0.contains(words)) else {
        return Err(failure.into());
    };
    let forecast = Forecast::from(outcome.because(failure.to_string()).help(help));
    Ok(Preview {
        release: request.dry_run.command.release.clone().unwrap_or_default(),
        namespace: request.namespace.clone(),
        revision: None,
        plain: forecast.clone(),
        with_caulk: forecast,
        rollback: Verdict::Unknown.because("Helm rendered nothing").into(),
        restarts: Vec::new(),
        is_judged_by_server: false,
        report: Report::default(),
    })
}
