//! Whether calls to the backends of a release work, once Helm has deployed it.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::ops::ControlFlow;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Result, bail};
use jiff::Timestamp;

use crate::cluster::{Cluster, Seen, Snapshot};
use crate::context::{Context, Mode, Probe};
use crate::history::rollout::Rollouts;
use crate::input::Inputs;
use crate::judge::{Health, PointSummary, Repair, Report, Request, Session, analyse};
use crate::manifest::{Inventory, Object};
use crate::pki::BundleState;
use crate::trust::{Address, Graph, Site, TRUST_KINDS, TrustPoint};

/// How long to go on looking when nothing shows that the state will change.
const GRACE: Duration = Duration::from_secs(10);
const FIRST_PAUSE: Duration = Duration::from_millis(250);
const LONGEST_PAUSE: Duration = Duration::from_secs(5);
const CRD: &str = "CustomResourceDefinition";

/// What the last look at a release showed. The sets hold one line for each backend and cause.
#[derive(Default)]
pub struct Verification {
    /// Doctor's report on the release's trust points.
    pub report: Report,
    /// Backends that showed a certificate, and that the API server will accept.
    pub working: BTreeSet<String>,
    pub failing: BTreeSet<String>,
    /// Those of the failing ones that have no ready pod, with their addresses.
    pub starting: BTreeMap<String, String>,
    /// Backends that could not be seen, or not in their final state.
    pub unknown: BTreeSet<String>,
    /// Backends outside the cluster, which caulk never dials.
    pub skipped: BTreeSet<String>,
    /// What may yet change the result.
    pub awaited: BTreeSet<String>,
    /// A rollout is among that.
    pub is_rolling: bool,
}

impl Verification {
    /// Whether every backend was seen, and works.
    fn has_passed(&self) -> bool {
        self.failing.is_empty() && self.unknown.is_empty()
    }
}

/// Looks at the release until it passes, nothing more is under way, or `timeout` is over.
/// `pause` gets each other result, and how long to sleep before the next look.
pub fn verify(
    cluster: &Cluster,
    namespace: &str,
    release: &str,
    timeout: Duration,
    mut pause: impl FnMut(&Verification, Duration) -> ControlFlow<()>,
) -> Result<Verification> {
    let members = Session::new(Some(cluster))
        .read(|snapshot| Members::of(snapshot, namespace, release))??;
    let start = Instant::now();
    let (mut last_progress, mut next_pause) = (start, FIRST_PAUSE);
    loop {
        let verification = look(cluster, &members)?;
        if !verification.awaited.is_empty() {
            last_progress = Instant::now();
        }
        let left = timeout.saturating_sub(start.elapsed());
        if verification.has_passed()
            || left.is_zero()
            || last_progress.elapsed() >= GRACE
            || pause(&verification, next_pause.min(left)).is_break()
        {
            return Ok(verification);
        }
        next_pause = LONGEST_PAUSE.min(next_pause * 2);
    }
}

/// One look at the bundles in the release's manifest, and more while a rollout is under way and
/// `waits` has slept for the time that it is given.
pub fn glance(
    cluster: &Cluster,
    namespace: &str,
    release: &str,
    waits: impl Fn(Duration) -> bool,
) -> Result<Verification> {
    let mut session = Session::new(Some(cluster));
    let members = session
        .read(|it| manifest_of(it, namespace, release).map(|it| it.map(Members::in_manifest)))??;
    let members = members.unwrap_or_default();
    loop {
        let verification = look(cluster, &members)?;
        if !verification.is_rolling || !waits(FIRST_PAUSE * 4) {
            return Ok(verification);
        }
    }
}

/// The release's last manifest. `None` until it has been fetched.
fn manifest_of<'a>(
    snapshot: &'a Snapshot,
    namespace: &str,
    release: &str,
) -> Result<Option<&'a Inventory>> {
    match snapshot.release(namespace, release) {
        Seen::Found(found) => Ok(Some(&found.objects)),
        Seen::Pending => Ok(None),
        Seen::Absent => bail!("there is no release {release} in the namespace {namespace}"),
        Seen::Hidden => bail!("{}", Vec::from_iter(snapshot.blind_spots()).join("; ")),
    }
}

/// What makes a trust point the release's: it is in the manifest, or it dials one of its Services,
/// as those do that a controller registers.
#[derive(Default)]
pub struct Members {
    /// Kind and name.
    objects: BTreeSet<(String, String)>,
    /// Namespace and name.
    services: HashSet<(String, String)>,
    /// CRDs that the manifest lacks. A list of all is too large to fetch for each look.
    other_crds: Vec<String>,
}

impl Members {
    fn in_manifest(manifest: &Inventory) -> Self {
        let holders = manifest.objects().filter(|it| !Site::all_in(it).is_empty());
        Self {
            objects: holders.map(key_of).collect(),
            ..Self::default()
        }
    }

    /// Those of the release in the cluster.
    pub fn of(snapshot: &Snapshot, namespace: &str, release: &str) -> Result<Self> {
        let Some(manifest) = manifest_of(snapshot, namespace, release)? else {
            return Ok(Self::default());
        };
        let mut members = Self::in_manifest(manifest);
        for service in manifest.of_kind("Service") {
            let namespace = manifest.namespace_of(service).unwrap_or(namespace);
            let key = (namespace.to_owned(), service.name().to_owned());
            members.services.insert(key);
        }
        if !members.services.is_empty()
            && let Some(crds) = snapshot.list(CRD, None, "").found()
        {
            let dialling = crds.objects().filter(|crd| members.is_dialled_by(crd));
            members.other_crds = dialling.map(|crd| crd.name().to_owned()).collect();
        }
        Ok(members)
    }

    /// Whether `site` is one of them.
    pub fn includes(&self, site: &Site) -> bool {
        self.objects.contains(&key_of(site.object)) || self.has_service(site.address())
    }

    fn is_dialled_by(&self, object: &Object) -> bool {
        let mut sites = Site::all_in(object).into_iter();
        sites.any(|site| self.has_service(site.address()))
    }

    fn has_service(&self, address: Address) -> bool {
        let Address::Service {
            namespace, name, ..
        } = address
        else {
            return false;
        };
        let key = (namespace.to_owned(), name.to_owned());
        self.services.contains(&key)
    }

    /// The live objects that hold the trust points, and the names of those that may not be read.
    pub fn live(&self, snapshot: &Snapshot) -> (Vec<Arc<Object>>, Vec<String>) {
        let mut wanted = self.objects.clone();
        for name in &self.other_crds {
            wanted.insert((CRD.to_owned(), name.clone()));
        }
        for (kind, _) in TRUST_KINDS {
            if kind != CRD
                && !self.services.is_empty()
                && let Some(all) = snapshot.list(kind, None, "").found()
            {
                let dialling = all.objects().filter(|it| self.is_dialled_by(it));
                wanted.extend(dialling.map(key_of));
            }
        }
        let (mut objects, mut hidden) = (Vec::new(), Vec::new());
        for (kind, name) in wanted {
            match snapshot.get(&kind, None, &name) {
                Seen::Found(object) => objects.push(Arc::new(object.clone())),
                Seen::Hidden => hidden.push(format!("{kind}/{name}")),
                Seen::Absent | Seen::Pending => {}
            }
        }
        (objects, hidden)
    }
}

fn key_of(object: &Object) -> (String, String) {
    (object.kind().to_owned(), object.name().to_owned())
}

/// Reads the cluster afresh.
fn look(cluster: &Cluster, members: &Members) -> Result<Verification> {
    let mut session = Session::new(Some(cluster));
    let (objects, hidden) = session.read(|snapshot| members.live(snapshot))?;
    let mut inputs = Inputs::new(
        Mode::Cluster(Probe::None),
        Inventory::new(objects, None),
        Arc::default(),
        Timestamp::now(),
    );
    inputs.mode = Mode::Cluster(session.inspect(&inputs, probe_for)?);
    let request = Request {
        repair: Repair::Nothing,
        with_chains: false,
        locate: &mut |_| {},
    };
    let mut report = analyse(&mut session, &inputs, request)?.report;
    let mut verification = session.inspect(&inputs, |graph| {
        let mut verification = Verification::default();
        for (point, summary) in graph.points.iter().zip(&report.trust_points) {
            if point.is_called() && members.includes(&point.site) {
                verification.add(graph.context, point, summary);
            }
        }
        verification
    })?;
    for name in hidden {
        let line = format!("{name}: reading it is forbidden");
        verification.unknown.insert(line);
    }
    report.narrow(&inputs.objects, |site| members.includes(site));
    verification.report = report;
    Ok(verification)
}

/// How to reach the backends. A cluster IP may be anybody's address on the deployer's network, so
/// it is not dialled unless there is no pod to forward to and it means this machine.
fn probe_for(graph: &Graph) -> Probe {
    let mut backends = graph.points.iter().map(|point| &point.backend);
    if backends.all(|backend| backend.service.found().is_none() || backend.is_on_loopback()) {
        Probe::Direct
    } else {
        Probe::Forward
    }
}

impl Verification {
    fn add<'a>(&mut self, context: Context<'a>, point: &TrustPoint<'a>, summary: &PointSummary) {
        let (backend, Some(live)) = (&summary.backend, &summary.live) else {
            return;
        };
        let is_broken = live.verdict == Health::Broken;
        let rollout = unfinished_rollout(context, point);
        if is_broken {
            let line = format!("{backend}, for {}", summary.object);
            if point.backend.service.found().is_some() && point.backend.is_down() {
                self.starting.insert(line.clone(), backend.clone());
            }
            self.failing.insert(line);
            self.awaited.extend(expected_cure(point));
        } else if is_outside_the_cluster(point) {
            self.skipped.insert(backend.clone());
            return;
        } else if let Some(reason) = live.unseen.as_ref().or(rollout.as_ref()) {
            self.unknown.insert(format!("{backend}: {reason}"));
        } else if !has_answered(point) {
            let line = format!("{backend}: no handshake could be made");
            self.unknown.insert(line);
        } else {
            self.working.insert(backend.clone());
        }
        self.is_rolling |= rollout.is_some();
        self.awaited.extend(rollout);
    }
}

fn has_answered(point: &TrustPoint) -> bool {
    let mut replicas = point.backend.replicas().into_iter();
    replicas.any(|replica| replica.chain().is_some())
}

fn is_outside_the_cluster(point: &TrustPoint) -> bool {
    let (backend, service) = (&point.backend, point.backend.service.found());
    let is_alias = service.is_some_and(|it| it.value["spec"]["type"] == "ExternalName");
    backend.is_url() || is_alias && !backend.is_on_loopback()
}

/// Describes a rollout under way, whose old pods prove nothing. A workload without a status is new,
/// or has no controller; it has no old pods either way.
fn unfinished_rollout<'a>(context: Context<'a>, point: &TrustPoint<'a>) -> Option<String> {
    let rolling = point.backend.workloads.iter().find(|workload| {
        let status = &workload.object.value["status"];
        workload.rolls_by_itself() && !status["observedGeneration"].is_null()
    })?;
    if Rollouts::of(context, &point.backend).have_finished_since("") {
        return None;
    }
    Some(format!("the rollout of {} is under way", rolling.object))
}

/// What may still mend a broken trust point without anybody's help.
fn expected_cure(point: &TrustPoint) -> Option<String> {
    let (object, address) = (point.site.object, point.backend.address);
    if point.backend.service.is_absent() {
        None
    } else if point.backend.is_down() {
        Some(format!("{address} has no ready pod yet"))
    } else if point.verifies_serving() {
        Some(format!("{address} may yet serve what its Secret holds"))
    } else if point.source.is_writer() || point.bundle.state != BundleState::Pem {
        Some(format!("the bundle of {object} may yet be written"))
    } else if point.serving().is_none() {
        Some(format!("{address} may yet issue its own certificate"))
    } else {
        None
    }
}
