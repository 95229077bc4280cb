//! `caulk doctor`: the rules on a live cluster.

mod scope;

use std::collections::BTreeMap;
use std::process::ExitCode;
use std::sync::Arc;

use anyhow::Result;

use super::common::{Common, Output};
use super::console;
use super::scene::{self, Scene, View};
use crate::cluster::Cluster;
use crate::manifest::{Action, Inventory, ObjectName};
use crate::plan::{Plan, live_repair};
use crate::report::text::printable;
use crate::report::{Report, summary};
use crate::trust::{Probe, Site, Subject};
use scope::{Scope, bare_name};

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  caulk doctor
  caulk doctor validate.example.com      the name in \"failed calling webhook\"
  caulk doctor my-webhook --fix")]
pub struct Args {
    /// Configurations, webhooks, CRDs or APIServices to check [default: all]
    #[arg(value_name = "NAME")]
    names: Vec<String>,
    /// How to see the certificate that a backend serves
    #[arg(long, default_value = "forward")]
    probe: Probe,
    /// Set a wrong bundle to the CA in the backend's own Secret
    #[arg(long)]
    fix: bool,
    /// Do not ask before --fix changes anything
    #[arg(short, long, requires = "fix")]
    yes: bool,
    #[command(flatten)]
    output: Output,
    #[command(flatten)]
    common: Common,
}

pub fn run(args: &Args) -> Result<ExitCode> {
    let mut checkup = Checkup::start(&args.names, args.probe, &args.common)?;
    let (mut report, plan) = checkup.examine(false)?;
    // Helm gives a plugin the context's namespace as if the user had asked for it.
    if let (Some(namespace), None, []) = (&checkup.scope.namespace, &args.common.namespace, &args.names[..]) {
        report.notices.insert(format!(
            "only backends in Helm's namespace, {namespace}, were checked; run caulk directly for the whole cluster"
        ));
    }
    if args.fix && !plan.changes.is_empty() {
        let changes = summary::describe(&plan.changes);
        changes.iter().for_each(|change| console::complain(&format!("{}\n", printable(change))));
        if args.yes || console::confirm("Make these changes?")? {
            report = checkup.repair(report, &plan);
            report.trust_points = Checkup::start(&args.names, args.probe, &args.common)?.examine(false)?.0.trust_points;
        }
    }
    args.output.finish(&report, &args.common)
}

pub struct Checkup {
    view: View,
    scene: Scene,
    scope: Scope,
}

impl Checkup {
    pub fn start(names: &[String], probe: Probe, common: &Common) -> Result<Self> {
        let names = names.iter().map(|name| bare_name(name).to_owned()).collect();
        let scope = Scope { names, namespace: common.chosen_namespace() };
        let config = Arc::new(common.config()?);
        let mut view = View::new(Some(Cluster::new(common.kube_flags()?)));
        let objects = view.read(|snapshot| scope.objects(snapshot))??;
        Ok(Self {
            view,
            scene: Scene::new(Subject::Cluster(probe), Inventory::new(objects, None), config, common.now()),
            scope,
        })
    }

    pub fn examine(&mut self, with_chains: bool) -> Result<(Report, Plan)> {
        let (mut report, mut plan) =
            self.view.analyse(&self.scene, |graph| (scene::examine(graph, with_chains), live_repair::plan(graph)))?;
        scene::apply_config(&mut report, &self.scene.config);

        // The whole configuration was read, but the user may have named one webhook of it.
        let sites = |name: &ObjectName| {
            self.scene.input.find(&name.kind, None, &name.name).map(Site::all_in).unwrap_or_default()
        };
        let is_shown = |name: &ObjectName, webhook: Option<&str>| {
            self.scope.is_everything()
                || webhook.is_none()
                || sites(name).iter().any(|site| site.webhook_name() == webhook && self.scope.includes(site))
        };
        report.trust_points.retain(|point| is_shown(&point.object, point.webhook.as_deref()));
        report.findings.retain(|finding| {
            finding.object.as_ref().is_none_or(|object| is_shown(object, finding.webhook.as_deref()))
        });

        let remedies = plan.remedies(&report.findings);
        report.findings.iter_mut().zip(&remedies).for_each(|(finding, remedy)| finding.fixable = remedy.is_some());
        let mut indices = 0..;
        plan.changes.retain(|_| remedies.contains(&indices.next()));

        let unseen = report
            .trust_points
            .iter()
            .filter_map(|point| Some((&point.backend, point.live.as_ref()?.unseen.as_ref()?)));
        report.notices.extend(
            unseen.map(|(backend, why)| format!("could not see what {backend} serves ({why})")).collect::<Vec<_>>(),
        );
        Ok((report, plan))
    }

    /// One request per object, which fails if the object has changed since it was read.
    fn repair(&self, mut report: Report, plan: &Plan) -> Report {
        let mut by_object = BTreeMap::<_, Vec<_>>::new();
        plan.changes.iter().for_each(|change| by_object.entry(&change.object).or_default().push(change));
        for (name, changes) in by_object {
            let edits = changes.iter().flat_map(|change| &change.edits);
            let fields: Vec<_> = edits
                .filter_map(|edit| {
                    if let Action::Set(value) = &edit.action {
                        Some((edit.path.pointer(), value.clone()))
                    } else {
                        None
                    }
                })
                .collect();
            let (Some(cluster), Some(object)) =
                (&self.view.cluster, self.scene.input.find(&name.kind, None, &name.name))
            else {
                continue;
            };
            if let Err(error) = cluster.update(object, &fields) {
                report.errors.push(format!("{error:#}"));
                continue;
            }
            report.changes.extend(summary::describe(changes));
            report
                .findings
                .iter_mut()
                .filter(|finding| finding.object.as_ref() == Some(name))
                .for_each(|finding| finding.fixed = finding.fixable);
        }
        report
    }
}
