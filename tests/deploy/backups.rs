//! What the tenant chart's containers do with etcd's data, also when things go wrong.

use sublet_lab::Sandbox;

use super::*;

const DATABASE: &str = "data/etcd/member/snap/db";

/// A tenant's two volumes, and its keys.
struct Volumes(Sandbox);

impl Volumes {
    fn new() -> Self {
        let sandbox = Sandbox::new().unwrap();
        for folder in ["data/etcd/member/snap", "backups", "keys/..data"] {
            fs::create_dir_all(sandbox.path(folder)).unwrap();
        }
        sandbox.write("keys/ca.key", "key").unwrap();
        Self(sandbox)
    }

    fn run(&self, args: &str) -> Result<String> {
        let mut command = Command::new(env!("CARGO_BIN_EXE_sublet"));
        command.current_dir(self.0.path("")).env("KUBECONFIG", SHARED.tenant.admin_kubeconfig());
        command.env("PATH", program("etcdctl")?.parent().context("no folder")?);
        output_of(
            command.arg("tenant").args(args.split(' ')).args(["--data=data", "--backups=backups"]),
        )
    }

    fn prepare(&self, minor: u32, flags: &str) -> Result<String> {
        let usual = "--etcd=3.4.16 --address=192.0.2.1 --service-range=10.96.0.0/16";
        self.run(format!("prepare --kubernetes=v1.{minor}.0 {usual} {flags}").trim())
    }

    fn back_up(&self, etcd: &str) -> Result<String> {
        Ok(self.run(&format!("backup --keep=2 --keys=keys --etcd={etcd}"))?.trim().into())
    }

    fn backups(&self) -> Vec<String> {
        self.run("backups").unwrap().lines().map(Into::into).collect()
    }

    fn read(&self, file: &str) -> Vec<u8> {
        fs::read(self.0.path(file)).unwrap()
    }
}

#[track_caller]
fn fails(result: Result<String>, text: &str) {
    let said = result.unwrap_err().to_string();
    assert!(said.contains(text), "{said}");
}

#[test]
fn backups_are_pruned_and_one_that_fails_or_is_damaged_costs_nothing() {
    let volumes = Volumes::new();
    volumes.prepare(34, "").unwrap();
    let made = [(); 3].map(|()| volumes.back_up(&SHARED.tenant.etcd()).unwrap());
    fails(volumes.back_up("http://127.0.0.1:1"), "cannot save etcd's snapshot");
    assert_eq!(volumes.backups(), made[1..]);
    let [pruned, damaged, good] = &made;
    assert_eq!(volumes.read(&format!("backups/{good}/keys/ca.key")), b"key");

    volumes.0.write(DATABASE, "live").unwrap();
    let snapshot = format!("backups/{damaged}/etcd.db");
    let mut bytes = volumes.read(&snapshot);
    bytes[20_000] ^= 1;
    fs::write(volumes.0.path(&snapshot), bytes).unwrap();
    fails(volumes.prepare(34, &format!("--restore-from={pruned}")), good);
    fails(volumes.prepare(34, &format!("--restore-from={damaged}")), "the data is as it was");
    assert_eq!(volumes.read(DATABASE), b"live");

    let restore = format!("--restore-from={good}");
    volumes.prepare(34, &restore).unwrap();
    let aside =
        volumes.backups().into_iter().find(|name| name.ends_with("-before-restore")).unwrap();
    assert_eq!(volumes.read(&format!("data/backups/{aside}/etcd/member/snap/db")), b"live");
    let restored = volumes.read(DATABASE);
    volumes.0.write(DATABASE, "since").unwrap();
    volumes.prepare(34, "").unwrap();
    volumes.prepare(34, &restore).unwrap();
    assert_eq!(volumes.read(DATABASE), b"since");
    volumes.prepare(34, &format!("{restore} --attempt=2")).unwrap();
    assert_eq!(volumes.read(DATABASE).len(), restored.len());

    volumes.0.write(DATABASE, "again").unwrap();
    volumes.prepare(34, &restore).unwrap();
    assert_eq!(volumes.read(DATABASE), b"again");

    // With etcd's claim lost, it starts empty, and none of the earlier backups is pruned.
    fs::remove_dir_all(volumes.0.path("data")).unwrap();
    fs::create_dir(volumes.0.path("data")).unwrap();
    fails(volumes.prepare(34, &restore), "raise restore.attempt");
    volumes.prepare(34, "").unwrap();
    let later = [(); 3].map(|()| volumes.back_up(&SHARED.tenant.etcd()).unwrap());
    assert_eq!(volumes.backups(), [&made[1..], &later[1..]].concat());
    volumes.prepare(34, &format!("{restore} --attempt=3")).unwrap();

    // What was saved before an upgrade can be restored, with the old version.
    volumes.prepare(35, "").unwrap();
    let saved =
        volumes.backups().into_iter().find(|name| name.ends_with("-before-upgrade")).unwrap();
    volumes.0.write(DATABASE, "upgraded").unwrap();
    volumes.prepare(34, &format!("--restore-from={saved}")).unwrap();
    assert_eq!(volumes.read(DATABASE).len(), restored.len());
}

#[test]
fn a_skipped_version_and_a_range_of_the_wrong_family_are_refused_before_etcd_starts() {
    let volumes = Volumes::new();
    volumes.prepare(32, "").unwrap();
    volumes.0.write(DATABASE, "live").unwrap();
    fails(volumes.prepare(34, ""), "one at a time");
    volumes.prepare(32, "").unwrap();
    assert_eq!(volumes.backups(), [""; 0]);
    let on_ipv6 = "prepare --kubernetes=v1.32.0 --etcd=3.4.16 --address=2001:db8::1";
    fails(volumes.run(&format!("{on_ipv6} --service-range=10.96.0.0/16")), "`ipv6: true`");
    volumes.run(&format!("{on_ipv6} --service-range=fd00::/108,10.96.0.0/16")).unwrap();
}
