//! The decision for each trust point's bundle.

use std::collections::HashSet;

use anyhow::Result;

use super::family::{Families, Fate};
use super::yielding::yield_to;
use super::{CaMode, Change, Planner};
use crate::manifest::{Action, Fields};
use crate::pki::{self, Bundle, BundleState, Certificate};
use crate::rules::{
    Rule, ca_mismatch, cert_expired, hardcoded_ca_bundle, invalid_ca_bundle, no_ca_source, placeholder_ca_bundle,
    regenerated_ca,
};
use crate::trust::{Apply, Serving, Source, TrustPoint};

/// Faults of the field's own text, which go when it is removed or replaced.
static FIELD_FAULTS: [&Rule; 3] = [&hardcoded_ca_bundle::RULE, &placeholder_ca_bundle::RULE, &invalid_ca_bundle::RULE];

impl<'p, 'a> Planner<'p, 'a> {
    pub(super) fn plan_bundles(&mut self) -> Result<()> {
        let points: Vec<_> = self.graph.points.iter().filter(|point| self.may_edit(point.site.object)).collect();
        let mut families = Families::new(self.world);
        let generated = match &self.options.issuer {
            Some(issuer) => self.plan_generated(&points, issuer, &families)?,
            None => HashSet::new(),
        };
        let supplied = self
            .options
            .supplied
            .as_ref()
            .filter(|_| !points.is_empty())
            .map(|supplied| supplied.certificates(self.world))
            .transpose()?;
        for point in points.into_iter().filter(|&point| !generated.contains(&std::ptr::from_ref(point))) {
            match (self.options.mode, &supplied) {
                (_, Some(certificates)) => self.supply(point, certificates),
                (CaMode::Auto | CaMode::Generate, _) => self.decide(point, &mut families),
                (CaMode::Remove, _) => self.change_bundle(point, Action::Remove, "removed caBundle", &[]),
                (CaMode::Live, _) => self.copy_live(point),
                (CaMode::Keep, _) => {}
            }
        }
        self.apply_kept_pairs(families);
        Ok(())
    }

    fn decide(&mut self, point: &TrustPoint<'a>, families: &mut Families<'a>) {
        match (point.source, &point.rendered) {
            (source, _) if source.is_writer() && !point.verifies_serving() => self.yield_bundle(point),
            (Source::Secret, Some(serving)) => self.follow_secret(point, serving, families),
            (Source::External | Source::None | Source::Secret, _) => self.follow_live_secret(point),
            _ if point.bundle.state == BundleState::Placeholder => {
                self.change_bundle(point, Action::Remove, "removed the placeholder caBundle", &[])
            }
            _ => self.reencode(point),
        }
    }

    fn yield_bundle(&mut self, point: &TrustPoint<'a>) {
        let (world, object) = (self.world, point.site.object);
        if self.helm_leaves_alone(point) {
            return;
        }
        if world.cluster.is_live() && !point.live.is_known() {
            return self.notify(format!("left {object} as rendered, because its live version cannot be read"));
        }
        let is_usable = point.live_certificates().iter().any(|certificate| !certificate.is_expired(world.now))
            && !point.site.is_insecure();
        let action = match point.live_bundle().filter(|_| is_usable) {
            Some(live) => yield_to(world, object, &live.field, || point.last_field()),
            None => Action::Remove,
        };
        let summary = match (&action, point.source.is_writer()) {
            (Action::Remove, true) => format!("removed caBundle, which is set at run time ({})", point.source),
            (Action::Remove, false) => "removed the placeholder caBundle".to_owned(),
            (Action::Set(value), is_written) => {
                if is_written && point.site.bundle_field() != Some(value) {
                    self.warn_of_copy(object);
                }
                "kept the live caBundle".to_owned()
            }
            _ => return,
        };
        self.change_bundle(point, action, &summary, &[]);
    }

    /// Helm patches an APIService by the two manifests alone, so a field that has not changed is not sent.
    /// Changing it would give a rollback something to restore.
    fn helm_leaves_alone(&self, point: &TrustPoint<'a>) -> bool {
        let site = &point.site;
        site.is_api_service()
            && point.live_bundle().is_some()
            && site.bundle_field().is_some_and(|rendered| point.last_field().found() == Some(rendered))
            && self.world.apply_method(site.object) == Apply::ClientSide
    }

    /// The serving certificate is in the render.
    fn follow_secret(&mut self, point: &TrustPoint<'a>, serving: &Serving<'a>, families: &mut Families<'a>) {
        let mut wanted = point.bundle.intended.clone();
        let (mut steps, mut repairs) = (Vec::new(), Vec::new());
        if let Some(authority) = serving.authority(self.world.now).filter(|_| !self.passes(&serving.chain, &wanted)) {
            wanted = vec![authority];
            steps.push(format!("set caBundle to the CA in {}", serving.secret.object));
            repairs.extend([&ca_mismatch::RULE, &cert_expired::RULE]);
        }
        if wanted.is_empty() {
            return self.follow_live_secret(point);
        }
        if self.world.cluster.is_live() {
            match self.fate_of(point, serving, families) {
                Fate::Kept(substitution) => {
                    wanted = wanted.iter().map(|certificate| substitution.certificate(certificate)).collect();
                    steps.push("kept the live CA".into());
                    repairs.push(&regenerated_ca::RULE);
                }
                Fate::WouldBeKept => return self.set_bundle(point, &wanted, &steps.join("; "), &repairs),
                Fate::Deployed => {}
            }
            if self.bridge_rotation(point, &mut wanted) {
                steps.push("added the CA of the certificate still being served".into());
                repairs.extend([&regenerated_ca::RULE, &ca_mismatch::RULE]);
            }
        }
        self.set_bundle(point, &wanted, &steps.join("; "), &repairs);
    }

    /// Adds the CA that running pods need, if `wanted` lacks it. The next upgrade drops it.
    pub(super) fn bridge_rotation(&mut self, point: &TrustPoint<'a>, wanted: &mut Vec<Certificate>) -> bool {
        let Some(old) = point.live_bundle().and_then(|_| point.still_served()) else { return false };
        let needed = old.signer(point.live_certificates()).filter(|_| pki::signer_of(&old.chain, wanted).is_none());
        let pinned = point.live_certificates().iter().find(|&certificate| certificate == old.leaf()).cloned();
        let Some(needed) = needed.map(|signer| pinned.unwrap_or(signer)) else { return false };
        wanted.push(needed);
        self.notify(
            "the old CA stays trusted until the next upgrade, so that calls succeed while pods restart; \
             if it has leaked, upgrade with `--ca keep`",
        );
        true
    }

    /// The serving certificate is outside the render. An unexpired rendered certificate is never
    /// dropped, because a hidden hook or a secrets operator may be about to deliver its pair.
    fn follow_live_secret(&mut self, point: &TrustPoint<'a>) {
        let rendered = &point.bundle.intended;
        let failing = point.serving().filter(|serving| !self.passes(&serving.chain, rendered));
        let live_will_do =
            point.live_bundle_verifies_serving() && (rendered.is_empty() || self.helm_leaves_alone(point));
        let from_live_bundle =
            |serving: &Serving| pki::verify(&serving.chain, point.live_certificates(), self.world.now).ok()?.pop();
        match failing.and_then(|serving| {
            Some((serving, from_live_bundle(serving).or_else(|| serving.authority(self.world.now))?))
        }) {
            Some(_) if live_will_do => self.yield_bundle(point),
            Some((serving, authority)) => {
                let unexpired = rendered.iter().filter(|certificate| !certificate.is_expired(self.world.now));
                let wanted: Vec<_> = unexpired.cloned().chain([authority]).collect();
                let summary = format!("added the CA that verifies the live {}", serving.secret.object);
                self.set_bundle(point, &wanted, &summary, &[&ca_mismatch::RULE, &cert_expired::RULE]);
            }
            None if matches!(
                point.bundle.state,
                BundleState::Absent | BundleState::Empty | BundleState::Placeholder
            ) =>
            {
                self.yield_bundle(point)
            }
            None => self.reencode(point),
        }
    }

    fn reencode(&mut self, point: &TrustPoint) {
        if !point.bundle.intended.is_empty() {
            self.set_bundle(point, &point.bundle.intended, "", &[]);
        }
    }

    fn copy_live(&mut self, point: &TrustPoint<'a>) {
        let Some(live) =
            point.live_bundle().and_then(|live| live.field.value.non_empty()).filter(|_| !point.site.is_insecure())
        else {
            return;
        };
        if point.source.is_writer() && !point.is_live_value() {
            self.warn_of_copy(point.site.object);
        }
        self.change_bundle(point, Action::Set(live.into()), "kept the live caBundle", &[]);
    }

    /// A point that works without a bundle would break with the wrong one, so it must be selected by name.
    fn supply(&mut self, point: &TrustPoint, certificates: &[Certificate]) {
        let needs_none = point.site.is_insecure() || point.source == Source::SystemRoots;
        if needs_none && !self.is_selected(point.site.object) {
            return self.notify(format!(
                "left {} without a bundle, which it does not use; name it with --select to set one",
                point.site.object
            ));
        }
        let passes = point.serving().map(|serving| self.passes(&serving.chain, certificates));
        if let (Some(false), Some(serving)) = (passes, point.serving()) {
            self.notify(format!("the supplied CA does not verify the certificate in {}", serving.place()));
        }
        let repairs: &[_] =
            if passes == Some(false) { &[] } else { &[&no_ca_source::RULE, &ca_mismatch::RULE, &cert_expired::RULE] };
        self.set_bundle(point, certificates, "set caBundle to the supplied CA", repairs);
    }

    pub(super) fn passes(&self, chain: &[Certificate], roots: &[Certificate]) -> bool {
        pki::verify(chain, roots, self.world.now).is_ok()
    }

    /// Leaves a bundle that already holds these certificates as it is spelt.
    pub(super) fn set_bundle(
        &mut self,
        point: &TrustPoint,
        certificates: &[Certificate],
        summary: &str,
        repairs: &[&Rule],
    ) {
        if point.bundle.state != BundleState::Pem || point.bundle.certificates != certificates {
            let summary = if summary.is_empty() { "re-encoded caBundle" } else { summary };
            self.change_bundle(point, Action::Set(Bundle::encode(certificates).into()), summary, repairs);
        }
    }

    fn change_bundle(&mut self, point: &TrustPoint, action: Action, summary: &str, repairs: &[&Rule]) {
        let site = &point.site;
        // The API server refuses a bundle beside this flag.
        let drops_flag = site.is_insecure() && action != Action::Remove && self.is_selected(site.object);
        let mut change =
            Change::new(site.object, site.bundle_path(), action, summary).repairing(&FIELD_FAULTS).repairing(repairs);
        if drops_flag {
            change = change.and(site.config.key("insecureSkipTLSVerify"), Action::Remove);
        }
        self.add(site.object, change);
    }
}
