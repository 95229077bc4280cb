//! An edit is either refused, or changes its target and nothing else in the stream.
#![no_main]

use caulk::manifest::{Action, Edit, FieldPath, Manifest, Schemas};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let Ok(before) = Manifest::parse("input", bytes.to_vec(), Schemas::Parse) else {
        return;
    };
    let Some(object) = before.objects.first() else {
        return;
    };
    let mut paths = Vec::new();
    FieldPath::for_each_scalar(&object.value, &mut |path, _| paths.push(path.clone()));
    paths.retain(|path| path.steps().len() > 1 && path.last_key().is_some());

    let choice = bytes.iter().map(|&byte| usize::from(byte)).sum::<usize>();
    let Some(path) = paths.get(choice % paths.len().max(1)).cloned() else {
        return;
    };
    let edit = match choice / 7 % 3 {
        0 => Edit {
            path,
            action: Action::Remove,
        },
        1 => Edit {
            path,
            action: Action::Set("new".into()),
        },
        _ => Edit {
            path: FieldPath::of("metadata.annotations.added"),
            action: Action::Set("".into()),
        },
    };
    let Ok(output) = before.rewrite([(object.origin.as_ref().unwrap(), &edit)], &[]) else {
        return;
    };

    let mut intended: Vec<_> = before
        .objects
        .iter()
        .map(|object| object.value.clone())
        .collect();
    edit.apply_to(&mut intended[0]).unwrap();
    let after = Manifest::parse("output", output.into(), Schemas::Parse).unwrap();
    assert!(
        after
            .objects
            .iter()
            .map(|object| &*object.value)
            .eq(&intended)
    );
    assert_eq!(after.unreadable.len(), before.unreadable.len());
});
