//! The report formats.

mod inertness;
mod secrecy;
mod structure;

const FORMATS: [&str; 6] = ["human", "json", "sarif", "github", "gitlab", "junit"];
