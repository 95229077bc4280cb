//! Checks the backends once Helm has ended, and prints the result.

use std::collections::{BTreeSet, HashSet};
use std::ops::ControlFlow;
use std::process::ExitCode;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};

use super::Words;
use super::verification::{self, Verification, verify};
use crate::cli::console::{self, say};
use crate::cli::{FAILURE, FINDINGS};
use crate::cluster::Cluster;
use crate::platform::Interruption;
use crate::report::{self, Format, Style};
use crate::rules::Severity;

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(120);
const POLL_INTERVAL: Duration = Duration::from_millis(20);

/// How long to wait for the rollout: as long as Helm would.
pub fn timeout(words: &Words) -> Duration {
    words.timeout().unwrap_or(DEFAULT_TIMEOUT)
}

/// Looks at the release's own bundles, and says what is wrong. With a `timeout`, it first waits
/// for a rollout to end. Calls may fail only until a pod or an injector is ready, so this fails no
/// command.
pub fn glance(
    cluster: &Cluster,
    namespace: &str,
    release: &str,
    timeout: Option<Duration>,
    interruption: &Interruption,
) {
    let deadline = Instant::now() + timeout.unwrap_or_default();
    let is_patient = |pause| Instant::now() < deadline && sleep(pause, interruption).is_continue();
    match verification::glance(cluster, namespace, release, is_patient) {
        Ok(seen) => {
            for backend in BTreeSet::from_iter(seen.starting.values()) {
                say(&format!(
                    "note: calls to {backend} fail until it has a ready pod"
                ));
            }
            for backend in seen
                .failing
                .iter()
                .filter(|it| !seen.starting.contains_key(*it))
            {
                say(&format!(
                    "warning: for now, calls would fail to {backend}; `caulk doctor` says why"
                ));
            }
            for backend in &seen.unknown {
                say(&format!("note: could not verify {backend}"));
            }
        }
        Err(error) => tracing::debug!("the release could not be checked: {error:#}"),
    }
}

/// Verifies the release. Exits with 1 if calls would fail, and with 2 if that could not be seen.
/// Standard output stays Helm's.
pub fn run(
    cluster: &Cluster,
    namespace: &str,
    release: &str,
    timeout: Duration,
    interruption: &Interruption,
) -> Result<ExitCode> {
    let mut announced = HashSet::new();
    let verification = verify(cluster, namespace, release, timeout, |so_far, pause| {
        for awaited in &so_far.awaited {
            if announced.insert(awaited.clone()) {
                say(&format!("waiting: {awaited}"));
            }
        }
        sleep(pause, interruption)
    })
    .context("Helm succeeded, but the release could not be verified")?;
    show(&verification);
    Ok(if !verification.failing.is_empty() {
        say("error: Helm succeeded, but calls would fail; the release was left as it is");
        ExitCode::from(FINDINGS)
    } else if !verification.unknown.is_empty() {
        say("error: Helm succeeded, but the release could not be verified");
        ExitCode::from(FAILURE)
    } else {
        ExitCode::SUCCESS
    })
}

/// Breaks at once when a stop signal arrives.
pub fn sleep(pause: Duration, interruption: &Interruption) -> ControlFlow<()> {
    let start = Instant::now();
    while !interruption.has_happened() {
        if start.elapsed() >= pause {
            return ControlFlow::Continue(());
        }
        std::thread::sleep(POLL_INTERVAL);
    }
    say("interrupted");
    ControlFlow::Break(())
}

fn show(verification: &Verification) {
    let report = &verification.report;
    if report.has_unfixed(Severity::Warning) {
        let style = Style {
            color: false,
            width: None,
            least_shown: Severity::Warning,
        };
        console::print_error(&report::format(report, Format::Human, style));
    } else {
        for notice in &report.notices {
            say(&format!("note: {notice}"));
        }
    }
    let groups = [
        ("verified", &verification.working),
        (
            "not verified, as it is outside the cluster:",
            &verification.skipped,
        ),
        ("could not verify", &verification.unknown),
        ("calls would fail to", &verification.failing),
    ];
    for (heading, backends) in groups {
        for backend in backends {
            say(&format!("{heading} {backend}"));
        }
    }
    if groups.iter().all(|(_, backends)| backends.is_empty()) {
        say("found no webhook, conversion webhook or APIService of the release to verify");
    }
}
