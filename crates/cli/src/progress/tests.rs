use jiff::SignedDuration;
use roll::model::GroupName;
use roll::report::{GroupProgress, Phase, Stage, Wait};

use super::*;
use crate::connection::Access;

pub fn now() -> Timestamp {
    "2026-03-02T09:00:00Z".parse().unwrap()
}

pub fn prod() -> Destination {
    Destination::cluster("prod", &Access::default())
}

/// A third of the way through, with up to ten nodes to a group and a wait for every third node.
pub fn progress(nodes: u32) -> Progress {
    let group = |number: u32| GroupProgress {
        name: GroupName::new(format!("web-{number}")),
        stage: if number < 4 { Stage::Done } else { Stage::Rolling },
        outdated: nodes.min(10),
        replaced: if number < 4 { nodes.min(10) } else { nodes.min(10) / 3 },
        booting: u32::from(number >= 4),
        draining: u32::from(number >= 4),
    };
    let wait = |number: u32| Wait {
        subject: format!("ip-10-0-3-{number}.eu-west-1.compute.internal"),
        reason: "pod shop/cart-7d9f-x2k4p may not leave: budget shop/cart needs 2 ready pods and \
                 has 2"
            .to_owned(),
        until: now() + SignedDuration::from_secs(i64::from(890 - number)),
    };
    let groups = nodes.div_ceil(10);
    Progress {
        roll_id: "cli-1".to_owned(),
        phase: Phase::Rolling,
        finishing: false,
        started_at: now() - SignedDuration::from_secs(250),
        heartbeat: now(),
        ending: None,
        groups: (0..groups).map(|number| group(if groups == 1 { 4 } else { number })).collect(),
        waits: (0..nodes / 3).map(wait).collect(),
    }
}

fn screen(progress: &Progress, columns: usize, rows: usize) -> Vec<String> {
    frame::lines("prod", progress, now(), Size { columns, rows }, &prod())
}

#[test]
fn three_nodes_at_80_columns() {
    insta::assert_snapshot!(screen(&progress(3), 80, 24).join("\n"), @r"
    prod is rolling: 1 of 3 nodes replaced after 4m10s

    web-4  [####---------]  1/3  rolling, 1 booting, 1 draining

    WAITING        LEFT  WHY
    ip-10-0-3-0  14m50s  pod shop/cart-7d9f-x2k4p may not leave: budget shop/cart
                         needs 2 ready pods and has 2
    ");
}

#[test]
fn three_nodes_at_200_columns() {
    insta::assert_snapshot!(screen(&progress(3), 200, 50).join("\n"), @r"
    prod is rolling: 1 of 3 nodes replaced after 4m10s

    web-4  [##########--------------------]  1/3  rolling, 1 booting, 1 draining

    WAITING        LEFT  WHY
    ip-10-0-3-0  14m50s  pod shop/cart-7d9f-x2k4p may not leave: budget shop/cart needs 2 ready pods and has 2
    ");
}

#[test]
fn three_hundred_nodes_at_80_columns_show_busy_groups_and_the_nearest_deadlines() {
    insta::assert_snapshot!(screen(&progress(300), 80, 16).join("\n"), @r"
    prod is rolling: 118 of 300 nodes replaced after 4m10s

    web-4   [###----------]   3/10  rolling, 1 booting, 1 draining
    web-5   [###----------]   3/10  rolling, 1 booting, 1 draining
    web-6   [###----------]   3/10  rolling, 1 booting, 1 draining
    web-7   [###----------]   3/10  rolling, 1 booting, 1 draining
    web-8   [###----------]   3/10  rolling, 1 booting, 1 draining
    web-9   [###----------]   3/10  rolling, 1 booting, 1 draining
    and 24 more groups: noderoll status --cluster prod

    WAITING         LEFT  WHY
    ip-10-0-3-99  13m11s  pod shop/cart-7d9f-x2k4p may not leave: budget shop/cart
                          needs 2 ready pods and has 2
                          (and 99 more like it)
    All 100 waits: noderoll status --cluster prod
    ");
}

#[test]
fn three_hundred_nodes_at_200_columns_fill_the_screen_with_whole_reasons() {
    let lines = screen(&progress(300), 200, 70);
    assert_eq!(lines.len(), 69);
    assert_eq!(lines.iter().filter(|line| line.starts_with("web-")).count(), 30);
    assert_eq!(lines.iter().filter(|line| line.ends_with("and has 2")).count(), 33);
    assert_eq!(lines[68], "All 100 waits: noderoll status --cluster prod");
}

#[test]
fn a_crowd_of_waits_hides_none_of_another_kind() {
    let mut progress = progress(300);
    let until = now() + SignedDuration::from_hours(1);
    let reason = "volume pv-1 is still attached".to_owned();
    progress.waits.push(Wait { subject: "odd-one".to_owned(), reason, until });
    let lines = screen(&progress, 80, 24);
    assert!(lines.iter().any(|line| line.ends_with("is still attached")), "{lines:#?}");
}

#[test]
fn a_crowd_of_groups_leaves_room_for_a_wait_that_wraps() {
    let mut progress = progress(300);
    progress.waits.truncate(1);
    let lines = screen(&progress, 80, 24);
    assert!(lines[lines.len() - 1].ends_with("and has 2"), "{lines:#?}");
}

#[test]
fn a_command_in_a_reason_gets_its_flags_and_stays_on_one_line() {
    const WHOLE: &str = "`noderoll resume --cluster prod`";
    let mut paused = progress(3);
    paused.waits[0].reason = "the roll is paused; `noderoll resume` goes on".to_owned();
    for lines in [screen(&paused, 64, 24), changes::lines(None, &paused, &prod())] {
        assert!(lines.iter().any(|line| line.contains(WHOLE)), "{lines:#?}");
    }
}

#[test]
fn a_frame_fits_any_terminal_and_holds_no_control_characters() {
    for nodes in [0, 3, 300] {
        let mut progress = progress(nodes);
        progress.ending = Some("アラーム \x1b[2J fired\n".repeat(30));
        for wait in &mut progress.waits {
            wait.subject.insert_str(0, "日本\x07");
            wait.reason.insert_str(0, "\x1b[1A\r");
        }
        for columns in [0, 1, 5, 20, 80, 200] {
            for rows in [0, 1, 3, 8, 24, 70] {
                let lines = screen(&progress, columns, rows);
                assert!(lines.len() < rows.max(1));
                for line in lines {
                    assert!(console::measure_text_width(&line) < columns.max(1), "{line}");
                    assert!(!line.contains(char::is_control), "{line:?}");
                }
            }
        }
    }
}

#[test]
fn a_redraw_erases_just_the_last_frame_and_leaves_notes_standing() {
    let frame = |text: &str| -> Vec<String> { text.split(' ').map(str::to_owned).collect() };
    let mut screen = Screen::new(false);

    assert_eq!(screen.insert_above("early"), "early\n");
    assert_eq!(screen.replace(frame("a b c")), "a\nb\nc\n");
    assert_eq!(screen.replace(frame("d e")), "\r\x1b[3A\x1b[Jd\ne\n");
    assert_eq!(screen.insert_above("note"), "\r\x1b[2A\x1b[Jnote\nd\ne\n");
    assert_eq!(screen.replace(Vec::new()), "\r\x1b[2A\x1b[J");
    assert_eq!(screen.replace(Vec::new()), "");
}

#[test]
fn a_log_tells_everything_at_first_and_then_only_changes() {
    let before = progress(3);
    let first = changes::lines(None, &before, &prod());
    assert_eq!(
        first[..2],
        ["roll cli-1 is rolling", "web-4: 1 of 3 replaced; rolling, 1 booting, 1 draining"]
    );
    assert!(first[2].ends_with("and has 2 (until 2026-03-02T09:14:50Z)"));

    let mut after = before.clone();
    after.heartbeat += SignedDuration::from_secs(5);
    after.waits[0].until += SignedDuration::from_secs(5);
    assert!(changes::lines(Some(&before), &after, &prod()).is_empty());

    after.phase = Phase::Restoring;
    after.ending = Some("Ctrl-C".to_owned());
    assert_eq!(changes::lines(Some(&before), &after, &prod()), ["roll cli-1 is restoring: Ctrl-C"]);
}
