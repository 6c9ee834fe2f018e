use super::busiest;

#[test]
fn the_busiest_window_may_begin_at_any_time() {
    let calls = [0.0, 8.0, 9.0, 11.0, 17.5, 18.0, 40.0].map(|at| (at, "groups"));
    assert_eq!(busiest(&calls[..5]), &calls[1..5]);
    assert_eq!(busiest(&calls).len(), 4);
    assert!(busiest(&[]).is_empty());
}
