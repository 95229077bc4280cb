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
/// The smaller run must take this long, or start-up and the clock's ticks would hide the growth.
const LEAST_SECONDS: f64 = 0.1;
const ROUNDS: usize = 3;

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
    while measure(input(axis, size).path(), command).seconds < LEAST_SECONDS {
        size *= 2;
    }
    let folders = [input(axis, size), input(axis, size * FACTOR)];
    let [mut small, mut large] = folders
        .each_ref()
        .map(|folder| measure(folder.path(), command));
    // Noise only ever adds time, so the least of a few runs is the best estimate.
    for _ in 1..ROUNDS {
        for (cost, folder) in [&mut small, &mut large].into_iter().zip(&folders) {
            cost.seconds = cost.seconds.min(measure(folder.path(), command).seconds);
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

fn measure(folder: &Path, command: &str) -> Cost {
    let output = Command::new("time")
        .args(["--output=cost", "--quiet", "--format=%U %S %M"])
        .arg(env!("CARGO_BIN_EXE_caulk"))
        .args(command.split(' '))
        .current_dir(folder)
        .stdout(Stdio::null())
        .output()
        .expect("GNU time is installed");
    assert!(
        matches!(output.status.code(), Some(0 | 1)),
        "caulk {command}: {}",
        String::from_utf8_lossy(&output.stderr)
    );
    let cost = fs::read_to_string(folder.join("cost")).expect("time wrote its file");
    let figures: Vec<f64> = cost.split_whitespace().flat_map(str::parse).collect();
    Cost {
        seconds: figures[0] + figures[1],
        mebibytes: figures[2] / 1024.0,
    }
}
