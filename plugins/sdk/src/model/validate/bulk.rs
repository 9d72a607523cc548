//! The limits on what is cheap to write and dear to hold: CBOR's items, lists of functions, and text.

use ciborium_ll::{Decoder, Header};

use super::DECLARED;
use crate::{
    Result, ensure,
    model::{Action, Definition},
};

/// The most requirements, constraints, features or rules, and the most source files.
const MAX_ENTRIES: usize = 4096;
/// The longest name of anything, in bytes. A vector's name is copied for each of its elements.
const MAX_NAME_BYTES: usize = 1024;
/// The most lists, maps and strings in a definition's CBOR. One byte of them takes 24 or more in
/// memory.
const MAX_CONTAINERS: usize = 1 << 22;
/// The most numbers, which is enough for the largest table in each of the three forms of a history.
const MAX_NUMBERS: usize = 1 << 26;

/// Counts the items of CBOR without building them. Whether they make sense is for the reader to say.
pub(in crate::model) fn check_items(mut bytes: &[u8]) -> Result<()> {
    let (mut containers, mut numbers) = (0, 0);
    while let Ok(header) = Decoder::from(&mut bytes).pull() {
        match header {
            Header::Text(len) | Header::Bytes(len) => {
                bytes = bytes.get(len.unwrap_or(0)..).unwrap_or_default();
                containers += 1;
            }
            Header::Array(_) | Header::Map(_) => containers += 1,
            _ => numbers += 1,
        }
        ensure!(
            containers <= MAX_CONTAINERS && numbers <= MAX_NUMBERS,
            "the definition has too many items; the limit is {MAX_CONTAINERS} lists, maps and \
             strings, and {MAX_NUMBERS} numbers"
        );
    }
    Ok(())
}

pub(super) fn check(model: &Definition) -> Result<()> {
    for (kind, count) in [
        ("requirements", model.requirements.iter().filter(|rule| !rule.of_bounds).count()),
        ("bounds that vary", model.requirements.iter().filter(|rule| rule.of_bounds).count()),
        ("constraints", model.constraints.len()),
        ("features", model.features.len()),
        ("rules", model.rules.len()),
        ("source files", model.graph.files.len()),
    ] {
        ensure!(count <= MAX_ENTRIES, "the model has {count} {kind}; the limit is {MAX_ENTRIES}");
    }
    let others = ([&model.name].into_iter().chain(&model.graph.files))
        .chain(model.actions.iter().flat_map(Action::options))
        .chain(model.requirements.iter().map(|requirement| &requirement.name))
        .chain(model.constraints.iter().map(|constraint| &constraint.name))
        .chain(model.outputs.iter().chain(&model.rules).map(|function| &function.name));
    let variables = DECLARED.into_iter().flat_map(|role| model.declared(role));
    for name in variables.map(|(name, _)| name).chain(others.map(String::as_str)) {
        let len = name.len();
        ensure!(
            len <= MAX_NAME_BYTES,
            "the name `{name:.40}...` has {len} bytes; the limit is {MAX_NAME_BYTES}"
        );
    }
    Ok(())
}
