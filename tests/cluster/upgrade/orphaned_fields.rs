//! Fields that outlive the setting they belong to, and make the API server reject the object.

use serde_json::json;

use crate::support::helm::Mode;
use crate::upgrade::release::Release;

matrix!(leftover_node_port);
fn leftover_node_port(mode: Mode) {
    // Node ports are cluster-wide, and the modes run side by side.
    let node_port = 30000 + mode as u16;
    let mut release = Release::new(
        mode,
        "workload",
        json!({"service": {"type": "NodePort", "nodePort": node_port}}),
    );
    release.install().succeeds();

    release.set(json!({"service": {"type": "ClusterIP", "nodePort": node_port}}));
    for _ in 0..2 {
        release.upgrade().through_caulk().succeeds();
        let service = release.live("Service");
        assert_eq!(service["spec"]["type"], "ClusterIP");
        assert_eq!(service["spec"]["ports"][0].get("nodePort"), None);
    }
}

// No manifest can make server-side apply remove a default that nobody owns.
matrix!(stateful_set_moved_to_on_delete: helm3, helm3_force, helm3_then_4);
fn stateful_set_moved_to_on_delete(mode: Mode) {
    let mut release = Release::new(mode, "workload", json!({"kind": "StatefulSet"}));
    release.install().succeeds();

    release.set(json!({"spec": {"updateStrategy": {"type": "OnDelete"}}}));
    for _ in 0..2 {
        release.upgrade().through_caulk().succeeds();
        assert_eq!(
            release.live("StatefulSet")["spec"]["updateStrategy"],
            json!({"type": "OnDelete"})
        );
    }
}

// Helm would patch a removed resourceVersion to null, which a custom resource refuses.
matrix!(exported_custom_resource_still_upgrades: helm3, helm3_then_4);
fn exported_custom_resource_still_upgrades(mode: Mode) {
    let release = Release::new(mode, "exported", json!({}));
    release.install().succeeds();
    release.upgrade().through_caulk().succeeds();
    let stored = release.stored("manifest", 2);
    assert!(
        stored.contains("resourceVersion") && !stored.contains("selfLink"),
        "{stored}"
    );
}
