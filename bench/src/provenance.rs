//! What was measured, and on what.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::fs::{self, File};
use std::path::Path;
use std::process::Command;
use std::{io, thread};

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use crate::builds::{Binaries, Build};

const CHECKOUT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/..");
const PEER_VERSIONS: &str = "from importlib.metadata import version
print(*(f'{name} {version(name)}' for name in ('polars', 'chdb', 'chdb-core', 'ladybug')), sep=', ')";

/// What cannot be found out, such as the commit of an unpacked archive, is `None`.
#[derive(Serialize, Deserialize)]
pub struct Provenance {
    pub time: Option<String>,
    /// Ends in `-dirty` if the checkout has uncommitted changes.
    pub commit: Option<String>,
    pub patches_sha256: BTreeMap<String, String>,
    pub binaries_sha256: BTreeMap<String, String>,
    pub versions: BTreeMap<String, Option<String>>,
    pub processor: Option<String>,
    pub cores: usize,
    pub memory: Option<String>,
    pub system: Option<String>,
}

impl Provenance {
    pub fn collect(binaries: &Binaries, builds: &[Build], peers: Option<&Path>) -> Result<Self> {
        let mut patches_sha256 = BTreeMap::new();
        for entry in fs::read_dir(Path::new(CHECKOUT).join("patches")).into_iter().flatten() {
            let entry = entry?;
            patches_sha256.insert(entry.file_name().to_string_lossy().into(), sha256(&entry.path())?);
        }

        let compiler = r#"source "$0/scripts/common.sh" && "$(find_compiler)" --version"#;
        let mut versions = BTreeMap::from([
            ("rust".to_owned(), first_line("rustc", &["--version"])),
            ("c++".to_owned(), first_line("bash", &["-c", compiler, CHECKOUT])),
        ]);
        versions.extend(peers.map(|python| ("peers".to_owned(), first_line(python, &["-c", PEER_VERSIONS]))));

        let mut binaries_sha256 = BTreeMap::new();
        for &build in builds {
            let files = binaries.files(build);
            versions.insert(build.to_string(), first_line(files[0], &["-version"]));
            for file in files {
                binaries_sha256.insert(file.display().to_string(), sha256(file)?);
            }
        }

        Ok(Self {
            time: first_line("date", &["--utc", "--iso-8601=seconds"]),
            commit: first_line(
                "git",
                &["-C", CHECKOUT, "describe", "--always", "--dirty", "--abbrev=40", "--exclude=*"],
            ),
            patches_sha256,
            binaries_sha256,
            versions,
            processor: field("/proc/cpuinfo", "model name"),
            cores: thread::available_parallelism()?.get(),
            memory: field("/proc/meminfo", "MemTotal"),
            system: first_line("uname", &["-srm"]),
        })
    }
}

fn sha256(file: &Path) -> Result<String> {
    let mut hasher = Sha256::new();
    let copied = File::open(file).and_then(|mut file| io::copy(&mut file, &mut hasher));
    copied.with_context(|| format!("cannot read {}", file.display()))?;
    Ok(format!("{:x}", hasher.finalize()))
}

fn first_line(program: impl AsRef<OsStr>, arguments: &[&str]) -> Option<String> {
    let output = Command::new(program).args(arguments).output().ok().filter(|output| output.status.success())?;
    String::from_utf8_lossy(&output.stdout).lines().next().map(String::from)
}

fn field(file: &str, name: &str) -> Option<String> {
    let text = fs::read_to_string(file).ok()?;
    let (_, value) = text.lines().find(|line| line.starts_with(name))?.split_once(':')?;
    Some(value.trim().to_owned())
}
