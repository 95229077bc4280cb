use super::common::each_point;
use super::finding::{UNKNOWN_AUTHORITY, delete_command, restart_command};
use super::{Component, Finding, Impact, Needs, Rule, Severity};
use crate::context::Context;
use crate::helm;
use crate::history::bundle::live_bundle_stays;
use crate::history::rollout::is_under_way;
use crate::manifest::shell_word;
use crate::pki::{BundleState, Refusal};
use crate::trust::{Observation, TrustPoint};

pub static RULE: Rule = Rule {
    name: "ca-mismatch",
    level: Severity::Error,
    summary: "The bundle does not verify the serving certificate",
    explanation: "\
The backend's certificate does not chain to anything in the bundle, so every call fails. Often \
the bundle holds a CA with the right name and another key: one that was generated again, or by a \
second `genCA` call in another template.

When the backend's Secret holds a CA that passes, `caulk render` and `caulk doctor --fix` put it \
in the bundle.

In a cluster caulk also compares each pod with its Secret. A pod that serves an older certificate \
needs a restart, not a new bundle.",
    needs: Needs::Nothing,
    runs_in_doctor: true,
    component: Component::Authority,
    impact: Impact::Now,
    quotes_value: true,
    check: |graph| each_point(graph, report),
};

fn report<'a>(context: Context<'a>, point: &TrustPoint<'a>) -> Option<Finding> {
    if point.bundle.intended.is_empty()
        && (point.bundle.state != BundleState::Absent || point.backend.is_url())
    {
        return None;
    }
    let stays = !context.checks_live_objects() && live_bundle_stays(context, point);
    if stays && point.live_bundle_verifies_serving() {
        return None;
    }
    let observations = point.decisive_observations();
    let (failed, impostor) =
        observations
            .iter()
            .find_map(|observation| match &observation.verdict {
                Err(Refusal::UnknownAuthority { impostor }) => Some((observation, impostor)),
                _ => None,
            })?;
    let secret = observations.iter().find(|it| it.is_secret);
    let (message, help) = match secret {
        Some(secret) if secret.verdict.is_ok() => (
            format!(
                "{} serves an older certificate than {}; the bundle is right for the Secret",
                failed.place, secret.place
            ),
            advice_for_old_pods(point),
        ),
        _ => (
            wrong_bundle(context, point, failed, impostor.is_some()),
            advice(context, point, failed),
        ),
    };
    if let Some(outside) = unseen_rival(context, point) {
        let message = format!("{message}, unless the backend serves one from {outside}");
        let help = "Make sure that the bundle holds the CA of the certificate that is served.";
        let finding = RULE.on_bundle(point, message).help(help);
        return Some(finding.at_most(Severity::Warning));
    }
    let finding = RULE
        .on_bundle(point, message)
        .server_says(UNKNOWN_AUTHORITY)
        .showing("in the bundle", &point.bundle.intended)
        .showing("served", failed.chain.first());
    Some(finding.help(help))
}

/// A second source of certificates that caulk cannot read, where the bundle's own may be.
fn unseen_rival(context: Context, point: &TrustPoint) -> Option<String> {
    let is_in_doubt = !context.cluster.has_cluster()
        && !point.bundle.intended.is_empty()
        && !point.has_fresh_bundle();
    let mut mounts = point.backend.outside_mounts();
    let mount = mounts.find(|mount| mount.looks_like_tls())?;
    is_in_doubt.then(|| format!("Secret/{}", mount.secret))
}

fn wrong_bundle<'a>(
    context: Context<'a>,
    point: &TrustPoint<'a>,
    failed: &Observation,
    has_impostor: bool,
) -> String {
    let place = &failed.place;
    let mut message = match point.bundle.state {
        BundleState::Absent => {
            format!("there is no caBundle to verify the certificate from {place}")
        }
        _ => format!("the bundle does not verify the certificate from {place}"),
    };
    if has_impostor {
        message += ": it holds a CA with the right name and a different key";
    }
    if failed.is_secret && point.observations().iter().any(|it| it.verdict.is_ok()) {
        message += "; calls work only until the pods restart";
    }
    if let Some((_, release)) = chart_literal(context, point) {
        message += &format!(
            "; the live bundle is the chart's own literal, from the Helm release {release}"
        );
    }
    message
}

/// Another restart does not help while the new pods of the last one cannot start.
fn advice_for_old_pods(point: &TrustPoint) -> String {
    let mut workloads = point.backend.workloads.iter();
    let Some(rolling) = workloads.find(|it| is_under_way(it)).map(|it| it.object) else {
        return format!("Restart the backend: `{}`.", restart_command(point));
    };
    let way_back = helm::release_of(rolling).map(|(namespace, release)| {
        let (namespace, release) = (shell_word(namespace), shell_word(release));
        format!(", or go back with `caulk rollback {release} -n {namespace}`")
    });
    format!(
        "The rollout of {rolling} has yet to replace it. If that is stuck, find out why the new pods are not ready{}.",
        way_back.unwrap_or_default()
    )
}

fn advice<'a>(context: Context<'a>, point: &TrustPoint<'a>, failed: &Observation) -> String {
    if let Some((namespace, release)) = point
        .abandoned_by()
        .filter(|_| point.site.webhook.is_some())
    {
        let command = delete_command(point.site.object);
        return format!(
            "Its release {namespace}/{release} is gone, and has left it behind. Run `{command}`."
        );
    }
    let has_authority = point.stored_authority(&failed.chain).is_some();
    let mut advice = match (context.checks_live_objects(), has_authority) {
        (false, true) => {
            "Put the CA from the backend's Secret in the bundle, as `caulk render` does. \
             Call genCA once, and use it for both."
                .to_owned()
        }
        (false, false) => "Put the CA that signed this certificate in the bundle.".to_owned(),
        (true, true) => {
            format!(
                "Run `caulk doctor {} --fix` to take the CA from the backend's Secret.",
                shell_word(&point.backend.host)
            )
        }
        (true, false) => format!(
            "No Secret that caulk saw has the right CA. If the backend writes the bundle when it \
             starts, run `{}`.",
            restart_command(point)
        ),
    };
    if let Some((namespace, release)) = chart_literal(context, point) {
        let (namespace, release) = (shell_word(namespace), shell_word(release));
        advice += &format!(
            " Then upgrade through caulk (`caulk upgrade {release} CHART -n {namespace}`), \
             or Helm will put the literal back."
        );
    }
    advice
}

/// The release whose stored manifest holds exactly the live bundle.
fn chart_literal<'a>(context: Context<'a>, point: &TrustPoint<'a>) -> Option<(&'a str, &'a str)> {
    let live = point.site.bundle_field()?;
    if !context.checks_live_objects() || point.last_field().found() != Some(live) {
        return None;
    }
    context.release_name(point.site.object)
}
