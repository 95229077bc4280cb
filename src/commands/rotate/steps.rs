//! The writes of a rotation, in the order in which no call fails.

use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use serde_json::Value;

use super::rotation::Rotation;
use super::survey::Survey;
use crate::cli::console::say;
use crate::cluster::{Seen, Snapshot};
use crate::commands::upgrade::journal::Journal;
use crate::helm::Record;
use crate::history::pods::running_pods;
use crate::history::references::references;
use crate::history::rollout::is_finished;
use crate::judge::Session;
use crate::manifest::{Action, Edit, FieldPath, Fields, Object, shell_word};
use crate::pki::{Bundle, Certificate};
use crate::repair::embedded::holders_in;
use crate::trust::{Site, Workload};

/// Helm leaves it alone, so no later upgrade restarts the pods again by removing it.
const RESTARTED_AT: &str = "kubectl.kubernetes.io/restartedAt";
/// For each API server to load a bundle, or to drop an endpoint.
const PROPAGATION: Duration = Duration::from_secs(1);
const POLL_INTERVAL: Duration = Duration::from_millis(500);
const ATTEMPTS: usize = 5;

type Changes = Vec<(FieldPath, Value)>;

/// One run through a rotation.
pub struct Steps<'a> {
    pub journal: Journal<'a>,
    pub rotation: &'a Rotation,
    pub survey: &'a Survey,
}

impl Steps<'_> {
    /// Takes each step that is still to be taken. False if pods may need the old CA after `timeout`.
    pub fn run(
        &self,
        timeout: Duration,
        survey_again: impl Fn() -> Result<Survey>,
    ) -> Result<bool> {
        self.edit_bundles("trusting the new CA too", |bundle, old, new| {
            if bundle.contains(old) && !bundle.contains(new) {
                bundle.push(new.clone());
            }
        })?;
        std::thread::sleep(PROPAGATION);
        for object in &self.survey.objects {
            self.edit(object, "replacing the pair", |it| {
                self.rotation.swapped_fields(it)
            })?;
        }
        self.rewrite_records()?;
        let users = self.users()?;
        for user in &users {
            self.edit(user, "restarting the pods", |it| Ok(self.restart_of(it)))?;
        }
        let mut obstacle = self.wait_for(&users, timeout)?;
        if obstacle.is_none() {
            std::thread::sleep(PROPAGATION);
            let now = survey_again()?;
            let is_undone = !self.rotation.fits(&now) || self.rotation.has_work_in(&now);
            obstacle = is_undone.then(|| "something else has changed the pair meanwhile".into());
        }
        if let Some(obstacle) = obstacle {
            let (release, namespace) = (
                shell_word(self.journal.release),
                shell_word(self.journal.namespace),
            );
            say(&format!(
                "error: {obstacle}. The old CA is still trusted; to finish, run \
                 `caulk rotate {release} -n {namespace}` again"
            ));
            return Ok(false);
        }
        // Namesakes are what earlier rotations have left, and every pod has now moved past them.
        self.edit_bundles("retiring the old CA", |bundle, old, new| {
            if bundle.contains(new) {
                bundle.retain(|it| it == new || it.subject != old.subject);
            }
        })?;
        self.rotation.discard(self.journal)?;
        Ok(true)
    }

    fn edit_bundles(
        &self,
        what: &str,
        change: impl Fn(&mut Vec<Certificate>, &Certificate, &Certificate),
    ) -> Result<()> {
        for object in self.survey.objects.iter().filter(|it| Site::can_be_in(it)) {
            self.edit(object, what, |live| {
                let changed = Site::all_in(live).into_iter().filter_map(|site| {
                    let before = site.bundle().certificates;
                    let mut after = before.clone();
                    for swap in self.rotation.swaps.iter().filter(|it| it.is_authority()) {
                        change(&mut after, &swap.old, &swap.new);
                    }
                    (after != before).then(|| (site.bundle_path(), Bundle::encode(&after).into()))
                });
                Ok(changed.collect())
            })?;
        }
        Ok(())
    }

    /// Makes the changes that `decide` finds in the present version of `object`.
    fn edit(
        &self,
        object: &Object,
        what: &str,
        decide: impl Fn(&Object) -> Result<Changes>,
    ) -> Result<()> {
        let mut outcome = Ok(());
        if decide(object)?.is_empty() && !Site::can_be_in(object) {
            return outcome;
        }
        // A controller may write to it in between.
        for attempt in 0..ATTEMPTS {
            let Some(live) =
                self.read(|it| it.live_version(object, object.namespace()).found().cloned())?
            else {
                return Ok(());
            };
            let changes = Vec::from_iter(
                decide(&live)?
                    .into_iter()
                    .map(|(path, it)| (path.pointer(), it)),
            );
            if changes.is_empty() {
                return Ok(());
            } else if attempt == 0 {
                say(&format!("{live}: {what}"));
            }
            outcome = self.journal.cluster.update_without_owning(&live, &changes);
        }
        outcome.context("calls work, and the rotation is unfinished; run it again")
    }

    /// The revisions that Helm will compare with get the new pair, so that it does not look foreign.
    fn rewrite_records(&self) -> Result<()> {
        let records = self.journal.records()?;
        let deployed = records
            .iter()
            .rposition(|it| Record::status_of(it) == "deployed");
        for stored in &records[deployed.unwrap_or_default()..] {
            let (manifest, mut edits) = (Record::decode(stored)?.manifest()?, Vec::new());
            for (object, origin) in manifest
                .objects
                .iter()
                .filter_map(|it| Some((it, it.origin.as_ref()?)))
            {
                let fields = self.rotation.swapped_fields(object)?.into_iter();
                edits.extend(fields.map(|(path, it)| {
                    (
                        origin,
                        Edit {
                            path,
                            action: Action::Set(it),
                        },
                    )
                }));
            }
            if !edits.is_empty() {
                self.journal.store(
                    stored,
                    &manifest.rewrite(edits.iter().map(|(at, it)| (*at, it)), &[])?,
                )?;
            }
        }
        Ok(())
    }

    /// The workloads whose pods load a part of the pair.
    fn users(&self) -> Result<Vec<Object>> {
        let Survey {
            objects, backends, ..
        } = self.survey;
        let mut holders = Vec::new();
        for object in objects {
            let is_reached = holders_in(object)
                .iter()
                .any(|it| self.rotation.has_reached(&it.found));
            if is_reached || !self.rotation.swapped_fields(object)?.is_empty() {
                holders.push(object);
            }
        }
        let is_rotated = |leaf: &Certificate| {
            self.rotation
                .swaps
                .iter()
                .any(|it| it.old == *leaf || it.new == *leaf)
        };
        let is_user = |object: &&Object| {
            let is_backend = backends
                .iter()
                .any(|(it, leaf)| it.full_name() == object.full_name() && is_rotated(leaf));
            let uses = |it: &&Object| {
                let is_named = references(object)
                    .iter()
                    .any(|need| (need.kind, need.name) == (it.kind(), it.name()));
                let is_mounted = Workload::of(object).is_some_and(|own| {
                    it.kind() == "Secret" && own.secret_names().contains(&it.name())
                });
                (is_named || is_mounted) && it.namespace() == object.namespace()
                    || it.full_name() == object.full_name()
            };
            Workload::of(object).is_some_and(|it| !it.is_job())
                && (is_backend || holders.iter().any(uses))
        };
        Ok(objects.iter().filter(is_user).cloned().collect())
    }

    fn restart_of(&self, live: &Object) -> Changes {
        let workload = Workload::of(live).filter(|_| live.kind() != "Pod");
        let changes = workload
            .filter(|it| !self.is_new(it.pod_metadata()))
            .map(|it| {
                let mut annotations = it.pod_metadata()["annotations"].clone();
                annotations[RESTARTED_AT] = self.rotation.stamp.as_str().into();
                (it.template.key("metadata").key("annotations"), annotations)
            });
        Vec::from_iter(changes)
    }

    /// Whether a pod or template with this `metadata` is of this rotation's restart.
    fn is_new(&self, metadata: &Value) -> bool {
        metadata["annotations"][RESTARTED_AT] == *self.rotation.stamp
    }

    /// What is still in the way after `timeout`.
    fn wait_for(&self, users: &[Object], timeout: Duration) -> Result<Option<String>> {
        let start = Instant::now();
        say("waiting until no pod has the old pair");
        let by_hand = users.iter().filter_map(Workload::of);
        for workload in by_hand.filter(|it| !it.rolls_by_itself()) {
            let object = workload.object;
            say(&format!(
                "{object} does not roll out by itself: resume it, or delete its pods one at a time"
            ));
        }
        loop {
            let obstacle =
                self.read(|snapshot| users.iter().find_map(|it| self.obstacle(snapshot, it)))?;
            if obstacle.is_none() || start.elapsed() >= timeout {
                return Ok(obstacle);
            }
            std::thread::sleep(POLL_INTERVAL);
        }
    }

    fn obstacle(&self, snapshot: &Snapshot, user: &Object) -> Option<String> {
        let live = match snapshot.live_version(user, user.namespace()) {
            Seen::Found(live) => live,
            Seen::Absent => return None,
            _ => return Some(format!("{user} cannot be read")),
        };
        let pods = match live.kind() {
            "Pod" => Seen::Found(vec![live]),
            _ => running_pods(snapshot, live),
        };
        if matches!(pods, Seen::Hidden | Seen::Pending) {
            return Some(format!("the pods of {live} cannot be listed"));
        }
        // A selector may also match the pods of a Job or of another workload.
        let is_its = |pod: &&Object| {
            let owner = pod.value["metadata"]["ownerReferences"][0]["name"].text();
            let is_replica = owner
                .rsplit_once('-')
                .is_some_and(|(it, _)| it == live.name());
            live.kind() == "Pod"
                || owner == live.name()
                || is_replica && live.kind() != "StatefulSet"
        };
        let started = |pod: &&Object| {
            pod.value["metadata"]["creationTimestamp"]
                .text()
                .parse::<jiff::Timestamp>()
                .ok()
        };
        let is_old = |pod: &&Object| match live.kind() {
            "Pod" => started(pod) <= self.rotation.stamp.parse().ok(),
            _ => !self.is_new(&pod.value["metadata"]),
        };
        let old = pods
            .found()
            .into_iter()
            .flatten()
            .filter(is_its)
            .find(is_old);
        match (old, Workload::of(live)?.rolls_by_itself()) {
            (Some(pod), false) => Some(format!(
                "{pod} has the old pair, and only you can delete it"
            )),
            (Some(pod), true) => Some(format!("the rollout of {live} has not replaced {pod}")),
            (None, _) => {
                (!is_finished(live)).then(|| format!("the rollout of {live} has not finished"))
            }
        }
    }

    fn read<T>(&self, read: impl Fn(&Snapshot) -> T) -> Result<T> {
        Session::new(Some(self.journal.cluster)).read(read)
    }
}
