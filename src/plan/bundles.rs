//! The decision for each trust point's bundle.

use std::collections::HashSet;

use anyhow::Result;

use super::ca_groups::{CaGroups, Reuse};
use super::yielding::yield_to;
use super::{CaMode, Change, Planner};
use crate::manifest::{Action, Fields};
use crate::pki::{self, Bundle, BundleState, Certificate};
use crate::trust::{CaSource, Serving, TrustPoint};
use crate::upgrade::{Field, Method};

impl<'p, 'a> Planner<'p, 'a> {
    pub(super) fn plan_bundles(&mut self) -> Result<()> {
        let points: Vec<_> = self
            .graph
            .points
            .iter()
            .filter(|point| self.may_edit(point.site.object))
            .collect();
        let mut groups = CaGroups::new(self.context);
        let generated = match &self.options.issuer {
            Some(issuer) => self.plan_generated(&points, issuer, &groups)?,
            None => HashSet::new(),
        };
        let supplied = self
            .options
            .supplied
            .as_ref()
            .filter(|_| !points.is_empty())
            .map(|supplied| supplied.certificates(self.context))
            .transpose()?;
        for point in points
            .into_iter()
            .filter(|&point| !generated.contains(&std::ptr::from_ref(point)))
        {
            match (self.options.mode, &supplied) {
                (_, Some(certificates)) => self.supply(point, certificates),
                (CaMode::Auto | CaMode::Generate, _) => self.decide(point, &mut groups),
                (CaMode::Remove, _) => {
                    self.change_bundle(point, Action::Remove, "removed caBundle")
                }
                (CaMode::Live, _) => self.copy_live(point),
                (CaMode::Keep, _) => {}
            }
        }
        self.apply_kept_pairs(groups);
        Ok(())
    }

    fn decide(&mut self, point: &TrustPoint<'a>, groups: &mut CaGroups<'a>) {
        match (point.source, &point.rendered) {
            (source, _) if source.is_writer() && !point.verifies_serving() => {
                self.yield_bundle(point)
            }
            (CaSource::Secret, Some(serving)) => self.follow_secret(point, serving, groups),
            (CaSource::External | CaSource::None | CaSource::Secret, _) => {
                self.follow_live_secret(point)
            }
            _ if point.bundle.state == BundleState::Placeholder => {
                self.change_bundle(point, Action::Remove, "removed the placeholder caBundle")
            }
            _ => self.reencode(point),
        }
    }

    fn yield_bundle(&mut self, point: &TrustPoint<'a>) {
        let (context, object) = (self.context, point.site.object);
        if self.helm_leaves_alone(point) {
            return;
        }
        if context.cluster.has_cluster() && !point.live.is_known() {
            return self.notify(format!(
                "left {object} as rendered, because its live version cannot be read"
            ));
        }
        let is_usable = point
            .live_certificates()
            .iter()
            .any(|certificate| !certificate.is_expired(context.now))
            && !point.site.is_insecure();
        let action = match point.live_bundle().filter(|_| is_usable) {
            Some(_) => yield_to(&Field::of(context, object, point.site.bundle_path())),
            None => Action::Remove,
        };
        let summary = match (&action, point.source.is_writer()) {
            (Action::Remove, true) => format!(
                "removed caBundle, which is set at run time ({})",
                point.source
            ),
            (Action::Remove, false) => "removed the placeholder caBundle".to_owned(),
            (Action::Set(value), is_written) => {
                if is_written && point.site.bundle_field() != Some(value) {
                    self.warn_of_copy(object);
                }
                "kept the live caBundle".to_owned()
            }
            _ => return,
        };
        self.change_bundle(point, action, &summary);
    }

    /// Helm patches an APIService by the two manifests alone, so a field that has not changed is not sent.
    /// Changing it would give a rollback something to restore.
    fn helm_leaves_alone(&self, point: &TrustPoint<'a>) -> bool {
        let site = &point.site;
        site.is_api_service()
            && point.live_bundle().is_some()
            && site
                .bundle_field()
                .is_some_and(|rendered| point.last_field().found() == Some(rendered))
            && Method::of(self.context, site.object) == Method::TwoWayPatch
    }

    /// The serving certificate is in the render.
    fn follow_secret(
        &mut self,
        point: &TrustPoint<'a>,
        serving: &Serving<'a>,
        groups: &mut CaGroups<'a>,
    ) {
        let mut wanted = point.bundle.intended.clone();
        let mut steps = Vec::new();
        if let Some(authority) = serving
            .authority(self.context.now)
            .filter(|_| !self.passes(&serving.chain, &wanted))
        {
            wanted = vec![authority];
            steps.push(format!(
                "set caBundle to the CA in {}",
                serving.secret.object
            ));
        }
        if wanted.is_empty() {
            return self.follow_live_secret(point);
        }
        if self.context.cluster.has_cluster() {
            match self.fate_of(point, serving, groups) {
                Reuse::Kept(substitution) => {
                    wanted = wanted
                        .iter()
                        .map(|certificate| substitution.certificate(certificate))
                        .collect();
                    steps.push("kept the live CA".into());
                }
                Reuse::WouldBeKept => return self.set_bundle(point, &wanted, &steps.join("; ")),
                Reuse::Deployed => {}
            }
            if self.bridge_rotation(point, &mut wanted) {
                steps.push("added the CA of the certificate still being served".into());
            }
        }
        self.set_bundle(point, &wanted, &steps.join("; "));
    }

    /// Adds the CA that running pods need, if `wanted` lacks it. The next upgrade drops it.
    pub(super) fn bridge_rotation(
        &mut self,
        point: &TrustPoint<'a>,
        wanted: &mut Vec<Certificate>,
    ) -> bool {
        let Some(old) = point.live_bundle().and_then(|_| point.still_served()) else {
            return false;
        };
        let needed = old
            .signer(point.live_certificates())
            .filter(|_| pki::signer_of(&old.chain, wanted).is_none());
        let pinned = point
            .live_certificates()
            .iter()
            .find(|&certificate| certificate == old.leaf())
            .cloned();
        let Some(needed) = needed.map(|signer| pinned.unwrap_or(signer)) else {
            return false;
        };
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
        let failing = point
            .serving()
            .filter(|serving| !self.passes(&serving.chain, rendered));
        let live_will_do = point.live_bundle_verifies_serving()
            && (rendered.is_empty() || self.helm_leaves_alone(point));
        let from_live_bundle = |serving: &Serving| {
            pki::verify(&serving.chain, point.live_certificates(), self.context.now)
                .ok()?
                .pop()
        };
        match failing.and_then(|serving| {
            Some((
                serving,
                from_live_bundle(serving).or_else(|| serving.authority(self.context.now))?,
            ))
        }) {
            Some(_) if live_will_do => self.yield_bundle(point),
            Some((serving, authority)) => {
                let unexpired = rendered
                    .iter()
                    .filter(|certificate| !certificate.is_expired(self.context.now));
                let wanted: Vec<_> = unexpired.cloned().chain([authority]).collect();
                let summary = format!(
                    "added the CA that verifies the live {}",
                    serving.secret.object
                );
                self.set_bundle(point, &wanted, &summary);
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
            self.set_bundle(point, &point.bundle.intended, "");
        }
    }

    fn copy_live(&mut self, point: &TrustPoint<'a>) {
        let Some(live) = point
            .live_bundle()
            .and_then(|live| live.field.value.non_empty())
            .filter(|_| !point.site.is_insecure())
        else {
            return;
        };
        if point.source.is_writer() && !point.is_live_value() {
            self.warn_of_copy(point.site.object);
        }
        self.change_bundle(point, Action::Set(live.into()), "kept the live caBundle");
    }

    /// A point that works without a bundle would break with the wrong one, so it must be selected by name.
    fn supply(&mut self, point: &TrustPoint, certificates: &[Certificate]) {
        let needs_none = point.site.is_insecure() || point.source == CaSource::SystemRoots;
        if needs_none && !self.is_selected(point.site.object) {
            return self.notify(format!(
                "left {} without a bundle, which it does not use; name it with --select to set one",
                point.site.object
            ));
        }
        let passes = point
            .serving()
            .map(|serving| self.passes(&serving.chain, certificates));
        if let (Some(false), Some(serving)) = (passes, point.serving()) {
            self.notify(format!(
                "the supplied CA does not verify the certificate in {}",
                serving.place()
            ));
        }
        self.set_bundle(point, certificates, "set caBundle to the supplied CA");
    }

    pub(super) fn passes(&self, chain: &[Certificate], roots: &[Certificate]) -> bool {
        pki::verify(chain, roots, self.context.now).is_ok()
    }

    /// Leaves a bundle that already holds these certificates as it is spelt.
    pub(super) fn set_bundle(
        &mut self,
        point: &TrustPoint,
        certificates: &[Certificate],
        summary: &str,
    ) {
        if point.bundle.state != BundleState::Pem || point.bundle.certificates != certificates {
            let summary = if summary.is_empty() {
                "re-encoded caBundle"
            } else {
                summary
            };
            self.change_bundle(
                point,
                Action::Set(Bundle::encode(certificates).into()),
                summary,
            );
        }
    }

    fn change_bundle(&mut self, point: &TrustPoint, action: Action, summary: &str) {
        let site = &point.site;
        // The API server refuses a bundle beside this flag.
        let drops_flag =
            site.is_insecure() && action != Action::Remove && self.is_selected(site.object);
        let mut change = Change::new(site.object, site.bundle_path(), action, summary);
        change.is_redundant = point.source.is_writer();
        if drops_flag {
            change = change.and(site.config.key("insecureSkipTLSVerify"), Action::Remove);
        }
        self.add(site.object, change);
    }
}
