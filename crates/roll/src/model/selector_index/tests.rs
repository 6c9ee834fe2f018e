use crate::model::*;

fn requires(key: &str, operator: Operator, values: &[&str]) -> Requirement {
    let values = values.iter().map(|it| it.to_string()).collect();
    Requirement { key: key.to_owned(), operator, values }
}

#[test]
fn each_selector_that_takes_a_pod_is_found_once_and_in_order() {
    let web = || requires("tier", Operator::In, &["web"]);
    let selectors = [
        ("shop", Selector(vec![web(), requires("app", Operator::In, &["pay", "cart", "cart"])])),
        ("shop", Selector(vec![web(), requires("app", Operator::In, &["pay"])])),
        ("shop", Selector::default()),
        ("bank", Selector::default()),
        ("shop", Selector(vec![requires("app", Operator::NotIn, &["pay"])])),
        ("shop", Selector(vec![web(), requires("app", Operator::DoesNotExist, &[])])),
        ("shop", Selector(vec![requires("app", Operator::In, &[])])),
        ("shop", Selector(vec![requires("app", Operator::In, &["cart", "cart"])])),
    ];
    let numbered: Vec<_> =
        selectors.iter().enumerate().map(|(number, it)| (number, it.0, &it.1)).collect();
    let labels = [("app", "cart"), ("tier", "web")].map(|it| (it.0.to_owned(), it.1.to_owned()));
    let mut pod = Pod { labels: Labels::from(labels).into(), ..Pod::default() };
    pod.id.namespace = "shop".to_owned();
    assert_eq!(SelectorIndex::new(&numbered).selecting(&pod), [0, 2, 4, 7]);
}
