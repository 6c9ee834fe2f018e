use super::*;

/// The second of the last transition, after one report a second.
fn last_transition(healths: &[Health]) -> Option<i64> {
    let mut last = None;
    for (second, health) in (0..).zip(healths) {
        last = Some(Report::after(last, *health, Timestamp::from_second(second).unwrap()));
    }
    last.map(|report| report.transition.as_second())
}

#[test]
fn only_a_change_of_readiness_moves_the_time_of_transition() {
    assert_eq!(last_transition(&[Health::Standby, Health::Ready, Health::Ready]), Some(1));
    assert_eq!(last_transition(&[Health::Ready, Health::Unready, Health::Crashing]), Some(1));
}
