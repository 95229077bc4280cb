//! Plays a history on a cluster: the user, the pods, their controller and the outsiders.

use caulk::manifest::Fields;
use serde_json::Value;

use crate::explorer::chart::{CHARTS_SECRET, Chart, ISSUED_SECRET, OUTSIDE_SECRET, Place, Way};
use crate::explorer::history::{Event, Start};
use crate::explorer::pairs::Pairs;
use crate::explorer::target::{Target, bundle_paths};
use crate::support::certificates::{Pair, unbase64};

/// What the user runs Helm with.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Tool {
    Plain,
    PostRenderer,
    /// `caulk upgrade` and `caulk rollback`.
    Wrapper,
}

#[derive(Clone, Copy)]
pub struct Deploy {
    pub tool: Tool,
    pub step: usize,
    pub has_failing_hook: bool,
    pub is_atomic: bool,
}

/// Helm and an API server, real or modelled.
pub trait Cluster {
    /// Installs or upgrades. False if Helm refused or could not apply something, or for an
    /// atomic one, could not roll back.
    fn deploy(&mut self, chart: &Chart, how: Deploy) -> bool;
    /// To the revision before the latest.
    fn roll_back(&mut self, tool: Tool) -> bool;
    fn read<T>(&self, kind: &str, name: &str, read: impl FnOnce(&Value) -> T) -> Option<T>;
    fn write_bundles(&mut self, manager: &'static str, target: Target, bundle: &str);
    fn write_secret(&mut self, manager: &'static str, name: &str, pair: &Pair);
    /// What `kubectl rollout restart` does to the pod template.
    fn mark_restart(&mut self, step: usize);
    /// What the Deployment's controller would say.
    fn report_rollout(&mut self, revision: usize, is_finished: bool);
}

#[derive(Clone)]
pub struct Stage<'a, C> {
    pub cluster: C,
    pub chart: Chart,
    /// Whether Helm's last operation went through.
    pub helm_succeeded: bool,
    pub served: Option<Pair>,
    /// Someone has written the bundles since the chart last changed its way.
    pub is_written: bool,
    pub tool: Tool,
    place: &'a Place,
    pub pairs: &'a Pairs,
    step: usize,
    revisions: usize,
    /// The pod template of the running pod, and the latest that the controller has seen.
    running: Value,
    wanted: Value,
    rollouts: usize,
    handed_over: Option<Pair>,
}

impl<'a, C: Cluster> Stage<'a, C> {
    pub fn install(
        cluster: C,
        start: Start,
        tool: Tool,
        place: &'a Place,
        pairs: &'a Pairs,
    ) -> Self {
        let mut stage = Self {
            cluster,
            chart: Chart::new(start.target, start.way),
            helm_succeeded: true,
            served: None,
            is_written: false,
            tool,
            place,
            pairs,
            step: 0,
            revisions: 0,
            running: Value::Null,
            wanted: Value::Null,
            rollouts: 0,
            handed_over: None,
        };
        stage.deploy(
            if start.installs_with_caulk {
                tool
            } else {
                Tool::Plain
            },
            false,
        );
        stage.outsider_acts(false);
        stage.finish_rollout();
        stage
    }

    pub fn play(&mut self, event: Event) {
        self.step += 1;
        match event {
            Event::UpgradeToNewCa | Event::FailedUpgradeToNewCa | Event::AtomicUpgradeToNewCa => {
                self.chart.edition += 1
            }
            Event::UpgradeToWay(way) => {
                self.is_written = false;
                self.chart = Chart {
                    way,
                    edition: self.chart.edition + 1,
                    ..self.chart.clone()
                }
            }
            Event::UpgradeAddingEntry => self.chart.entries.push(self.step),
            Event::UpgradeRenamingEntry => self.chart.entries[0] = self.step,
            _ => {}
        }
        match event {
            Event::FailedUpgrade | Event::FailedUpgradeToNewCa => self.deploy(self.tool, true),
            Event::UpgradeWithoutCaulk => self.deploy(Tool::Plain, false),
            Event::AtomicUpgrade | Event::AtomicUpgradeToNewCa => self.deploy_atomically(),
            Event::Rollback => self.roll_back(self.tool),
            Event::RollbackWithoutCaulk => self.roll_back(Tool::Plain),
            Event::OutsiderActs => self.outsider_acts(false),
            Event::OutsiderRotates => self.outsider_acts(true),
            Event::PodRestarts => _ = self.start_pod(&self.running.clone()),
            Event::RolloutFinishes => self.finish_rollout(),
            Event::RolloutRestart => {
                self.cluster.mark_restart(self.step);
                self.follow_template();
                self.finish_rollout();
            }
            _ => self.deploy(self.tool, false),
        }
    }

    /// Whether every entry's bundle holds the CA of what the pod serves.
    pub fn calls_work(&self) -> bool {
        self.served.as_ref().is_some_and(|pair| {
            self.bundles()
                .iter()
                .all(|bundle| bundle.contains(pair.authority.trim()))
        })
    }

    /// Each entry's bundle as PEM.
    pub fn bundles(&self) -> Vec<String> {
        let target = self.chart.target;
        let bundles = self
            .cluster
            .read(target.kind(), &target.name(self.place), |object| {
                let paths = bundle_paths(object).into_iter();
                paths
                    .map(|path| unbase64(path.read(object).text()))
                    .collect()
            });
        bundles.expect("an object with a bundle")
    }

    /// Whether the calls depend on nothing that differs from `earlier`, but for added CAs.
    pub fn is_as_sound_as(&self, earlier: &Self) -> bool {
        let secrets = |stage: &Self| {
            let names = [CHARTS_SECRET, OUTSIDE_SECRET, ISSUED_SECRET];
            names.map(|name| stage.cluster.read("Secret", name, |it| it["data"].clone()))
        };
        let keeps_all_cas = |old: &String| {
            let mut authorities = old.split("-----").map(str::trim);
            authorities.all(|ca| self.bundles().iter().all(|new| new.contains(ca)))
        };
        self.wanted == earlier.wanted
            && secrets(self) == secrets(earlier)
            && self.entries() == earlier.entries()
            && earlier.bundles().iter().all(keeps_all_cas)
    }

    fn entries(&self) -> Option<Vec<Value>> {
        let target = self.chart.target;
        self.cluster
            .read(target.kind(), &target.name(self.place), |object| {
                object["webhooks"]
                    .items()
                    .iter()
                    .map(|it| it["name"].clone())
                    .collect()
            })
    }

    pub fn has_pending_rollout(&self) -> bool {
        self.running != self.wanted
    }

    pub fn finish_rollout(&mut self) {
        if self.has_pending_rollout() && self.start_pod(&self.wanted.clone()) {
            self.running = self.wanted.clone();
            self.cluster.report_rollout(self.rollouts, true);
        }
    }

    fn deploy(&mut self, tool: Tool, has_failing_hook: bool) {
        self.helm_succeeded = self.cluster.deploy(
            &self.chart,
            Deploy {
                tool,
                step: self.step,
                has_failing_hook,
                is_atomic: false,
            },
        );
        self.after_helm();
    }

    fn deploy_atomically(&mut self) {
        let how = Deploy {
            tool: self.tool,
            step: self.step,
            has_failing_hook: true,
            is_atomic: true,
        };
        self.helm_succeeded = self.cluster.deploy(&self.chart, how);
        self.after_helm();
    }

    fn roll_back(&mut self, tool: Tool) {
        if self.revisions > 1 {
            self.helm_succeeded = self.cluster.roll_back(tool);
            self.after_helm();
        }
    }

    fn after_helm(&mut self) {
        self.revisions += 1;
        self.follow_template();
    }

    fn follow_template(&mut self) {
        let template = self.cluster.read("Deployment", "hook", |deployment| {
            deployment["spec"]["template"].clone()
        });
        if template.as_ref() != Some(&self.wanted) {
            (self.rollouts, self.wanted) = (self.rollouts + 1, template.expect("a Deployment"));
        }
        self.cluster
            .report_rollout(self.rollouts, !self.has_pending_rollout());
    }

    /// False if the pod cannot start, in which case the old one goes on.
    fn start_pod(&mut self, template: &Value) -> bool {
        let (pod, fresh) = (&template["spec"], &self.pairs.written[self.step]);
        let mounted = pod["volumes"][0]["secret"]["secretName"]
            .as_str()
            .and_then(|name| self.secret(name));
        let pair = match pod["containers"][0]["image"]
            .as_str()
            .unwrap_or_default()
            .split_once(':')
        {
            Some((_, edition)) => Some(self.pairs.fixed[edition.parse::<usize>().unwrap()].clone()),
            None if pod["containers"][0]["image"] == "controller" => {
                self.write_bundles("controller", fresh);
                Some(fresh.clone())
            }
            None if pod["containers"][0]["image"] == "rotator" => self.run_rotator(mounted),
            None if pod["containers"][0]["image"] == "managed" => self.handed_over.clone(),
            None => mounted,
        };
        let has_started = pair.is_some();
        self.served = pair.or(self.served.take());
        has_started
    }

    /// A rotator fills its Secret, but does not create it.
    fn run_rotator(&mut self, mounted: Option<Pair>) -> Option<Pair> {
        self.cluster.read("Secret", CHARTS_SECRET, |_| ())?;
        let pair = mounted.unwrap_or_else(|| self.pairs.written[self.step].clone());
        self.cluster.write_secret("rotator", CHARTS_SECRET, &pair);
        self.write_bundles("rotator", &pair);
        Some(pair)
    }

    /// A pod loads a rotated certificate at once, from whoever rotates it.
    fn outsider_acts(&mut self, rotates: bool) {
        let label = self.cluster.read("Service", "hook", |service| {
            service["metadata"]["labels"]["chart"].clone()
        });
        let chart = self
            .chart
            .with_label(label.expect("a Service").as_str().expect("a label"));
        let (manager, secret) = match chart.way {
            Way::CertManager(_) => ("cert-manager-cainjector", Some(ISSUED_SECRET)),
            Way::HiddenJob => ("kube-webhook-certgen", Some(OUTSIDE_SECRET)),
            Way::Rotator if rotates => ("rotator", Some(CHARTS_SECRET)),
            Way::OutsideOperator => ("operator", None),
            Way::OutsideSecret(_) => {
                return self.cluster.write_secret(
                    "secrets-operator",
                    OUTSIDE_SECRET,
                    &self.pairs.fixed[chart.edition],
                );
            }
            _ => return,
        };
        let current = match secret {
            Some(name) => self.secret(name),
            None => self.handed_over.clone(),
        };
        let pair = match current {
            Some(pair) if !rotates => pair,
            _ => self.pairs.written[self.step].clone(),
        };
        match secret {
            Some(name) => self.cluster.write_secret(manager, name, &pair),
            None => self.handed_over = Some(pair.clone()),
        }
        self.write_bundles(manager, &pair);
        if rotates && self.running["spec"] == self.wanted["spec"] {
            self.served = Some(pair);
        }
    }

    fn write_bundles(&mut self, manager: &'static str, pair: &Pair) {
        self.cluster
            .write_bundles(manager, self.chart.target, &pair.bundle());
        self.is_written = true;
    }

    fn secret(&self, name: &str) -> Option<Pair> {
        self.cluster
            .read("Secret", name, Pair::from_secret)
            .filter(|pair| !pair.certificate.is_empty())
    }
}
