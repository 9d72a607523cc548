//! Generates the gRPC code, and binds libtorch.

use std::{env, error::Error, fs, path::PathBuf};

/// The messages that the command line prints as they are, under `--json`.
const PRINTED: &[&str] = &[
    "Action",
    "Baseline",
    "Breach",
    "Breaches",
    "Comparison",
    "Estimate",
    "Faults",
    "Figure",
    "Histogram",
    "Jump",
    "Method",
    "Pass",
    "Quantile",
    "Range",
    "Risk",
    "RiskObjective",
    "Settings",
    "Tail",
    "Variable",
];
/// The methods that `src/grpc/act/route.rs` serves, in place of the generated server.
const ROUTED_BY_HAND: &[&str] = &["Act", "ActStream"];

fn main() -> Result<(), Box<dyn Error>> {
    compile_proto()?;
    #[cfg(feature = "torch")]
    bind_libtorch()?;
    Ok(())
}

fn compile_proto() -> Result<(), Box<dyn Error>> {
    println!("cargo::rerun-if-changed=proto");
    let mut compiler = protox::Compiler::new(["proto"])?;
    compiler.include_source_info(true).include_imports(true);
    compiler.open_file("costate/v1/costate.proto")?;

    let out = PathBuf::from(env::var("OUT_DIR")?);
    fs::write(out.join("descriptors.bin"), compiler.encode_file_descriptor_set())?;
    let derive_serialize = |builder: tonic_prost_build::Builder, message| {
        builder.message_attribute(format!(".costate.v1.{message}"), "#[derive(serde::Serialize)]")
    };
    PRINTED
        .iter()
        .fold(tonic_prost_build::configure(), derive_serialize)
        .boxed(".costate.v1.TrainResponse.event.job")
        .boxed(".costate.v1.TrainResponse.event.policy")
        .build_server(false)
        .compile_fds(compiler.file_descriptor_set())?;

    let mut files = compiler.file_descriptor_set();
    for service in files.file.iter_mut().flat_map(|file| &mut file.service) {
        service.method.retain(|method| !ROUTED_BY_HAND.contains(&method.name()));
    }
    fs::create_dir_all(out.join("server"))?;
    tonic_prost_build::configure()
        .build_client(false)
        .codec_path("crate::grpc::codec::Codec")
        .extern_path(".costate.v1", "crate::grpc::proto")
        .out_dir(out.join("server"))
        .compile_fds(files)?;
    Ok(())
}

/// Compiles what `tch` lacks, and records where libtorch is.
#[cfg(feature = "torch")]
fn bind_libtorch() -> Result<(), Box<dyn Error>> {
    const SHIM: &str = "src/engine/torch/cuda/context.cpp";
    println!("cargo::rerun-if-changed={SHIM}");
    println!("cargo::rerun-if-env-changed=LIBTORCH");
    let root = env::var("LIBTORCH").map_err(|_| "set LIBTORCH, or build with `make build`")?;
    let mut shim = cc::Build::new();
    shim.cpp(true).std("c++17").opt_level(1).flag(format!("-isystem{root}/include"));
    shim.file(SHIM).try_compile("costate_context")?;
    // A RUNPATH spares users a variable. Unlike an RPATH, it yields to `LD_LIBRARY_PATH`, which
    // can then point at another PyTorch. An unpacked archive has its own copy beside `bin`.
    let within = |root: &str| format!("{root}/cuda/torch/lib:{root}/lib:{root}/nvrtc");
    let folders = [within("$ORIGIN/../libtorch"), within(&root)].join(":");
    println!("cargo::rustc-link-arg=-Wl,--enable-new-dtags,-rpath,{folders}");
    Ok(())
}
