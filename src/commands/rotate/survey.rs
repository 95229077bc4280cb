//! Which pairs of a release caulk may rotate, and which objects may hold a part of them.

use std::collections::BTreeSet;
use std::sync::Arc;

use anyhow::{Result, ensure};
use jiff::Timestamp;

use crate::commands::upgrade::journal::Journal;
use crate::commands::upgrade::verification::Members;
use crate::config::Config;
use crate::context::{CaSource, Mode, Probe};
use crate::helm::{self, Release};
use crate::history::rollout::stops_all_pods_at_once;
use crate::input::Inputs;
use crate::judge::Session;
use crate::manifest::{Inventory, Object};
use crate::pki::{Certificate, Issuer, encode_base64};
use crate::repair::is_opted_out;
use crate::trust::{Graph, TrustPoint, Workload};

/// What the cluster shows of a release's pairs.
#[derive(Default)]
pub struct Survey {
    /// The CAs that the chart or caulk has generated.
    pub authorities: Vec<Certificate>,
    /// The live objects of the release, and those that call or serve its backends.
    pub objects: Vec<Object>,
    /// Each backend, with the certificate in its Secret. It may read that through the API.
    pub backends: Vec<(Object, Certificate)>,
    /// For each pair that is someone else's, what to do.
    pub refusals: BTreeSet<String>,
    /// Why calls might fail during a rotation of `authorities`.
    pub hazards: BTreeSet<String>,
}

impl Survey {
    /// Reads the release of `journal`. Fails if any of it may not be read.
    pub fn of(journal: Journal, config: Arc<Config>, now: Timestamp) -> Result<Self> {
        let mut session = Session::new(Some(journal.cluster));
        let members = session.read(|it| Members::of(it, journal.namespace, journal.release))??;
        let (objects, _) = session.read(|it| members.live(it))?;
        let inputs = Inputs::new(
            Mode::Cluster(Probe::None),
            Inventory::new(objects, None),
            config,
            now,
        );
        let survey = session.inspect(&inputs, |graph| Self::of_graph(graph, journal, &members))?;
        let blind_spots = Vec::from_iter(session.blind_spots()).join("; ");
        ensure!(
            blind_spots.is_empty(),
            "nothing was changed, because {blind_spots}"
        );
        Ok(survey)
    }

    fn of_graph(graph: &Graph, journal: Journal, members: &Members) -> Self {
        let (context, mut survey) = (graph.context, Self::default());
        let Some(release) = context
            .cluster
            .release(journal.namespace, journal.release)
            .found()
        else {
            return survey;
        };
        let stored = &release.objects;
        let lives = stored.objects().filter_map(|it| {
            context
                .cluster
                .live_version(it, stored.namespace_of(it))
                .found()
        });
        let (mut objects, mut theirs) = (Vec::from_iter(lives), Vec::new());
        for point in graph
            .points
            .iter()
            .filter(|it| members.includes(&it.site) && it.is_verified())
        {
            objects.push(point.site.object);
            match generated_authority(point, release, journal) {
                Ok(authority) => {
                    survey.hazards.extend(hazard(point));
                    if !survey.authorities.contains(&authority) {
                        survey.authorities.push(authority);
                    }
                }
                Err(why) => {
                    theirs.extend(point.live_certificates());
                    let backend = point.backend.address;
                    survey
                        .refusals
                        .insert(format!("the certificate of {backend} {why}"));
                }
            }
            if let Some(serving) = point.serving() {
                objects.push(serving.secret.object);
                for workload in &point.backend.workloads {
                    objects.push(workload.object);
                    survey
                        .backends
                        .push((workload.object.clone(), serving.leaf().clone()));
                }
            }
        }
        // A CA is replaced in all its bundles, or in none.
        survey.authorities.retain(|it| !theirs.contains(&it));
        objects.sort_by_key(|it| it.full_name());
        objects.dedup_by_key(|it| it.full_name());
        survey.objects = objects.into_iter().cloned().collect();
        survey
    }
}

fn hazard(point: &TrustPoint) -> Option<String> {
    if point.site.object.is_from_flux() {
        return Some("Flux upgrades a release whose record changes, unless its HelmRelease is suspended, and a chart without `lookup` then replaces the pair again".into());
    }
    let has_pods =
        |it: &&Workload| it.object.value["spec"]["replicas"] != 0 && it.rolls_by_itself();
    let mut workloads = point.backend.workloads.iter().filter(has_pods);
    let stopping = workloads.find(|it| stops_all_pods_at_once(it))?.object;
    Some(format!(
        "a restart of {stopping} stops all its pods at once"
    ))
}

/// The CA of `point`, or else why it is not caulk's to replace, which continues "the certificate".
fn generated_authority(
    point: &TrustPoint,
    release: &Release,
    journal: Journal,
) -> Result<Certificate, String> {
    let secret = point.serving().map(|it| it.secret.object);
    let delete = secret.map_or("its Secret".into(), ToString::to_string);
    let is_written = point.source.is_writer()
        && (point.active_writer().is_some() || point.source == CaSource::CertManager);
    match point.source {
        CaSource::CertManager => return Err("is cert-manager's. Run `cmctl renew` on its CA's Certificate, then on its own, with `rotationPolicy: Always`.".into()),
        _ if is_written => return Err(format!("has a writer ({}). Delete {delete}, and run that writer again.", point.evidence)),
        _ => {}
    }
    let (Some(serving), Some(secret)) = (point.serving(), secret) else {
        return Err("is in no Secret that its pods use. Replace it where it comes from.".into());
    };
    let is_ours = helm::release_of(secret) == Some((journal.namespace, journal.release))
        || release
            .objects
            .find("Secret", secret.namespace(), secret.name())
            .is_some();
    let trusted = point.live_certificates();
    let Some(authority) = serving.signer(trusted).filter(|it| trusted.contains(it)) else {
        return Err("does not match its bundle. Run `caulk doctor` first.".into());
    };
    if !authority.is_self_issued() {
        return Err("is trusted without its root CA. Use `caulk upgrade --rotate`.".into());
    }
    let is_given =
        |it: &Certificate| release.chart_holds(&encode_base64(it.pem().as_bytes())) == Some(true);
    let is_generated = authority.has_server_and_client_usage() || Issuer::has_made(&authority);
    if !is_ours {
        Err(format!(
            "is in {secret}, which is not the release's. Replace it there, with both CAs in the bundle meanwhile."
        ))
    } else if !is_generated || is_given(&authority) || is_given(serving.leaf()) {
        Err("comes from a pair or CA that you supply. Give `caulk upgrade` the new one, or with --ca-key add --rotate.".into())
    } else if is_opted_out(secret)
        || is_opted_out(point.site.object)
        || secret.value["immutable"] == true
    {
        Err(format!(
            "is in {secret}, which is immutable or annotated with caulk/keep, or its bundle is."
        ))
    } else {
        Ok(authority)
    }
}
