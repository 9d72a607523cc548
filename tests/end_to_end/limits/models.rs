//! The limits on a model, whether it is traced in the server or comes as a definition.

use costate::{
    grpc::{
        Client,
        proto::{self, check_model_request::Source},
    },
    policy::{Actor, Decision, Policy},
};
use costate_models::Lq;
use costate_sdk::{
    Definition, Mdp,
    graph::{Entries, MatrixRef, Node, NodeId, Op, Reduce, TableData, TableId, Unary},
    model::{Constraint, Kind, Law, Named, Noise, Requirement},
};
use serde_json::json;

use super::{Capped, series};
use crate::support::*;

#[tokio::test]
async fn no_parameter_makes_a_bundled_model_too_large() {
    let server = Capped::start().await;
    let horizons = ["bakery", "gas_storage", "hedging", "hjb", "lost_sales", "lq", "microgrid"]
        .map(|model| (model, "horizon", 100_000));
    let states =
        [("lq", "dim"), ("hjb", "dim"), ("max_call", "assets"), ("lost_sales", "lead_time")]
            .map(|(model, name)| (model, name, 4096));
    for (model, name, limit) in horizons.into_iter().chain(states) {
        let sized = |size: u64| {
            async move |client: &mut _| describe_model(client, model, json!({ name: size })).await
        };
        server.accepts(sized(limit)).await;
        for size in [limit + 1, 100_000.max(limit + 1)] {
            server.refuses(&limit.to_string(), sized(size)).await;
        }
        // No vector is so long, which is found before the state is complete.
        for size in [1_000_000_000, 1_000_000_000_000, u64::MAX] {
            server.refuses("1 to 100000", sized(size)).await;
        }
    }
}

#[tokio::test]
async fn tables_and_histories_are_limited() {
    let server = Capped::start().await;
    let history = |rows: usize, block: u64| {
        async move |client: &mut Client| {
            let request = proto::DescribeModelRequest {
                model: "lost_sales".into(),
                parameters: json!({ "block": block }).to_string(),
                tables: [("history".into(), series(rows))].into(),
            };
            client.describe_model(request).await
        }
    };
    server.accepts(history(1 << 24, 1)).await;
    for rows in [(1 << 24) + 1, 33_000_000] {
        server.refuses("the limit is 16777216", history(rows, 1)).await;
    }
    server.accepts(history(1000, 256)).await;
    for block in [257, u64::MAX] {
        server.refuses("a block of 1 to 256", history(1000, block)).await;
    }
    for (rows, block) in [(1_000_001, 101), (1 << 24, 256)] {
        server.refuses("the limit is 100000000", history(rows, block)).await;
    }
}

/// Gives a model something of this size.
type Growth = fn(&mut Definition, usize);

/// What grows, its limit, and a size far past that which a message can still hold.
const GROWTHS: &[(&str, usize, usize, Growth)] = &[
    ("horizon", 100_000, usize::MAX, |model, size| model.horizon = size),
    ("noise has", 4096, usize::MAX, |model, size| model.noises.push(noise(model, size - 1))),
    ("draw has", 4096, usize::MAX, |model, size| model.draws.push(noise(model, size))),
    ("outputs have", 4096, 100_000, |model, size| {
        let value = vector(model, size);
        model.outputs.push(Named { name: "wide".into(), value });
    }),
    ("options", 512, 1_000_000, |model, size| {
        model.actions[0].kind = Kind::Choice((0..size).map(|option| option.to_string()).collect());
    }),
    ("categories", 4096, 100_000, |model, size| {
        let law = Law::Categorical { weights: vector(model, size) };
        model.noises.push(Noise { law, ..noise(model, 1) });
    }),
    ("operations", 100_000, 300_000, |model, size| {
        model.graph.nodes.resize(size, node(Op::Unary(Unary::Neg, model.cost), 1));
    }),
    ("elements in all", 2_000_000, 5_000_000_000, |model, size| {
        let mut left = size - model.graph.nodes.iter().map(|node| node.len).sum::<usize>();
        while left > 0 {
            vector(model, left.min(100_000));
            left = left.saturating_sub(100_000);
        }
    }),
    ("a vector has", 100_000, 1_900_000, |model, size| _ = vector(model, size)),
    ("a table has", 1 << 24, 60_000_000, |model, size| _ = table(model, size)),
    ("terms", 100_000_000, 5_000_000_000, |model, size| {
        let (long, rest) = (vector(model, 100_000), size % 100_000);
        let entries = Entries::Table(table(model, 100_000));
        let row = MatrixRef { entries, rows: 1, columns: 100_000, transposed: false };
        model.graph.nodes.extend(vec![node(Op::Product(row, long), 1); size / 100_000]);
        model.graph.nodes.extend(vec![node(Op::Reduce(Reduce::Sum, model.cost), 1); rest]);
    }),
    ("requirements", 4096, 100_000, |model, size| {
        let met = model.terminal_cost;
        model.requirements = vec![Requirement { name: "r".into(), met, of_bounds: false }; size];
    }),
    ("constraints", 4096, 100_000, |model, size| {
        let (breach, penalty) = (model.cost, model.cost);
        model.constraints = vec![Constraint { name: "c".into(), breach, penalty }; size];
    }),
    ("features", 4096, 30_000_000, |model, size| model.features = vec![model.terminal_cost; size]),
    ("rules", 4096, 100_000, |model, size| {
        let rule = |number: usize| Named { name: number.to_string(), value: model.terminal_cost };
        model.rules = (0..size).map(rule).collect();
    }),
    ("source files", 4096, 1_000_000, |model, size| model.graph.files.resize(size, "a".into())),
    ("the name", 1024, 100_000_000, |model, size| model.states[0].name = "x".repeat(size)),
];

#[tokio::test]
async fn every_size_of_a_definition_is_limited() {
    let server = Capped::start().await;
    for &(what, limit, far, grow) in GROWTHS {
        let sized = |size| {
            let mut model = small();
            grow(&mut model, size);
            model.to_bytes()
        };
        assert_eq!(Definition::from_bytes(&sized(limit)).err(), None, "{what}");
        let fault = Definition::from_bytes(&sized(limit + 1)).unwrap_err().to_string();
        assert_mentions(&fault, &[what]);
        for size in [limit + 1, far] {
            server.refuses(&limit.to_string(), checking(sized(size))).await;
        }
    }
}

#[tokio::test]
async fn cbor_that_claims_much_in_few_bytes_is_refused() {
    let server = Capped::start().await;
    let files = |list: &[&[u8]]| [&b"\xa1\x65graph\xa1\x65files"[..], &list.concat()].concat();
    let empty_strings = files(&[b"\x9f", &vec![0x60; 250_000_000]]);
    server.refuses("4194304 lists, maps and strings", checking(empty_strings)).await;
    let zeros = [&b"\xa1\x68features\x9f"[..], &vec![0; 250_000_000]].concat();
    server.refuses("67108864 numbers", checking(zeros)).await;

    let endless_list = files(&[b"\x9b", &[0x7f; 8]]);
    let endless_string = files(&[b"\x81\x7b", &[0x7f; 8]]);
    let deep = [&b"\xa1\x65graph\xa1\x61x"[..], &vec![0x81; 1_000_000]].concat();
    for bytes in [endless_list, endless_string, deep] {
        server.refuses("not a model definition", checking(bytes)).await;
    }
}

#[tokio::test]
async fn a_long_table_is_checked_once_however_often_it_is_searched() {
    let mut model = small();
    let search = node(Op::Search(table(&mut model, 4_000_000), model.cost), 1);
    model.graph.nodes.resize(100_000, search);
    model.terminal_cost = model.cost;
    Capped::start().await.refuses("terminal cost cannot use", checking(model.to_bytes())).await;
}

#[test]
fn a_policy_may_have_more_operations_than_a_model() {
    let model = &POLICY.model;
    let decision = Decision::trace(model, |now| (0..100_000).fold(now.date, |sum, _| sum + 1.0));
    let policy = Policy { decision: decision.unwrap(), ..(**POLICY).clone() };
    let actor = Actor::new(Policy::from_bytes(&policy.to_bytes()).unwrap().into()).unwrap();
    assert_eq!(actor.act(1, &[0.0; 2], 1).unwrap().actions, [100_001.0]);
}

fn checking(definition: Vec<u8>) -> impl AsyncFnOnce(&mut Client) -> Result<(), tonic::Status> {
    let source = Some(Source::Definition(definition));
    async |client| {
        client
            .check_model(proto::CheckModelRequest { source, ..Default::default() })
            .await
            .map(drop)
    }
}

/// One state, one action and one noise, and no sum.
fn small() -> Definition {
    Lq { dim: 1, ..Lq::default() }.trace().unwrap()
}

fn node(op: Op, len: usize) -> Node {
    Node { op, len, origin: None }
}

fn vector(model: &mut Definition, len: usize) -> NodeId {
    model.graph.nodes.push(node(Op::Repeat(model.terminal_cost), len));
    NodeId(model.graph.nodes.len() as u32 - 1)
}

fn table(model: &mut Definition, len: usize) -> TableId {
    model.graph.tables.push(TableData { width: 1, values: vec![0.0; len].into() });
    TableId(model.graph.tables.len() as u32 - 1)
}

fn noise(model: &Definition, len: usize) -> Noise {
    Noise { name: "more".into(), len, ..model.noises[0].clone() }
}
