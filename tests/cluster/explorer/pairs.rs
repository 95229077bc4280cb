//! Every certificate that a history can need, made once.

use jiff::Timestamp;
use time::Duration;

use crate::explorer::chart::Place;
use crate::explorer::history::MOST_STEPS;
use crate::support::certificates::{Authority, Pair};

const SECONDS_PER_STEP: i64 = 100;

pub struct Pairs {
    /// For each edition of a chart.
    pub fixed: Vec<Pair>,
    /// What a writer makes at each step.
    pub written: Vec<Pair>,
    /// What `genCA` makes at each step, dated accordingly.
    pub generated: Vec<Pair>,
    pub now: Timestamp,
}

impl Pairs {
    pub fn new(place: &Place) -> Self {
        let host = format!("hook.{}.svc", place.namespace);
        let now = Timestamp::now();
        let (mut fixed, mut written, mut generated) = (Vec::new(), Vec::new(), Vec::new());
        for step in 0..MOST_STEPS {
            fixed.push(Authority::new("fixed").issue(&[&host]));
            written.push(Authority::new("written").issue(&[&host]));
            let made = Duration::seconds(-age(step));
            generated.push(
                Authority::valid("generated", made..made + Duration::days(365)).issue(&[&host]),
            );
        }
        Self {
            fixed,
            written,
            generated,
            now,
        }
    }

    /// The CAs in `pem`, as in `f0+w2`: the first letter of their list, and their place in it.
    pub fn names_in(&self, pem: &str) -> String {
        let mut names = Vec::new();
        for (letter, pairs) in [
            ('f', &self.fixed),
            ('w', &self.written),
            ('g', &self.generated),
        ] {
            for (index, pair) in pairs.iter().enumerate() {
                if pem.contains(pair.authority.trim()) {
                    names.push(format!("{letter}{index}"));
                }
            }
        }
        if names.is_empty() {
            "-".into()
        } else {
            names.join("+")
        }
    }

    /// When Helm starts at a step: just before that step's certificate, and after all earlier ones.
    pub fn start_of(&self, step: usize) -> Timestamp {
        Timestamp::from_second(self.now.as_second() - age(step)).unwrap()
    }
}

fn age(step: usize) -> i64 {
    (MOST_STEPS - step) as i64 * SECONDS_PER_STEP
}
