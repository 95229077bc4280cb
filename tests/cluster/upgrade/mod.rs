//! The upgrade matrix: real Helm upgrades real releases through caulk, in each way that Helm can
//! apply them.
//!
//! A scenario is a function of the [`Mode`](support::helm::Mode). Its release is first installed
//! without caulk unless it says otherwise, and a webhook counts as working only when the API server
//! completes a call to it. Run one with `scripts/test --test cluster
//! accounts::removed_account::helm4`.

mod release;
mod running;
mod webhook;

mod accounts;
mod ca_flags;
mod contested_fields;
mod deliberate_changes;
mod disown;
mod doctor_repairs;
mod earlier_caulk;
mod faults;
mod genca;
mod generate;
mod hand_over;
mod kept_fields;
mod orphaned_fields;
mod outside_secrets;
mod prepare;
mod rollback;
mod rollouts;
mod rotate;
mod stops;
mod values;
mod versions;
mod which_cluster;
mod writers;
