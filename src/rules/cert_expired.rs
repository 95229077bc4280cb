use super::common::{EXPIRED, called_points};
use super::finding::{date, restart_command};
use super::{Component, Finding, Impact, Needs, Rule, Severity};
use crate::context::Context;
use crate::pki::{Certificate, Refusal};
use crate::trust::{Graph, TrustPoint};

pub static RULE: Rule = Rule {
    name: "cert-expired",
    level: Severity::Error,
    summary: "A certificate in the chain has expired or is not yet valid",
    explanation: "\
The API server checks the dates of every certificate in the chain that it uses, the CA's too. An \
expired certificate beside a good one in the same bundle does no harm, and is not reported. An \
expired literal that a writer replaces is reported as `hardcoded-ca-bundle`.

Issue a new certificate, and a new CA if that is what expired. `--now` checks another date.",
    needs: Needs::Nothing,
    runs_in_doctor: true,
    component: Component::Certificate,
    impact: Impact::Now,
    quotes_value: true,
    check,
};

fn check(graph: &Graph) -> Vec<Finding> {
    called_points(graph)
        .filter_map(|point| report(graph.context, point))
        .collect()
}

fn report(context: Context, point: &TrustPoint) -> Option<Finding> {
    let (what, certificate) = in_a_chain(point).or_else(|| whole_bundle(context, point))?;
    let mut observations = point.decisive_observations().iter();
    let ended = date(certificate.not_after);
    let (message, help) = if !certificate.is_expired(context.now) {
        (
            format!("{what} is not valid before {}", certificate.not_before),
            "Check the clock of whatever issued it.".to_owned(),
        )
    } else if observations.any(|seen| seen.is_secret && seen.verdict.is_ok()) {
        (
            format!("{what} expired on {ended}, and its Secret holds a newer one"),
            format!("Restart the backend: `{}`.", restart_command(point)),
        )
    } else {
        (
            format!("{what} expired on {ended}"),
            "Issue a new certificate, put its CA in the bundle, and restart the backend.".into(),
        )
    };
    let finding = RULE
        .on_bundle(point, message)
        .server_says(EXPIRED)
        .showing("out of date", [certificate]);
    Some(finding.help(help))
}

/// The certificate that is out of date in a chain that was seen, and what to call it.
fn in_a_chain<'p>(point: &'p TrustPoint) -> Option<(String, &'p Certificate)> {
    for seen in point.decisive_observations() {
        if let Err(Refusal::Expired(certificate) | Refusal::NotYetValid(certificate)) =
            &seen.verdict
        {
            let what = if *certificate == seen.chain[0] {
                "the certificate from"
            } else {
                "the CA behind"
            };
            return Some((format!("{what} {}", seen.place), certificate));
        }
    }
    None
}

/// When no chain was seen, the last CA to end in a bundle that has none in date.
fn whole_bundle<'p>(context: Context, point: &'p TrustPoint) -> Option<(String, &'p Certificate)> {
    let will_be_replaced = point.source.is_writer() && !context.checks_live_objects();
    let authorities = &point.bundle.intended;
    let has_one_in_date = authorities
        .iter()
        .any(|it| it.not_before <= context.now && !it.is_expired(context.now));
    if will_be_replaced || has_one_in_date || !point.decisive_observations().is_empty() {
        return None;
    }
    let last = authorities.iter().max_by_key(|it| it.not_after)?;
    Some(("the CA in the bundle".to_owned(), last))
}
