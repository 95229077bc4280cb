//! The flags that override the decision about bundles.

use anyhow::Result;

use super::{CaMode, Repairer};
use crate::context::CaSource;
use crate::history::Comparison;
use crate::history::bundle::field_of;
use crate::manifest::Action;
use crate::pki::{Bundle, BundleState, Certificate};
use crate::trust::TrustPoint;

impl<'a> Repairer<'_, 'a> {
    /// Applies `--ca remove`, `--ca live` or a supplied CA to every editable bundle.
    pub(super) fn override_bundles(&mut self) -> Result<()> {
        let points = self.editable_points();
        let supplied = match &self.options.supplied {
            Some(supplied) if !points.is_empty() => Some(supplied.certificates(self.context)?),
            _ => None,
        };
        for point in points {
            match (&supplied, self.options.mode) {
                (Some(certificates), _) => self.supply(point, certificates),
                (None, CaMode::Remove) => {
                    self.change_bundle(point, Action::Remove, "removed caBundle")
                }
                (None, CaMode::Live) => self.keep_live(point),
                (None, CaMode::Keep | CaMode::Auto | CaMode::Generate) => {}
            }
        }
        Ok(())
    }

    fn keep_live(&mut self, point: &TrustPoint<'a>) {
        let field = field_of(self.context, &point.site);
        let Some(live) = field.live_value() else {
            return;
        };
        if point.site.is_insecure() || field.rendered == Some(live) {
            return;
        }
        let is_written = Comparison::of(&field, field.rendered).is_written;
        if is_written {
            self.warn_of_stored_live_value(&field);
        }
        self.change_bundle(point, Action::Set(live.clone()), "kept the live caBundle");
        self.record(&field, Comparison::record(field.rendered, is_written));
    }

    /// Sets the supplied CA. A webhook or APIService that works without a bundle would break with
    /// the wrong one, so it gets one only if `--select` names it.
    fn supply(&mut self, point: &TrustPoint, certificates: &[Certificate]) {
        let object = point.site.object;
        let needs_none = point.site.is_insecure()
            || matches!(point.source, CaSource::SystemRoots | CaSource::ApiServer);
        if needs_none && !self.options.selects(object) {
            return self.notify(format!(
                "left {object} without a bundle, which it does not use; name it with \
                 --select to set one"
            ));
        }
        if let Some(serving) = point.serving()
            && !point.is_served_under(certificates)
        {
            self.notify(format!(
                "the supplied CA does not verify the certificate in {}",
                serving.place()
            ));
        }
        self.set_bundle(point, certificates, "set caBundle to the supplied CA");
    }

    /// Sets a bundle, unless it already holds exactly these certificates.
    pub(super) fn set_bundle(
        &mut self,
        point: &TrustPoint,
        certificates: &[Certificate],
        summary: &str,
    ) {
        if point.bundle.state != BundleState::Pem || point.bundle.certificates != certificates {
            let action = Action::Set(Bundle::encode(certificates).into());
            self.change_bundle(point, action, summary);
        }
    }
}
