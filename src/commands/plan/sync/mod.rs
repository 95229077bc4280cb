//! What the next sync of an Application, or the next upgrade of a HelmRelease, will do.

mod argocd;
mod declared;
mod flux;

use anyhow::Result;
use jiff::Timestamp;
use serde_json::Value;

use super::planned::WithCaulk;
use super::preview::{Preview, untried};
use super::{Args, aftermath, diff, objects};
use crate::cluster::Cluster;
use crate::context::{Context, Mode};
use crate::helm::{ChartFacts, Helm, HelmFailure, Operation, SecretLookups};
use crate::input::{Inputs, Tool};
use crate::judge::{Forecast, Prepared, Report, Server, Session, helm_failure, locate_and_silence};
use crate::manifest::{Inventory, Manifest, Schemas};
use crate::rules::{Finding, failing_calls, regenerated_ca, regenerated_value, unchecked_upgrade};
use declared::Declared;

/// One sync that is being planned.
struct NextSync<'a> {
    helm: Helm,
    cluster: &'a Cluster,
    session: Session<'a>,
    declared: &'a Declared,
    /// What could not be seen.
    doubts: Vec<Finding>,
}

/// The plan, if the first argument is a file with an Application or a HelmRelease.
pub fn preview(args: &Args) -> Result<Option<Preview>> {
    let Some((declared, cluster)) = Declared::read(&args.arguments)? else {
        return Ok(None);
    };
    let mut sync = NextSync {
        helm: Helm::find(),
        cluster: &cluster,
        session: Session::new(Some(&cluster)),
        declared: &declared,
        doubts: Vec::from_iter(declared.doubt.clone().map(unchecked_upgrade::because)),
    };
    let mut preview = match sync.preview(args) {
        Ok(preview) => preview,
        Err(error) => {
            let failure: HelmFailure = error.downcast()?;
            let with_caulk = helm_failure::reason(&failure).ok_or(failure)?.into();
            Preview {
                with_caulk,
                ..Preview::default()
            }
        }
    };
    preview.with_caulk.findings.append(&mut sync.doubts);
    Ok(Some(Preview {
        release: declared.declaration.release.clone(),
        namespace: declared.namespace.clone(),
        controller: Some(match declared.declaration.tool {
            Tool::Argocd => "Argo CD",
            Tool::Flux => "Flux",
        }),
        plain: preview.with_caulk.clone(),
        rollback: unchecked_upgrade::because("a controller goes back by a commit; plan that one")
            .into(),
        ..preview
    }))
}

impl NextSync<'_> {
    fn preview(&mut self, args: &Args) -> Result<Preview> {
        let (tool, started) = (self.declared.declaration.tool, Timestamp::now());
        let mut render = || match tool {
            Tool::Argocd => self.as_argocd_applies(),
            Tool::Flux => self.as_flux_applies(),
        };
        let (manifests, again) = ([manifest_of(&render()?)?], manifest_of(&render()?)?);
        let namespace = Some(self.declared.namespace.as_str());
        let mut inputs = Inputs::of_manifests(
            &manifests,
            namespace,
            args.common.config()?,
            args.common.clock().now(),
        );
        inputs.operation = Operation {
            release: Some(self.declared.declaration.release.clone()),
            rendered_since: Some(started),
            lookups: Some(SecretLookups::default()),
            chart: Some(ChartFacts {
                second_render: Some(Inventory::new(again.objects, namespace).into()),
                ..ChartFacts::default()
            }),
            ..Operation::default()
        };
        match tool {
            Tool::Argocd => self.start_from_last_sync(&mut inputs)?,
            Tool::Flux => self.start_from_record(&mut inputs)?,
        }

        let mut server = Server::new(self.cluster);
        let dry_runs =
            server.dry_run(&mut self.session, &inputs, &manifests, &Prepared::default())?;
        let (mut forecast, objects, restarts) = self.session.read(|snapshot| {
            let context = Context {
                mode: Mode::Forecast,
                dry_runs: Some(&dry_runs),
                kept_fields: &[],
                ..inputs.context(snapshot)
            };
            let objects = objects::changes(context, &WithCaulk::default(), args.diff);
            (Forecast::of(context), objects, aftermath::restarts(context))
        })?;
        forecast.findings.iter_mut().for_each(|it| advise(it, tool));
        let mut findings = forecast.findings.clone();
        findings.retain(|it| !it.is_silenced && it.consequence.is_none());
        let mut notices = untried(&dry_runs);
        let is_judged_by_server = notices.is_empty();
        notices.extend(
            self.session
                .blind_spot_notices()
                .into_iter()
                .chain(server.warnings),
        );
        Ok(Preview {
            with_caulk: forecast,
            report: Report {
                findings: locate_and_silence(findings, &inputs, &mut |_| {}),
                notices,
                objects_checked: inputs.size(),
                ..Report::default()
            },
            objects,
            restarts,
            is_judged_by_server,
            private_values: diff::values_of(inputs.objects.objects()),
            ..Preview::default()
        })
    }
}

/// The rules' own advice is for those who run Helm themselves.
fn advise(finding: &mut Finding, tool: Tool) {
    let entries = match tool {
        Tool::Argocd => "`caulk gitops argocd`",
        Tool::Flux => "`caulk gitops flux`",
    };
    let is_of_trust = [
        &failing_calls::RULE,
        &regenerated_ca::RULE,
        &regenerated_value::RULE,
    ]
    .iter()
    .any(|it| it.name == finding.rule.name);
    finding.help = match finding.cure {
        Some("--recreate") => "Keep the live value, or delete the object before the sync.".into(),
        Some("--crds") => "Set upgrade.crds to CreateReplace.".into(),
        _ if is_of_trust && finding.help.contains("caulk") => {
            format!(
                "If something writes the bundle, install `caulk guard`. Otherwise see {entries}."
            )
        }
        _ => return,
    };
}

/// The objects of a render, each as it will be sent.
fn values_in(text: Vec<u8>) -> Result<Vec<Value>> {
    let manifest = Manifest::parse("the render", text, Schemas::Parse)?;
    if let Some(unreadable) = manifest.unreadable.first() {
        anyhow::bail!("{unreadable}");
    }
    Ok(manifest.objects.iter().map(|it| it.value.clone()).collect())
}

fn text_of(objects: &[Value]) -> Vec<u8> {
    objects
        .iter()
        .flat_map(|it| format!("---\n{it}\n").into_bytes())
        .collect()
}

fn manifest_of(objects: &[Value]) -> Result<Manifest> {
    Ok(Manifest::parse(
        "the render",
        text_of(objects),
        Schemas::Skip,
    )?)
}

/// Sets a label or an annotation.
fn mark(object: &mut Value, section: &str, key: &str, value: Value) {
    crate::chart::values::set_value(object, &["metadata", section, key].map(String::from), value);
}
