//! An install or upgrade as caulk would make it. `caulk plan` prints it, and `caulk upgrade` goes
//! by it. Nothing is stored.

use anyhow::{Context as _, Result};
use jiff::Timestamp;

use super::record;
use crate::cluster::{Cluster, Supposed, Unreachable};
use crate::commands::render::post_renderer::PostRenderer;
use crate::commands::render::stop::Stop;
use crate::commands::render::{self, RenderTarget, Settings};
use crate::commands::upgrade::prepare;
use crate::context::{Context, DryRuns};
use crate::helm::{DryRun, Helm, Operation, Record, RenderedRelease};
use crate::input::Inputs;
use crate::judge::{Forecast, Report, Server, Session, second_render};
use crate::manifest::{Inventory, Manifest, Object, ObjectName, Schemas};
use crate::repair::{self, Repairs};
use crate::rules::{Consequence, Finding, refused_upgrade};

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
}

/// What Helm has rendered, and the cluster that it is for.
pub struct Planned<'c> {
    pub rendered: RenderedRelease,
    /// What Helm shows a post-renderer, then what it hides.
    pub manifests: [Manifest; 2],
    pub inputs: Inputs,
    /// The revision that Helm compares with.
    pub base: Option<u64>,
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
    output: Option<Vec<u8>>,
    /// The live objects that caulk writes to first.
    prepared: Vec<ObjectName>,
}

/// The last manifest without the fields whose live value is to stay.
pub struct HandOver {
    pub record: Object,
    pub manifest: Vec<u8>,
    /// In words.
    pub changes: Vec<String>,
}

impl<'c> Planned<'c> {
    /// Has Helm render the operation. Fails with a `HelmFailure` when Helm does.
    pub fn render(helm: &Helm, cluster: &'c Cluster, request: &Request) -> Result<Self> {
        let (command, started) = (&request.dry_run.command, Timestamp::now());
        let render = || request.dry_run.run(helm, None);
        let (rendered, mut session) = (render()?, Session::new(Some(cluster)));
        let manifests = rendered.manifests()?;
        let operation = Operation {
            server_side: rendered.server_side(),
            is_prepared: request.prepares,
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
        let mut shared =
            second_render::add_if_needed(&mut session, &mut inputs, &rendered, render)?;
        if let Some(storage) = cluster.storage() {
            shared.extend(record::refusal(cluster, storage, &rendered)?);
        }
        let base = session.read(|it| {
            Some(
                it.release(rendered.namespace(), rendered.name())
                    .found()?
                    .revision,
            )
        })?;
        Ok(Self {
            base: base.filter(|_| !inputs.operation.is_install),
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
        let dry_runs =
            self.server
                .dry_run(&mut self.session, &self.inputs, &self.manifests, &[])?;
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
        let (manifests, inputs) = self.output_of(&plan)?;
        plan.dry_runs =
            self.server
                .dry_run(&mut self.session, &inputs, &manifests, &plan.prepared)?;
        let forecast = self.session.read(|snapshot| {
            let dry_runs = Some(&plan.dry_runs);
            Forecast::of(Context {
                dry_runs,
                ..inputs.context(snapshot)
            })
        })?;
        plan.forecast
            .findings
            .extend(forecast.findings.into_iter().chain(self.shared.clone()));
        if request.is_wrapped && !plan.fails {
            let reasons = plan.forecast.reasons().into_iter();
            plan.stop = request.settings.stops.for_damage(reasons, &self.feared());
        }
        Ok(plan)
    }

    /// What Helm applies under `plan`.
    pub fn output_of(&self, plan: &WithCaulk) -> Result<([Manifest; 2], Inputs)> {
        let mut manifests = self.rendered.manifests()?;
        if let Some(output) = plan.output.clone() {
            manifests[0] = Manifest::parse(&self.manifests[0].file, output, Schemas::Skip)?;
        }
        let Inputs {
            objects,
            config,
            now,
            operation,
            ..
        } = &self.inputs;
        let inputs = Inputs {
            operation: operation.clone(),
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
            plan.hand_over = hand_over(session, self.cluster, &renderer)?;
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
            plan.prepared.push(live.full_name());
        }
        if let Some(level) = plan.stop.as_ref().and_then(|stop| stop.level) {
            let message = format!("the post-renderer stops Helm, because of --fail-on {level}");
            (plan.forecast, plan.fails) = (refused_upgrade::because(message).into(), true);
        }
        Ok(plan)
    }
}

/// The edits to the last manifest that `renderer` asks for. `session` then sees them as made.
fn hand_over(
    session: &mut Session,
    cluster: &Cluster,
    renderer: &PostRenderer,
) -> Result<Option<HandOver>> {
    let inputs = &renderer.inputs;
    let repairs = session
        .inspect(inputs, |it| Repairs::make(it, &renderer.options))??
        .of_last_manifest();
    let release = inputs
        .objects
        .namespace()
        .zip(inputs.operation.release.as_deref());
    let (Some((namespace, name)), Some(storage)) = (release, cluster.storage()) else {
        return Ok(None);
    };
    if repairs.is_empty() || inputs.previous.is_some() {
        return Ok(None);
    }
    let found = session.read(|snapshot| {
        let release = snapshot.release(namespace, name).found()?;
        let record = snapshot.get(
            storage.kind(),
            Some(namespace),
            &Record::name_of(name, release.revision),
        );
        Some((release.clone(), record.found()?.clone()))
    })?;
    let (mut release, record) = found.context("the release's record has gone")?;
    let manifest = Record::decode(&record)?
        .manifest()?
        .rewrite(repairs.edits(), &[])?
        .into_owned();
    release.objects = repairs.applied_to(&release.objects);
    session.suppose([Supposed::release(namespace, name, release)]);
    Ok(Some(HandOver {
        record,
        manifest,
        changes: repair::describe(&repairs.changes),
    }))
}
