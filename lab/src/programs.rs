//! The Kubernetes programs: from a folder that the user names, or downloaded once from conda-forge.

use std::{
    env,
    fs::{self, File},
    io::{self, Read, Seek, Write},
    path::{Path, PathBuf},
    time::Duration,
};

use anyhow::{Context, Result, bail, ensure};
use rattler_conda_types::{Channel, ChannelConfig, Subdir};
use sha2::{Digest, Sha256};
use ureq::tls::{RootCerts, TlsConfig};

const FOLDER_VARIABLE: &str = "SUBLET_LAB_BIN";
const ATTEMPTS: u32 = 3;

struct Package {
    file: &'static str,
    sha256: &'static str,
    programs: &'static [&'static str],
}

const PACKAGES: &[Package] = &[
    Package {
        file: "kubernetes-node-1.34.3-h6950dcc_0.conda",
        sha256: "d1f62e267993e810823d9feecd9937b0295115d285a703e345630a9df4131c16",
        programs: &["kubelet", "kube-proxy"],
    },
    Package {
        file: "kubernetes-server-1.34.3-h6950dcc_0.conda",
        sha256: "631a0431adb3dde7c9599b4dc0f8b8b2c53d2c7bb3b1dc558f66adef0024c907",
        programs: &["kube-apiserver", "kube-controller-manager", "kube-scheduler"],
    },
    Package {
        file: "kubernetes-client-1.34.3-h6950dcc_0.conda",
        sha256: "1d64241b9bc5bd6513094543b98e19ce80918b9df392cee6e001aebaafadcc8e",
        programs: &["kubectl"],
    },
    Package {
        file: "etcd-3.4.16-ha8f183a_0.tar.bz2",
        sha256: "0ecaf7feef2caa0eb0d9f7fb5054c40a54d269167020ec870f8697617361e8a4",
        programs: &["etcd", "etcdctl"],
    },
    Package {
        file: "kubernetes-helm-4.2.0-h519d9b9_0.conda",
        sha256: "3ffe57d53a8e727ac8c896efad0c2cd334bda2aa9d79332a0b63beccbbff693b",
        programs: &["helm"],
    },
    Package {
        file: "prometheus-2.34.0-ha8f183a_0.tar.bz2",
        sha256: "8fa3d0b91d722c2e98ce9f74f497f9e5a7134f60cd9454766a84bd887b948954",
        programs: &["prometheus"],
    },
    Package {
        file: "coredns-1.8.4-ha8f183a_0.tar.bz2",
        sha256: "c08a38880c25d4e5ac2be81f308530d3be55a25b7ee6cbeea67552a449273c7e",
        programs: &["coredns"],
    },
    Package {
        file: "actionlint-1.7.12-h8bc977c_0.conda",
        sha256: "1fff5ee0d83045ef90104ca83f52b4c44feb4ab2036fc7903fe9733f50721209",
        programs: &["actionlint"],
    },
    Package {
        file: "shellcheck-0.11.0-ha770c72_1.conda",
        sha256: "09335c4ce927c3c47ffbe4f13c18b21cc0bf7b661dba8f7caba699f9e9f26bf3",
        programs: &["shellcheck"],
    },
];

/// The oldest version that Sublet supports. A kubelet may not be newer than its API server.
const OLDEST: &[Package] = &[
    Package {
        file: "kubernetes-server-1.29.4-hca7a7c1_0.conda",
        sha256: "5faca8d0481bde579f00d1fda0b4a97e0b33f36526a9ea1188a75a0fbfe381d3",
        programs: &["kube-apiserver", "kube-controller-manager", "kube-scheduler"],
    },
    Package {
        file: "kubernetes-node-1.29.4-hca7a7c1_0.conda",
        sha256: "1b2c35e8f021cb8aa0f98c54456645bb42dd646ad32a060bf58ab0fb7942db6b",
        programs: &["kubelet", "kube-proxy"],
    },
];

/// The minor version before, from which a tenant is upgraded.
pub const PREVIOUS_VERSION: &str = "v1.33.4";
const PREVIOUS: Package = Package {
    file: "kubernetes-server-1.33.4-hc050d84_0.conda",
    sha256: "a961963d4f91b4763933e3ca79fe67572a9a3a3826b1dfea4e159d0aca2f4cb9",
    programs: &["kube-apiserver", "kube-controller-manager"],
};

/// Like [`program`], in [`PREVIOUS_VERSION`] if it is a server.
pub fn previous_program(name: &str) -> Result<PathBuf> {
    if PREVIOUS.programs.contains(&name) {
        Ok(installed(&PREVIOUS)?.join(name))
    } else {
        program(name)
    }
}

/// Whether `side`, which is `tenant` or `super`, runs the oldest version.
pub fn is_oldest(side: &str) -> bool {
    env::var_os("SUBLET_LAB_OLDEST").is_some_and(|chosen| chosen == side)
}

/// Like [`program`], in the version that `side` runs.
pub(crate) fn program_of(side: &str, name: &str) -> Result<PathBuf> {
    match OLDEST.iter().find(|package| is_oldest(side) && package.programs.contains(&name)) {
        Some(package) => Ok(installed(package)?.join(name)),
        None => program(name),
    }
}

pub(crate) fn cache() -> Result<PathBuf> {
    Ok(dirs::cache_dir().context("this user has no cache folder")?.join("sublet-lab"))
}

/// The path of a program in one of the packages.
pub fn program(name: &str) -> Result<PathBuf> {
    if let Some(folder) = env::var_os(FOLDER_VARIABLE) {
        let path = std::path::absolute(Path::new(&folder).join(name))?;
        ensure!(path.is_file(), "{FOLDER_VARIABLE} is set, but there is no {}", path.display());
        return Ok(path);
    }
    let hint = || {
        format!(
            "set {FOLDER_VARIABLE} to a folder that has {name} and the other Kubernetes programs"
        )
    };
    ensure!(
        cfg!(all(target_os = "linux", target_arch = "x86_64")),
        "the pinned packages are for Linux on x86-64; {}",
        hint()
    );
    let package =
        PACKAGES.iter().find(|package| package.programs.contains(&name)).with_context(hint)?;
    Ok(installed(package).with_context(|| format!("try again, or {}", hint()))?.join(name))
}

fn installed(package: &Package) -> Result<PathBuf> {
    let cache = cache()?;
    let folder = cache.join(package.file.trim_end_matches(".conda").trim_end_matches(".tar.bz2"));
    if !folder.exists() {
        install(package, &cache, &folder)
            .with_context(|| format!("cannot get {}", package.file))?;
    }
    Ok(folder)
}

fn install(package: &Package, cache: &Path, folder: &Path) -> Result<()> {
    fs::create_dir_all(cache)?;
    let lock = File::create(cache.join("lock"))?;
    lock.lock()?;
    if folder.exists() {
        return Ok(());
    }
    let mut archive = (1..ATTEMPTS)
        .find_map(|_| download(package, cache).ok())
        .map_or_else(|| download(package, cache), Ok)?;
    archive.rewind()?;
    // The folder appears whole or not at all.
    let staging = cache.join("unpacking");
    fs::create_dir_all(&staging)?;
    if package.file.ends_with(".tar.bz2") {
        unpack(bzip2::read::BzDecoder::new(archive), package, &staging)?;
    } else {
        let mut zip = zip::ZipArchive::new(archive)?;
        let inner = format!("pkg-{}.tar.zst", package.file.trim_end_matches(".conda"));
        unpack(zstd::Decoder::new(zip.by_name(&inner)?)?, package, &staging)?;
    }
    Ok(fs::rename(staging, folder)?)
}

fn download(package: &Package, cache: &Path) -> Result<File> {
    let channel =
        Channel::from_name("conda-forge", &ChannelConfig::default_with_root_dir(cache.into()));
    let url = channel.platform_url(Subdir::Linux64).join(package.file)?;
    let tls = TlsConfig::builder()
        .root_certs(RootCerts::PlatformVerifier)
        .unversioned_rustls_crypto_provider(crate::pki::provider());
    let config = ureq::Agent::config_builder()
        .tls_config(tls.build())
        .timeout_global(Some(Duration::from_mins(20)));
    let body = config.build().new_agent().get(url.as_str()).call()?.into_body();
    let total = body.content_length().unwrap_or(u64::MAX).max(1);
    let mut reader = body.into_reader();
    let mut file = tempfile::tempfile_in(cache)?;
    let mut hash = Sha256::new();
    let mut buffer = vec![0; 1 << 16];
    let mut done = 0;
    let mut shown = 0;
    // Written directly, as the test runner would hide `eprint!`.
    write!(io::stderr(), "downloading {} from conda-forge:", package.file)?;
    while let read @ 1.. = reader.read(&mut buffer)? {
        hash.update(&buffer[..read]);
        file.write_all(&buffer[..read])?;
        done += read as u64;
        if done * 5 / total > shown {
            shown = done * 5 / total;
            write!(io::stderr(), " {}%", shown * 20)?;
        }
    }
    writeln!(io::stderr())?;
    ensure!(hex::encode(hash.finalize()) == package.sha256, "its checksum is not the pinned one");
    Ok(file)
}

fn unpack(tar: impl Read, package: &Package, into: &Path) -> Result<()> {
    let mut missing = package.programs.to_vec();
    for entry in tar::Archive::new(tar).entries()? {
        let mut entry = entry?;
        let path = entry.path()?.into_owned();
        if let Some(index) = missing.iter().position(|name| path == Path::new("bin").join(name)) {
            entry.unpack(into.join(missing.swap_remove(index)))?;
        }
    }
    if let Some(name) = missing.first() {
        bail!("it has no bin/{name}");
    }
    Ok(())
}
