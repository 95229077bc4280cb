//! `caulk lint` on folders of manifests and charts. Tests with a chart run on Helm 3 and on Helm 4.

mod baselines;
mod changes;
mod checkouts;
mod comments;
mod configuration;
mod dependencies;
mod discovery;
mod failures;
mod half_done;
mod installations;
mod kustomizations;
mod limits;
mod manifest_fixes;
mod modes;
mod previous;
mod quiet;
mod stand_ins;
mod template_fixes;
mod template_lines;
mod upgrades;
mod values;
mod variables;
