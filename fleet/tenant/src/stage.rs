//! A restore needs etcd's own tool, and that image has neither a shell nor a C library. So this
//! program goes there, with the libraries and the loader that it runs with.

use std::{collections::BTreeSet, env, fs, path::Path};

use anyhow::{Context, Result};

use crate::store;

/// Afterwards, `FOLDER/loader --library-path FOLDER FOLDER/sublet` runs in any image.
pub(crate) fn copy_to(folder: &Path) -> Result<()> {
    store::copy(&env::current_exe()?, &folder.join("sublet"))?;
    let mapped = fs::read_to_string("/proc/self/maps")?;
    let files: BTreeSet<_> =
        mapped.lines().filter_map(|line| line.split_whitespace().nth(5)).collect();
    for library in files.into_iter().filter(|file| file.contains(".so")).map(Path::new) {
        let name = library.file_name().and_then(|it| it.to_str()).context("a nameless library")?;
        store::copy(library, &folder.join(if name.starts_with("ld-") { "loader" } else { name }))?;
    }
    Ok(())
}
