//! Signals that ask the process to stop.

use std::io;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Arc, LazyLock, OnceLock};
use std::thread;
use std::time::Duration;

use signal_hook::consts;

#[cfg(unix)]
const STOP_SIGNALS: &[i32] = &[consts::SIGINT, consts::SIGTERM, consts::SIGHUP];
#[cfg(not(unix))]
const STOP_SIGNALS: &[i32] = consts::TERM_SIGNALS;

/// A handler can only set a flag, and Windows has no way to wait for one.
const POLL_INTERVAL: Duration = Duration::from_millis(10);

/// The signal that has arrived, or zero.
static RECEIVED: LazyLock<Arc<AtomicUsize>> = LazyLock::new(Arc::default);
static IS_DEFERRED: AtomicBool = AtomicBool::new(false);

/// Lets the process outlive a stop signal, for a caller that must first wait for a child.
pub struct Interruption(());

impl Interruption {
    /// Holds back stop signals until the result is dropped.
    pub fn defer() -> io::Result<Self> {
        IS_DEFERRED.store(true, Ordering::SeqCst);
        catch()?;
        Ok(Self(()))
    }

    /// Whether a stop signal has arrived.
    pub fn has_happened(&self) -> bool {
        RECEIVED.load(Ordering::SeqCst) != 0
    }
}

impl Drop for Interruption {
    fn drop(&mut self) {
        // Whoever deferred the signal has answered it.
        RECEIVED.store(0, Ordering::SeqCst);
        IS_DEFERRED.store(false, Ordering::SeqCst);
    }
}

/// From now on, a stop signal ends the children and removes the private folders before it ends the process.
pub(super) fn catch() -> io::Result<()> {
    static OUTCOME: OnceLock<io::Result<()>> = OnceLock::new();
    match OUTCOME.get_or_init(start_watching) {
        Ok(()) => Ok(()),
        Err(error) => Err(io::Error::other(format!("cannot catch signals: {error}"))),
    }
}

fn start_watching() -> io::Result<()> {
    const STACK_BYTES: usize = 256 << 10;
    thread::Builder::new().stack_size(STACK_BYTES).spawn(|| {
        loop {
            thread::sleep(POLL_INTERVAL);
            stop_if_asked();
        }
    })?;
    for &signal in STOP_SIGNALS {
        if !is_ignored_hangup(signal) {
            signal_hook::flag::register_usize(signal, RECEIVED.clone(), signal as usize)?;
        }
    }
    Ok(())
}

/// Ends the process as the signal would have, if one has arrived.
pub(super) fn stop_if_asked() {
    if IS_DEFERRED.load(Ordering::SeqCst) {
        return;
    }
    let signal = RECEIVED.load(Ordering::SeqCst) as i32;
    if signal != 0 {
        let _no_more_children = super::child::end_all();
        let _no_more_writes = super::private_folder::remove_all();
        let _ = signal_hook::low_level::emulate_default_handler(signal);
        std::process::exit(128 + signal);
    }
}

/// Whether `nohup` has told us to ignore this signal. Known on Linux only.
fn is_ignored_hangup(signal: i32) -> bool {
    const SIGHUP: i32 = 1;
    if signal != SIGHUP {
        return false;
    }
    let status = std::fs::read_to_string("/proc/self/status").unwrap_or_default();
    let Some(mask) = status.lines().find_map(|line| line.strip_prefix("SigIgn:")) else {
        return false;
    };
    // The lowest bit stands for the first signal.
    u64::from_str_radix(mask.trim(), 16).is_ok_and(|mask| mask & 1 == 1)
}
