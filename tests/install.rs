//! Both ways to install, from a clone of the last commit that is gone before the binaries run.
//!
//! The builds use this checkout's target folder, so they compile only Costate's own crates. They
//! replace its binary for a while, so this cannot run beside the end-to-end tests.

#![cfg(feature = "torch")]

use std::{
    env, fs,
    os::unix::fs::symlink,
    path::{Path, PathBuf},
    process::Command,
};

use serde_json::Value;
use tempfile::TempDir;

const SCRATCH: &str = env!("CARGO_TARGET_TMPDIR");

#[test]
#[ignore = "slow: `make test-full` runs it"]
fn what_is_installed_needs_no_checkout() {
    let folder = TempDir::new().unwrap();
    let (home, root) = (folder.path(), folder.path().join("unpacked"));
    install_both_ways(home);
    fs::create_dir(&root).unwrap();
    let name = format!("costate-{}-{}-linux", env!("CARGO_PKG_VERSION"), env::consts::ARCH);
    run(command("tar", &root)
        .arg("xf")
        .arg(home.join(name + ".tar.gz"))
        .arg("--strip-components=1"));

    for (program, plugin) in [(home, "installed"), (&root, "archived")] {
        let program = program.join("bin/costate");
        assert!(!run(command("ldd", home).arg(&program)).contains("torch"));
        solve_gas_storage(&program, home);
        solve_a_new_plugin(&program, home, plugin);
    }
    for file in ["completions/_costate", "proto/costate/v1/costate.proto", "notices/echarts/NOTICE"]
    {
        assert!(fs::metadata(root.join(file)).unwrap().len() > 0, "{file}");
    }
    assert!(
        fs::read_to_string(root.join("notices/crates.txt")).unwrap().contains("= aws-lc-sys v")
    );

    // This spares the script its download.
    symlink(env!("LIBTORCH"), root.join("libtorch")).unwrap();
    run(command(root.join("libtorch.sh"), &root).arg("libtorch"));
    let program = root.join("bin/costate-torch");
    assert!(run(command("ldd", home).arg(&program)).contains("unpacked/bin/../libtorch/"));
    let solved = json(&program, home, "solve bakery --device torch-cpu --max-steps 20 --paths 100");
    assert_eq!(solved["engine"], "torch");
}

/// Leaves `bin/costate` and the archive in `home`.
fn install_both_ways(home: &Path) {
    let _binary = SetAside::new(env!("CARGO_BIN_EXE_costate"));
    let clone = tempfile::Builder::new().prefix("costate-clone").tempdir().unwrap();
    run(command("git", clone.path()).args(["clone", "--quiet", env!("CARGO_MANIFEST_DIR"), "."]));
    let target = Path::new(SCRATCH).parent().unwrap();

    let mut install = command(env!("CARGO"), home);
    install.args(["install", "--locked", "--root", ".", "--git"]);
    run(install.arg(format!("file://{}", clone.path().display())).env("CARGO_TARGET_DIR", target));
    remove_cargos_copies(clone.path());

    let mut pack = command(clone.path().join("scripts/dist.sh"), home);
    pack.arg(".").env("CARGO_TARGET_DIR", target).env("LIBTORCH", env!("LIBTORCH"));
    // With a wrapper, even one that does nothing, Cargo keeps the clone's crates apart from ours.
    run(pack.env("RUSTC_WORKSPACE_WRAPPER", "env").env("RUSTC_WRAPPER", ""));
}

/// `cargo install --git` keeps a checkout of its own, named after the repository.
fn remove_cargos_copies(repository: &Path) {
    let prefix = format!("{}-", repository.file_name().unwrap().display());
    let home =
        env::var_os("CARGO_HOME").map_or(env::home_dir().unwrap().join(".cargo"), Into::into);
    for folder in ["git/checkouts", "git/db"] {
        let entries = fs::read_dir(home.join(folder)).unwrap();
        let copy =
            entries.flatten().find(|it| it.file_name().to_string_lossy().starts_with(&prefix));
        fs::remove_dir_all(copy.unwrap().path()).unwrap();
    }
}

fn solve_gas_storage(program: &Path, home: &Path) {
    let solved = json(program, home, "solve gas_storage");
    assert!((solved["mean"].as_f64().unwrap() - 0.1217).abs() < 0.02, "{solved}");
}

fn solve_a_new_plugin(program: &Path, home: &Path, name: &str) {
    json(program, home, &format!("plugin new {name}"));
    let (folder, target) = (home.join(name), Path::new(SCRATCH).join("scaffolds"));
    run(command(env!("CARGO"), &folder).args(["build", "--release", "--target-dir"]).arg(&target));
    symlink(target, folder.join("target")).unwrap();
    json(program, &folder, &format!("solve target/release/lib{name}.so"));
    let decision = json(program, &folder, &format!("act {name} --step 12 --state 19.5"));
    assert!(
        (decision["action"][0].as_f64().unwrap() - (20.0 - 0.9 * 19.5)).abs() < 0.2,
        "{decision}"
    );
}

/// A command as a user runs it, without the libraries that Cargo lends to tests.
fn command(program: impl AsRef<Path>, folder: &Path) -> Command {
    let mut command = Command::new(program.as_ref());
    command.current_dir(folder).env_remove("LD_LIBRARY_PATH");
    command
}

fn run(command: &mut Command) -> String {
    let output = command.output().unwrap();
    assert!(output.status.success(), "{command:?}: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

fn json(program: &Path, folder: &Path, arguments: &str) -> Value {
    let printed = run(command(program, folder).args(arguments.split(' ')).arg("--json"));
    serde_json::from_str(&printed).unwrap()
}

/// A file that is moved away, and put back when this is dropped.
struct SetAside(PathBuf);

impl SetAside {
    fn new(file: &str) -> Self {
        fs::rename(file, Path::new(file).with_extension("aside")).unwrap();
        Self(file.into())
    }
}

impl Drop for SetAside {
    fn drop(&mut self) {
        _ = fs::rename(self.0.with_extension("aside"), &self.0);
    }
}
