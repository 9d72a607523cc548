//! Generates the gRPC code, and records where libtorch is.

use std::{env, error::Error, fs, path::PathBuf};

/// The messages that the command line prints as they are, under `--json`.
const PRINTED: &[&str] =
    &["Action", "Breach", "Breaches", "Faults", "Jump", "Method", "Range", "Settings", "Variable"];

fn main() -> Result<(), Box<dyn Error>> {
    compile_proto()?;
    if env::var_os("CARGO_FEATURE_TORCH").is_some() {
        record_libtorch();
    }
    Ok(())
}

fn compile_proto() -> Result<(), Box<dyn Error>> {
    println!("cargo::rerun-if-changed=proto");
    let mut compiler = protox::Compiler::new(["proto"])?;
    compiler.include_source_info(true).include_imports(true);
    compiler.open_file("costate/v1/costate.proto")?;

    let descriptors = PathBuf::from(env::var("OUT_DIR")?).join("descriptors.bin");
    fs::write(descriptors, compiler.encode_file_descriptor_set())?;
    let derive_serialize = |builder: tonic_prost_build::Builder, message| {
        builder.message_attribute(format!(".costate.v1.{message}"), "#[derive(serde::Serialize)]")
    };
    PRINTED
        .iter()
        .fold(tonic_prost_build::configure(), derive_serialize)
        .boxed(".costate.v1.TrainResponse.event.policy")
        .compile_fds(compiler.file_descriptor_set())?;
    Ok(())
}

/// Gives every executable a RUNPATH, so that users set no variable. Unlike an RPATH, it yields to
/// `LD_LIBRARY_PATH`, which can then point at another PyTorch.
fn record_libtorch() {
    println!("cargo::rerun-if-env-changed=LIBTORCH");
    if let Ok(root) = env::var("LIBTORCH") {
        let folders = format!("{root}/cuda/torch/lib:{root}/lib");
        println!("cargo::rustc-link-arg=-Wl,--enable-new-dtags,-rpath,{folders}");
    }
}
