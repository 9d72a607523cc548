//! The bundled models and `tests/plugins`, built as dynamic libraries.

use std::{
    path::{Path, PathBuf},
    process::Command,
    sync::LazyLock,
};

/// Built apart from the binary and with other settings, as users' plugins are.
static FOLDER: LazyLock<PathBuf> = LazyLock::new(|| {
    let target = Path::new(env!("CARGO_TARGET_TMPDIR")).join("plugins");
    let build = Command::new(env!("CARGO"))
        .current_dir(env!("CARGO_MANIFEST_DIR"))
        .args(["build", "--examples", "-p", "costate-models", "-p", "costate-test-plugins"])
        .args(["--config", "profile.dev.opt-level=0", "--config", "profile.dev.debug=false"])
        .arg("--target-dir")
        .arg(&target)
        .output()
        .unwrap();
    assert!(build.status.success(), "{}", String::from_utf8_lossy(&build.stderr));
    target.join("debug/examples")
});

pub fn library(name: &str) -> PathBuf {
    FOLDER.join(format!("lib{name}.so"))
}
