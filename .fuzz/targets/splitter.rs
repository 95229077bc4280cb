//! Any bytes parse without a panic, come back unchanged, and can be located.
#![no_main]

use caulk::manifest::{FieldPath, Locator, Manifest, Schemas};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let Ok(skipped) = Manifest::parse("input", bytes.to_vec(), Schemas::Skip) else {
        return;
    };
    assert_eq!(skipped.rewrite([], &[]).unwrap(), bytes);

    let mut locator = Locator::new(&skipped);
    for object in &skipped.objects {
        FieldPath::for_each_scalar(&object.value, &mut |path, _| {
            drop(locator.find(object.origin.as_ref().unwrap(), path))
        });
    }
    let Ok(full) = Manifest::parse("input", bytes.to_vec(), Schemas::Parse) else {
        return;
    };
    if full.unreadable.is_empty() {
        assert!(
            skipped
                .objects
                .iter()
                .map(|object| &*object.value)
                .eq(full.objects.iter().map(|object| &*object.value))
        );
    }
});
