//! What doctor asks of the API server, by the audit log.

use serde_json::json;

use crate::doctor::fixture::account::Account;
use crate::doctor::fixture::diagnosis::Diagnosis;
use crate::doctor::fixture::installation::{DEPLOYMENT, Installation, TLS_SECRET};
use crate::support::api;
use crate::support::certificates::{Authority, base64};
use crate::support::command::run;

fn secrets_read_by(account: &Account) -> Vec<String> {
    let requests = account
        .requests()
        .into_iter()
        .filter(|request| request.resource == "secrets");
    requests
        .map(|request| {
            format!("{} {}", request.verb, request.name)
                .trim_end()
                .to_owned()
        })
        .collect()
}

#[test]
#[ignore = "needs etcd and kube-apiserver; run scripts/test"]
fn without_fix_it_only_reads_and_only_the_mounted_secret() {
    let (web, _) = Installation::drifted();
    web.store(
        "database-password",
        &json!({"password": base64("unrelated")}),
    );
    web.store(
        "ingress-tls",
        &Authority::new("ingress CA")
            .issue(&["caulk.test"])
            .secret_data(),
    );
    let account = Account::unrestricted(web.cluster);

    web.diagnose_as(&account, &[])
        .assert_broken_by(&["ca-mismatch"]);

    let requests = account.requests();
    assert!(
        requests.iter().all(|request| request.is_read()),
        "{requests:#?}"
    );
    assert_eq!(
        requests
            .iter()
            .filter(|request| request.resource == "pods/portforward")
            .count(),
        1
    );
    assert_eq!(secrets_read_by(&account), [format!("get {TLS_SECRET}")]);
}

#[test]
#[ignore = "needs etcd and kube-apiserver; run scripts/test"]
fn it_searches_for_an_unmounted_secret_by_name_and_only_when_something_is_wrong() {
    let (web, authority) = (Installation::new("web"), Authority::new("web CA"));
    let pair = web.issue(&authority);
    web.store("web-webhook-cert", &pair.secret_data());
    web.store(
        "web-database-password",
        &json!({"password": base64("unrelated")}),
    );
    web.deploy(&[], &[]);
    web.serve(&pair);
    web.register(&authority.bundle());
    let account = Account::unrestricted(web.cluster);

    web.diagnose_as(&account, &[]).assert_healthy();
    assert_eq!(secrets_read_by(&account), [""; 0]);

    web.backend.serve(&web.issue(&Authority::new("another CA")));
    web.diagnose_as(&account, &[])
        .assert_broken_by(&["ca-mismatch"]);
    assert_eq!(secrets_read_by(&account), ["list", "get web-webhook-cert"]);
}

#[test]
#[ignore = "needs etcd and kube-apiserver; run scripts/test"]
fn no_report_shows_a_private_key() {
    let web = Installation::new("web");
    let key = web.running(&Authority::new("web CA")).key;
    web.register(&Authority::new("wrong CA").bundle());
    let secrets = [key.lines().nth(2).unwrap().to_owned(), base64(&key)];

    for format in [
        "human",
        "json",
        "sarif",
        "github",
        "gitlab",
        "junit",
        "prometheus",
    ] {
        let report = run(&mut web.doctor(&["--format", format])).stdout;
        assert!(report.contains("ca-mismatch"), "{report}");
        assert!(
            !secrets.iter().any(|secret| report.contains(secret)),
            "{report}"
        );
    }
}

#[test]
#[ignore = "needs etcd and kube-apiserver; run scripts/test"]
fn it_reads_long_lists_page_by_page() {
    const MORE_THAN_A_PAGE: usize = 501;
    let web = Installation::new("web");
    (0..MORE_THAN_A_PAGE)
        .for_each(|index| _ = web.create("ServiceAccount", &format!("account-{index}"), json!({})));
    web.create("ServiceAccount", "on-the-last-page", json!({}));
    web.deploy(&[], &[]);
    let deployment = api::path("Deployment", &web.name, DEPLOYMENT);
    web.api.set(
        "helm",
        &deployment,
        "/spec/template/spec/serviceAccountName",
        "on-the-last-page",
    );
    let account = Account::unrestricted(web.cluster);

    let diagnosis = Diagnosis::of(
        web.caulk()
            .args(["doctor", "-n", &web.name])
            .env("KUBECONFIG", account.kubeconfig()),
    );

    assert_eq!(diagnosis.rules(), [""; 0]);
    let lists: Vec<_> = account
        .requests()
        .into_iter()
        .filter(|request| request.verb == "list")
        .collect();
    assert!(
        lists.iter().all(|list| list.uri.contains("limit=")),
        "{lists:#?}"
    );
    assert_eq!(
        lists
            .iter()
            .filter(|list| list.resource == "serviceaccounts")
            .count(),
        2
    );
}
