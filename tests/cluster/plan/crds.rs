//! `crds/`: always reported, and applied by `--crds`.

use std::fs;

use serde_json::{Value, json};

use crate::plan::release::{Release, deployment, objects_of};
use crate::support::api;
use crate::support::certificates::Authority;
use crate::support::command::run;
use crate::support::helm::Mode;
use crate::support::wait::wait_until;

/// A release whose chart has the CRD of `Widget` in a `crds/` folder.
struct Operator {
    release: Release,
    group: String,
    folder: &'static str,
}

impl Operator {
    /// Installed without the CRD.
    fn new(mode: Mode, folder: &'static str) -> Self {
        let release = Release::installed(mode, &deployment(""));
        let group = format!("{}.example.com", release.helm.namespace);
        fs::create_dir_all(release.helm.home().join(folder)).unwrap();
        Self {
            release,
            group,
            folder,
        }
    }

    /// With a CRD in the cluster whose `spec` has the field `size`.
    fn running(mode: Mode) -> Self {
        let operator = Self::new(mode, "chart/crds");
        operator.ship(&operator.crd(&["size"]));
        operator
            .release
            .upgrade()
            .wrapped()
            .flags(&["--crds"])
            .succeeds();
        operator
    }

    fn crd(&self, fields: &[&str]) -> Value {
        let fields = Value::from_iter(fields.iter().map(|it| (*it, json!({"type": "string"}))));
        let schema = json!({"type": "object", "properties": {"spec": {"type": "object", "properties": fields}}});
        json!({
            "apiVersion": "apiextensions.k8s.io/v1",
            "kind": "CustomResourceDefinition",
            "metadata": {"name": format!("widgets.{}", self.group)},
            "spec": {
                "group": self.group,
                "scope": "Namespaced",
                "names": {"kind": "Widget", "plural": "widgets"},
                "versions": [{"name": "v1", "served": true, "storage": true, "schema": {"openAPIV3Schema": schema}}],
            },
        })
    }

    fn ship(&self, crd: &Value) {
        self.release
            .helm
            .write(&format!("{}/widget.yaml", self.folder), crd.to_string());
    }

    fn widget(&self, spec: Value) -> Value {
        json!({"apiVersion": format!("{}/v1", self.group), "kind": "Widget", "metadata": {"name": "w"}, "spec": spec})
    }

    fn render_widget(&self, spec: Value) {
        self.release
            .change_to(&format!("{}---\n{}", deployment(""), self.widget(spec)));
    }

    fn widgets(&self) -> String {
        format!(
            "/apis/{}/v1/namespaces/{}/widgets",
            self.group, self.release.helm.namespace
        )
    }

    fn path(&self) -> String {
        api::path(
            "CustomResourceDefinition",
            "",
            &format!("widgets.{}", self.group),
        )
    }

    fn create_widget(&self) {
        let widget = self.widget(json!({"size": "big"}));
        wait_until("the CRD", || {
            self.release.api.post(&self.widgets(), &widget).is_ok()
        });
    }
}

impl Drop for Operator {
    fn drop(&mut self) {
        _ = self.release.api.delete(&self.path());
    }
}

matrix!(a_new_kind_is_refused_and_next_gets_it_through: helm3, helm4);
fn a_new_kind_is_refused_and_next_gets_it_through(mode: Mode) {
    let operator = Operator::new(mode, "chart/crds");
    operator.ship(&operator.crd(&["size"]));
    operator.render_widget(json!({"size": "big"}));
    let plan = operator.release.foresees("refused", "Widget");
    operator.release.follow_next(&plan, "--crds");
    assert_eq!(operator.release.plan(&[])["objects"], json!([]));
}

matrix!(a_field_that_the_old_schema_lacks: helm3, helm4);
fn a_field_that_the_old_schema_lacks(mode: Mode) {
    let operator = Operator::running(mode);
    let release = &operator.release;
    operator.ship(&operator.crd(&["size", "cap"]));
    let plan = release.plan(&[]);
    assert_eq!(plan["outcome"]["withCaulk"], "safe");
    assert_eq!(
        objects_of(&plan),
        [format!(
            "skip CustomResourceDefinition/widgets.{}",
            operator.group
        )]
    );

    operator.render_widget(json!({"cap": "9"}));
    release.upgrade().wrapped().fails_with("spec.cap");
    release.follow_next(&release.plan(&[]), "--crds");
    assert_eq!(
        release.api.get(&format!("{}/w", operator.widgets()))["spec"]["cap"],
        "9"
    );
}

matrix!(only_those_of_an_enabled_subchart_count: helm3, helm4);
fn only_those_of_an_enabled_subchart_count(mode: Mode) {
    let operator = Operator::new(mode, "chart/charts/sub/crds");
    let release = &operator.release;
    release.helm.write(
        "chart/charts/sub/Chart.yaml",
        "apiVersion: v2\nname: sub\nversion: 1.0.0\n",
    );
    let dependency = "dependencies: [{name: sub, version: 1.0.0, condition: sub.enabled}]";
    release.helm.write(
        "chart/Chart.yaml",
        format!("apiVersion: v2\nname: demo\nversion: 1.0.0\n{dependency}"),
    );
    operator.ship(&operator.crd(&["size"]));
    assert_eq!(
        objects_of(&release.plan(&["--set=sub.enabled=true"])).len(),
        1
    );
    assert_eq!(
        objects_of(&release.plan(&["--set=sub.enabled=false"])),
        [""; 0]
    );
}

matrix!(what_it_never_does: helm3);
fn what_it_never_does(mode: Mode) {
    let operator = Operator::running(mode);
    let release = &operator.release;
    operator.create_widget();
    let assert_refused = |crd: &Value, cause| {
        let generation = || release.api.get(&operator.path())["metadata"]["generation"].take();
        let before = generation();
        operator.ship(crd);
        assert!(!release.plan(&[])["next"].to_string().contains("--crds"));
        release
            .upgrade()
            .wrapped()
            .flags(&["--crds"])
            .fails_with(cause);
        assert_eq!(generation(), before);
    };
    assert_refused(
        &operator.crd(&["cap"]),
        "it drops spec.size, which Widget/w uses",
    );
    let mut renamed = operator.crd(&["size"]);
    renamed["spec"]["versions"][0]["name"] = "v2".into();
    assert_refused(&renamed, "storedVersions");
    let theirs =
        json!({"meta.helm.sh/release-name": "other", "meta.helm.sh/release-namespace": "there"});
    release
        .api
        .set("helm", &operator.path(), "/metadata/annotations", theirs);
    assert_refused(
        &operator.crd(&["size", "cap"]),
        "belongs to the release other",
    );
}

matrix!(a_live_conversion_bundle_stays: helm3);
fn a_live_conversion_bundle_stays(mode: Mode) {
    const BUNDLE: &str = "/spec/conversion/webhook/clientConfig/caBundle";
    let operator = Operator::new(mode, "chart/crds");
    let (release, bundle) = (&operator.release, Authority::new("injected").bundle());
    let apply = |fields, stub: &str| {
        let mut crd = operator.crd(fields);
        let client = json!({"service": {"namespace": "x", "name": "x"}, "caBundle": stub});
        crd["spec"]["conversion"] = json!({"strategy": "Webhook", "webhook": {"conversionReviewVersions": ["v1"], "clientConfig": client}});
        operator.ship(&crd);
        release.upgrade().wrapped().flags(&["--crds"]).succeeds();
    };
    apply(&["size"], "");
    release
        .api
        .set("injector", &operator.path(), BUNDLE, bundle.as_str());
    apply(&["size", "cap"], "Cg==");
    let live = release.api.get(&operator.path());
    assert_eq!(live.pointer(BUNDLE), Some(&json!(bundle)));
    assert!(live["spec"]["versions"].to_string().contains("cap"));
}

matrix!(one_that_moves_to_the_templates_is_adopted: helm3, helm4);
fn one_that_moves_to_the_templates_is_adopted(mode: Mode) {
    let operator = Operator::running(mode);
    let release = &operator.release;
    operator.create_widget();
    fs::remove_dir_all(release.helm.home().join("chart/crds")).unwrap();
    release.change_to(&format!(
        "{}---\n{}",
        deployment(""),
        operator.crd(&["size"])
    ));
    let plan = release.foresees("refused", "--take-ownership");
    release.follow_next(&plan, "--take-ownership");
    release.api.get(&format!("{}/w", operator.widgets()));
}

matrix!(an_install_counts_them_in: helm3);
fn an_install_counts_them_in(mode: Mode) {
    let operator = Operator::new(mode, "chart/crds");
    let (release, mut crd) = (&operator.release, operator.crd(&["size"]));
    let mut second = crd["spec"]["versions"][0].clone();
    (second["name"], second["storage"]) = ("v2".into(), false.into());
    crd["spec"]["versions"].as_array_mut().unwrap().push(second);
    let client = json!({"service": {"namespace": release.helm.namespace, "name": "absent"}});
    crd["spec"]["conversion"] = json!({"strategy": "Webhook", "webhook": {"conversionReviewVersions": ["v1"], "clientConfig": client}});
    operator.ship(&crd);
    run(release.helm.command("uninstall").arg("r")).succeeds();
    let plan = release.plan(&["--install"]);
    assert_eq!(
        plan["reasons"]["plain"][0]["rule"], "missing-service",
        "{plan:#}"
    );
}
