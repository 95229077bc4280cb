use super::finding::{date, restart_command};
use super::{Finding, Impact, Needs, Part, Rule, Severity};
use crate::pki::Refusal;
use crate::trust::{Context, Graph, TrustPoint};

pub static RULE: Rule = Rule {
    name: "cert-expired",
    level: Severity::Error,
    summary: "A certificate in the chain has expired or is not yet valid",
    explanation: "\
The API server checks the dates of every certificate in the chain that it uses, the CA's too. An expired \
certificate beside a good one in the same bundle does no harm, and is not reported. An expired literal that a \
writer replaces is reported as `hardcoded-ca-bundle`.

Issue a new certificate, and a new CA if that is what expired. `--now` checks another date.",
    needs: Needs::Nothing,
    runs_in_doctor: true,
    part: Part::Certificate,
    impact: Impact::Now,
    quotes_value: true,
    check: |graph: &Graph| graph.points.iter().filter_map(|point| report(graph.context, point)).collect(),
};

fn report(context: Context, point: &TrustPoint) -> Option<Finding> {
    let observations = point.decisive_observations();
    let in_chain = observations
        .iter()
        .find_map(|observation| match &observation.verdict {
            Err(Refusal::Expired(certificate) | Refusal::NotYetValid(certificate)) => {
                let what = if *certificate == observation.chain[0] {
                    "the certificate from"
                } else {
                    "the CA behind"
                };
                Some((format!("{what} {}", observation.place), certificate))
            }
            _ => None,
        });
    let whole_bundle = || {
        let is_used =
            observations.is_empty() && (context.checks_live_objects() || !point.source.is_writer());
        let is_out_of_date = point.bundle.intended.iter().all(|certificate| {
            certificate.is_expired(context.now) || context.now < certificate.not_before
        });
        let last = point
            .bundle
            .intended
            .iter()
            .max_by_key(|certificate| certificate.not_after);
        last.filter(|_| is_used && is_out_of_date)
            .map(|certificate| ("the CA in the bundle".to_owned(), certificate))
    };
    let (what, certificate) = in_chain.or_else(whole_bundle)?;
    let (message, help) = if !certificate.is_expired(context.now) {
        (
            format!("{what} is not valid before {}", certificate.not_before),
            "Check the clock of whatever issued it.".to_owned(),
        )
    } else if observations
        .iter()
        .any(|observation| observation.is_secret && observation.verdict.is_ok())
    {
        (
            format!(
                "{what} expired on {}, and its Secret holds a newer one",
                date(certificate.not_after)
            ),
            format!("Restart the backend: `{}`.", restart_command(point)),
        )
    } else {
        (
            format!("{what} expired on {}", date(certificate.not_after)),
            "Issue a new certificate, put its CA in the bundle, and restart the backend."
                .to_owned(),
        )
    };
    Some(
        RULE.on_bundle(point, message)
            .server_says("x509: certificate has expired or is not yet valid")
            .showing("out of date", [certificate])
            .help(help),
    )
}
