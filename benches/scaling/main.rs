//! How CPU time and memory grow when one axis of the input grows tenfold.
//!
//! `cargo bench --bench scaling [-- WORD]` runs the axes whose name holds WORD. Needs GNU time.

mod axes;
#[path = "../../tests/support/certificates.rs"]
#[allow(dead_code, reason = "the tests use the rest")]
mod certificates;

use std::path::Path;
use std::process::{Command, ExitCode, Stdio};
use std::{env, fs};

use tempfile::TempDir;

use axes::{AXES, Axis};

const FACTOR: usize = 10;
const MOST_GROWTH: f64 = 15.0;
/// The smaller run must take this long, or start-up would hide the growth.
const LEAST_SECONDS: f64 = 0.1;
const ROUNDS: usize = 3;
/// Status 1 is a lint with findings.
const REPEAT: &str = r#"for _ in $(seq "$RUNS"); do "$@" || [ $? = 1 ] || exit; done"#;

#[derive(Clone, Copy)]
struct Cost {
    seconds: f64,
    mebibytes: f64,
}

fn main() -> ExitCode {
    let word = env::args().skip(1).find(|word| !word.starts_with('-'));
    let mut is_linear = true;
    for axis in AXES {
        if axis.name.contains(word.as_deref().unwrap_or_default()) {
            for command in axis.commands {
                is_linear &= compare(axis, command);
            }
        }
    }
    if is_linear {
        ExitCode::SUCCESS
    } else {
        ExitCode::FAILURE
    }
}

/// Prints one row, and returns whether it meets the target.
fn compare(axis: &Axis, command: &str) -> bool {
    let mut size = 50;
    while measure(input(axis, size).path(), command, 1).seconds < LEAST_SECONDS {
        size *= 2;
    }
    // The small input is run ten times over, so that both measurements last about as long, and
    // neither gains more from the clock's ticks or from a quiet moment.
    let jobs = [(input(axis, size), FACTOR), (input(axis, size * FACTOR), 1)];
    let [mut small, mut large] = jobs
        .each_ref()
        .map(|(folder, runs)| measure(folder.path(), command, *runs));
    // Noise only ever adds time, so the least of a few rounds is the best estimate.
    for _ in 1..ROUNDS {
        for (cost, (folder, runs)) in [&mut small, &mut large].into_iter().zip(&jobs) {
            let again = measure(folder.path(), command, *runs);
            cost.seconds = cost.seconds.min(again.seconds);
        }
    }
    let time = large.seconds / small.seconds;
    let memory = large.mebibytes / small.mebibytes;
    let is_met = time <= MOST_GROWTH && memory <= MOST_GROWTH;
    println!(
        "{:<24} {size:>6} x{FACTOR}: time x{time:<5.1} ({:.2} s) memory x{memory:<4.1} \
         ({:>4.0} MiB) {:<6} caulk {command}",
        axis.name,
        large.seconds,
        large.mebibytes,
        if is_met { "met" } else { "MISSED" },
    );
    is_met
}

fn input(axis: &Axis, size: usize) -> TempDir {
    let folder = TempDir::new().expect("a temporary folder");
    (axis.write)(folder.path(), size);
    folder
}

/// The mean time of `runs` runs, and their peak memory.
fn measure(folder: &Path, command: &str, runs: usize) -> Cost {
    let output = Command::new("time")
        .args(["--output=cost", "--quiet", "--format=%U %S %M"])
        .args(["sh", "-c", REPEAT, "sh", env!("CARGO_BIN_EXE_caulk")])
        .args(command.split(' '))
        .env("RUNS", runs.to_string())
        .current_dir(folder)
        .stdout(Stdio::null())
        .output()
        .expect("GNU time is installed");
    assert!(
        output.status.success(),
        "caulk {command}: {}",
        String::from_utf8_lossy(&output.stderr)
    );
    let cost = fs::read_to_string(folder.join("cost")).expect("time wrote its file");
    let figures: Vec<f64> = cost.split_whitespace().flat_map(str::parse).collect();
    Cost {
        seconds: (figures[0] + figures[1]) / runs as f64,
        mebibytes: figures[2] / 1024.0,
    }
}
