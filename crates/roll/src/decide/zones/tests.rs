use super::*;

fn spread(counts: &[u32]) -> Spread {
    counts.iter().enumerate().map(|(index, count)| (zone(index), *count)).collect()
}

fn zone(index: usize) -> Zone {
    Zone::new(format!("zone-{index}"))
}

/// Counts for one to four zones, a size to end at, and a gap.
fn samples() -> impl Iterator<Item = (Vec<u32>, u32, u32)> {
    (0..400).map(|seed| {
        let mut rng = fastrand::Rng::with_seed(seed);
        let counts: Vec<u32> = (0..rng.u32(1..=4)).map(|_| rng.u32(0..=6)).collect();
        (counts, rng.u32(0..=12), rng.u32(1..=3))
    })
}

/// Every way to put `size` instances into so many zones.
fn divisions(size: u32, zones: usize) -> Vec<Vec<u32>> {
    if zones == 1 {
        return vec![vec![size]];
    }
    let mut all = Vec::new();
    for last in 0..=size {
        for mut division in divisions(size - last, zones - 1) {
            division.push(last);
            all.push(division);
        }
    }
    all
}

fn fewest_launches(counts: &[u32], size: u32, gap: u32) -> u32 {
    let is_even = |end: &Vec<u32>| end.iter().all(|one| end.iter().all(|it| *one <= it + gap));
    let lacking = |end: Vec<u32>| -> u32 {
        end.iter().zip(counts).map(|(wanted, held)| wanted.saturating_sub(*held)).sum()
    };
    divisions(size, counts.len()).into_iter().filter(is_even).map(lacking).min().unwrap()
}

#[test]
fn an_uneven_group_may_stay_as_uneven() {
    let allowed = [[2, 2, 2], [2, 1, 2], [4, 0, 1]].map(|counts| allowed_gap(&spread(&counts)));
    assert_eq!(allowed, [1, 1, 4]);
}

#[test]
fn a_group_with_no_zones_needs_nothing() {
    let none = Spread::new();
    assert_eq!((gap(&none), launches_needed(&none, 3, 1), overshoot(&none, 3, 1)), (0, 0, 0));
}

#[test]
fn the_launches_needed_are_the_fewest_of_all_even_endings() {
    for (counts, size, gap) in samples() {
        let expected = fewest_launches(&counts, size, gap);
        let found = launches_needed(&spread(&counts), size, gap);
        assert_eq!(found, expected, "{counts:?} to {size} within {gap}");
    }
}

#[test]
fn the_overshoot_is_how_far_launches_into_the_emptiest_zone_have_to_go() {
    for (counts, size, gap) in samples() {
        let mut grown = counts.clone();
        while fewest_launches(&grown, size, gap) > 0 {
            *grown.iter_mut().min().unwrap() += 1;
        }
        let expected = if grown == counts { 0 } else { grown.iter().sum::<u32>() - size };
        let found = overshoot(&spread(&counts), size, gap);
        assert_eq!(found, expected, "{counts:?} to {size} within {gap}");
    }
}

#[test]
fn no_ties_fall_worse_than_the_worst() {
    for (seed, (all, size, gap)) in samples().enumerate() {
        let mut rng = fastrand::Rng::with_seed(seed as u64);
        let staying: Vec<u32> = all.iter().map(|count| rng.u32(0..=*count)).collect();
        let launches = rng.u32(0..=8);
        let worst = after_worst_ties(&spread(&all), &spread(&staying), launches);

        let (mut grown, mut stay) = (all.clone(), staying.clone());
        for _ in 0..launches {
            let tied = (0..all.len()).filter(|it| Some(&grown[*it]) == grown.iter().min());
            let zone = rng.choice(tied.collect::<Vec<_>>()).unwrap();
            (grown[zone], stay[zone]) = (grown[zone] + 1, stay[zone] + 1);
        }
        assert_eq!(worst.values().sum::<u32>(), stay.iter().sum::<u32>());
        assert!(
            overshoot(&worst, size, gap) >= overshoot(&spread(&stay), size, gap),
            "{staying:?} of {all:?} became {stay:?}, which is worse than {worst:?}"
        );
    }
}

#[test]
fn a_zone_can_spare_an_instance_unless_that_costs_a_launch() {
    for (counts, size, gap) in samples() {
        for (index, _) in counts.iter().enumerate().filter(|(_, count)| **count > 0) {
            let mut fewer = counts.clone();
            fewer[index] -= 1;
            let is_free = fewest_launches(&fewer, size, gap) == fewest_launches(&counts, size, gap);
            let found = can_spare(&spread(&counts), &zone(index), size, gap);
            assert_eq!(found, is_free, "zone {index} of {counts:?} to {size} within {gap}");
        }
    }
}
