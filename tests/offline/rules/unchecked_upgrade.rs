//! What could not be seen is never called safe.

use caulk::cluster::Snapshot;
use caulk::context::Context;
use caulk::judge::{Forecast, Verdict};

use crate::fixtures::objects::plain_app;
use crate::fixtures::upgrade::Upgrade;

#[test]
fn an_upgrade_is_unknown_when_the_cluster_shows_nothing() {
    let (seen, unseen) = Upgrade::from(plain_app()).ask(&plain_app(), |context| {
        let cluster = &Snapshot::offline();
        (
            Forecast::of(context),
            Forecast::of(Context { cluster, ..context }),
        )
    });
    assert_eq!(
        [seen.verdict(), unseen.verdict()],
        [Verdict::Safe, Verdict::Unknown]
    );
    let reasons = unseen.reasons();
    assert_eq!(
        reasons[0].message,
        "Helm's record of the release cannot be read"
    );
    assert_eq!(reasons[1].message, "caulk may not read its live version");
}
