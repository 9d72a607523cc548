//! Gives libFuzzer's inputs to the reader that `COSTATE_FUZZ` names, and does with what is accepted
//! what a server would. `make fuzz` builds and runs it.

#![no_main]

mod mutate;
mod seeds;

use std::{env, fs, hint::black_box, path::Path, sync::LazyLock};

use costate::{
    engine::Hardware,
    grpc::proto,
    policy::{Actor, Decisions, Policy, Query},
    risk::Risk,
    solver::{Settings, footprint},
    table::Table,
};
use costate_sdk::{Data, Definition};
use libfuzzer_sys::{fuzz_mutator, fuzz_target, fuzzer_mutate};

/// The most that one input may have allocated at once. libFuzzer sees single allocations only under a
/// sanitizer, which stable Rust lacks.
const MAX_BYTES: u64 = 512 << 20;
/// A policy's magic, format version and checksum.
const POLICY_HEADER: usize = 16;

struct Reader {
    read: fn(&[u8]),
    seeds: fn() -> Vec<Vec<u8>>,
    /// Where its CBOR begins, if it has any.
    cbor: Option<usize>,
}

static READER: LazyLock<Reader> = LazyLock::new(|| match env::var("COSTATE_FUZZ").as_deref() {
    Ok("graph") => Reader { read: graph, seeds: seeds::graphs, cbor: Some(0) },
    Ok("policy") => Reader { read: policy, seeds: seeds::policies, cbor: Some(POLICY_HEADER) },
    Ok("csv") => Reader { read: csv, seeds: seeds::tables, cbor: None },
    _ => panic!("set COSTATE_FUZZ to graph, policy or csv"),
});

fuzz_target!(init: sow(), |bytes: &[u8]| {
    let peak = allocation_counter::measure(|| (READER.read)(bytes)).bytes_max;
    assert!(peak <= MAX_BYTES, "{} bytes of input took {peak} of memory", bytes.len());
});

fuzz_mutator!(|bytes: &mut [u8], len: usize, max_len: usize, seed: u32| {
    let mut random = fastrand::Rng::with_seed(seed.into());
    let start = READER.cbor.filter(|_| random.u8(..4) > 0);
    match start.and_then(|start| mutate::item(&bytes[..len], start, &mut random)) {
        Some(changed) if changed.len() <= max_len => {
            bytes[..changed.len()].copy_from_slice(&changed);
            changed.len()
        }
        _ => fuzzer_mutate(bytes, len, max_len),
    }
});

/// Writes the reader's seeds to the folder that `COSTATE_FUZZ_SEEDS` names, if it names one.
fn sow() {
    let Some(folder) = env::var_os("COSTATE_FUZZ_SEEDS") else { return };
    for (number, seed) in (READER.seeds)().into_iter().enumerate() {
        fs::write(Path::new(&folder).join(format!("seed-{number}")), seed).unwrap();
    }
}

fn graph(bytes: &[u8]) {
    let Ok(model) = Definition::from_bytes(bytes) else { return };
    black_box(proto::Model::from(&model));
    black_box([model.state_names(), model.action_names(), model.output_names()]);
    for risk in [None, Some(Risk::Cvar(0.9))] {
        let hardware = Hardware { threads: 1.try_into().ok(), ..Hardware::default() };
        black_box(footprint(&model, &Settings { risk, ..Settings::default() }, hardware));
    }
    let ones = |len: usize| vec![1.0; len];
    let noise = ones(model.noise_names().len());
    model.step(0, &ones(model.state_len()), &ones(model.action_len()), &noise).unwrap();
}

/// The checksum is repaired first, or it would turn every input away.
fn policy(bytes: &[u8]) {
    let mut bytes = bytes.to_vec();
    if let Some((header, body)) = bytes.split_at_mut_checked(POLICY_HEADER) {
        header[POLICY_HEADER - 4..].copy_from_slice(&crc32fast::hash(body).to_le_bytes());
    }
    let Ok(policy) = Policy::from_bytes(&bytes) else { return };
    black_box(proto::Model::from(&policy.model));
    let Ok(actor) = Actor::new(policy.into()) else { return };
    let Policy { model, value, .. } = &**actor.policy();
    let context = vec![0.5; model.context_len()];
    let state = vec![0.5; model.state_len() - context.len()];
    let query = Query::new(model.horizon - 1, &state);
    let query = Query { context: &context, with_value: value.is_some(), ..query };
    _ = black_box(actor.decide(query, &mut Decisions::default()));
}

fn csv(bytes: &[u8]) {
    for columns in [&[][..], &["2"], &["sales", "stock"]] {
        let table = Table::read("input.csv", bytes, columns).and_then(Table::in_time_order);
        if let Ok(table) = table {
            Data::from(table).validate().unwrap();
        }
    }
}
