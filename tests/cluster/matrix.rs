//! Turns a scenario into one test for each mode.

/// `matrix!(scenario)` covers every mode, and `matrix!(scenario: helm3, helm4)` those named.
macro_rules! matrix {
    ($scenario:ident) => {
        matrix!($scenario: helm3, helm3_force, helm3_then_4, helm4, helm4_force_conflicts);
    };
    ($scenario:ident: $($mode:ident),+) => {
        mod $scenario {
            $(
                #[test]
                #[ignore = "needs Helm and an API server; run scripts/test"]
                fn $mode() {
                    super::$scenario(mode!($mode));
                }
            )+
        }
    };
}

#[rustfmt::skip]
macro_rules! mode {
    (helm3) => { $crate::support::helm::Mode::Helm3 };
    (helm3_force) => { $crate::support::helm::Mode::Helm3Force };
    (helm3_then_4) => { $crate::support::helm::Mode::Helm3Then4 };
    (helm4) => { $crate::support::helm::Mode::Helm4 };
    (helm4_force_conflicts) => { $crate::support::helm::Mode::Helm4ForceConflicts };
}
