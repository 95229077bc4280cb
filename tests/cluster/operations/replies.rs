//! A server that is busy, broken or no API server at all.

use std::fs;
use std::path::Path;

use tempfile::TempDir;

use crate::doctor::fixture::cluster;
use crate::support::cluster::User;
use crate::support::command::{Outcome, isolated, run};
use crate::support::stub::{self, Response, Stub, empty_cluster, hang_up, response};
use crate::support::tools;

fn doctor(home: &Path, kubeconfig: &serde_json::Value) -> Outcome {
    fs::write(home.join("config"), kubeconfig.to_string()).unwrap();
    run(isolated(&tools::caulk(), home).args(["doctor", "--kubeconfig=config"]))
}

fn doctor_of(server: &Stub) -> Outcome {
    let home = TempDir::new().unwrap();
    doctor(home.path(), &stub::kubeconfig(&server.url()))
}

#[test]
fn a_passing_fault_is_tried_again() {
    let healthy = Stub::start(|path, _| empty_cluster(path));
    doctor_of(&healthy).succeeds();
    let faults: [fn() -> Response; 4] = [
        || response("429 Too Many Requests\r\nRetry-After: 0", ""),
        || response("500 Internal Server Error\r\nRetry-After: 0", ""),
        || response("503 Service Unavailable", ""),
        hang_up,
    ];
    for fault in faults {
        let server = Stub::start(move |path, earlier| match earlier {
            0..3 => fault(),
            _ => empty_cluster(path),
        });
        doctor_of(&server).succeeds();
        assert_eq!(server.requests(), healthy.requests() + 3);
    }
}

#[test]
fn a_lasting_fault_is_named() {
    for (status, body, cause) in [
        ("500 Oops\r\nRetry-After: 0", "", "answered 500"),
        (
            "400 Bad",
            r#"{"kind":"Status","message":"why"}"#,
            "400: why",
        ),
        ("302 Found\r\nLocation: /login", "", "answered 302"),
        ("404 Not Found", "nothing here", "check the server's URL"),
        ("200 OK", "{}", "check the server's URL"),
        ("200 OK", "<html>", "it is not JSON"),
        (
            "200 OK",
            r#"{"items":[],"metadata":{"continue":"a"}}"#,
            "never ends",
        ),
    ] {
        let server = Stub::start(move |_, _| response(status, body));
        assert_eq!(doctor_of(&server).fails_with(cause).code, Some(2));
    }
}

#[test]
#[ignore = "needs etcd and kube-apiserver; run scripts/test"]
fn a_wrong_path_in_the_servers_url_is_no_empty_cluster() {
    for path in ["/k8s/clusters/typo", "/api", "/apis", "/api/v1"] {
        let mut kubeconfig = cluster().kubeconfig_content(User::Admin);
        kubeconfig["clusters"][0]["cluster"]["server"] = format!("{}{path}", cluster().url).into();
        let outcome = doctor(cluster().scratch().path(), &kubeconfig);
        assert_eq!(outcome.fails_with("check the server's URL").code, Some(2));
    }
}
