//! Compares a chart's `crds/` with the cluster, and applies it for `--crds`.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::thread::sleep;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use serde_json::{Value, json};

use crate::apply::{LiveField, pruned_field};
use crate::cli::console::say;
use crate::cluster::{Cluster, Ruling, Seen, Verb, Write, refusals};
use crate::commands::render::namespace_of;
use crate::helm::{DryRun, Helm, RenderedRelease, StaleCrd, crds_of, release_of};
use crate::judge::Session;
use crate::manifest::{Action, Edit, FieldPath, Fields, Object};
use crate::trust::bundle_of;

const KIND: &str = "CustomResourceDefinition";
const PATIENCE: Duration = Duration::from_secs(30);

/// The CRDs of `crds/` that differ from the cluster.
#[derive(Default)]
pub struct Crds {
    pub stale: Vec<StaleCrd>,
    /// What could not be compared.
    pub notices: BTreeSet<String>,
    /// The requests for those of `stale` that have no obstacle.
    writes: Vec<Write>,
}

impl Crds {
    /// Of the chart of `dry_run`, whose result is `rendered` unless Helm has failed.
    pub fn compare(
        helm: &Helm,
        cluster: &Cluster,
        dry_run: &DryRun,
        rendered: Option<&RenderedRelease>,
    ) -> Result<Self> {
        let mut crds = Self::default();
        let manifest = match crds_of(helm, dry_run, rendered) {
            Ok(manifest) => manifest,
            Err(error) => {
                crds.notices.insert(format!(
                    "crds/ was not compared with the cluster: {error:#}"
                ));
                return Ok(crds);
            }
        };
        let mut names = BTreeSet::new();
        let mut files = manifest.objects.clone();
        // Helm skips a CRD that an earlier file has created.
        files.retain(|it| it.kind() == KIND && names.insert(it.name().to_owned()));
        let lives = Session::new(Some(cluster)).read(|snapshot| {
            let lives = files.iter().map(|it| snapshot.get(KIND, None, it.name()));
            Vec::from_iter(lives.map(|seen| seen.and_then(|live| Some(live.clone()))))
        })?;
        let mut requests = Vec::new();
        for (file, live) in files.iter().zip(&lives) {
            let whole = manifest.whole(file).unwrap_or_default();
            requests.push(match live {
                Seen::Found(live) => Write::of(file, Verb::MergePatch, patch(whole, live)),
                _ => Write::of(file, Verb::Create, whole),
            });
        }
        let rulings = cluster.dry_run(&Vec::from_iter(&requests))?;
        let (namespace, name) = (
            namespace_of(&dry_run.command.kube),
            dry_run.command.release.as_deref(),
        );
        let release = (namespace.as_str(), name.unwrap_or_default());
        for (((file, live), write), ruling) in
            files.into_iter().zip(lives).zip(requests).zip(rulings)
        {
            crds.add(cluster, release, file, live, write, ruling);
        }
        Ok(crds)
    }

    fn add(
        &mut self,
        cluster: &Cluster,
        release: (&str, &str),
        file: Arc<Object>,
        live: Seen<Object>,
        write: Write,
        ruling: Ruling,
    ) {
        let generation = |it: &Object| it.value["metadata"]["generation"].clone();
        let obstacle = match (&live, ruling) {
            (Seen::Found(live), Ruling::Accepted(after, _))
                if generation(live) == generation(&after) =>
            {
                return;
            }
            (Seen::Found(live), Ruling::Accepted(..)) => {
                obstacle_to(cluster, release, live, &write.body)
            }
            (Seen::Absent, Ruling::Accepted(..) | Ruling::Untried(_)) => None,
            (Seen::Found(_) | Seen::Absent, Ruling::Refused(status)) => {
                let cause = refusals(&status, &[]).remove(0);
                Some(format!(
                    "the API server refuses it: {} {}",
                    cause.field, cause.words
                ))
            }
            _ => {
                self.notices.insert(format!("{file} in crds/ was not compared with the cluster, which takes the right to patch it"));
                return;
            }
        };
        self.writes.extend(obstacle.is_none().then_some(write));
        self.stale.push(StaleCrd {
            object: file,
            is_new: live.is_absent(),
            obstacle,
        });
    }

    /// The whole of each CRD that the cluster lacks, as a stream of documents.
    pub fn new_ones(&self) -> String {
        let created = self.writes.iter().filter(|it| it.verb == Verb::Create);
        created.map(|it| format!("\n---\n{}\n", it.body)).collect()
    }

    /// Applies them, and waits until each is served. Returns whether there were any.
    pub fn apply(&self, cluster: &Cluster) -> Result<bool> {
        for write in &self.writes {
            say(&format!("applying {KIND}/{} from crds/", write.name));
            cluster.write(write)?;
        }
        let deadline = Instant::now() + PATIENCE;
        for write in &self.writes {
            while !Session::new(Some(cluster)).read(|it| {
                it.get(KIND, None, &write.name)
                    .found()
                    .is_some_and(is_established)
            })? {
                ensure!(
                    Instant::now() < deadline,
                    "{KIND}/{} is not established after 30 s; Helm has not run",
                    write.name
                );
                sleep(Duration::from_millis(100));
            }
        }
        Ok(!self.writes.is_empty())
    }
}

fn is_established(crd: &Object) -> bool {
    let mut conditions = crd.value["status"]["conditions"].items().iter();
    conditions.any(|it| it["type"] == "Established" && it["status"] == "True")
}

/// The merge patch that makes `live` the `file`, less what a controller has set in its conversion.
fn patch(mut file: Value, live: &Object) -> Value {
    let conversion = FieldPath::of("spec.conversion");
    let bundle = FieldPath::of("spec.conversion.webhook.clientConfig.caBundle");
    let is_theirs = |path: &FieldPath| LiveField::read(live, path).other_owner().is_some();
    let has_ca = |crd: &Value| !bundle_of(bundle.get(crd)).certificates.is_empty();
    let mut left_out = vec![
        FieldPath::of("status"),
        FieldPath::of("metadata.creationTimestamp"),
    ];
    FieldPath::for_each_scalar(conversion.read(&file), &mut |inner, _| {
        left_out.extend(Some(conversion.join(inner)).filter(is_theirs));
    });
    left_out.extend((has_ca(&live.value) && !has_ca(&file)).then(|| bundle.clone()));
    let mut set = vec![(
        FieldPath::of("metadata.resourceVersion"),
        live.value["metadata"]["resourceVersion"].clone(),
    )];
    if conversion.read(&file)["strategy"] != "Webhook" && !is_theirs(&conversion.key("strategy")) {
        set.push((conversion, json!({"strategy": "None", "webhook": null})));
    }
    for list in ["spec.names.shortNames", "spec.names.categories"].map(FieldPath::of) {
        set.extend(list.get(&file).is_none().then_some((list, Value::Null)));
    }
    let removals = left_out.into_iter().map(|path| (path, Action::Remove));
    for (path, action) in removals.chain(set.into_iter().map(|(path, it)| (path, Action::Set(it))))
    {
        Edit { path, action }.apply_to(&mut file);
    }
    file
}

/// Why the CRD `live` must not become `new`, although the API server would allow it.
fn obstacle_to(
    cluster: &Cluster,
    release: (&str, &str),
    live: &Object,
    new: &Value,
) -> Option<String> {
    if let Some((namespace, name)) = release_of(live).filter(|it| *it != release) {
        return Some(format!("it belongs to the release {name} in {namespace}"));
    }
    let stored = Vec::from_iter(live.value["status"]["storedVersions"].strings());
    let versions = new["spec"]["versions"].items().iter();
    for version in versions.filter(|it| stored.contains(&it["name"].text())) {
        let objects = match cluster.instances(live.name(), version["name"].text()) {
            Ok(objects) => objects,
            Err(error) => return Some(format!("its objects cannot be checked: {error:#}")),
        };
        for object in objects {
            if let Some(field) = pruned_field(&version["schema"]["openAPIV3Schema"], &object) {
                return Some(format!(
                    "it drops {field}, which {} uses",
                    Object::live(object)
                ));
            }
        }
    }
    None
}
