//! Chains that work today, and that will end although something is there to renew them.

use jiff::{SignedDuration, Timestamp};

use super::{NOTICE, RULE};
use crate::cluster::Seen;
use crate::context::{CaSource, Context};
use crate::manifest::Fields;
use crate::pki::Certificate;
use crate::rules::broken_issuance::live::served_certificate;
use crate::rules::common::EXPIRED;
use crate::rules::finding::{date, restart_command};
use crate::rules::{Finding, Severity};
use crate::trust::{Observation, TrustPoint};

/// From here on, an end that nothing has put off is an error.
const LAST_DAYS: SignedDuration = SignedDuration::from_hours(7 * 24);
/// Some controllers renew on the last day.
const LAST_HOURS: SignedDuration = SignedDuration::from_hours(12);
/// Time enough for a renewal to reach the Secret, the kubelet and the pod.
const SETTLING: SignedDuration = SignedDuration::from_mins(10);

/// The gravest fault in the renewal of a trust point's certificates. `unrenewed` is the rule's
/// finding about one that nothing looks after.
pub fn renewal<'a>(
    context: Context<'a>,
    point: &TrustPoint<'a>,
    unrenewed: Option<Finding>,
) -> Option<Finding> {
    let check = Check { context, point };
    let mut findings = Vec::new();
    for observation in point.decisive_observations() {
        if observation.verdict.is_ok() {
            findings.extend(check.missed_by_pod(observation));
            findings.extend(check.outlived_authority(observation));
            findings.extend(check.overdue(observation));
        }
    }
    match unrenewed {
        Some(finding) if check.ends_soon() => findings.push(finding.severity(Severity::Error)),
        other => findings.extend(other),
    }
    let finding = findings.into_iter().rev().max_by_key(|it| it.severity)?;
    Some(finding.server_says(EXPIRED))
}

struct Check<'p, 'a> {
    context: Context<'a>,
    point: &'p TrustPoint<'a>,
}

impl Check<'_, '_> {
    /// A pod that still serves the certificate that its Secret held before.
    fn missed_by_pod(&self, served: &Observation) -> Option<Finding> {
        let (now, stored) = (self.context.now, self.stored()?);
        let (old, new) = (&served.chain[0], &stored.chain[0]);
        let since_due = now.duration_since(renewal_due(old));
        let is_settling = (SignedDuration::ZERO..SETTLING).contains(&since_due);
        if new.not_after.duration_since(old.not_after) < SETTLING || is_settling {
            return None;
        }
        let message = format!(
            "{} serves a certificate that expires on {}, while {} holds a newer one",
            served.place,
            date(old.not_after),
            stored.place
        );
        let help = format!("Restart the backend: `{}`.", restart_command(self.point));
        let finding = self.finding(message, old, NOTICE).help(help);
        Some(finding.showing("in the Secret", [new]))
    }

    /// A CA that ends before the renewal of its certificate brings a new one.
    fn outlived_authority(&self, observation: &Observation) -> Option<Finding> {
        let (now, leaf) = (self.context.now, &observation.chain[0]);
        let authority = self.point.first_to_end(observation, now)?;
        let renewal = self.planned_renewal().unwrap_or(renewal_due(leaf));
        let is_renewed_in_time = (now - SETTLING..authority.not_after).contains(&renewal);
        let is_outlived = leaf.not_after.duration_since(authority.not_after) >= SETTLING;
        if !is_outlived || is_renewed_in_time || authority.remaining(now) >= NOTICE {
            return None;
        }
        let message = format!(
            "the CA behind {} expires on {}, before that certificate does on {}",
            observation.place,
            date(authority.not_after),
            date(leaf.not_after)
        );
        let notice = if self.is_kept_by_controller() {
            LAST_DAYS
        } else {
            NOTICE
        };
        Some(self.finding(message, &authority, notice).help(
            "Renew the CA and then the certificate, whose Secret keeps a copy of the old CA. \
             Give the CA the longer life.",
        ))
    }

    /// A certificate in the last tenth of its life, which its issuer should have replaced.
    fn overdue(&self, observation: &Observation) -> Option<Finding> {
        let (now, leaf) = (self.context.now, &observation.chain[0]);
        let is_newest = self.stored().is_none() || observation.is_secret;
        if !is_newest || leaf.remaining(now) >= LAST_DAYS.min(leaf.lifetime() / 10) {
            return None;
        }
        let is_issued = !matches!(served_certificate(self.context, self.point), Seen::Absent);
        let is_planned = self.planned_renewal().is_some_and(|it| now - SETTLING < it);
        if is_planned || !is_issued && !self.point.source.is_writer() {
            return None;
        }
        let message = format!(
            "the certificate from {} expires on {}, and has not been renewed",
            observation.place,
            date(leaf.not_after)
        );
        let notice = if self.is_kept_by_controller() && !is_issued {
            LAST_HOURS
        } else {
            LAST_DAYS
        };
        let finding = self.finding(message, leaf, notice);
        Some(finding.help("See whether its issuer is running, or replace it yourself."))
    }

    /// Such a controller watches the dates of its CA too, on a schedule of its own.
    fn is_kept_by_controller(&self) -> bool {
        matches!(
            self.point.source,
            CaSource::Controller | CaSource::Openshift
        )
    }

    fn ends_soon(&self) -> bool {
        let now = self.context.now;
        let observations = self.point.decisive_observations().iter();
        let mut ends = observations.filter_map(|it| self.point.first_to_end(it, now));
        ends.any(|ending| ending.remaining(now) < LAST_DAYS)
    }

    /// The certificate in the backend's Secret, if the bundle accepts it.
    fn stored(&self) -> Option<&Observation> {
        let mut observations = self.point.decisive_observations().iter();
        observations.find(|it| it.is_secret && it.verdict.is_ok())
    }

    /// When cert-manager says that it will renew the served certificate.
    fn planned_renewal(&self) -> Option<Timestamp> {
        let certificate = served_certificate(self.context, self.point).found()?;
        let time = certificate.value["status"]["renewalTime"].text();
        time.parse().ok()
    }

    /// A warning, which becomes an error `notice` before `ending` expires.
    fn finding(&self, message: String, ending: &Certificate, notice: SignedDuration) -> Finding {
        let severity = if ending.remaining(self.context.now) < notice {
            Severity::Error
        } else {
            Severity::Warning
        };
        let finding = RULE.on_bundle(self.point, message).severity(severity);
        finding.showing("expiring", [ending])
    }
}

/// After two thirds of its life, as cert-manager and most controllers have it.
fn renewal_due(certificate: &Certificate) -> Timestamp {
    certificate.not_after - certificate.lifetime() / 3
}
