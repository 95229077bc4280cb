//! Plays histories on real Helm. Those with the same commands share a release, an object to each.

use std::cmp::Reverse;

use caulk::apply::Method;
use caulk::helm::Record;
use caulk::manifest::{Fields as _, Object};
use http::Method as Verb;
use serde_json::Value;

use crate::model::forecast::Knowledge;
use crate::model::helm::{Helm, Way};
use crate::model::kinds::Kind;
use crate::model::table::{self, Case, Command, Fields, Write};
use crate::support::api::{self, Api};
use crate::support::cluster::{Cluster, unique_name};

const CONTROLLER: &str = "controller";

pub struct Replay {
    api: Api,
    helm: Helm,
    namespace: String,
}

/// A case that is being played.
struct Play<'a> {
    case: &'a Case,
    results: Vec<String>,
    faults: Vec<String>,
}

impl Replay {
    pub fn new(way: Way) -> Self {
        let (api, namespace) = (Cluster::shared().api(), unique_name("model"));
        api.create_namespace(&namespace);
        Self {
            api,
            helm: Helm::new(way, &namespace),
            namespace,
        }
    }

    /// Fails wherever Helm departs from the tables or from the model.
    pub fn run(&self, cases: &[Case]) {
        let mut faults = Vec::new();
        for mut plays in releases(cases) {
            let release = unique_name("release");
            for (index, command) in plays[0].case.commands().into_iter().enumerate() {
                self.step(&release, index, command, &mut plays);
            }
            for mut play in plays {
                self.compare_with_table(&mut play);
                faults.append(&mut play.faults);
                // Each API group that stays would slow down every later run of Helm.
                if matches!(play.case.kind, Kind::Crd | Kind::ApiService) {
                    self.api.delete(&self.path(play.case)).unwrap();
                }
            }
        }
        assert!(faults.is_empty(), "\n{}", faults.join("\n"));
    }

    /// The managers, the controller aside, that have applied server-side.
    pub fn managers_that_applied(&self, cases: &[Case]) -> Vec<String> {
        let mut managers = Vec::new();
        for case in cases {
            for entry in self.live(case)["metadata"]["managedFields"].items() {
                if entry["operation"] == "Apply" && entry["manager"] != CONTROLLER {
                    managers.push(entry["manager"].text().to_owned());
                }
            }
        }
        managers.sort();
        managers.dedup();
        managers
    }

    fn step(&self, release: &str, index: usize, command: Command, plays: &mut [Play]) {
        let manifest = self.manifest(plays, index, command);
        let knowledge = self.knowledge(release, command, &manifest, plays);
        let outcome = self.helm.run(command, release, &manifest);
        let may_fail = matches!(command, Command::Fail | Command::Atomic)
            || outcome.stderr.contains("conflict occurred");
        assert_eq!(outcome.code != Some(0), may_fail, "{}", outcome.stderr);

        for (position, play) in plays.iter_mut().enumerate() {
            let case = play.case;
            let Some(step) = case.steps.get(index) else {
                continue;
            };
            if command != Command::Install {
                let result = self.result(case, self.is_refused(case, &outcome.stderr));
                if let Some(knowledge) = &knowledge {
                    let forecast = knowledge.result(position, case.kind, &step.output);
                    if forecast != result {
                        play.faults.push(format!(
                            "{case}: Helm's command {} gave {result}, the model {forecast}",
                            index + 1
                        ));
                    }
                }
                play.results.push(result);
            }
            for (write, fields) in &step.writes {
                let is_conflict = self.write(case, *write, fields);
                if *write == Write::Apply {
                    play.results.push(self.result(case, is_conflict));
                }
            }
        }
    }

    /// The objects for step `index`. A case that has ended keeps its last.
    fn manifest(&self, plays: &[Play], index: usize, command: Command) -> String {
        let index = match command {
            Command::Rollback(revision) => revision - 1,
            _ => index,
        };
        let mut manifest = String::new();
        for Play { case, .. } in plays {
            let step = &case.steps[index.min(case.steps.len() - 1)];
            let object = case.kind.object(&self.namespace, &case.name, &step.output);
            manifest += &format!("---\n{}", serde_yaml::to_string(&object).unwrap());
        }
        manifest
    }

    /// `None` for an install, and for an upgrade whose rollback starts from a state we never see.
    fn knowledge(
        &self,
        release: &str,
        command: Command,
        manifest: &str,
        plays: &[Play],
    ) -> Option<Knowledge> {
        if matches!(command, Command::Install | Command::Atomic) {
            return None;
        }
        let live = plays.iter().map(|play| self.live(play.case)).collect();
        let records = self.records(release);
        let operation = self.helm.way.operation(release);
        let mut knowledge = Knowledge::new(&self.namespace, operation, manifest, live, &records);
        if matches!(command, Command::Rollback(_)) {
            knowledge.expect_rollback(&records);
        }
        Some(knowledge)
    }

    fn records(&self, release: &str) -> Vec<Object> {
        let secrets = api::collection("Secret", &self.namespace);
        let list = self.api.get(&format!(
            "{secrets}?labelSelector={}",
            Record::selector(release)
        ));
        let mut records = Vec::new();
        for mut secret in list["items"].items().to_vec() {
            secret["kind"] = "Secret".into();
            records.push(Object::live(secret));
        }
        records
    }

    /// True for a conflict.
    fn write(&self, case: &Case, write: Write, fields: &Fields) -> bool {
        let path = self.path(case);
        if write == Write::Patch {
            for (key, value) in fields {
                let pointer = case.kind.parent().key(key).pointer();
                self.api.set(CONTROLLER, &path, &pointer, value.clone());
            }
            return false;
        }
        let object = case
            .kind
            .partial_object(&self.namespace, &case.name, fields);
        let force = write == Write::Force;
        let url = format!("{path}?fieldManager={CONTROLLER}&force={force}");
        match self.api.send(
            Verb::PATCH,
            &url,
            "application/apply-patch+yaml",
            Some(&object),
        ) {
            Ok(_) => false,
            Err(error) if error.contains(r#"conflict with "helm""#) => true,
            Err(error) => panic!("{error}"),
        }
    }

    fn compare_with_table(&self, play: &mut Play) {
        let column = match self.helm.way.column {
            Some(Method::ThreeWayPatch) if play.case.kind == Kind::ApiService => {
                Method::TwoWayPatch
            }
            Some(column) => column,
            None => return,
        };
        let (case, results) = (play.case, &play.results);
        let listed = case.results_under(column);
        if results != listed {
            play.faults.push(format!(
                "{case}: Helm gave {results:?}, the table {listed:?}"
            ));
        }
    }

    fn is_refused(&self, case: &Case, stderr: &str) -> bool {
        let header = case.kind.header(&self.namespace, &case.name);
        let (namespace, name) = (
            &header["metadata"]["namespace"],
            &header["metadata"]["name"],
        );
        let object = format!("{}/{}", namespace.text(), name.text());
        stderr.contains(&format!(
            "conflict occurred while applying object {object} "
        ))
    }

    fn result(&self, case: &Case, is_conflict: bool) -> String {
        let field = case.kind.parent().key(case.kind.keys()[0]);
        table::result(field.get(&self.live(case)), is_conflict)
    }

    fn live(&self, case: &Case) -> Value {
        self.api.get(&self.path(case))
    }

    fn path(&self, case: &Case) -> String {
        api::path_of(&case.kind.header(&self.namespace, &case.name))
    }
}

/// Sorts cases into releases. The commands of each case begin those of its release's first.
fn releases(cases: &[Case]) -> Vec<Vec<Play<'_>>> {
    let mut longest_first: Vec<_> = cases.iter().collect();
    longest_first.sort_by_key(|case| Reverse(case.steps.len()));
    let mut releases: Vec<Vec<Play>> = Vec::new();
    for case in longest_first {
        let play = Play {
            case,
            results: Vec::new(),
            faults: Vec::new(),
        };
        let commands = case.commands();
        // The shortest that fits spares Helm the most work.
        let fitting = releases
            .iter_mut()
            .rfind(|plays| plays[0].case.commands().starts_with(&commands));
        match fitting {
            Some(plays) => plays.push(play),
            None => releases.push(vec![play]),
        }
    }
    releases
}
