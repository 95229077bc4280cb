//! Step one for a bundle: what must be trusted after the upgrade?

use std::collections::HashSet;

use crate::apply::Method;
use crate::context::Context;
use crate::history::ChartChange;
use crate::history::bundle::{Inheritance, is_writer_idle};
use crate::history::edits::OldCa;
use crate::history::rollout::Rollouts;
use crate::pki::{BundleState, Certificate};
use crate::trust::{TrustPoint, accepting_root};

const MOST_OLD_CAS: usize = 3;

/// The conditions of the table in `docs/decision.md`.
#[derive(Debug, Clone, Copy)]
pub struct Facts {
    /// The rendered bundle has an unexpired certificate.
    pub has_certificate: bool,
    /// It signed what the backend will mount.
    pub signed_mounted: bool,
    pub has_confirmed_writer: bool,
    pub has_sign_of_writer: bool,
    /// Someone wrote the live bundle.
    pub is_written: bool,
    /// The writer has had its chance, and the live value is still only Helm's.
    pub is_writer_idle: bool,
    pub chart: ChartChange,
    /// There is a live bundle, and the wrapper can keep it without leaving it in a revision.
    pub can_keep_unstored: bool,
}

/// Whose CAs the bundle must hold after the upgrade.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Trust {
    /// The rendered CAs, and the live ones until they retire.
    Rendered,
    /// The live bundle, which someone wrote.
    Written,
    /// The live bundle, or the backend's own CA, because nothing else would supply one.
    Inherited,
    /// The live bundle, until a writer replaces it.
    Awaited,
    Nothing,
}

/// The first row of the table that applies.
fn trust_for(facts: Facts) -> Trust {
    if facts.has_certificate && (facts.signed_mounted || !facts.has_confirmed_writer) {
        Trust::Rendered
    } else if facts.is_written {
        Trust::Written
    } else if facts.has_certificate && facts.is_writer_idle {
        Trust::Rendered
    } else if facts.can_keep_unstored
        && (facts.has_sign_of_writer || facts.chart == ChartChange::Changed)
    {
        Trust::Awaited
    } else if !facts.has_certificate && !facts.has_sign_of_writer {
        Trust::Inherited
    } else {
        Trust::Nothing
    }
}

/// The CAs that a bundle must hold after the upgrade, and those that it must lose.
pub struct Wanted {
    pub facts: Facts,
    pub trust: Trust,
    pub certificates: Vec<Certificate>,
    /// Live CAs whose time is up.
    pub retired: Vec<Certificate>,
    pub old: Vec<OldCa>,
    /// It holds CAs that someone else wrote, and that stay while the chart's value is unchanged.
    pub is_live_value: bool,
    /// It holds a CA that only the backend's Secret had.
    pub is_repaired: bool,
}

impl Wanted {
    /// Decides what `point` must trust, given the live bundle that it inherits.
    pub fn of<'a>(
        context: Context<'a>,
        point: &TrustPoint<'a>,
        inherited: &Inheritance<'a>,
    ) -> Self {
        let rendered = unexpired(context, &point.bundle.intended);
        let live = unexpired(context, &inherited.bundle.certificates);
        let signed_mounted = point.is_served_under(&rendered);
        let facts = Facts {
            has_certificate: !rendered.is_empty(),
            signed_mounted,
            has_confirmed_writer: point.has_confirmed_writer(),
            has_sign_of_writer: point.writer.is_some(),
            is_written: inherited.comparison.is_written
                || !signed_mounted && may_be_writers_own(point, inherited),
            is_writer_idle: point.has_confirmed_writer()
                && (!live.is_empty() || is_writer_idle(context, point)),
            chart: inherited.comparison.chart,
            can_keep_unstored: context.operation.is_prepared && !live.is_empty(),
        };
        let trust = if goes_over_to_system_roots(point, facts) {
            Trust::Nothing
        } else {
            trust_for(facts)
        };
        let mut wanted = Self {
            facts,
            trust,
            certificates: Vec::new(),
            retired: Vec::new(),
            old: Vec::new(),
            is_live_value: matches!(trust, Trust::Written | Trust::Awaited),
            is_repaired: false,
        };
        match trust {
            Trust::Rendered => wanted.certificates = rendered,
            Trust::Written | Trust::Awaited => wanted.certificates.clone_from(&live),
            Trust::Inherited => {}
            Trust::Nothing => return wanted,
        }
        wanted.cover_mounted_certificate(context, point, &live);
        if wanted.certificates.is_empty() {
            wanted.certificates.clone_from(&live);
        }
        wanted.keep_live_cas(context, point, live, &inherited.comparison.old);
        wanted
    }

    /// Adds the CA of the mounted certificate if it is missing. No CA is removed: a secrets
    /// operator or a hidden hook may be about to deliver the pair that goes with the rendered
    /// bundle.
    fn cover_mounted_certificate<'a>(
        &mut self,
        context: Context<'a>,
        point: &TrustPoint<'a>,
        live: &[Certificate],
    ) {
        let Some(serving) = point.serving() else {
            return;
        };
        if point.is_served_under(&self.certificates) {
            return;
        }
        if let Some(trusted_now) = accepting_root(&serving.chain, live, context.now) {
            self.certificates.push(trusted_now);
        } else if self.may_repair(context, point)
            && let Some(authority) = serving.authority(context.now)
        {
            self.certificates.push(authority);
            self.is_repaired = true;
        }
    }

    /// Whether a CA from the backend's Secret may be added. Once stored in the release it would get
    /// in a writer's way, unless the chart has put one there anyway.
    fn may_repair<'a>(&self, context: Context<'a>, point: &TrustPoint<'a>) -> bool {
        if self.facts.has_certificate {
            return !self.facts.has_confirmed_writer;
        }
        let may_have_hidden_writer = context.operation.hides_hooks
            && point.bundle.state == BundleState::Absent
            && point.rendered.is_none()
            && context.release(point.site.object).found().is_none();
        !self.facts.has_sign_of_writer && !may_have_hidden_writer
    }

    /// Adds the other live CAs: as their writer's, or as old ones that will retire.
    fn keep_live_cas<'a>(
        &mut self,
        context: Context<'a>,
        point: &TrustPoint<'a>,
        live: Vec<Certificate>,
        recorded: &[OldCa],
    ) {
        let facts = self.facts;
        let are_theirs = facts.is_written
            && facts.chart != ChartChange::Changed
            && (facts.has_confirmed_writer || !facts.signed_mounted);
        self.is_live_value |= are_theirs;
        let known: HashSet<_> = self.certificates.iter().cloned().collect();
        let mut others = live;
        others.retain(|certificate| !known.contains(certificate));

        // Order old CAs by the annotation; the order in the bundle means nothing.
        let mut old = Vec::new();
        for record in recorded {
            if let Some(position) = others.iter().position(|other| record.is(other)) {
                old.push((others.remove(position), Some(record)));
            }
        }
        if are_theirs {
            self.certificates.extend(others);
        } else {
            old.extend(others.into_iter().map(|certificate| (certificate, None)));
        }
        if !old.is_empty() {
            self.keep_old_cas(context, point, old);
        }
    }

    /// Keeps or retires each of the `old` CAs, which come oldest first.
    fn keep_old_cas<'a>(
        &mut self,
        context: Context<'a>,
        point: &TrustPoint<'a>,
        old: Vec<(Certificate, Option<&OldCa>)>,
    ) {
        let rollouts = Rollouts::of(context, &point.backend);
        let release = context.release(point.site.object).found();
        let is_retry = release.is_some_and(|release| release.has_failed);
        let takes_over = self.facts.is_written
            && context.operation.is_prepared
            && Method::of(context, point.site.object) == Method::ServerSide;
        let mut staying = Vec::new();
        for (certificate, record) in old {
            let (since, pods) = match record {
                Some(record) if !is_retry && rollouts.have_moved_on_from(context, record) => {
                    self.retired.push(certificate);
                    continue;
                }
                Some(record) => (
                    rollouts.renewed(&record.since, context, &point.backend),
                    record.pods.clone(),
                ),
                None => (
                    Rollouts::mark(context, &point.backend),
                    rollouts.newest_pod(context),
                ),
            };
            let record = OldCa {
                is_taken_over: record.map_or(takes_over, |it| it.is_taken_over),
                ..OldCa::new(&certificate, since, pods)
            };
            staying.push((record, certificate));
        }
        if staying.len() > MOST_OLD_CAS {
            // Pods that were never replaced hold the oldest. Others hold one of the latest.
            staying.sort_by_cached_key(|(_, ca)| point.backend.mounts_one_signed_by(ca));
            let dropped = staying.drain(1..staying.len() + 1 - MOST_OLD_CAS);
            self.retired.extend(dropped.map(|(_, ca)| ca));
        }
        for (record, certificate) in staying {
            self.old.push(record);
            self.certificates.push(certificate);
        }
    }
}

/// Whether a bundle that caulk has stored may be the one that its writer wants. A writer that
/// restarts before its old pods have left has no cause to write again.
fn may_be_writers_own(point: &TrustPoint, inherited: &Inheritance) -> bool {
    let comparison = &inherited.comparison;
    point.has_confirmed_writer()
        && (comparison.chart == ChartChange::Changed || point.bundle.intended.is_empty())
        && comparison.is_edited
        && !inherited.bundle.certificates.is_empty()
}

fn unexpired(context: Context, certificates: &[Certificate]) -> Vec<Certificate> {
    certificates
        .iter()
        .filter(|certificate| !certificate.is_expired(context.now))
        .cloned()
        .collect()
}

/// Whether the chart drops the bundle beside a URL. That means the system's roots, which any
/// remaining CA would shut out.
fn goes_over_to_system_roots(point: &TrustPoint, facts: Facts) -> bool {
    let is_blank = matches!(point.bundle.state, BundleState::Absent | BundleState::Empty);
    point.backend.is_url()
        && is_blank
        && facts.chart == ChartChange::Changed
        && !facts.has_confirmed_writer
}
