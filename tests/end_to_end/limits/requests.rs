//! The limits on the other parts of requests.

use costate::grpc::{
    Client,
    proto::{self, act_stream_response::Outcome},
};
use futures::stream;
use serde_json::json;
use tonic::Status;

use super::{Capped, series};
use crate::support::*;

/// Gives a request something of this size.
type Growth<R> = fn(&mut R, u32);

#[tokio::test]
async fn every_setting_of_a_training_is_limited() {
    fn settings(request: &mut proto::TrainRequest) -> &mut proto::Settings {
        request.settings.get_or_insert_default()
    }
    let growths: [(u32, u32, Growth<proto::TrainRequest>); 6] = [
        (100, 100_000_000, |request, size| request.name = "a".repeat(size as usize)),
        (8, 100_000, |request, size| settings(request).widths = vec![2; size as usize]),
        (1024, u32::MAX, |request, size| settings(request).widths = vec![size]),
        (65_536, u32::MAX, |request, size| settings(request).batch = Some(size)),
        (100, u32::MAX, |request, size| settings(request).passes = Some(size)),
        (4 << 20, 250_000_000, |request, size| {
            request.parameters += &" ".repeat(size as usize - request.parameters.len());
        }),
    ];
    let server = Capped::start().await;
    let training = |grow: Growth<_>, size| {
        let mut request = quick("lq", json!({ "dim": 1, "horizon": 1 }));
        (request.threads, settings(&mut request).max_steps) = (Some(1), Some(1));
        grow(&mut request, size);
        async |client: &mut Client| train(client, request).await
    };
    for (limit, far, grow) in growths {
        server.accepts(training(grow, limit)).await;
        for size in [limit + 1, far] {
            server.refuses(&limit.to_string(), training(grow, size)).await;
        }
    }
    let seconds: Growth<_> = |request, size| settings(request).time_budget = Some(size.into());
    server.accepts(training(seconds, 10_000_000)).await;
    for size in [10_000_001, u32::MAX] {
        server.refuses("at most 1e7", training(seconds, size)).await;
    }
    for size in [1025, u32::MAX] {
        let threads = training(|request, size| request.threads = Some(size), size);
        server.refuses("1 to 1024", threads).await;
    }
    let risk = training(|request, _| settings(request).risk = "cvar:0.9991".into(), 0);
    server.refuses("0.999", risk).await;
}

#[tokio::test]
async fn the_densest_parameters_fit_in_memory() {
    let lists = json!({ "forecasts": vec![[0]; (1 << 20) - 4] });
    let call = async |client: &mut Client| describe_model(client, "battery", lists).await;
    Capped::start().await.refuses("each of 24 prices", call).await;
}

#[tokio::test]
async fn a_message_has_limited_bytes_and_fields() {
    let server = Capped::start().await;
    let describing = |table: proto::Table| {
        async |client: &mut Client| {
            let tables = [("profile".into(), table)].into();
            let request =
                proto::DescribeModelRequest { model: "lq".into(), tables, ..Default::default() };
            client.describe_model(request).await
        }
    };
    for len in [1 << 25, 1 << 26] {
        server.refuses("268435456", describing(series(len))).await;
    }
    let columns = |count| proto::Table { columns: vec!["a".into(); count], ..series(count) };
    server.refuses("no parameter `profile`", describing(columns(249_990))).await;
    for count in [250_001, 5_000_000] {
        server.refuses("fields; the limit is 250000", describing(columns(count))).await;
    }
    let named = (0..1_000_000).map(|name| (name.to_string(), Default::default())).collect();
    let request = proto::ActRequest { policy: "lq".into(), named, ..Default::default() };
    server.refuses("fields; the limit is 250000", async |client| client.act(request).await).await;
}

#[tokio::test]
async fn names_are_limited_wherever_they_are_given() {
    let server = Capped::start().await;
    let promoting = |label: String| {
        async |client: &mut Client| {
            let request =
                proto::PromoteRequest { policy: "lq".into(), label, ..Default::default() };
            client.promote(request).await
        }
    };
    server.accepts(promoting("a".repeat(100))).await;
    for name in [101, 100_000_000].map(|len| "a".repeat(len)) {
        let describing = async |client: &mut Client| describe_model(client, &name, json!({})).await;
        server.refuses("1 to 100 letters", describing).await;
        server.refuses("1 to 100 letters", async |client| act(client, &name, 0, &[]).await).await;
        server.refuses("1 to 100 letters", promoting(name)).await;
    }
}

#[tokio::test]
async fn a_batch_and_an_episode_are_limited() {
    let server = Capped::start().await;
    let acting = |count: u32| {
        async move |client: &mut Client| {
            let states = vec![0.0; 2 * count.min(1 << 21) as usize];
            client
                .act(proto::ActRequest { policy: "lq".into(), count, states, ..Default::default() })
                .await
        }
    };
    server.accepts(acting(1 << 20)).await;
    for count in [(1 << 20) + 1, u32::MAX] {
        server.refuses("at most 1048576", acting(count)).await;
    }

    let mut client = server.client.clone();
    let mut requests = Vec::new();
    for label in (0..257).map(|number| format!("l{number}")) {
        let (policy, states) = (format!("lq:{label}"), vec![0.0; 2]);
        let promotion = proto::PromoteRequest { policy: "lq".into(), label, ..Default::default() };
        client.promote(promotion).await.unwrap();
        let act = Some(proto::ActRequest { policy, states, ..Default::default() });
        requests.push(proto::ActStreamRequest { act, new_episode: false });
    }
    let replies = client.act_stream(stream::iter(requests)).await.unwrap().into_inner();
    let outcomes: Vec<_> = drain(replies).await.unwrap().into_iter().map(|r| r.outcome).collect();
    assert!(matches!(outcomes[255], Some(Outcome::Decision(_))));
    let Some(Outcome::Error(failure)) = &outcomes[256] else { panic!("{:?}", outcomes[256]) };
    assert_mentions(&failure.message, &["256 at most"]);
}

#[tokio::test]
async fn an_evaluation_is_limited() {
    let server = Capped::start().await;
    let evaluating = |request| async |client: &mut Client| evaluate(client, request).await;
    let brief =
        proto::EvaluateRequest { time_budget: Some(0.01), ..evaluation("lq", 4_000_000_000) };
    server.accepts(evaluating(brief)).await;
    for paths in [1, 4_000_000_001, u64::MAX] {
        server.refuses("2 to 4000000000", evaluating(evaluation("lq", paths))).await;
    }
    let quantiles =
        |count| proto::EvaluateRequest { quantiles: vec![0.5; count], ..evaluation("lq", 2) };
    server.accepts(evaluating(quantiles(1000))).await;
    for count in [1001, 30_000_000] {
        server.refuses("at most 1000", evaluating(quantiles(count))).await;
    }
    let replaying = |len| {
        let recorded =
            vec![proto::Recorded { name: "e".into(), values: vec![0.0; len], columns: 2 }];
        let scenario = Some(proto::Scenario { recorded, ..Default::default() });
        proto::EvaluateRequest { scenario, ..evaluation("lq", 2) }
    };
    server.accepts(evaluating(replaying(1 << 24))).await;
    for len in [(1 << 24) + 1, 33_000_000] {
        server.refuses("the limit is 16777216", evaluating(replaying(len))).await;
    }
}

#[tokio::test]
async fn a_simulation_is_limited() {
    let server = Capped::start().await;
    let simulating = |paths: u32, probabilities: usize| {
        async move |client: &mut Client| {
            let request = proto::SimulateRequest {
                policy: "lq".into(),
                paths: Some(paths),
                probabilities: vec![0.5; probabilities],
                device: "cpu".into(),
                ..Default::default()
            };
            drain(client.simulate(request).await?.into_inner()).await
        }
    };
    let most = (1 << 24) / (5 + 1 + 2 + 2 * 2);
    server.accepts(simulating(most, 1)).await;
    for paths in [most + 1, u32::MAX] {
        server.refuses(&format!("1 to {most}"), simulating(paths, 1)).await;
    }
    server.accepts(simulating(5, 101)).await;
    for count in [102, 30_000_000] {
        server.refuses("at most 101", simulating(5, count)).await;
    }
}

#[tokio::test]
async fn a_law_of_demand_rests_on_limited_days() {
    let server = Capped::start().await;
    let estimating = |days| {
        async move |client: &mut Client| {
            let (sales, stock) = (vec![1.0; days], vec![2.0; days]);
            client.estimate_demand(proto::EstimateDemandRequest { sales, stock }).await
        }
    };
    server.accepts(estimating(10_000_000)).await;
    for days in [10_000_001, 16_000_000] {
        server.refuses("1 to 10000000 days", estimating(days)).await;
    }
}

#[tokio::test]
async fn merging_is_limited() {
    let server = Capped::start().await;
    let mut parts = Vec::new();
    for first_path in (0..1025).map(|part| 2 * part) {
        let request = proto::EvaluateRequest {
            first_path,
            with_summary: true,
            threads: Some(1),
            ..evaluation("lq", 2)
        };
        parts.push(evaluate(&mut server.client.clone(), request).await.unwrap());
    }
    server.accepts(merging(parts[1..].to_vec())).await;
    server.refuses("the limit is 1024", merging(parts.clone())).await;
    server.refuses("the limit is 250000", merging(vec![Default::default(); 400_000])).await;

    let with_summary = |summary| merging(vec![proto::Estimate { summary, ..parts[0].clone() }]);
    for len in [(8 << 20) + 1, 250_000_000] {
        server.refuses("the limit is 8388608", with_summary(vec![0; len])).await;
    }
    let forged = |path: &[&str], value: ciborium::Value| {
        let mut summary: ciborium::Value = ciborium::from_reader(&parts[0].summary[..]).unwrap();
        let field = path.iter().fold(&mut summary, |map, name| {
            let mut fields = map.as_map_mut().unwrap().iter_mut();
            &mut fields.find(|(key, _)| key.as_text() == Some(name)).unwrap().1
        });
        *field = value;
        let mut bytes = Vec::new();
        ciborium::into_writer(&summary, &mut bytes).unwrap();
        bytes
    };
    let quantiles = ciborium::Value::serialized(&vec![0.5; 2_000_000]).unwrap();
    server.refuses("damaged", with_summary(forged(&["terms", "quantiles"], quantiles))).await;
    let apart: Vec<_> = (2..65_538_u64).map(|range| 3 * range..3 * range + 1).collect();
    let summary = forged(&["ranges"], ciborium::Value::serialized(&apart).unwrap());
    let both = vec![parts[0].clone(), proto::Estimate { summary, ..parts[0].clone() }];
    server.refuses("the limit is 65536", merging(both)).await;
}

fn merging(parts: Vec<proto::Estimate>) -> impl AsyncFnOnce(&mut Client) -> Result<(), Status> {
    async |client| client.merge_estimates(proto::MergeEstimatesRequest { parts }).await.map(drop)
}
