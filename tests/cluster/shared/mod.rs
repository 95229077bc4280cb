//! Tests on third-party data, which lives in `../shared` beside the checkout and is no part of it.
//!
//! Every test is in `shared_data`, so that `scripts/test` can skip them by name when the folder is absent.

mod shared_data;
