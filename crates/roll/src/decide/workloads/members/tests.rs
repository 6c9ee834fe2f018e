use super::*;

/// One letter a member: `r` is ready, `u` is not, `-` is missing, and `X` is the ready one to go.
fn verdict(members: &str, is_ordered: bool, is_updating: bool) -> &'static str {
    let member = |(index, state): (usize, char)| {
        let mut pod = Pod { ready: state != 'u', ..Pod::default() };
        pod.id.name = format!("db-{}", index + 5);
        pod
    };
    let pods: Vec<_> =
        members.char_indices().filter(|(_, state)| *state != '-').map(member).collect();
    let replicas = Some(members.len() as u32);
    let set =
        Workload { replicas, is_ordered, is_updating, first_ordinal: 5, ..Workload::default() };
    let going = member((members.find('X').unwrap(), 'X'));
    match block(&going, &set, &sick(&set, pods.iter(), |pod| pod.ready)) {
        None => "goes",
        Some(Block::NeededForMajority { .. }) => "majority",
        Some(Block::BehindSickMember(_)) => "order",
        Some(_) => "updating",
    }
}

#[test]
fn a_short_set_keeps_its_majority_and_what_it_would_not_make_again() {
    for (members, is_ordered, expected) in [
        ("X", true, "goes"),
        ("rX", true, "goes"),
        ("rXr", true, "goes"),
        ("Xu", true, "majority"),
        ("rX-", false, "majority"),
        ("rrXu", false, "majority"),
        ("urXrr", false, "goes"),
        ("urXrr", true, "order"),
        ("-rXrr", true, "order"),
        ("rrXru", true, "goes"),
    ] {
        assert_eq!(verdict(members, is_ordered, false), expected, "{members}");
    }
}

#[test]
fn a_set_in_its_own_update_is_about_to_lose_another_member() {
    assert_eq!(verdict("rXr", false, true), "updating");
    assert_eq!(verdict("rXrru", false, true), "updating");
}
