//! `caulk lint` on folders of manifests and charts. Tests with a chart run on Helm 3 and on Helm 4.

mod baselines;
mod configuration;
mod discovery;
mod failures;
mod manifest_fixes;
mod template_fixes;
mod template_lines;
mod values;
