//! Generates the C++ half of each bridge in `src/`. CMake compiles it, so cargo needs no DuckDB.

mod guard_check;

use std::path::{Path, PathBuf};
use std::{env, fs, io};

fn main() -> io::Result<()> {
    println!("cargo::rerun-if-env-changed=MERGANSER_GENERATED");
    println!("cargo::rerun-if-changed=src");
    guard_check::check(Path::new("src"))?;
    let Some(destination) = env::var_os("MERGANSER_GENERATED").map(PathBuf::from) else {
        return Ok(());
    };

    let mut bridges = Vec::new();
    for entry in fs::read_dir("src")? {
        let path = entry?.path();
        if path.is_file() && fs::read_to_string(&path)?.contains("#[cxx::bridge") {
            bridges.push(path);
        }
    }
    drop(cxx_build::bridges(&bridges));

    let generated = PathBuf::from(env::var_os("OUT_DIR").expect("cargo sets OUT_DIR")).join("cxxbridge");
    publish(&generated.join("include"), &destination, "rust/cxx.h")?;
    for bridge in bridges {
        let name = format!("{}/{}", env!("CARGO_PKG_NAME"), bridge.display());
        publish(&generated.join("include"), &destination, &format!("{name}.h"))?;
        publish(&generated.join("sources"), &destination, &format!("{name}.cc"))?;
    }
    Ok(())
}

/// Leaves an equal file alone, so that a change to Rust code alone recompiles no C++.
fn publish(from: &Path, to: &Path, name: &str) -> io::Result<()> {
    let (content, target) = (fs::read(from.join(name))?, to.join(name));
    if fs::read(&target).is_ok_and(|old| old == content) {
        return Ok(());
    }
    fs::create_dir_all(target.parent().unwrap_or(to))?;
    fs::write(target, content)
}
