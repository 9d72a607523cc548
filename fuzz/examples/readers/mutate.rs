//! Changes one item of some CBOR. Most changes to its bytes would only break its syntax.

use ciborium::Value;
use costate_sdk::graph::{Binary, Unary};
use fastrand::Rng;

/// Sizes at and around the limits, and those at which products overflow.
const SIZES: [u64; 10] = [0, 1, 2, 512, 4096, 100_000, 1 << 24, (1 << 32) - 1, 1 << 32, u64::MAX];
const NUMBERS: [f64; 8] = [0.0, 1.0, -1.0, 1e-300, 1e300, f64::INFINITY, -f64::INFINITY, f64::NAN];

/// `bytes`, with one change to the CBOR that begins at `start`, unless none does.
pub fn item(bytes: &[u8], start: usize, random: &mut Rng) -> Option<Vec<u8>> {
    let (head, mut rest) = bytes.split_at_checked(start)?;
    let mut root: Value = ciborium::from_reader(&mut rest).ok()?;
    let count = size(&mut root);
    let target = random.usize(..count);
    let mut changed = nth(&mut root, target).clone();
    match &mut changed {
        Value::Integer(number) => {
            *number = other_integer((*number).try_into().ok()?, random).into()
        }
        Value::Float(number) => *number = random.choice(NUMBERS)?,
        Value::Bool(flag) => *flag = !*flag,
        Value::Text(name) => *name = other_operation(random)?,
        Value::Array(items) if !items.is_empty() => {
            let [from, to] = [(); 2].map(|()| random.usize(..items.len()));
            match random.u8(..3) {
                0 => _ = items.remove(from),
                1 => items.push(items[from].clone()),
                _ => items[to] = items[from].clone(),
            }
        }
        _ => changed = nth(&mut root, random.usize(..count)).clone(),
    }
    *nth(&mut root, target) = changed;
    let mut bytes = head.to_vec();
    ciborium::into_writer(&root, &mut bytes).ok()?;
    bytes.extend(rest);
    Some(bytes)
}

/// Mostly a lower one, as an operand may be any earlier node.
fn other_integer(number: u64, random: &mut Rng) -> u64 {
    match random.u8(..4) {
        0 => SIZES[random.usize(..SIZES.len())],
        1 => number.wrapping_add(1),
        _ => random.u64(..=number),
    }
}

fn other_operation(random: &mut Rng) -> Option<String> {
    let name = match random.bool() {
        true => Value::serialized(random.choice(Unary::ALL)?),
        false => Value::serialized(random.choice(Binary::ALL)?),
    };
    name.ok()?.into_text().ok()
}

/// The items in `value`, with itself and without the keys of maps.
fn size(value: &mut Value) -> usize {
    1 + children(value).into_iter().map(size).sum::<usize>()
}

fn nth(value: &mut Value, index: usize) -> &mut Value {
    let Some(mut index) = index.checked_sub(1) else { return value };
    for child in children(value) {
        match index.checked_sub(size(child)) {
            Some(later) => index = later,
            None => return nth(child, index),
        }
    }
    unreachable!("the index is below the size")
}

fn children(value: &mut Value) -> Vec<&mut Value> {
    match value {
        Value::Array(items) => items.iter_mut().collect(),
        Value::Map(entries) => entries.iter_mut().map(|(_, value)| value).collect(),
        _ => Vec::new(),
    }
}
