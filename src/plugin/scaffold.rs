//! Writes a new plugin's crate, with a copy of the SDK that this build speaks to.

use std::{fs, io, path::Path};

use include_dir::{Dir, include_dir};

use crate::{Error, Result, name};

static SDK_SOURCE: Dir = include_dir!("$CARGO_MANIFEST_DIR/plugins/sdk/src");
const SDK_MANIFEST: &str = include_str!("../../plugins/sdk/Cargo.toml");
const MANIFEST: &str = include_str!("template/Cargo.toml.in");
const MODEL: &str = include_str!("template/lib.rs.in");

/// Crates that a plugin's own must not be named like.
const TAKEN: &[&str] = &["costate_sdk", "serde", "std", "core", "test"];

/// Fills a folder that is missing, or empty but for `.git`. Returns the model's name, which is the folder's.
pub fn scaffold(folder: &Path) -> Result<String> {
    let failed = |error| Error::Unsupported(format!("cannot write {}: {error}", folder.display()));
    let name = crate_name(&std::path::absolute(folder).map_err(failed)?)?;
    if fs::read_dir(folder).into_iter().flatten().flatten().any(|file| file.file_name() != ".git") {
        return Err(Error::Conflict(format!("{} is not empty", folder.display())));
    }
    write(folder, &name).map_err(failed).map(|()| name)
}

fn write(folder: &Path, name: &str) -> io::Result<()> {
    let sdk = folder.join("costate-sdk");
    fs::create_dir_all(sdk.join("src"))?;
    SDK_SOURCE.extract(sdk.join("src"))?;
    fs::write(sdk.join("Cargo.toml"), sdk_manifest())?;
    fs::create_dir(folder.join("src"))?;
    fs::write(folder.join("src/lib.rs"), MODEL.replace("{name}", name))?;
    fs::write(folder.join("Cargo.toml"), MANIFEST.replace("{name}", name))?;
    fs::write(folder.join(".gitignore"), "/target\n/costate-store\n")
}

/// The folder's name as Cargo would write it in the library's.
fn crate_name(folder: &Path) -> Result<String> {
    let given = folder.file_name().unwrap_or_default().to_string_lossy();
    let name = given.to_lowercase().replace(['-', '.', ' '], "_");
    let starts_well = name.starts_with(|c: char| c.is_ascii_alphabetic());
    if starts_well && name::check("name", &name).is_ok() && !TAKEN.contains(&&*name) {
        return Ok(name);
    }
    Err(Error::Unsupported(format!(
        "`{given}` cannot name a crate: use up to {} of a to z, digits, `_` and `-`, starting \
         with a letter, other than {}",
        name::MAX_LEN,
        TAKEN.join(", ")
    )))
}

/// The SDK's manifest, without what it takes from this workspace. Its doctests read our docs.
fn sdk_manifest() -> String {
    let (_, rest) = SDK_MANIFEST.split_once("[dependencies]").expect("it has dependencies");
    let dependencies = rest.split("\n[").next().unwrap_or(rest);
    format!(
        "[package]\nname = \"costate-sdk\"\nversion = \"{}\"\nedition = \"2024\"\n\
         rust-version = \"{}\"\n\n[lib]\ndoctest = false\n\n[dependencies]{dependencies}",
        env!("CARGO_PKG_VERSION"),
        env!("CARGO_PKG_RUST_VERSION")
    )
}
