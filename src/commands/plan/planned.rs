//! An install or upgrade as caulk would make it. `caulk plan` prints it, and `caulk upgrade` goes
//! by it. Nothing is stored.

use std::collections::BTreeSet;

use anyhow::Result;
use jiff::Timestamp;
use serde_json::Value;

use super::crds::Crds;
use super::hand_over::HandOver;
use super::record;
use crate::cluster::{Cluster, Unreachable};
use crate::commands::render::post_renderer::PostRenderer;
use crate::commands::render::stop::Stop;
use crate::commands::render::{self, RenderTarget, Settings, namespace_of};
use crate::commands::upgrade::{Cures, prepare};
use crate::context::{Context, DryRuns};
use crate::helm::{DryRun, Helm, HelmCommand, Operation, RenderedRelease, Verb};
use crate::history::failures::{failed_manifests, left_objects};
use crate::input::Inputs;
use crate::judge::{Forecast, Prepared, Report, Server, Session, second_render};
use crate::manifest::{FieldPath, Inventory, Manifest, Object, Schemas};
use crate::rules::{Consequence, Finding, immutable_field, refused_upgrade};
use crate::trust::{Graph, TlsSecret};

/// The operation to plan.
pub struct Request<'a> {
    pub dry_run: &'a DryRun,
    /// The post-renderer's flags.
    pub renderer: &'a render::Args,
    pub settings: Settings,
    /// It goes through `caulk upgrade`, and not through the bare post-renderer.
    pub is_wrapped: bool,
    /// caulk may write before Helm does.
    pub prepares: bool,
    pub cures: Cures,
}

/// What Helm has rendered, and the cluster that it is for.
pub struct Planned<'c> {
    pub rendered: RenderedRelease,
    /// What Helm shows a post-renderer, then what it hides.
    pub manifests: [Manifest; 2],
    pub inputs: Inputs,
    /// The revision that Helm compares with.
    pub base: Option<u64>,
    pub crds: Crds,
    /// What the user should know, with and without caulk.
    pub notices: BTreeSet<String>,
    pub session: Session<'c>,
    cluster: &'c Cluster,
    server: Server<'c>,
    /// The reasons that hold with and without caulk.
    shared: Vec<Finding>,
    started: Timestamp,
}

/// What caulk does to the operation, and what then comes of it.
#[derive(Default)]
pub struct WithCaulk {
    pub forecast: Forecast,
    pub dry_runs: DryRuns,
    /// The post-renderer's own report.
    pub report: Report,
    /// It has an edit or a write to make.
    pub intervenes: bool,
    pub hand_over: Option<HandOver>,
    /// The post-renderer fails, or stops for `--fail-on`.
    pub fails: bool,
    /// The damage for which caulk stops.
    pub stop: Option<Stop>,
    /// The post-renderer's output, unless it fails.
    pub(super) output: Option<Vec<u8>>,
    /// The live objects that caulk writes to first.
    pub prepared: Prepared,
    /// The live objects that it deletes once Helm has succeeded.
    pub removals: Vec<Object>,
    /// The chart's notes show a random value that is not deployed.
    pub has_misleading_notes: bool,
}

impl<'c> Planned<'c> {
    /// Has Helm render the operation. Fails with a `HelmFailure` when Helm does.
    pub fn render(helm: &Helm, cluster: &'c Cluster, request: &Request) -> Result<Self> {
        let (command, started) = (&request.dry_run.command, Timestamp::now());
        let render = || request.dry_run.run(helm, None);
        let mut session = Session::new(Some(cluster));
        let rendered = reading_ahead(&mut session, command, render)?;
        let mut crds = Crds::compare(helm, cluster, request.dry_run, Some(&rendered))?;
        let release = session.read(|it| {
            let release = it.release(rendered.namespace(), rendered.name()).found()?;
            Some((
                release.revision,
                forgotten_values(release.values(), rendered.values()),
            ))
        })?;
        let (base, forgotten) = release.filter(|_| command.verb != Verb::Install).unzip();
        let mut installed_crds = String::new();
        if base.is_none() {
            // An install creates those that are missing, and Helm 4 applies the others too.
            installed_crds = crds.new_ones();
            crds.stale
                .retain(|it| !it.is_new && !rendered.is_from_helm4());
        }
        let manifests = manifests_of(&rendered, &installed_crds)?;
        let operation = Operation {
            server_side: rendered.server_side(),
            ..Operation::of_command(command, rendered.is_from_helm4(), started)
        };
        let Settings { config, clock, .. } = &request.settings;
        let mut inputs = Inputs {
            operation: operation.having_rendered(&rendered, started),
            ..Inputs::of_manifests(
                &manifests,
                Some(rendered.namespace()),
                config.clone(),
                clock.now(),
            )
        };
        inputs
            .operation
            .chart
            .get_or_insert_default()
            .stale_crds
            .clone_from(&crds.stale);
        let mut shared =
            second_render::add_if_needed(&mut session, &mut inputs, &rendered, render)?;
        if let Some(storage) = cluster.storage() {
            shared.extend(record::refusal(cluster, storage, &rendered)?);
        }
        Ok(Self {
            base,
            notices: crds
                .notices
                .iter()
                .cloned()
                .chain(forgotten.flatten())
                .collect(),
            crds,
            rendered,
            manifests,
            inputs,
            session,
            cluster,
            server: Server::new(cluster),
            shared,
            started,
        })
    }

    /// The whole render, hooks too.
    pub fn text(&self) -> Vec<u8> {
        self.manifests.each_ref().map(Manifest::text).concat()
    }

    /// What comes of plain Helm. Ask this first: the session then sees caulk's writes as made.
    pub fn without_caulk(&mut self) -> Result<Forecast> {
        let dry_runs = self.server.dry_run(
            &mut self.session,
            &self.inputs,
            &self.manifests,
            &Prepared::default(),
        )?;
        let mut forecast = self.session.read(|snapshot| {
            Forecast::of(Context {
                dry_runs: Some(&dry_runs),
                kept_fields: &[],
                ..self.inputs.context(snapshot)
            })
        })?;
        forecast.findings.extend_from_slice(&self.shared);
        Ok(forecast)
    }

    /// What comes of it with caulk.
    pub fn with_caulk(&mut self, request: &Request) -> Result<WithCaulk> {
        let mut plan = match self.intervene(request) {
            Err(error) if !error.is::<Unreachable>() => WithCaulk {
                forecast: refused_upgrade::because(format!(
                    "the post-renderer stops Helm: {error:#}"
                ))
                .into(),
                fails: true,
                ..WithCaulk::default()
            },
            plan => plan?,
        };
        let (manifests, inputs) = self.output_of(request, &plan)?;
        let mut forecast = self.judge(&mut plan, &manifests, &inputs)?;
        if request.cures.recreate {
            let curable = forecast
                .reasons()
                .into_iter()
                .filter(|it| it.cure == Some("--recreate"));
            plan.prepared.recreated = curable.filter_map(|it| it.origin.clone()).collect();
            forecast = self.judge(&mut plan, &manifests, &inputs)?;
        }
        plan.forecast
            .findings
            .extend(forecast.findings.into_iter().chain(self.shared.clone()));

        plan.has_misleading_notes =
            show_a_replaced_value(self.rendered.notes(), &self.inputs.objects, &inputs.objects);
        if request.prepares {
            plan.removals = self.session.inspect(&inputs, removals)?;
        }
        if request.is_wrapped && !plan.fails {
            let reasons = plan.forecast.reasons().into_iter();
            plan.stop = request.settings.stops.for_damage(reasons, &self.feared());
        }
        Ok(plan)
    }

    /// Has the server and the rules judge the output of `plan`, which `inputs` were read from.
    fn judge(
        &mut self,
        plan: &mut WithCaulk,
        manifests: &[Manifest],
        inputs: &Inputs,
    ) -> Result<Forecast> {
        plan.dry_runs =
            self.server
                .dry_run(&mut self.session, inputs, manifests, &plan.prepared)?;
        self.session.read(|snapshot| {
            let context = Context {
                dry_runs: Some(&plan.dry_runs),
                ..inputs.context(snapshot)
            };
            let mut forecast = Forecast::of(context);
            let recreated = context
                .input
                .objects()
                .filter(|it| plan.prepared.recreates(it));
            forecast
                .findings
                .extend(recreated.filter_map(|it| immutable_field::on_recreation(context, it)));
            forecast
        })
    }

    /// What the API server has warned of in the last dry runs.
    pub fn warnings(&self) -> &BTreeSet<String> {
        &self.server.warnings
    }

    /// What Helm applies under `plan`.
    pub fn output_of(
        &self,
        request: &Request,
        plan: &WithCaulk,
    ) -> Result<([Manifest; 2], Inputs)> {
        let [shown, hidden] = &self.manifests;
        let output = plan.output.clone().unwrap_or(shown.text().into());
        let manifests = [
            Manifest::parse(&shown.file, output, Schemas::Skip)?,
            Manifest::parse(&hidden.file, hidden.text().into(), Schemas::Skip)?,
        ];
        let Inputs {
            objects,
            config,
            now,
            operation,
            ..
        } = &self.inputs;
        let inputs = Inputs {
            operation: Operation {
                is_prepared: request.prepares,
                applies_crds: request.cures.crds,
                ..operation.clone()
            },
            ..Inputs::of_manifests(&manifests, objects.namespace(), config.clone(), *now)
        };
        Ok((manifests, inputs))
    }

    /// A Job that runs before the upgrade. Some delete an object, to get past an immutable field.
    pub fn job_that_runs_first(&self) -> Option<&Object> {
        let mut jobs = self.inputs.objects.of_kind("Job");
        let job = jobs.find(|job| job.hook_events().any(|event| event == "pre-upgrade"));
        job.filter(|_| self.base.is_some() && !self.inputs.operation.skips_hooks)
    }

    /// The consequences to stop for. An install has nothing running that it could break.
    fn feared(&self) -> Vec<Consequence> {
        let mut feared = vec![Consequence::Loss];
        feared.extend(self.base.map(|_| Consequence::Outage));
        feared.extend(
            self.job_that_runs_first()
                .is_none()
                .then_some(Consequence::Refusal),
        );
        feared
    }

    /// Runs the post-renderer as Helm would, after the writes that come before it.
    fn intervene(&mut self, request: &Request) -> Result<WithCaulk> {
        let (command, shown) = (&request.dry_run.command, &self.manifests[0]);
        let operation = Operation {
            is_preview: false,
            is_prepared: request.prepares,
            ..Operation::of_command(command, self.rendered.is_from_helm4(), self.started)
        };
        let target = RenderTarget::under_helm(request.renderer, command, operation, shown)?;
        let mut renderer = PostRenderer::new(request.renderer, target, shown)?;
        renderer.recreates = request.cures.recreate;
        let second = self
            .inputs
            .operation
            .chart
            .as_ref()
            .and_then(|it| it.second_render.clone());
        let hooks = || {
            Inventory::new(
                self.manifests[1].objects.clone(),
                Some(self.rendered.namespace()),
            )
            .into()
        };
        renderer.inputs.other_render =
            Some(second.filter(|_| request.is_wrapped).unwrap_or_else(hooks));
        let session = match renderer.cluster {
            Some(_) => &mut self.session,
            None => &mut Session::new(None),
        };
        let (mut plan, mut writes) = (WithCaulk::default(), Vec::new());
        if request.prepares {
            plan.hand_over = HandOver::plan(session, self.cluster, &renderer)?;
            writes = prepare::suppose(session, &renderer.inputs, &renderer.options)?;
        }
        let result = renderer.run(session)?;
        plan.intervenes =
            !result.repairs.is_empty() || !writes.is_empty() || plan.hand_over.is_some();
        (plan.output, plan.report, plan.stop) =
            (Some(result.output.into()), result.report, result.stop);
        for write in writes {
            let (live, summary) = (write.live, write.summary);
            plan.report
                .notices
                .insert(format!("for {live}, `caulk upgrade` would first {summary}"));
            plan.prepared.edited.entry(live.full_name()).or_insert(live);
        }
        if let Some(level) = plan.stop.as_ref().and_then(|stop| stop.level) {
            let message = format!("the post-renderer stops Helm, because of --fail-on {level}");
            (plan.forecast, plan.fails) = (refused_upgrade::because(message).into(), true);
        }
        Ok(plan)
    }
}

/// Runs `render`, and meanwhile reads the release's live objects, most of which it will render.
fn reading_ahead<T: Send>(
    session: &mut Session,
    command: &HelmCommand,
    render: impl FnOnce() -> T + Send,
) -> T {
    let (namespace, name) = (
        namespace_of(&command.kube),
        command.release.as_deref().unwrap_or_default(),
    );
    // This comes first, so that no credential helper runs twice at once.
    let is_found = session.read(|it| it.release(&namespace, name).found().is_some());
    std::thread::scope(|scope| {
        let helm = scope.spawn(render);
        if is_found.unwrap_or(false) {
            // What fails here is asked for again when it is needed.
            _ = session.read(|snapshot| {
                let last = &snapshot.release(&namespace, name).found()?.objects;
                for object in last.objects().filter(|it| !it.is_hook()) {
                    snapshot.live_version(object, last.namespace_of(object));
                }
                Some(())
            });
        }
        helm.join()
            .unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    })
}

/// What Helm shows a post-renderer, then what it hides, with the `crds` that an install creates.
fn manifests_of(rendered: &RenderedRelease, crds: &str) -> Result<[Manifest; 2]> {
    let [shown, hooks] = rendered.manifests()?;
    let hidden = [hooks.text(), crds.as_bytes()].concat();
    Ok([shown, Manifest::parse(&hooks.file, hidden, Schemas::Skip)?])
}

/// The objects that failed revisions have left, and that `caulk upgrade` deletes.
fn removals(graph: &Graph) -> Vec<Object> {
    let left = left_objects(graph, &failed_manifests(graph.context)).into_iter();
    left.filter(|it| it.is_removable)
        .map(|it| it.live.clone())
        .collect()
}

/// A notice that names the values of the last revision which this one lacks. Given any values,
/// Helm forgets the earlier ones.
fn forgotten_values(before: &Value, now: &Value) -> Option<String> {
    const MOST_NAMED: usize = 8;
    let mut keys = BTreeSet::new();
    FieldPath::for_each_scalar(before, &mut |path, value| {
        let path = path.up_to_first_list();
        if !value.is_null() && path.get(now).is_none() {
            keys.insert(path.to_string());
        }
    });
    let more = if keys.len() > MOST_NAMED {
        " and more"
    } else {
        ""
    };
    let keys = Vec::from_iter(keys.into_iter().take(MOST_NAMED)).join(", ");
    (!keys.is_empty()).then(|| {
        format!("Helm forgets the earlier values {keys}{more}; --reset-then-reuse-values would keep them")
    })
}

/// Whether `notes` show a value of a `rendered` Secret which the `output` has replaced.
fn show_a_replaced_value(notes: &str, rendered: &Inventory, output: &Inventory) -> bool {
    rendered.of_kind("Secret").any(|secret| {
        let kept = output.find("Secret", rendered.namespace_of(secret), secret.name());
        let (drawn, kept) = (TlsSecret::read(secret), kept.map(TlsSecret::read));
        drawn.entries.iter().any(|entry| {
            let value = drawn.bytes_of(entry.key).filter(|it| !it.is_empty());
            value.is_some_and(|it| notes.contains(&*String::from_utf8_lossy(it)))
                && kept
                    .as_ref()
                    .is_some_and(|it| it.bytes_of(entry.key) != value)
        })
    })
}
