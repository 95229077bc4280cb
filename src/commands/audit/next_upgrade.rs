//! The next plain upgrade of a release, with the same chart and values.
//!
//! Helm renders the stored chart again, against the cluster. Where it cannot, as for a chart with
//! subcharts or without Helm, the stored manifest stands in for the render.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context as _, Result};
use jiff::Timestamp;

use super::auditor::Auditor;
use super::stored_manifest::{self, Earlier};
use crate::cluster::{FIELD_MANAGER, ReleaseName};
use crate::commands::upgrade::prepare;
use crate::context::{Context, Mode};
use crate::helm::{ChartFacts, DryRun, HelmFailure, Operation, Record, RenderedRelease};
use crate::input::Inputs;
use crate::judge::helm_failure::{self, CHARTS_OWN_REFUSAL};
use crate::judge::{Forecast, Session, Verdict, second_render};
use crate::manifest::{Fields, Object};
use crate::platform::PrivateFolder;
use crate::repair::{Options, Repairs};
use crate::rules::{Finding, unchecked_upgrade};
use crate::trust::TlsSecret;

/// The stored templates are anybody's, and may never finish.
const TIME_LIMIT: Duration = Duration::from_secs(60);

/// What the next upgrade starts from.
pub struct NextUpgrade<'a> {
    pub auditor: &'a Auditor<'a>,
    pub release: &'a ReleaseName,
    /// The last manifest and its hooks.
    pub stored: &'a Inputs,
    /// The Secret or ConfigMap that holds them.
    pub record: &'a Object,
    /// The revision before.
    pub earlier: Option<Record>,
    /// If the release is deployed through caulk: whether by `caulk upgrade`, or else the post-renderer.
    pub through_caulk: Option<bool>,
}

/// Of the plain upgrade and, where it matters, of the one through caulk.
type Forecasts = (Forecast, Option<Forecast>);

impl NextUpgrade<'_> {
    /// What comes of it.
    pub fn forecast(&self, session: &mut Session) -> Result<Forecasts> {
        let record = Record::decode(self.record)?;
        // Helm renders for the namespace of the records, which under Flux may be another.
        let is_in_place = self.stored.objects.namespace() == Some(&self.release.namespace);
        if !self.auditor.has_helm || !is_in_place || record.has_subcharts() {
            return self.as_stored(session, &record);
        }
        let error = match self.rendered_again(session, &record) {
            Ok(forecast) => return Ok(forecast),
            Err(error) => error,
        };
        let (mut forecast, mut with_caulk) = self.as_stored(session, &record)?;
        // A chart that once rendered and now does not had a library that it did not declare.
        let lacks_a_library = error
            .downcast_ref()
            .is_some_and(helm_failure::is_failed_render);
        if !lacks_a_library && forecast.verdict() != Verdict::Refused {
            for it in [&mut forecast].into_iter().chain(&mut with_caulk) {
                it.findings.push(reason_for(&error));
            }
        }
        Ok((forecast, with_caulk))
    }

    fn rendered_again(&self, session: &mut Session, record: &Record) -> Result<Forecasts> {
        let (files, started) = (record.chart_files(), Timestamp::now());
        let rendered = self.render(&files)?;
        let Inputs {
            objects, config, ..
        } = self.stored;
        let mut inputs = Inputs {
            operation: self
                .stored
                .operation
                .clone()
                .having_rendered(&rendered, started),
            ..Inputs::of_manifests(
                &rendered.manifests()?,
                objects.namespace(),
                config.clone(),
                self.auditor.clock.now(),
            )
        };
        let doubts =
            second_render::add_if_needed(session, &mut inputs, &rendered, || self.render(&files))?;
        let has_kept = !record.is_rollback() && self.has_kept_a_pair(session, &inputs)?;
        let through_caulk = self.through_caulk.or(has_kept.then_some(false));
        self.with_caulk_too(through_caulk, judge(session, &inputs, doubts)?, inputs)
    }

    /// Whether the last upgrade left a pair unchanged that the chart makes anew, as in `rendered`.
    /// That is the only trace of a post-renderer that had nothing else to do.
    fn has_kept_a_pair(&self, session: &mut Session, rendered: &Inputs) -> Result<bool> {
        let Some(Ok(earlier)) = self.earlier.as_ref().map(Record::objects) else {
            return Ok(false);
        };
        session.read(|snapshot| {
            let context = rendered.context(snapshot);
            context.input.of_kind("Secret").any(|secret| {
                let (namespace, name) = (context.input.namespace_of(secret), secret.name());
                let [before, last] = [&earlier, &self.stored.objects]
                    .map(|it| Some(&it.find("Secret", namespace, name)?.value["data"]));
                let contents = TlsSecret::read(secret);
                contents.certificates().any(|it| context.is_fresh(it))
                    && last.is_some_and(|it| it.is_object() && before == last)
                    && context.live(secret).found().is_some()
            })
        })
    }

    fn as_stored(&self, session: &mut Session, record: &Record) -> Result<Forecasts> {
        let earlier = self.earlier.as_ref().and_then(|earlier| {
            Some(Earlier {
                objects: earlier.objects().ok()?,
                has_same_source: earlier.has_same_source(record),
            })
        });
        let Inputs {
            objects,
            config,
            now,
            operation,
            ..
        } = self.stored;
        let (objects, mut reasons) = session
            .read(|snapshot| {
                let release = snapshot
                    .release(objects.namespace()?, &self.release.name)
                    .found()?;
                Some(stored_manifest::next_render(release, earlier.as_ref()))
            })?
            .context("it has been uninstalled")?;
        let mut managers = self.record.value["metadata"]["managedFields"]
            .items()
            .iter();
        if managers.any(|entry| entry["manager"] == FIELD_MANAGER) {
            let message = "`caulk disown` has removed fields that the chart may still render";
            reasons.push(unchecked_upgrade::because(message));
        }
        let inputs = Inputs {
            operation: Operation {
                chart: Some(ChartFacts::default()),
                ..operation.clone()
            },
            ..Inputs::new(Mode::Manifests, objects, config.clone(), *now)
        };
        // The stored manifest is what caulk has made of that render, random values and all.
        let edited = Inputs {
            objects: self.stored.objects.clone(),
            ..inputs.clone()
        };
        self.with_caulk_too(
            self.through_caulk,
            judge(session, &inputs, reasons)?,
            edited,
        )
    }

    fn with_caulk_too(
        &self,
        through_caulk: Option<bool>,
        plain: Forecast,
        mut inputs: Inputs,
    ) -> Result<Forecasts> {
        let Some(is_wrapped) = through_caulk.filter(|_| plain.verdict() != Verdict::Safe) else {
            return Ok((plain, None));
        };
        let (mut session, options) = (Session::new(Some(self.auditor.cluster)), Options::default());
        (inputs.operation.is_render, inputs.operation.is_prepared) = (true, is_wrapped);
        if is_wrapped {
            inputs.other_render = inputs
                .operation
                .chart
                .as_ref()
                .and_then(|it| it.second_render.clone());
            prepare::suppose(&mut session, &inputs, &options)?;
        }
        let repairs = session.inspect(&inputs, |graph| Repairs::make(graph, &options))??;
        inputs.objects = repairs.applied_to(&inputs.objects);
        let with_caulk = session.read(|it| Forecast::of(inputs.context(it)))?;
        Ok((plain, Some(with_caulk.only_reasons())))
    }

    /// A dry run of the upgrade to a chart of these `files`. Given no values, Helm reuses the stored.
    fn render(&self, files: &[(PathBuf, Vec<u8>)]) -> Result<RenderedRelease> {
        let chart = PrivateFolder::new().context("cannot make a temporary folder")?;
        for (path, content) in files {
            chart
                .write(path, content)
                .context("cannot unpack the stored chart")?;
        }
        let mut arguments = vec![
            self.release.name.clone(),
            chart.path().display().to_string(),
            format!("--namespace={}", self.release.namespace),
        ];
        arguments.extend_from_slice(&self.auditor.kube_flags);
        DryRun::new("upgrade", &arguments)?
            .without_validation()
            .run(&self.auditor.helm, Some(TIME_LIMIT))
    }
}

/// Of applying `inputs` with plain Helm, with `more` reasons.
fn judge(session: &mut Session, inputs: &Inputs, more: Vec<Finding>) -> Result<Forecast> {
    let mut forecast = session.read(|snapshot| {
        Forecast::of(Context {
            kept_fields: &[],
            ..inputs.context(snapshot)
        })
    })?;
    forecast.findings.extend(more);
    Ok(forecast)
}

/// What a failed dry run means for the real upgrade.
fn reason_for(error: &anyhow::Error) -> Finding {
    let reason = error.downcast_ref().and_then(|HelmFailure(words)| {
        // The chart's own words may quote the stored values, or what it has looked up.
        let words = match words.split_once("): ") {
            Some((place, _)) if place.contains(CHARTS_OWN_REFUSAL) => format!("{place})"),
            _ => words.clone(),
        };
        helm_failure::reason(&HelmFailure(words))
    });
    reason.unwrap_or_else(|| unchecked_upgrade::because(format!("{error:#}")))
}
