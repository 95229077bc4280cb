//! Child processes that end with caulk, and that cannot run for ever.

use std::io::{self, ErrorKind, Write};
use std::process::{Command, Stdio};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use process_control::{ChildExt, Control, Output};

use super::{process, signals};

/// The longest that one run of Helm or kustomize may take, when it needs no network.
pub const OFFLINE_LIMIT: Duration = Duration::from_secs(60);
/// More than any parser here takes, so that the parser names the limit.
const MOST_OUTPUT_BYTES: usize = 257 << 20;

static RUNNING: Mutex<Vec<u32>> = Mutex::new(Vec::new());

/// The output of `command`, given `input`. Past `limit` it is ended, with `ErrorKind::TimedOut`.
pub fn output_of(
    command: &mut Command,
    input: &[u8],
    limit: Option<Duration>,
) -> io::Result<Output> {
    signals::catch()?;
    command.stdout(Stdio::piped()).stderr(Stdio::piped());
    let mut running = lock_running();
    let mut child = command.spawn()?;
    let pid = child.id();
    running.push(pid);
    drop(running);

    if let Some(mut stdin) = child.stdin.take() {
        // A child that stops reading has failed, and says why itself.
        let _ = stdin.write_all(input);
    }
    let size = AtomicUsize::new(0);
    let is_kept =
        move |bytes: &[u8]| Ok(size.fetch_add(bytes.len(), Ordering::Relaxed) < MOST_OUTPUT_BYTES);
    let mut waiting = child
        .controlled_with_output()
        .stdout_filter(is_kept)
        .terminate_for_timeout();
    if let Some(limit) = limit {
        waiting = waiting.time_limit(limit);
    }
    let output = waiting.wait();
    lock_running().retain(|&it| it != pid);
    output?.ok_or_else(|| {
        let seconds = limit.unwrap_or_default().as_secs();
        io::Error::new(
            ErrorKind::TimedOut,
            format!("did not finish within the limit of {seconds} s"),
        )
    })
}

/// Ends every child. No other starts while the result is held.
pub(super) fn end_all() -> impl Sized {
    let running = lock_running();
    running.iter().copied().for_each(process::kill);
    running
}

fn lock_running() -> MutexGuard<'static, Vec<u32>> {
    RUNNING.lock().unwrap_or_else(PoisonError::into_inner)
}
