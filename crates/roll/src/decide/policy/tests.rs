use super::*;
use crate::decide::tests::*;
use crate::request::Amount::{self, Percent};

fn request(max_surge: Amount, max_unavailable: Amount) -> Request {
    let defaults = GroupSettings { max_surge, max_unavailable, ..GroupSettings::default() };
    Request { defaults, ..Request::new("prod") }
}

#[test]
fn a_share_rounds_up_for_the_surge_and_down_for_the_unavailable() {
    let request = request(Percent(25), Percent(25));
    for (baseline, expected) in [(1, (1, 0)), (4, (1, 1)), (5, (2, 1)), (11, (3, 2))] {
        let limits = Limits::new(&request, &web(), baseline, false);
        assert_eq!((limits.surge, limits.unavailable), expected, "of {baseline}");
    }
}

#[test]
fn no_group_surges_past_the_total() {
    let request = Request { max_total_surge: 7, ..request(Percent(100), Count(0)) };
    assert_eq!(Limits::new(&request, &web(), 40, false).surge, 7);
}

#[test]
fn without_a_surge_one_node_may_always_be_unavailable() {
    let limits = Limits::new(&request(Count(0), Percent(10)), &web(), 3, false);
    assert_eq!((limits.surge, limits.unavailable), (0, 1));
}

#[test]
fn the_canary_is_no_larger_than_what_may_move_at_once() {
    let canary = |surge, unavailable| {
        let mut request = request(Count(surge), Count(unavailable));
        request.defaults.canary = 5;
        Limits::new(&request, &web(), 20, false).canary
    };
    assert_eq!([canary(2, 4), canary(0, 4), canary(9, 0)], [2, 4, 5]);
}

#[test]
fn only_a_group_that_holds_spares_gets_them() {
    let mut request = Request::new("prod");
    request.defaults.spare_nodes = 2;
    assert_eq!([true, false].map(|holds| Limits::new(&request, &web(), 4, holds).spare), [2, 0]);
}

#[test]
fn a_pause_or_a_closed_window_freezes_all_but_restore() {
    table(
        || Scene::new("o"),
        |it| Policy::of(&it.roll, &it.input()).is_frozen(),
        &[
            (|_| {}, false),
            (Scene::pause, true),
            (Scene::close_window, true),
            (
                |it| {
                    it.close_window();
                    it.pause();
                    it.restore();
                },
                false,
            ),
        ],
    );
}

#[test]
fn restore_forces_nothing_and_gives_up_no_old_nodes_data() {
    let base = || {
        Scene::new("o").with(|it| {
            (it.request.defaults.on_blocked, it.request.defaults.delete_local_volumes) =
                (OnBlocked::Force, true)
        })
    };
    let allowed = |scene: &mut Scene| {
        let it = Policy::of(&scene.roll, &scene.input());
        let forces =
            [Purpose::Replace, Purpose::Surplus].map(|purpose| it.may_force(&web(), purpose));
        (
            forces,
            [false, true].map(|is_new| it.may_delete_volumes(&web(), is_new)),
            it.skips_blocked(&web(), Stage::Rolling),
        )
    };
    table(
        base,
        allowed,
        &[
            (|_| {}, ([true, false], [true, true], false)),
            (Scene::restore, ([false, false], [false, true], true)),
            (|it| it.request = Request::new("prod"), ([false, false], [false, false], false)),
            (
                |it| it.request.defaults.on_blocked = OnBlocked::Skip,
                ([false, false], [true, true], true),
            ),
        ],
    );
}
