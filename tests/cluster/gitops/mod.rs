//! caulk's entries at work: what Argo CD and Flux would write with them, replayed on a real API
//! server, for each way in which a chart supplies a bundle. Neither tool runs here itself.

#[allow(dead_code, reason = "the explorer uses more of it")]
mod argocd;
mod flux;
mod release;

use crate::explorer::chart::{FalseSign, Stub, WAYS, Way};
use crate::support::helm::Mode;
use release::{Release, Tool, Twist};
use serde_json::Value;

/// Flux applies new releases on the server, and keeps older ones on client-side patches.
const FLUX: [Tool; 2] = [
    Tool::Flux(Mode::Helm4ForceConflicts),
    Tool::Flux(Mode::Helm3),
];

/// No writer acts after the second sync, so nothing can hide what that sync has broken.
fn assert_survives_two_syncs(release: &mut Release) {
    let mut advice = release.advice(&[]);
    release.sync(&advice.spec);
    release.let_writers_act();
    release.assert_works("after the first sync");
    // Flux's patch removes the certificate, for which rights alone are no reason.
    let is_unconfirmed =
        release.way == Way::Controller(Stub::Literal) && release.tool != Tool::Argocd;
    if release.way == Way::OutsideOperator || is_unconfirmed {
        // Nothing in the chart gives this writer away.
        assert!(advice.text.contains("--live"), "{}", advice.text);
        advice = release.advice(&["--live"]);
        release.hand_over(&advice);
    }
    release.sync(&advice.spec);
    release.assert_works("after the second sync");
    release.restart_pod();
    release.assert_works("after a restart");
}

#[test]
#[ignore = "needs Helm, yq and an API server; run scripts/test"]
fn every_way_survives_two_syncs_of_argo_cd() {
    for way in WAYS {
        assert_survives_two_syncs(&mut Release::new(Tool::Argocd, way, &[]));
    }
}

#[test]
#[ignore = "needs Helm, kustomize and an API server; run scripts/test"]
fn every_way_survives_two_upgrades_by_flux() {
    for tool in FLUX {
        for way in WAYS {
            // No entry can keep this pair, so the pods must follow it.
            let twists: &[_] = match way {
                Way::GenCa => &[Twist::Checksum],
                _ => &[],
            };
            assert_survives_two_syncs(&mut Release::new(tool, way, twists));
        }
    }
}

#[test]
#[ignore = "needs Helm, kustomize and an API server; run scripts/test"]
fn without_entries_the_second_sync_breaks_the_webhook() {
    for tool in [Tool::Argocd, FLUX[0], FLUX[1]] {
        for way in [Way::Controller(Stub::Placeholder), Way::GenCa] {
            let mut release = Release::new(tool, way, &[]);
            release.sync(&Value::Null);
            release.let_writers_act();
            release.assert_works("after the first sync");
            release.sync(&Value::Null);
            assert!(release.call().is_err(), "{tool:?} left {way:?} whole");
        }
    }
}

#[test]
#[ignore = "needs Helm, yq and an API server; run scripts/test"]
fn argo_cd_keeps_all_of_a_generated_pair() {
    for twist in [Twist::StringData, Twist::SeparateSecret, Twist::Checksum] {
        let mut release = Release::new(Tool::Argocd, Way::GenCa, &[twist]);
        assert_survives_two_syncs(&mut release);
        assert_eq!(release.rollouts(), 1, "{twist:?}");
    }
}

#[test]
#[ignore = "needs Helm, yq and an API server; run scripts/test"]
fn argo_cd_keeps_none_of_a_pair_whose_secret_is_a_hook() {
    let mut release = Release::new(Tool::Argocd, Way::GenCa, &[Twist::Hook, Twist::Checksum]);
    let advice = release.advice(&[]).text;
    assert!(advice.contains("Ignoring cannot keep"), "{advice}");
    assert_survives_two_syncs(&mut release);
    assert_eq!(release.rollouts(), 2);
}

#[test]
#[ignore = "needs Helm, kustomize, yq and an API server; run scripts/test"]
fn a_chart_can_still_change_its_own_ca() {
    for tool in [Tool::Argocd, FLUX[0]] {
        for way in [Way::OwnPair, Way::OutsideSecret(FalseSign::Annotation)] {
            let mut release = Release::new(tool, way, &[]);
            let advice = release.advice(&[]);
            release.sync(&advice.spec);
            release.let_writers_act();

            release.change_ca();
            release.sync(&advice.spec);
            release.let_writers_act();
            release.restart_pod();

            release.assert_works("with the new CA");
        }
    }
}

#[test]
#[ignore = "needs Helm, kustomize and an API server; run scripts/test"]
fn a_running_release_takes_the_patches_in_the_order_given() {
    for tool in FLUX {
        let mut release = Release::new(tool, Way::Controller(Stub::Literal), &[]);
        release.sync(&Value::Null);
        let advice = release.advice(&["--live"]);

        release.hand_over(&advice);
        release.sync(&advice.spec);

        release.assert_works("with the patches");
    }
}
