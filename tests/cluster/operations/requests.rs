//! What a render asks of the cluster.

use serde_json::json;

use crate::doctor::fixture::account::Account;
use crate::doctor::fixture::cluster;
use crate::doctor::fixture::listener::Silent;
use crate::operations::workstation::on_both_helms;
use crate::support::command::run;

#[test]
#[ignore = "needs etcd, kube-apiserver and Helm; run scripts/test"]
fn helm_template_never_dials() {
    on_both_helms(|station| {
        let listener = Silent::start();
        station.point_kubeconfig_at(listener.port());

        station.assert_corrected(&run(&mut station.through_caulk("template", &[])).succeeds());

        assert_eq!(listener.connections(), 0);
    });
}

#[test]
#[ignore = "needs etcd, kube-apiserver and Helm; run scripts/test"]
fn a_chart_with_nothing_that_matters_costs_one_look_at_the_record() {
    on_both_helms(|station| {
        station.set_template(
            &json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "settings"}}),
        );
        let account = Account::unrestricted(cluster());

        for verb in ["install", "upgrade"] {
            let outcome = run(station
                .through_caulk(verb, &[])
                .env("KUBECONFIG", account.kubeconfig()))
            .succeeds();
            assert!(!outcome.stderr.contains("caulk"), "{}", outcome.stderr);
        }

        assert!(
            !account.requests().is_empty(),
            "Helm itself used the account"
        );
        // The record tells what an upgrade deletes. An install has none.
        let requests = account.requests_beside_helms();
        assert!(
            matches!(&requests[..], [only] if only.uri.contains("owner%3Dhelm")),
            "{requests:#?}"
        );
    });
}

#[test]
#[ignore = "needs etcd, kube-apiserver and Helm; run scripts/test"]
fn a_render_only_reads() {
    on_both_helms(|station| {
        station.install_and_inject();
        let account = Account::unrestricted(cluster());

        for mode in ["--ca=auto", "--ca=live", "--ca=generate"] {
            run(station
                .through_caulk("upgrade", &[mode])
                .env("KUBECONFIG", account.kubeconfig()))
            .succeeds();
        }

        let requests = account.requests_beside_helms();
        assert!(
            requests
                .iter()
                .any(|request| request.resource == "validatingwebhookconfigurations"),
            "{requests:#?}"
        );
        assert!(
            requests.iter().all(|request| request.is_read()),
            "{requests:#?}"
        );
    });
}
