//! Gets a message past Helm, which hides a post-renderer's standard error.

use std::fs::OpenOptions;
use std::io::Write;

use crate::cli::console;
use crate::helm::{Caller, HelmProcess};
use crate::platform;

/// Names a file that `helm caulk` shows to the user.
pub const MESSAGES_VARIABLE: &str = "CAULK_MESSAGES";

pub struct Herald<'a> {
    helm: Option<&'a HelmProcess>,
}

impl<'a> Herald<'a> {
    pub fn new(caller: &'a Caller) -> Self {
        Self { helm: caller.helm() }
    }

    pub fn say(&self, text: &str) {
        let Some(helm) = self.helm.filter(|_| !text.is_empty()) else {
            return console::complain(text);
        };
        let wrapper =
            std::env::var_os(MESSAGES_VARIABLE).and_then(|path| OpenOptions::new().append(true).open(path).ok());
        let channel = wrapper.or_else(|| platform::stderr_of(helm.pid)).or_else(platform::controlling_terminal);
        if channel.is_none_or(|mut channel| channel.write_all(text.as_bytes()).is_err()) {
            console::complain(text);
        }
    }

    /// Helm 3 does show the standard error of a post-renderer that fails, and once is enough.
    pub fn fail(&self, text: &str) {
        if self.helm.is_some_and(|helm| helm.is_helm4) { self.say(text) } else { console::complain(text) }
    }
}
