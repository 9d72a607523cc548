//! The commands, as a user types them.

use std::fs;

use serde_json::json;

use crate::support::*;

/// On `cpu`, where a seed fixes every bit of the result.
const SOLVE_LQ: &str =
    "solve lq --set dim=2 --set horizon=3 --max-steps 50 --paths 1000 --device cpu";

#[test]
fn solve_evaluate_and_act_agree_through_the_default_store() {
    let site = Site::new();
    let solved = site.json(&format!("{SOLVE_LQ} --seed 5"));
    assert_eq!(solved["policy"], "lq:1");
    assert!(["mean", "std_error", "train_seconds"].iter().all(|key| solved[key].is_f64()));

    let evaluated = site.json("evaluate lq --device cpu --paths 1000 --seed 5");
    assert_eq!(evaluated["mean"], solved["mean"]);
    assert_ne!(site.json("evaluate lq --device cpu --paths 1000 --seed 6")["mean"], solved["mean"]);
    let acted = site.json("act lq:1 --step 0 --state 1,1");
    assert!(acted["action"][0].as_f64().unwrap() < 0.0, "the push is not towards zero: {acted}");
    for result in [solved, evaluated, acted] {
        assert!(["algorithm", "engine", "device"].iter().all(|key| result[key].is_string()));
    }
}

#[test]
fn solve_starts_from_a_stored_policy_and_says_so() {
    let site = Site::new();
    site.json(SOLVE_LQ);
    let solved = site.json(&format!("{SOLVE_LQ} --from lq --shift 1"));
    assert!(solved["algorithm"].as_str().unwrap().starts_with("warm-start"), "{solved}");
    let described = site.json("policies lq:2");
    assert_eq!([&described["from"], &described["shift"]], [&json!("lq:1"), &json!(1)]);
    assert_mentions(&site.error("solve hedging --from lq:1"), &["`lq:1`", "states", "wealth"]);
    assert_mentions(&site.error("solve lq --from nothing"), &["nothing"]);
}

#[test]
fn a_server_gives_what_the_service_in_process_does() {
    let (site, remote) = (Site::new(), Site::new());
    let server = Server::start(&remote, "");
    let commands = [
        (SOLVE_LQ, "mean"),
        ("evaluate lq --device cpu --paths 500 --step 1 --state -1,-2.5 --level 0.9", "high"),
        ("act lq --state -1,2 --step 2", "action"),
        ("policies lq", "settings"),
        ("models", "models"),
        ("check lq --set dim=2 --seed 3", "ranges"),
    ];
    for (command, key) in commands {
        let served = site.json(&format!("{command} --server {}", server.address));
        assert!(!served[key].is_null(), "`{command}` gave {served}");
        assert_eq!(site.json(command)[key], served[key], "{command}");
    }
}

#[test]
fn a_library_is_traced_here_and_solved_by_a_server_that_lacks_it() {
    let (site, remote) = (Site::new(), Site::new());
    site.install("faulty", "libmine.so");
    let server = Server::start(&remote, "");
    let options = format!("--set fault=print --max-steps 20 --server {}", server.address);
    assert_eq!(site.json(&format!("solve ./libmine.so {options}"))["policy"], "faulty:1");
    assert_eq!(site.json(&format!("solve libmine.so --name mine {options}"))["policy"], "mine:1");
    assert!(!site.path("costate-store").exists());
}

#[test]
fn every_setting_reaches_the_policy() {
    let site = Site::new();
    site.text(&format!(
        "{SOLVE_LQ} --algorithm hybrid-laterq --widths 8,4 --activation elu --optimizer sgd \
         --rate 0.002 --batch 64 --passes 1 --seed 9 --threads 1 --store elsewhere \
         --step-rule inverse-sqrt --time-budget 1e6 --value-loss absolute --inner-norm 5 \
         --outer-norm 7"
    ));
    let settings = json!({
        "algorithm": "hybrid-laterq", "widths": [8, 4], "activation": "elu", "optimizer": "sgd",
        "rate": 0.002, "batch": 64, "max_steps": 50, "passes": 1, "seed": 9,
        "step_rule": "inverse-sqrt", "time_budget": 1e6, "value_loss": "absolute",
        "inner_norm": 5.0, "outer_norm": 7.0, "risk": "",
    });
    assert_eq!(site.json("policies lq --store elsewhere")["settings"], settings);
}

#[test]
fn a_policy_keeps_the_algorithm_asked_for_apart_from_those_it_came_from() {
    let site = Site::new();
    let solved = site.json(SOLVE_LQ);
    let described = site.json("policies lq");
    assert_eq!(described["settings"]["algorithm"], "auto");
    assert_eq!(solved["algorithm"].as_str().unwrap().split('+').next(), Some("shared"));
    assert_eq!(
        [&solved["baselines"][0]["name"], &solved["baselines"][1]["name"]],
        ["idle", "constant"]
    );
    assert!(solved["baselines"][0]["mean"].as_f64() > solved["mean"].as_f64());
    assert_mentions(&site.text("policies lq"), &["idle gets"]);
    assert_eq!(solved["precision"], "float32");
    for key in ["algorithm", "precision", "stop", "baselines"] {
        assert_eq!(described[key], solved[key]);
    }
    assert_eq!(site.json(&format!("{SOLVE_LQ} --algorithm joint"))["algorithm"], "joint");
}

#[test]
fn training_says_which_budget_stopped_it() {
    let site = Site::new();
    let solve = "solve lq --set dim=2 --set horizon=3 --paths 1000";
    assert_mentions(&site.text(solve), &["does not show that it is optimal"]);
    assert_eq!(site.json(&format!("{solve} --max-steps 2"))["stop"], "step-budget");
    let hurried = site.text(&format!("{solve} --time-budget 1e-9"));
    assert_mentions(&hurried, &["the best so far", "a larger --time-budget", "so this was stored"]);
}

#[test]
fn text_output_is_in_the_models_names() {
    let site = Site::new();
    let solved = site.text("solve hedging --set horizon=2 --max-steps 20 --paths 1000");
    assert_mentions(&solved, &["hedging:1", "cost", "±", "at 95%", "1000 paths"]);
    assert_mentions(&site.text("act hedging --step 0 --state 4.6,100"), &["holding="]);
    assert_mentions(&site.text("policies"), &["hedging:1"]);
    assert_mentions(&site.text("policies hedging"), &["horizon=2", "wealth=4.6 price=100"]);
    assert_mentions(&site.text("models"), &["hjb", "bundled", "dim=10"]);
    assert_mentions(&site.text("models hjb --set dim=3"), &["x[3]", "a[3]"]);
}

#[test]
fn mistakes_are_explained_before_anything_is_trained() {
    let site = Site::new();
    fs::write(site.path("a-file"), "").unwrap();
    let cases = [
        ("solve lq --paths 0", "paths"),
        ("solve lq --set dim", "KEY=VALUE"),
        ("solve lq --set dim=many", "parameter `dim`"),
        ("solve lq --set dimm=2", "no parameter `dimm`"),
        ("solve lq --algorithm guess", "hybrid-laterq"),
        ("solve lq --rate -1", "settings.rate"),
        ("solve lq --time-budget -1", "settings.time_budget"),
        ("solve lq --inner-norm 0", "settings.inner_norm"),
        ("solve lq --value-loss absolute", "only hybrid-laterq"),
        ("solve gas_storage --algorithm joint", "choices"),
        ("check lq --set dimm=2", "no parameter `dimm`"),
        ("solve lq --device abacus", "torch-cpu"),
        ("solve lq --device cuda:99", "cuda"),
        ("solve lq --name a/b", "not a name"),
        ("solve lq --store a-file", "as a store"),
        ("solve lq --plugins nowhere", "plugin folder"),
        ("solve ./libabsent.so", "cannot open the library ./libabsent.so"),
        ("evaluate lq", "no policy `lq`"),
        ("models --set dim=2", "NAME"),
    ];
    for (command, phrase) in cases {
        assert_mentions(&site.error(command), &[phrase]);
    }
    assert_eq!(site.json("policies")["policies"], json!([]));
}

#[test]
fn reading_does_not_create_the_store() {
    let site = Site::new();
    site.text("models");
    site.text("policies");
    site.text("check bakery");
    site.error("evaluate lq");
    site.error("act lq:1 --step 0 --state 1");
    assert!(!site.path("costate-store").exists());
}

#[test]
fn a_taken_port_and_a_stopped_server_are_explained() {
    let site = Site::new();
    let server = Server::start(&site, "");
    let address = server.address.clone();
    let taken = site.error(&format!("serve --listen {address}"));
    assert_mentions(&taken, &["cannot listen on", &address]);
    drop(server);
    let stopped = site.error(&format!("policies --server {address}"));
    assert_mentions(&stopped, &["cannot reach a server at", &address]);
}
