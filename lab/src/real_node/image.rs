//! Container images made from the machine's own programs, as none can be pulled.

use std::{
    collections::BTreeSet,
    fs,
    io::Write,
    path::{Path, PathBuf},
    process::Command,
};

use anyhow::{Context, Result};
use serde_json::json;
use sha2::{Digest, Sha256};
use tar::{Builder, EntryType, Header};

use super::enclosure::{installed, output_of};

/// Writes an archive as `docker save` does. The image has busybox and `programs` in `/bin`, and their libraries.
pub(super) fn write(name: &str, programs: &[&Path], archive: impl Write) -> Result<()> {
    let layer = layer(programs)?;
    let architecture = if cfg!(target_arch = "aarch64") { "arm64" } else { "amd64" };
    let config = json!({
        "architecture": architecture, "os": "linux",
        "config": {"Env": ["PATH=/bin"], "Cmd": ["sh", "-c", "trap exit TERM; sleep 2147483647 & wait"]},
        "rootfs": {"type": "layers", "diff_ids": [format!("sha256:{}", hex::encode(Sha256::digest(&layer)))]},
    });
    let manifest = json!([{"Config": "config.json", "RepoTags": [name], "Layers": ["layer.tar"]}]);
    let mut archive = Builder::new(archive);
    add(&mut archive, "config.json", config.to_string().as_bytes())?;
    add(&mut archive, "manifest.json", manifest.to_string().as_bytes())?;
    add(&mut archive, "layer.tar", &layer)?;
    Ok(archive.finish()?)
}

fn layer(programs: &[&Path]) -> Result<Vec<u8>> {
    let (mut layer, busybox) = (Builder::new(Vec::new()), installed("busybox")?);
    layer.append_data(&mut header(EntryType::Directory, 0o1777, 0), "tmp", [].as_slice())?;
    for tool in output_of(Command::new(&busybox).arg("--list"))?.lines().filter(|tool| *tool != "busybox") {
        layer.append_link(&mut header(EntryType::Symlink, 0o777, 0), format!("bin/{tool}"), "busybox")?;
    }
    // `ldd` does not name the loader for a program that needs nothing else, as Go's do.
    let mut libraries = BTreeSet::from_iter(libraries_of(Path::new("/bin/sh")));
    for program in [&[busybox.as_path()], programs].concat() {
        let content = fs::read(program).with_context(|| format!("cannot read {}", program.display()))?;
        add(&mut layer, Path::new("bin").join(program.file_name().context("a program with no name")?), &content)?;
        libraries.extend(libraries_of(program));
    }
    for library in libraries {
        add(&mut layer, library.strip_prefix("/")?, &fs::read(&library)?)?;
    }
    Ok(layer.into_inner()?)
}

/// `ldd` fails for a program that needs none.
fn libraries_of(program: &Path) -> Vec<PathBuf> {
    let listed = output_of(Command::new("ldd").arg(program).env_remove("LD_LIBRARY_PATH")).unwrap_or_default();
    listed.split_whitespace().filter(|word| word.starts_with('/')).map(PathBuf::from).collect()
}

fn add(archive: &mut Builder<impl Write>, path: impl AsRef<Path>, content: &[u8]) -> Result<()> {
    Ok(archive.append_data(&mut header(EntryType::Regular, 0o755, content.len()), path, content)?)
}

fn header(kind: EntryType, mode: u32, size: usize) -> Header {
    let mut header = Header::new_gnu();
    header.set_entry_type(kind);
    header.set_mode(mode);
    header.set_size(size as u64);
    header.set_uid(0);
    header.set_gid(0);
    header
}
