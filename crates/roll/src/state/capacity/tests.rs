use super::*;

const OWN_MAX: u32 = 10;

fn at(second: i64) -> Timestamp {
    Timestamp::from_second(second).unwrap()
}

/// A baseline of 4, raised to 6 at second 0.
fn surged() -> Capacity {
    let mut capacity = Capacity { baseline: 4, expected: 4, ..Capacity::default() };
    capacity.intend(6, at(0));
    capacity.confirm(at(0));
    capacity
}

fn group(desired: u32) -> Group {
    Group { desired, ..Group::default() }
}

/// Returns the baseline and the expected capacity after the readings.
fn read(capacity: &mut Capacity, desired: u32, seconds: &[i64]) -> (u32, u32) {
    for second in seconds {
        capacity.absorb(&group(desired), OWN_MAX, false, at(*second));
    }
    (capacity.baseline, capacity.expected)
}

#[test]
fn growth_by_others_raises_the_baseline_once_it_has_lasted() {
    let mut capacity = surged();
    assert_eq!(read(&mut capacity, 8, &[100, 114]), (4, 6));

    assert_eq!(read(&mut capacity, 8, &[115]), (6, 8));

    assert_eq!(read(&mut capacity, 8, &[200, 300]), (6, 8));
}

#[test]
fn the_baseline_never_grows_past_the_owners_max_size() {
    assert_eq!(read(&mut surged(), 20, &[100, 115]), (OWN_MAX, 20));
}

#[test]
fn a_stale_write_that_takes_the_surge_leaves_the_baseline() {
    assert_eq!(read(&mut surged(), 5, &[100, 115]), (4, 5));
    assert_eq!(read(&mut surged(), 4, &[100, 115]), (4, 4));
}

#[test]
fn a_shrink_below_the_baseline_lowers_it() {
    assert_eq!(read(&mut surged(), 3, &[100, 115]), (3, 3));
}

#[test]
fn a_raised_min_size_raises_the_baseline() {
    let mut capacity = surged();
    capacity.absorb(&Group { min: 5, ..group(6) }, OWN_MAX, false, at(100));
    assert_eq!((capacity.baseline, capacity.expected), (5, 6));
}

#[test]
fn differences_that_do_not_last_do_not_add_up() {
    let mut capacity = surged();
    read(&mut capacity, 8, &[100, 110]);
    read(&mut capacity, 6, &[111]);
    assert_eq!(read(&mut capacity, 8, &[112, 126]), (4, 6));
}

#[test]
fn lagging_readings_after_our_decrement_are_no_growth() {
    let mut capacity = surged();
    capacity.intend(5, at(100));
    capacity.confirm(at(100));
    read(&mut capacity, 6, &[101, 110]);
    assert_eq!(read(&mut capacity, 5, &[111, 200]), (4, 5));
}

#[test]
fn an_unclear_call_is_settled_by_the_first_reading_that_shows_it() {
    let mut capacity = surged();
    capacity.intend(5, at(100));
    assert_eq!((capacity.unsure, capacity.at_most()), (Some(6), 6));

    assert_eq!(read(&mut capacity, 5, &[102]), (4, 5));
    assert_eq!((capacity.unsure, capacity.at_most()), (None, 5));
}

#[test]
fn an_unclear_call_that_never_shows_had_no_effect() {
    for intended in [5, 8] {
        let mut capacity = surged();
        capacity.intend(intended, at(100));
        read(&mut capacity, 6, &[101, 129]);
        assert_eq!(capacity.unsure, Some(6));

        assert_eq!(read(&mut capacity, 6, &[130, 200]), (4, 6));
        assert_eq!(capacity.unsure, None);
    }
}

#[test]
fn an_unclear_termination_is_not_settled_by_the_count_alone() {
    let mut capacity = surged();
    capacity.intend(5, at(100));
    capacity.absorb(&group(5), OWN_MAX, true, at(102));
    assert_eq!(capacity.unsure, Some(6));
}

#[test]
fn growth_during_an_unclear_call_counts_only_beyond_what_we_asked_for() {
    let mut capacity = surged();
    capacity.intend(7, at(100));
    assert_eq!(read(&mut capacity, 9, &[101, 130, 145]), (6, 9));
}

#[test]
fn a_refused_call_is_forgotten() {
    let mut capacity = surged();
    capacity.intend(8, at(100));
    capacity.retract();
    assert_eq!((capacity.expected, capacity.unsure), (6, None));
}

#[test]
fn a_max_size_that_we_did_not_write_is_the_owners() {
    let lifted_max = Some(LiftedMax { original: 4, written: [5, 6].into() });
    let settings = Settings { lifted_max, ..Settings::default() };
    let own = [4, 5, 6, 9].map(|max| settings.own_max(&Group { max, ..Group::default() }));
    assert_eq!(own, [4, 4, 4, 9]);
}
