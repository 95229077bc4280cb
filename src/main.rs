mod cluster;
mod drift;
mod helm;
mod manifest;
mod pki;
mod platform;
mod rules;
mod trust;
fn main() {}
