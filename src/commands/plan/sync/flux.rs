//! An upgrade by Flux's helm-controller: Helm, with its post-renderers and under its field manager.

use anyhow::{Context, Result};
use serde_json::Value;

use super::{NextSync, mark, text_of, values_in};
use crate::cluster::Supposed;
use crate::commands::plan::crds::Crds;
use crate::helm::{Applier, DryRun};
use crate::input::{Inputs, post_rendered};
use crate::manifest::Fields;

impl NextSync<'_> {
    /// The objects that it sends, without those of `crds/`.
    pub(super) fn as_flux_applies(&mut self) -> Result<Vec<Value>> {
        let (declared, spec) = (self.declared, &self.declared.object.value["spec"]);
        // Helm's command line keeps the records beside the objects. Elsewhere, it cannot count revisions.
        let text = if self.storage_namespace() == declared.namespace {
            let values = if spec["upgrade"]["preserveValues"] == true {
                "--reuse-values"
            } else {
                "--reset-values"
            };
            let mut arguments = [
                &declared.arguments[..],
                &["--install".into(), values.into()],
            ]
            .concat();
            arguments.extend(
                (spec["upgrade"]["disableTakeOwnership"] != true)
                    .then(|| "--take-ownership".into()),
            );
            let rendered = DryRun::new("upgrade", &arguments)?
                .without_validation()
                .run(&self.helm, None)?;
            rendered
                .manifests()?
                .map(|it| [it.text(), b"\n---\n"].concat())
                .concat()
        } else {
            let (version, api_versions) = self.cluster.capabilities()?;
            let mut flags = vec![
                "--dry-run=server".into(),
                "--is-upgrade".into(),
                format!("--kube-version={version}"),
            ];
            flags.extend(api_versions.iter().map(|it| format!("--api-versions={it}")));
            DryRun::new("upgrade", &declared.arguments)?.template(&self.helm, &flags)?
        };
        let mut objects = values_in(text)?;
        for renderer in spec["postRenderers"].items() {
            let patched = post_rendered(&text_of(&objects), &renderer["kustomize"]);
            objects =
                values_in(patched.context("the render with the HelmRelease's postRenderers")?)?;
        }
        for object in &mut objects {
            for section in ["labels", "annotations"] {
                for (key, value) in spec["commonMetadata"][section].entries() {
                    mark(object, section, key, value.clone());
                }
            }
            mark(
                object,
                "labels",
                "helm.toolkit.fluxcd.io/name",
                declared.declaration.name.as_str().into(),
            );
            mark(
                object,
                "labels",
                "helm.toolkit.fluxcd.io/namespace",
                declared.own_namespace.as_str().into(),
            );
        }
        Ok(objects)
    }

    /// Has `inputs` be applied as the HelmRelease says, over the record that Flux keeps.
    pub(super) fn start_from_record(&mut self, inputs: &mut Inputs) -> Result<()> {
        let (declared, storage) = (self.declared, self.storage_namespace().to_owned());
        let (name, spec) = (
            &declared.declaration.release,
            &declared.object.value["spec"],
        );
        let record = self
            .session
            .read(|it| it.release(&storage, name).found().cloned())?;
        let step = &spec[if record.is_some() {
            "upgrade"
        } else {
            "install"
        }];
        let server_side = match &step["serverSideApply"] {
            choice if choice == "enabled" || choice == true => true,
            choice if choice == "disabled" || choice == false => false,
            _ => record.as_ref().is_none_or(|it| it.server_side),
        };
        let operation = &mut inputs.operation;
        *operation = operation.clone().by(Applier::Flux, server_side);
        operation.replaces = step["force"] == true && !server_side;
        operation.skips_hooks = step["disableHooks"] == true;

        let policy =
            step["crds"]
                .non_empty()
                .unwrap_or(if record.is_some() { "Skip" } else { "Create" });
        let mut stale = Crds::compare(
            &self.helm,
            self.cluster,
            &DryRun::new("upgrade", &declared.arguments)?,
            None,
        )?
        .stale;
        stale.retain(|it| !it.is_new || policy != "Create");
        operation.applies_crds = policy == "CreateReplace";
        operation.chart.get_or_insert_default().stale_crds = stale;
        self.session
            .suppose(record.map(|it| Supposed::release(&declared.namespace, name, it)));
        Ok(())
    }

    fn storage_namespace(&self) -> &str {
        let declared = self.declared;
        declared
            .declaration
            .storage_namespace
            .as_deref()
            .unwrap_or(&declared.own_namespace)
    }
}
