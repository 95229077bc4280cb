//! A release of the `webhook` or `genca` chart, with the test playing its pod and its controllers.

use std::ops::{Deref, DerefMut};

use serde_json::{Value, json};

use crate::support::api;
use crate::support::backend::Backend;
use crate::support::calls::Call;
use crate::support::certificates::{Authority, Pair, unbase64};
use crate::support::helm::Mode;
use crate::upgrade::release::Release;

pub const WEBHOOK: &str = "ValidatingWebhookConfiguration";
pub const CRD: &str = "CustomResourceDefinition";
pub const API_SERVICE: &str = "APIService";

/// A newline in base64: the placeholder of many charts.
pub const PLACEHOLDER: &str = "Cg==";

pub struct Webhook {
    release: Release,
    pub backend: Backend,
}

impl Webhook {
    pub fn new(mode: Mode, values: Value) -> Self {
        Self::of_chart(mode, "webhook", values)
    }

    pub fn of_chart(mode: Mode, chart: &str, values: Value) -> Self {
        Self::of(Release::new(mode, chart, values))
    }

    pub fn of(mut release: Release) -> Self {
        let backend = Backend::start();
        release.set(json!({"port": backend.port()}));
        Self { release, backend }
    }

    /// A chart that hard-codes a CA, although its backend makes a new one at start-up and patches
    /// it in.
    pub fn with_literal_ca(mode: Mode) -> Self {
        let literal = Authority::new("hard-coded").bundle();
        Self::new(
            mode,
            json!({"caBundle": literal, "patcher": "backend", "mountSecret": false}),
        )
    }

    pub fn host(&self) -> String {
        format!("{}.{}.svc", self.service_name(), self.helm.namespace)
    }

    /// A serving certificate from a CA of its own.
    pub fn new_pair(&self) -> Pair {
        Authority::new("webhook-ca").issue(&[&self.host()])
    }

    /// Has the chart render `pair` into its Secret, and the pair's CA into its bundle.
    pub fn supply(&mut self, pair: &Pair) {
        self.set(json!({"secretData": pair.secret_data(), "caBundle": pair.bundle()}));
    }

    /// What a controller does: serves a new certificate and patches its CA in.
    pub fn rotate(&self) -> Pair {
        let pair = self.new_pair();
        self.backend.serve(&pair);
        self.set_bundle("controller", &pair.bundle());
        pair
    }

    /// What a new pod does: serves whatever its Secret holds now.
    pub fn restart(&self) {
        self.backend.serve(&self.mounted_pair());
    }

    /// What the Deployment's controller reports once it has replaced every pod.
    pub fn finish_rollout(&self) {
        const MANAGER: &str = "kube-controller-manager";
        const REVISION: &str = "deployment.kubernetes.io/revision";
        let path = self.path("Deployment", "");
        // Unlike any earlier revision, since writing it raises the generation.
        let revision = format!("10{}", self.live("Deployment")["metadata"]["generation"]);
        let patch = json!({"metadata": {"annotations": {REVISION: revision}}});
        let deployment = self.api.merge(MANAGER, &path, &patch);
        let status = json!({"status": {
            "observedGeneration": deployment["metadata"]["generation"],
            "replicas": 1,
            "readyReplicas": 1,
            "updatedReplicas": 1,
        }});
        self.api.merge(MANAGER, &format!("{path}/status"), &status);
    }

    /// Pods are replaced whenever this changes.
    pub fn pod_template(&self) -> Value {
        self.live("Deployment")["spec"]["template"].take()
    }

    /// Upgrades before and after a rollout. Only the second may drop the old CA, and must.
    #[track_caller]
    pub fn assert_old_ca_retires(&self, caulk_flags: &[&str]) {
        self.upgrade().through_caulk_with(caulk_flags).succeeds();
        assert_eq!(self.certificates_in_bundle(), 2, "it went too early");
        self.assert_works();

        self.restart();
        self.finish_rollout();
        self.upgrade().through_caulk_with(caulk_flags).succeeds();
        assert_eq!(self.certificates_in_bundle(), 1, "it has not retired");
        self.assert_works();
    }

    pub fn mounted_pair(&self) -> Pair {
        Pair::from_secret(&self.secret())
    }

    pub fn secret(&self) -> Value {
        self.api.get(&self.path("Secret", &self.secret_suffix()))
    }

    /// Writes the mounted Secret from outside the release.
    pub fn deliver(&self, pair: &Pair) {
        self.write_secret(&format!("{}{}", self.name, self.secret_suffix()), pair);
    }

    pub fn write_secret(&self, name: &str, pair: &Pair) {
        let metadata = json!({"namespace": self.helm.namespace, "name": name});
        let secret = json!({
            "apiVersion": "v1",
            "kind": "Secret",
            "metadata": metadata,
            "data": pair.secret_data(),
        });
        self.api.apply("secrets-operator", &secret);
    }

    pub fn set_bundle(&self, manager: &str, bundle: &str) {
        self.api
            .set(manager, &self.trust_point(), self.bundle_pointer(), bundle);
    }

    /// The live bundle, in base64.
    pub fn bundle(&self) -> Option<String> {
        Some(
            self.api
                .get(&self.trust_point())
                .pointer(self.bundle_pointer())?
                .as_str()?
                .to_owned(),
        )
    }

    pub fn certificates_in_bundle(&self) -> usize {
        unbase64(&self.bundle().unwrap_or_default())
            .matches("BEGIN CERTIFICATE")
            .count()
    }

    /// The URL path of the object that holds the bundle.
    pub fn trust_point(&self) -> String {
        let name = match self.kind() {
            CRD => format!("widgets.{}", self.group()),
            API_SERVICE => format!("v1.{}", self.group()),
            _ => self.name.clone(),
        };
        api::path(self.kind(), "", &name)
    }

    /// Has the API server call the backend, and counts the requests that arrive.
    pub fn call(&self) -> Result<usize, String> {
        self.backend.stand_behind(&self.api.get(&api::path(
            "Service",
            &self.helm.namespace,
            &self.service_name(),
        )));
        let call = match self.kind() {
            CRD => Call::Conversion {
                group: self.group(),
            },
            API_SERVICE => Call::Aggregation {
                group: self.group(),
            },
            _ => Call::Admission {
                namespace: self.helm.namespace.clone(),
            },
        };
        call.make(&self.api, &self.backend)
    }

    #[track_caller]
    pub fn assert_works(&self) {
        if let Err(error) = self.call() {
            panic!("the call failed: {error}");
        }
    }

    /// Pods pick up a changed Secret at a time of their own, so both moments have to work.
    #[track_caller]
    pub fn assert_works_before_and_after_restart(&self) {
        self.assert_works();
        self.restart();
        if let Err(error) = self.call() {
            panic!("the call failed after the restart: {error}");
        }
    }

    #[track_caller]
    pub fn assert_untrusted(&self) {
        let error = self.call().expect_err("the call should have failed");
        assert!(
            error.contains("x509: certificate signed by unknown authority"),
            "{error}"
        );
    }

    /// Upgrades through caulk with a hook that fails, so that Helm rolls back by itself.
    #[track_caller]
    pub fn fail_atomic_upgrade(&mut self) {
        self.set(json!({"fail": true}));
        self.upgrade()
            .through_caulk()
            .flags(self.helm.mode.atomic_flags())
            .fails_with("has been rolled back");
        self.set(json!({"fail": false}));
    }

    fn kind(&self) -> &str {
        self.values["kind"].as_str().unwrap_or(WEBHOOK)
    }

    fn group(&self) -> String {
        format!("{}.caulk.test", self.name)
    }

    fn service_name(&self) -> String {
        format!(
            "{}{}",
            self.name,
            self.values["serviceSuffix"].as_str().unwrap_or_default()
        )
    }

    fn secret_suffix(&self) -> String {
        format!("-{}", self.values["secretSuffix"].as_str().unwrap_or("tls"))
    }

    fn bundle_pointer(&self) -> &'static str {
        match self.kind() {
            CRD => "/spec/conversion/webhook/clientConfig/caBundle",
            API_SERVICE => "/spec/caBundle",
            _ => "/webhooks/0/clientConfig/caBundle",
        }
    }
}

impl Drop for Webhook {
    /// An APIService without its backend would slow down discovery for every later test.
    fn drop(&mut self) {
        _ = self.api.delete(&self.trust_point());
    }
}

impl Deref for Webhook {
    type Target = Release;

    fn deref(&self) -> &Release {
        &self.release
    }
}

impl DerefMut for Webhook {
    fn deref_mut(&mut self) -> &mut Release {
        &mut self.release
    }
}
