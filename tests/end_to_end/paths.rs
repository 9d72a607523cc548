//! `costate simulate`, and stress tests that name their model.

use crate::support::*;

fn with_inventory_policy() -> Site {
    let site = Site::new();
    site.text("solve lost_sales --set horizon=4 --set penalty=9 --max-steps 1 --paths 100");
    site
}

#[test]
fn paths_and_bands_are_csv() {
    let site = with_inventory_policy();
    let paths = site.text("simulate lost_sales --rule base-stock --paths 2 --show x,order");
    // The level is 18, and an order is at most 15.
    let lines: Vec<&str> = paths.lines().collect();
    assert_eq!(lines[..4], ["path,step,x[0],x[1],order", "0,0,0,0,15", "0,1,0,15,3", "0,2,15,3,0"]);
    assert!(lines.len() == 11 && lines[10].starts_with("1,4,") && lines[10].ends_with(','));

    let bands = site.text("simulate lost_sales --action 0 --bands --show lost --quantiles 0.1,0.5");
    assert!(bands.starts_with("quantity,kind,step,live,mean,p10,p50\nlost,output,0,10000,"));
    assert!(bands.lines().skip(1).all(|line| line.ends_with(",2,5")) && bands.lines().count() == 5);

    assert_mentions(&site.error("simulate lost_sales --action 2.5"), &["must be a whole number"]);
    assert_mentions(&site.error("simulate lost_sales --rule ss"), &["which has: base-stock"]);
    assert_mentions(&site.error("simulate lost_sales --show y"), &["`y` is none of x, order"]);
    assert_mentions(&site.error("simulate lost_sales --paths 4000000000"), &["paths: must be"]);
}

#[test]
fn a_stress_test_keeps_the_parameters_that_it_does_not_name() {
    let site = with_inventory_policy();
    let total = |options: &str| {
        let bands = site.json(&format!("simulate lost_sales --action 0 --bands {options}"));
        bands["quantities"].as_array().unwrap().last().unwrap()["mean"][4].clone()
    };
    assert_near(&total("--set demand_mean=8"), 4.0 * 9.0 * 8.0, 2.0);
    assert_near(&total("--model lost_sales --set horizon=4"), 4.0 * 4.0 * 5.0, 1.0);
    let error = site.error("evaluate lost_sales --set lead_time=3");
    assert_mentions(&error, &["the states (x[..3]), where the policy's model has (x[..2])"]);
}

#[test]
fn a_stress_test_needs_the_model_that_the_policy_was_trained_on() {
    let site = Site::with_plugins(&["lq"]);
    site.text("solve plugins/liblq.so --set dim=1 --set horizon=2 --max-steps 1 --paths 100");
    let start = site.text("simulate lq --plugins plugins --set start=3 --show x --paths 1");
    assert!(start.starts_with("path,step,x\n0,0,3\n"), "{start}");

    site.install("pump", "plugins/liblq.so");
    let error = site.error("simulate lq --plugins plugins --set start=3");
    assert_mentions(&error, &["does not have the model `lq` as this policy was trained on it"]);
}

#[test]
fn a_report_compares_with_the_first_rule_unless_that_is_in_the_way() {
    let site = Site::new();
    site.text("solve bakery --max-steps 20 --paths 100");
    for (option, compares) in [("", true), ("--alone", false), ("--tolerance 5", false)] {
        let report = site.json(&format!("report bakery --output page.html --paths 1000 {option}"));
        assert_eq!(report["comparison"].is_object(), compares, "{option}");
    }
}
