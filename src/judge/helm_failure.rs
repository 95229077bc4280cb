//! The verdict when Helm stops before it has sent anything.

use crate::helm::HelmFailure;
use crate::rules::{Finding, refused_upgrade, unchecked_upgrade};

/// Words by which Helm says that a chart does not render.
const RENDER_FAILURES: [&str; 8] = [
    "template: ",
    "executing \"",
    "parse error",
    "don't meet the specifications of the schema",
    "chart requires kubeVersion",
    "missing in charts/ directory",
    "charts are not installable",
    "type mismatch on",
];
/// Words for a call of `fail` or `required`.
pub const CHARTS_OWN_REFUSAL: &str = "execution error at";

type Reason = fn(String) -> Finding;

/// Words of Helm's, with what they mean for the upgrade and the way out. The first match counts.
const FAILURES: [(&str, Reason, &str); 11] = [
    (
        " is forbidden: User ",
        unchecked_upgrade::because,
        "Use credentials that may read the release's records and objects.",
    ),
    (
        "another operation",
        refused_upgrade::because,
        "Wait for it. If it was interrupted, run `caulk rollback` first.",
    ),
    (
        "has no deployed releases",
        refused_upgrade::because,
        "Check the name and the namespace, or add --install.",
    ),
    (
        r#"key "meta.helm.sh/release-name" must equal"#,
        refused_upgrade::because,
        "It belongs to another release. Leave it out of this one, or give it another name.",
    ),
    (
        "invalid ownership metadata",
        |message| refused_upgrade::because(message).cured_by("--take-ownership"),
        "Adopt it with --take-ownership, which keeps the object and all that it holds.",
    ),
    (
        "from current release manifest",
        refused_upgrade::because,
        refused_upgrade::UNSERVED_API_HELP,
    ),
    (
        "from release manifest: resource mapping not found",
        unchecked_upgrade::because,
        "A dry run installs nothing from crds/. With --crds, caulk does, and then plans again.",
    ),
    (
        "resource mapping not found",
        refused_upgrade::because,
        "Install its CRD first. An upgrade applies nothing from crds/ without caulk's --crds.",
    ),
    (
        "unable to build kubernetes objects",
        refused_upgrade::because,
        "Correct the object.",
    ),
    (
        "error validating",
        refused_upgrade::because,
        "Correct the object.",
    ),
    (
        CHARTS_OWN_REFUSAL,
        refused_upgrade::because,
        "The chart itself refuses these values.",
    ),
];

/// What `failure` means for the upgrade. `None` when it is about something else, such as a chart
/// that is not there or a cluster that does not answer.
pub fn reason(failure: &HelmFailure) -> Option<Finding> {
    let mut failures = FAILURES.iter();
    match failures.find(|(words, ..)| failure.0.contains(words)) {
        Some(&(_, reason, help)) => Some(reason(failure.to_string()).help(help)),
        None => is_failed_render(failure).then(|| {
            let finding = refused_upgrade::because(failure.to_string());
            finding.help("Correct the chart or the values.")
        }),
    }
}

/// Whether the chart is broken, or does not go with the values.
pub fn is_failed_render(failure: &HelmFailure) -> bool {
    !failure.0.contains(CHARTS_OWN_REFUSAL)
        && RENDER_FAILURES
            .iter()
            .any(|words| failure.0.contains(words))
}
