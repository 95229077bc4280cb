//! What caulk makes of a set of objects.

mod apply_conflict;
mod broken_issuance;
mod catalogue;
mod clock;
mod consequences;
mod deleted_in_use;
mod dropped_field;
mod failing_calls;
mod faults;
mod immutable_field;
mod install_order;
mod leftover;
mod missing_reference;
mod orphaned_field;
mod overwritten_field;
mod refused_upgrade;
mod regenerated_ca;
mod regenerated_value;
mod restraint;
mod sources;
mod stale_crd;
mod unchecked_template;
mod unchecked_upgrade;
mod unreachable_backend;
mod unused_service_account;
mod webhook_deadlock;
