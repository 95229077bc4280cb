//! Each decision of a live render, on plain data: no Helm, no server and no process.

mod ownership;
mod release;

mod accounts;
mod annotation;
mod contested;
mod kept_fields;
mod messages;
mod old_cas;
mod outputs;
mod regenerated;
mod restarts;
mod trust;
