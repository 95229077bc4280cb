//! Decides each `caBundle`, and describes the change to the user.

use std::cell::OnceCell;

use anyhow::Result;

use super::output::{Output, insecure_output, least_output};
use super::repairer::SecretState;
use super::wanted::{Trust, Wanted};
use super::{Change, Repairer};
use crate::apply::{Effect, Field};
use crate::history::Comparison;
use crate::history::bundle::{BundlesByService, Inheritance, certificates_in, field_of};
use crate::history::edits::FieldRecord;
use crate::manifest::Action;
use crate::pki::{BundleState, Certificate};
use crate::trust::TrustPoint;

/// What a trust point will trust once Helm has applied the output.
pub struct TrustAfter<'p, 'a> {
    pub point: &'p TrustPoint<'a>,
    pub trusted: Vec<Certificate>,
}

impl<'p, 'a> Repairer<'p, 'a> {
    /// Decides every bundle, and returns what each will trust. Empty when a flag overrides that.
    pub(super) fn repair_bundles(&mut self) -> Result<Vec<TrustAfter<'p, 'a>>> {
        if !self.options.decides_trust() {
            self.override_bundles()?;
            return Ok(Vec::new());
        }
        let by_service = OnceCell::new();
        let mut outcomes = Vec::new();
        for point in &self.graph.points {
            let field = field_of(self.context, &point.site);
            let trusted = if self.context.is_applied(point.site.object) {
                let output = if self.is_open(point) {
                    self.decide(point, &field, &by_service)
                } else {
                    Output::AsRendered
                };
                certificates_in(field.state().value_after(output.value(field.rendered)))
            } else {
                point.live_certificates().to_vec()
            };
            outcomes.push(TrustAfter { point, trusted });
        }
        Ok(outcomes)
    }

    /// Whether this bundle is caulk's to decide.
    fn is_open(&self, point: &TrustPoint) -> bool {
        self.may_edit(point.site.object)
            && !point.backend.is_api_server()
            && self.state_of_pair(point) != Some(SecretState::Previewed)
    }

    fn state_of_pair(&self, point: &TrustPoint) -> Option<SecretState> {
        self.secret_state(point.rendered.as_ref()?.secret.object)
    }

    fn decide(
        &mut self,
        point: &TrustPoint<'a>,
        field: &Field<'a>,
        by_service: &OnceCell<BundlesByService<'a>>,
    ) -> Output {
        if point.site.is_insecure() {
            let output = insecure_output(point, field.state());
            let summary = "removed caBundle, which does not go with insecureSkipTLSVerify";
            self.emit(point, &output, summary.into());
            return output;
        }
        let (context, graph, object) = (self.context, self.graph, point.site.object);
        let inherited = Inheritance::of(context, point, || {
            by_service.get_or_init(|| BundlesByService::of(graph))
        });
        let wanted = Wanted::of(context, point, &inherited);
        let output = least_output(context, point, field.state(), &inherited, &wanted);
        self.explain(format_args!(
            "{object} {}: {:?}, writer {:?}: trust {:?} ({} CAs, {} old, {} retired); \
             under {:?} the output is {}",
            field.key(),
            wanted.facts,
            point.writer.as_ref().map(|writer| &writer.evidence),
            wanted.trust,
            wanted.certificates.len(),
            wanted.old.len(),
            wanted.retired.len(),
            field.state().method,
            output.name(),
        ));
        if output == Output::Omitted && context.cluster.has_cluster() && !point.live.is_known() {
            self.notify(format!(
                "left {object} as rendered, because its live version cannot be read"
            ));
            return Output::AsRendered;
        }

        self.emit(point, &output, summary(point, &wanted, &output));
        self.warn_of_consequences(point, field, &wanted, &output);
        let value = output.value(field.rendered);
        if value != field.rendered {
            let is_regenerated =
                point.has_fresh_bundle() || self.state_of_pair(point) == Some(SecretState::Kept);
            let is_not_the_charts = output == Output::Omitted && !wanted.certificates.is_empty()
                || matches!(wanted.trust, Trust::Written | Trust::Awaited);
            let record = record_of(point, wanted, &output, is_regenerated);
            if is_not_the_charts
                && record.old.is_empty()
                && field.effect(value) == Effect::Untouched
            {
                self.hand_over(field, &record);
            }
            self.record(field, record);
        }
        output
    }

    fn emit(&mut self, point: &TrustPoint, output: &Output, summary: String) {
        let action = match output.value(point.site.bundle_field()) {
            Some(value) => Action::Set(value.clone()),
            None => Action::Remove,
        };
        self.change_bundle(point, action, summary);
    }

    /// Edits a bundle, and drops `insecureSkipTLSVerify` if a selected APIService gets one.
    pub(super) fn change_bundle(
        &mut self,
        point: &TrustPoint,
        action: Action,
        summary: impl Into<String>,
    ) {
        let site = &point.site;
        // The API server refuses a bundle beside this flag.
        let sets_bundle = match &action {
            Action::Set(value) => value != "" && site.bundle_field() != Some(value),
            _ => false,
        };
        let mut change = Change {
            backend: Some(point.backend.address.to_string()),
            is_redundant: point.source.is_writer(),
            ..Change::new(site.object, site.bundle_path(), action, summary)
        };
        if site.is_insecure() && sets_bundle && self.options.selects(site.object) {
            change = change.and(site.config.key("insecureSkipTLSVerify"), Action::Remove);
        }
        self.add(site.object, change);
    }

    /// Tells the user what this decision means for later upgrades and rollbacks.
    fn warn_of_consequences(
        &mut self,
        point: &TrustPoint<'a>,
        field: &Field<'a>,
        wanted: &Wanted,
        output: &Output,
    ) {
        let backend = point.backend.address;
        let after = certificates_in(field.state().value_after(output.value(field.rendered)));
        if wanted.retired.iter().any(|ca| !after.contains(ca)) {
            self.notify(format!("an old CA of {backend} has retired"));
        }
        if matches!(output, Output::Live(_) | Output::WholeSet(_)) {
            if wanted.is_live_value {
                self.warn_of_stored_live_value(field);
            }
            if !wanted.old.is_empty() {
                self.notify(format!(
                    "the old CA of {backend} retires at the first upgrade after its pods have been \
                     replaced; `--ca keep` deploys only the chart's own, at once"
                ));
            }
        }
    }
}

fn record_of(
    point: &TrustPoint,
    wanted: Wanted,
    output: &Output,
    is_regenerated: bool,
) -> FieldRecord {
    let mut record = if is_regenerated {
        FieldRecord::regenerated(wanted.is_live_value)
    } else {
        Comparison::record(point.site.bundle_field(), wanted.is_live_value)
    };
    // An omitted bundle belongs to its writer, so caulk records no old CAs for it.
    if *output != Output::Omitted {
        record.old = wanted.old;
    }
    record
}

fn summary(point: &TrustPoint, wanted: &Wanted, output: &Output) -> String {
    match (output, &point.writer) {
        (Output::AsRendered | Output::Cleared, _) => String::new(),
        (Output::Omitted, Some(writer)) => format!(
            "removed caBundle, which is set at run time ({})",
            writer.source
        ),
        (Output::Omitted, None) if wanted.certificates.is_empty() => {
            "removed the placeholder caBundle".into()
        }
        (Output::Omitted, None) => "removed caBundle, so that the live one stays".into(),
        (Output::Live(_), _) if wanted.trust == Trust::Written => {
            "kept the live caBundle, which was set at run time".into()
        }
        (Output::Live(_), _) if wanted.trust == Trust::Awaited => {
            "kept the live caBundle until a writer replaces it".into()
        }
        (Output::Live(_), _) if wanted.trust == Trust::Inherited => {
            "kept the live caBundle, since nothing else supplies a CA".into()
        }
        (Output::Live(_) | Output::WholeSet(_), _) => summary_of_set(point, wanted),
    }
}

fn summary_of_set(point: &TrustPoint, wanted: &Wanted) -> String {
    let mut steps = Vec::new();
    if let Some(serving) = point.serving()
        && (wanted.is_repaired
            || !wanted.facts.signed_mounted
                && !wanted.is_live_value
                && point.is_served_under(&wanted.certificates))
    {
        steps.push(format!(
            "added the CA that verifies {} to caBundle",
            serving.secret.object
        ));
    }
    if wanted.is_live_value {
        steps.push("kept the CA that was set at run time in caBundle".into());
    }
    if !wanted.old.is_empty() {
        steps.push("kept the old CA in caBundle, since running pods may still need it".into());
    }
    if steps.is_empty() && point.bundle.state == BundleState::Pem {
        steps.push("kept the live caBundle, which trusts the same".into());
    } else if steps.is_empty() {
        steps.push("re-encoded caBundle".into());
    }
    steps.join("; ")
}
