//! Records, on whose versions the lock rests.

use roll::state::RECORD;
use roll::{Error, Record};

use super::scene::{Case, Scene};

pub const CASES: &[Case] = &[
    ("record-twice", only_the_first_of_two_creations_wins),
    ("record-stale", a_write_over_an_older_version_conflicts),
    ("record-deleted", a_write_does_not_bring_a_deleted_record_back),
    ("record-large", more_than_a_mebibyte_is_refused),
];

fn read(scene: &Scene<'_>) -> Option<Record> {
    scene.call(scene.api.read_record(RECORD))
}

fn write(scene: &Scene<'_>, text: &str, over: Option<&Record>) -> roll::Result<Record> {
    let replaces = over.map(|record| record.version.as_str());
    let version = scene.attempt(scene.api.write_record(RECORD, text, replaces))?;
    Ok(Record { text: text.to_owned(), version })
}

fn first_record(scene: &Scene<'_>) -> Record {
    scene.setup.delete_record(RECORD);
    assert_eq!(read(scene), None);
    write(scene, "first", None).unwrap()
}

#[track_caller]
fn assert_conflict(answer: roll::Result<Record>) {
    assert!(matches!(answer, Err(Error::Conflict(_))), "expected a conflict, and got {answer:?}");
}

fn only_the_first_of_two_creations_wins(scene: &Scene<'_>) {
    let first = first_record(scene);

    assert_conflict(write(scene, "second", None));
    assert_eq!(read(scene), Some(first));
}

fn a_write_over_an_older_version_conflicts(scene: &Scene<'_>) {
    let first = first_record(scene);
    let same = write(scene, "first", Some(&first)).unwrap();
    assert_eq!(same, first, "the same text keeps its version, and so claims nothing");
    let second = write(scene, "second", Some(&first)).unwrap();
    assert_ne!(second.version, first.version);

    assert_conflict(write(scene, "late", Some(&first)));
    assert_conflict(write(scene, "second", Some(&first)));
    assert_eq!(read(scene), Some(second));
}

fn a_write_does_not_bring_a_deleted_record_back(scene: &Scene<'_>) {
    let first = first_record(scene);
    scene.setup.delete_record(RECORD);

    assert_conflict(write(scene, "late", Some(&first)));
    assert_eq!(read(scene), None);

    let anew = write(scene, "first", None).unwrap();
    assert_conflict(write(scene, "late", Some(&first)));
    assert_eq!(read(scene), Some(anew));
}

fn more_than_a_mebibyte_is_refused(scene: &Scene<'_>) {
    const MOST_BYTES: usize = 1 << 20;
    let first = first_record(scene);
    let large = write(scene, &"x".repeat(MOST_BYTES - 100), Some(&first)).unwrap();

    let error = write(scene, &"x".repeat(MOST_BYTES + 1), Some(&large)).err();
    assert!(matches!(error, Some(Error::Refused { .. })), "expected a refusal, and got {error:?}");
    assert_eq!(read(scene).map(|record| record.version), Some(large.version));
}
