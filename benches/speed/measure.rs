//! Timing and memory.

use std::ops::{Bound, RangeBounds};
use std::process::{Command, Stdio};
use std::time::Instant;

pub type Job<'a> = Box<dyn FnMut() + 'a>;

pub fn running(mut command: Command) -> Job<'static> {
    Box::new(move || run(&mut command))
}

/// Status 1 is a lint with findings.
pub fn run(command: &mut Command) {
    let output = command
        .stdin(Stdio::null())
        .stdout(Stdio::null())
        .output()
        .expect("the program starts");
    let has_findings =
        output.status.code() == Some(1) && command.get_args().any(|word| word == "lint");
    assert!(
        output.status.success() || has_findings,
        "{command:?}: {}",
        String::from_utf8_lossy(&output.stderr)
    );
}

/// The median seconds of each job, after a warm-up. Runs alternate, so that noise hits all alike.
pub fn medians<const N: usize>(rounds: usize, mut jobs: [Job; N]) -> [f64; N] {
    let mut samples = [const { Vec::new() }; N];
    for _ in 0..=rounds {
        for (job, samples) in jobs.iter_mut().zip(&mut samples) {
            let start = Instant::now();
            job();
            samples.push(start.elapsed().as_secs_f64());
        }
    }
    samples.map(|mut samples| {
        samples.remove(0);
        samples.sort_by(f64::total_cmp);
        samples[samples.len() / 2]
    })
}

/// The largest resident set, in bytes.
pub fn peak_memory(command: &Command) -> Option<f64> {
    let mut timed = Command::new("time");
    timed
        .args(["-f", "%M"])
        .arg(command.get_program())
        .args(command.get_args())
        .stdout(Stdio::null());
    let kibibytes: f64 = String::from_utf8(timed.output().ok()?.stderr)
        .ok()?
        .lines()
        .last()?
        .parse()
        .ok()?;
    Some(kibibytes * 1024.0)
}

pub fn verdict(unit: &str, measured: f64, target: impl RangeBounds<f64>) {
    let goal = match (target.start_bound(), target.end_bound()) {
        (Bound::Included(least), _) => format!("at least {least:.1}"),
        (_, Bound::Excluded(most)) => format!("under {most:.1}"),
        _ => unreachable!("every target is a floor or a ceiling"),
    };
    println!(
        "  {measured:.2} {unit} (target: {goal}): {}",
        if target.contains(&measured) {
            "met"
        } else {
            "MISSED"
        }
    );
}
