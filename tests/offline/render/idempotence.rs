//! Rendering twice equals rendering once, for releases put together at random.

use crate::fixtures::random;

use fastrand::Rng;

use crate::fixtures::objects::{self, Objects, new_pair};
use crate::fixtures::project::Project;

const SEEDS: u64 = 150;

const FLAGS: [&str; 5] = [
    "--ca=auto",
    "--previous=previous.yaml",
    "--ca=remove",
    "--ca=keep",
    "--ca-file=ca.pem",
];

#[test]
fn a_second_pass_changes_nothing() {
    let project = Project::new();
    project
        .write("previous.yaml", objects::plain_app().yaml())
        .write("ca.pem", new_pair().authority);
    let mut repaired = 0;
    for seed in 0..SEEDS {
        let rng = &mut Rng::with_seed(seed);
        let input = random::manifest(rng);
        let flag = random::pick(rng, FLAGS);

        let once = project.render(&input, &[flag]);
        assert_eq!(project.render(&once, &[flag]), once, "seed {seed}, {flag}");
        assert_eq!(
            Objects::parse(&once).0.len(),
            Objects::parse(&input).0.len(),
            "seed {seed}, {flag}"
        );
        repaired += u64::from(once != input);
    }
    assert!(
        repaired > SEEDS / 2,
        "only {repaired} inputs needed a repair, which proves little"
    );
}
