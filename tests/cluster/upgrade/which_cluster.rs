//! Helm does not tell a post-renderer which cluster it is upgrading.

use std::io::ErrorKind;
use std::net::{Ipv4Addr, TcpListener};

use serde_json::json;

use crate::support::cluster::{Cluster, User};
use crate::support::helm::Mode;
use crate::upgrade::webhook::Webhook;

matrix!(kube_context_beats_the_current_context);
fn kube_context_beats_the_current_context(mode: Mode) {
    let mut webhook = Webhook::with_literal_ca(mode);
    webhook.install().succeeds();
    webhook.rotate();

    let decoy = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).unwrap();
    let mut kubeconfig = Cluster::shared().kubeconfig_content(User::Admin);
    let server = format!("https://{}", decoy.local_addr().unwrap());
    let cluster = json!({"name": "decoy", "cluster": {"server": server}});
    let context =
        json!({"name": "decoy", "context": {"cluster": "decoy", "user": User::Admin.name()}});
    kubeconfig["clusters"].as_array_mut().unwrap().push(cluster);
    kubeconfig["contexts"].as_array_mut().unwrap().push(context);
    kubeconfig["current-context"] = "decoy".into();
    webhook.helm.write("kubeconfig", kubeconfig.to_string());
    webhook.helm.kubeconfig = webhook.helm.home().join("kubeconfig");

    webhook
        .upgrade()
        .through_caulk()
        .flags(&["--kube-context", "test"])
        .succeeds();
    webhook.assert_works();
    // The kernel keeps a connection in the backlog even after its client has gone.
    decoy.set_nonblocking(true).unwrap();
    assert!(
        decoy
            .accept()
            .is_err_and(|error| error.kind() == ErrorKind::WouldBlock),
        "the current context was dialled"
    );
}
