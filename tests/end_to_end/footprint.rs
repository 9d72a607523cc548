//! The estimate of a training's memory, against the peak that the kernel counts.

use costate::{
    engine::{Device, Hardware},
    grpc::proto::{self, train_request::Source},
    solver::footprint,
};
use costate_sdk::Request;
use serde_json::json;

use crate::support::*;

#[tokio::test]
#[ignore = "slow: `make test-full` runs it"]
async fn the_estimate_is_above_the_peak_and_near_it() {
    let brief = proto::Settings { max_steps: Some(2), passes: Some(1), ..Default::default() };
    let wide = |algorithm: &str| proto::Settings {
        algorithm: algorithm.into(),
        widths: vec![384, 384],
        ..brief.clone()
    };
    let averse = proto::Settings { risk: "cvar:0.999".into(), ..brief.clone() };
    let request = |model, parameters, settings: &proto::Settings| proto::TrainRequest {
        settings: Some(settings.clone()),
        threads: Some(1),
        ..quick(model, parameters)
    };
    let history = proto::Table { values: vec![5.0; 2_000_000], ..Default::default() };
    let mut misses = Vec::new();
    for request in [
        request("lq", json!({ "dim": 500, "horizon": 2 }), &brief),
        request("hjb", json!({ "dim": 100 }), &brief),
        request("gas_storage", json!({ "horizon": 1000 }), &brief),
        request("max_call", json!({ "assets": 40 }), &brief),
        request("lq", json!({ "dim": 1, "horizon": 16 }), &wide("joint")),
        request("lq", json!({ "dim": 1, "horizon": 16 }), &wide("hybrid-now")),
        request("lq", json!({ "dim": 40, "horizon": 2 }), &averse),
        proto::TrainRequest {
            tables: [("history".into(), history)].into(),
            ..request("lost_sales", json!({ "horizon": 3 }), &brief)
        },
    ] {
        let case = format!("{:?} {}", request.source, request.parameters);
        let (estimate, peak) = (estimate(request.clone()), peak(request).await);
        let figures = format!("{case}: an estimate of {estimate:.0} MB, and a peak of {peak:.0}");
        println!("{figures}");
        misses.extend((!(peak..3.0 * peak).contains(&estimate)).then_some(figures));
    }
    assert!(misses.is_empty(), "{misses:#?}");
}

#[test]
fn usual_sizes_give_megabytes_and_the_largest_terabytes() {
    assert!((10.0..200.0).contains(&estimate(quick("gas_storage", json!({})))));
    let largest = quick("hjb", json!({ "dim": 4096, "horizon": 100_000 }));
    // Each date's value has a quadratic form.
    assert!(estimate(largest) > 100_000.0 * 4096.0 * 4096.0 * 8.0 / 1e6);
}

/// In megabytes, for a bundled model.
fn estimate(request: proto::TrainRequest) -> f64 {
    let Some(Source::Model(model)) = &request.source else { panic!("it names no model") };
    let (_, respond) = costate_models::ALL.iter().find(|(name, _)| name == model).unwrap();
    let parameters = serde_json::from_str(&request.parameters).unwrap();
    let tables = request.tables.into_iter().map(|(name, table)| (name, table.into())).collect();
    let model = respond(&Request { parameters, tables }).unwrap();
    let hardware = Hardware { device: Device::Cpu, threads: 1.try_into().ok() };
    footprint(&model, &request.settings.unwrap().try_into().unwrap(), hardware) as f64 / 1e6
}

/// What a training adds to the peak of a new server, in megabytes.
async fn peak(request: proto::TrainRequest) -> f64 {
    let site = Site::new();
    let server = Server::start(&site, "");
    let before = server.peak_megabytes();
    train(&mut server.client().await, request).await.unwrap();
    server.peak_megabytes() - before
}
