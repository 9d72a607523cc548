//! A store of format 1, which every later build must read. Neither it nor the figures here may change.

use std::{fs, process::Command};

use costate::solver::Checkpoint;
use serde_json::{Value, json};
use tonic::Code;

use crate::support::*;

fn old_site() -> Site {
    let site = Site::new();
    let fixture = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/format-1");
    let copy = Command::new("cp").arg("-R").arg(fixture).arg(site.path("costate-store")).status();
    assert!(copy.unwrap().success());
    site
}

fn rows(list: &Value, keys: [&str; 2]) -> Value {
    list.as_array().unwrap().iter().map(|item| json!(keys.map(|key| &item[key]))).collect()
}

#[test]
fn it_has_its_versions_labels_history_and_request_ids() {
    let site = old_site();
    assert_eq!(
        rows(&site.json("policies")["policies"], ["policy", "labels"]),
        json!([["careful:1", []], ["gas_storage:1", ["live"]], ["lq:1", ["live"]], ["lq:3", []]])
    );
    assert_eq!(
        rows(&site.json("history lq")["changes"], ["kind", "policy"]),
        json!([
            ["publish", "lq:1"],
            ["publish", "lq:2"],
            ["publish", "lq:3"],
            ["promote", "lq:1"],
            ["promote", "lq:2"],
            ["rollback", "lq:1"],
            ["promote", "lq:3"],
            ["unlabel", "lq:3"],
            ["delete", "lq:2"],
        ])
    );
    let repeat = "solve lq --set dim=2 --set horizon=3 --widths 6 --paths 100 --request-id first";
    assert_eq!(site.json(repeat)["policy"], "lq:1");
}

#[test]
fn its_policies_act_and_evaluate_as_they_did() {
    let site = old_site();
    for (query, action, value) in [
        ("lq:live --step 1 --state 1,-0.5", -0.216_265_598_546, 4.951_592_788_074),
        ("lq:3 --step 0 --state 1,1", -0.776_785_886_838, 8.934_417_998_715),
        ("gas_storage:live --step 2 --state 3.5,4", 0.0, -0.357_797_003_213),
        ("gas_storage:live --step 4 --state 6,4", 1.0, 0.033_409_031_986),
        ("gas_storage:live --step 2 --state 6.5,4", 2.0, 0.150_956_192_978),
        ("careful --step 1 --state 0.5,0.5,3", 0.046_948_695_612, 4.416_561_335_862),
    ] {
        let reply = site.json(&format!("act {query} --value"));
        assert_near(&reply["action"][0], action, 1e-9);
        assert_near(&reply["value"], value, 1e-9);
    }
    let estimate = |policy| site.json(&format!("evaluate {policy} --paths 20000 --device cpu"));
    // Within four standard errors, so that other random numbers would pass too.
    assert_near(&estimate("lq:live")["mean"], 8.947, 0.19);
    assert_near(&estimate("gas_storage")["mean"], -0.1659, 0.004);
    assert_near(&estimate("careful")["risk"]["total"]["value"], 13.375, 0.001);
}

#[test]
fn its_policies_start_new_trainings() {
    let site = old_site();
    for (model, from, next) in [
        ("lq --set dim=2 --set horizon=3", "lq:live", "lq:4"),
        ("gas_storage --set horizon=4", "gas_storage", "gas_storage:2"),
        ("lq --set dim=2 --set horizon=2 --risk cvar:0.2 --name careful", "careful", "careful:2"),
    ] {
        let options = "--max-steps 300 --paths 1000 --device cpu";
        let solved = site.json(&format!("solve {model} --from {from} {options}"));
        assert_eq!(solved["policy"], next);
        assert_mentions(solved["algorithm"].as_str().unwrap(), &["warm-start"]);
    }
}

#[test]
fn its_unfinished_job_is_resumed() {
    let site = old_site();
    let part = fs::read(site.path("costate-store/.jobs/slot@0/unfinished/checkpoint-0")).unwrap();
    Checkpoint::default().restore_part(&part).unwrap();
    let server = Server::start(&site, "");
    let on_server = |command| site.json(&format!("{command} --server {}", server.address));
    assert_eq!(on_server("jobs watch unfinished")["policy"], "resumed:1");
    assert_eq!(
        rows(&on_server("jobs")["jobs"], ["state", "runs"]),
        json!([["cancelled", 1], ["succeeded", 2]])
    );
    // It was given the model and the settings of `lq:1`.
    assert_near(&on_server("evaluate resumed --paths 20000 --device cpu")["mean"], 8.947, 0.19);
}

#[tokio::test]
async fn a_newer_policy_is_refused_by_name_while_others_serve() {
    let site = old_site();
    let file = site.path("costate-store/gas_storage/1.policy");
    let mut bytes = fs::read(&file).unwrap();
    bytes[8..12].copy_from_slice(&2_u32.to_le_bytes());
    fs::write(file, bytes).unwrap();
    let server = Server::start(&site, "--queue 0");
    let mut client = server.client().await;
    let refusal = act(&mut client, "gas_storage:live", 0, &[4.0; 2]).await.unwrap_err();
    assert_eq!(refusal.code(), Code::DataLoss);
    assert_mentions(refusal.message(), &["`gas_storage:1`", "format 2"]);
    assert_eq!(act(&mut client, "lq:live", 0, &[1.0; 2]).await.unwrap().policy, "lq:1");
}
