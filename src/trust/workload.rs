//! Objects that run pods.

use serde_json::Value;

use crate::manifest::{FieldPath, Fields, Object};

/// A Pod, or an object with a pod template.
#[derive(Clone)]
pub struct Workload<'a> {
    pub object: &'a Object,
    /// The pod template; empty for a Pod.
    pub template: FieldPath,
}

impl<'a> Workload<'a> {
    /// `object` as a workload, if it is of a known kind and has a pod spec.
    pub fn of(object: &'a Object) -> Option<Self> {
        let template = match (object.group(), object.kind()) {
            ("", "Pod") => FieldPath::default(),
            ("batch", "CronJob") => FieldPath::of("spec.jobTemplate.spec.template"),
            ("apps" | "extensions", "Deployment" | "StatefulSet" | "DaemonSet" | "ReplicaSet")
            | ("batch", "Job")
            | ("", "ReplicationController")
            | ("argoproj.io", "Rollout")
            | ("apps.openshift.io", "DeploymentConfig") => FieldPath::of("spec.template"),
            _ => return None,
        };
        Some(Self { object, template }).filter(|workload| workload.spec().is_object())
    }

    /// The path of the pod spec within the object.
    pub fn spec_path(&self) -> FieldPath {
        self.template.key("spec")
    }

    /// The pod spec.
    pub fn spec(&self) -> &'a Value {
        &self.template.read(&self.object.value)["spec"]
    }

    /// The `metadata` that its pods get.
    pub fn pod_metadata(&self) -> &'a Value {
        &self.template.read(&self.object.value)["metadata"]
    }

    /// The labels that its pods get, which Services select by.
    pub fn pod_labels(&self) -> &'a Value {
        &self.pod_metadata()["labels"]
    }

    /// Whether it runs to completion: a Job, a CronJob, or a Pod that is a Helm hook.
    pub fn is_job(&self) -> bool {
        matches!(self.object.kind(), "Job" | "CronJob")
            || self.object.kind() == "Pod" && self.object.is_hook()
    }

    /// Whether caulk may change the pod template. A Pod's or Job's is immutable, and a custom
    /// kind's follows other rules.
    pub fn is_editable(&self) -> bool {
        !matches!(
            self.object.kind(),
            "Pod" | "Job" | "Rollout" | "DeploymentConfig"
        )
    }

    /// Whether a change to the pod template starts a rollout, with no pod deleted by hand.
    pub fn rolls_by_itself(&self) -> bool {
        let spec = &self.object.value["spec"];
        matches!(
            self.object.kind(),
            "Deployment" | "StatefulSet" | "DaemonSet" | "Rollout" | "DeploymentConfig"
        ) && spec["updateStrategy"]["type"] != "OnDelete"
            && spec["paused"] != true
    }

    /// The pod's `serviceAccountName`, else its deprecated `serviceAccount`.
    pub fn account(&self) -> Option<&'a str> {
        self.spec()["serviceAccountName"]
            .non_empty()
            .or(self.spec()["serviceAccount"].non_empty())
    }

    /// The init containers, then the others, each with its path.
    pub fn containers(&self) -> impl Iterator<Item = (FieldPath, &'a Value)> {
        let lists = ["initContainers", "containers"].into_iter();
        lists.flat_map(move |list| {
            let containers = self.spec()[list].items().iter().enumerate();
            containers.map(move |(index, it)| (self.spec_path().key(list).index(index), it))
        })
    }

    /// Each container's command and arguments, and its variables as `NAME=value`.
    pub fn settings(&self) -> Vec<String> {
        let mut settings = Vec::new();
        for (_, container) in self.containers() {
            // One argument may be a whole shell script.
            let mut words = container["command"]
                .strings()
                .chain(container["args"].strings())
                .flat_map(str::split_whitespace)
                .peekable();
            while let Some(word) = words.next() {
                let value = words.next_if(|next| {
                    word.starts_with('-') && !word.contains('=') && !next.starts_with('-')
                });
                settings.push(value.map_or(word.to_owned(), |value| format!("{word}={value}")));
            }
            settings.extend(container["env"].items().iter().map(|variable| {
                format!("{}={}", variable["name"].text(), variable["value"].text())
            }));
        }
        settings
    }

    /// The entries of the pod spec's `volumes`.
    pub fn volumes(&self) -> &'a [Value] {
        self.spec()["volumes"].items()
    }

    /// Whether the API server keeps `serviceAccount` and `serviceAccountName` equal on an update.
    /// It does not for a custom kind, and a Pod is never updated.
    pub fn mirrors_its_account(&self) -> bool {
        !matches!(self.object.kind(), "Pod" | "Rollout" | "DeploymentConfig")
    }
}
