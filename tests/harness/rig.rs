//! A tenant and a `sublet` that a test may stop, starve or mislead.

use std::{
    collections::HashSet,
    fs,
    path::Path,
    process::{Command, Output, Stdio},
    ptr,
    sync::{
        Arc, LazyLock,
        atomic::{AtomicUsize, Ordering},
    },
};

use sublet_config::PairKey;
use sublet_lab::{Exchange, Proxy, Sandbox, Sublet};

use super::{
    Api, Context, Fault, Options, Plane, Request, SUPER, Space, Super, Value, elements, ensure,
    eventually, failure, json, name_of, same,
};

pub(crate) const BINARY: &str = env!("CARGO_BIN_EXE_sublet");

pub(crate) fn sublet(folder: &Path, args: &[&str]) -> Output {
    Command::new(BINARY).args(args).current_dir(folder).output().unwrap()
}

pub(crate) fn unique(prefix: &str) -> String {
    static NEXT: AtomicUsize = AtomicUsize::new(0);
    format!("{prefix}{}", NEXT.fetch_add(1, Ordering::Relaxed))
}

/// A heartbeat, or what comes of sharing a super: every other rig's key is one that this rig has no
/// pair for.
pub(crate) fn is_routine(write: &Request) -> bool {
    write.path.contains("/leases")
        || write.mentions("CopiesUnpaired")
        || (write.path == "/api/v1/namespaces" && write.mentions("\"sublet-system\""))
}

pub(crate) struct Setup {
    pub period: &'static str,
    /// Added to the pair in the config.
    pub pair: Value,
    pub tenant: Options,
    /// Leave the proxies out.
    pub direct: bool,
}

impl Default for Setup {
    fn default() -> Self {
        Self { period: "1h", pair: json!({}), tenant: Options::default(), direct: false }
    }
}

impl Setup {
    pub(crate) fn patrolling() -> Self {
        Self { period: "1s", ..Self::default() }
    }
}

pub(crate) struct Rig {
    running: Option<Sublet>,
    pub name: String,
    pub key: PairKey,
    pub config: Value,
    pub tenant: Arc<Plane>,
    pub super_: &'static Super,
    pub to_tenant: Proxy,
    pub to_super: Proxy,
    pub sandbox: Sandbox,
}

impl Rig {
    /// With `sublet` not yet running.
    pub(crate) fn new(setup: Setup) -> Self {
        Self::on(&SUPER, setup)
    }

    pub(crate) fn on(super_: &'static Super, setup: Setup) -> Self {
        failure::remember();
        let name = unique("pair");
        let tenant = Plane::tenant(setup.tenant).unwrap();
        let sandbox = Sandbox::new().unwrap();
        let [to_tenant, to_super] =
            [("tenant", &tenant), ("super", &super_.plane)].map(|(side, plane)| {
                let proxy = Proxy::before(plane).unwrap();
                let server = if setup.direct { plane.server().into() } else { proxy.url() };
                sandbox
                    .write(&format!("{side}.kubeconfig"), plane.sublet_kubeconfig(&server))
                    .unwrap();
                proxy
            });
        let mut pair = setup.pair;
        pair["name"] = json!(name);
        pair["tenant"]["kubeconfig"] = json!("tenant.kubeconfig");
        let config = json!({
            "version": 1, "listen": "127.0.0.1:0", "leaseName": name, "patrol": {"period": setup.period},
            "supers": {"main": {"kubeconfig": "super.kubeconfig"}}, "pairs": [pair],
        });
        Self {
            running: None,
            key: PairKey::of(&name),
            name,
            config,
            tenant: Arc::new(tenant),
            super_,
            to_tenant,
            to_super,
            sandbox,
        }
    }

    pub(crate) fn start(setup: Setup) -> Self {
        let mut rig = Self::new(setup);
        rig.run();
        rig
    }

    /// Starts `sublet`, and does not wait for it to sync.
    pub(crate) fn launch(&mut self, flags: &[&str]) {
        self.running = None;
        self.sandbox.write("sublet.yaml", format!("{:#}", self.config)).unwrap();
        let flags = [flags, &["--log-level=debug", "--identity=first"]].concat();
        self.running = Some(Sublet::start(Path::new(BINARY), &self.sandbox, &flags).unwrap());
    }

    /// Starts `sublet`, and waits for its first patrol.
    pub(crate) fn run(&mut self) {
        self.launch(&[]);
        self.patrols(1);
    }

    pub(crate) fn stop(&mut self) {
        let mut sublet = self.running.take().unwrap();
        assert!(sublet.stop().unwrap().success(), "{}", sublet.log());
        assert!(!sublet.log().contains("panicked"), "{}", sublet.log());
    }

    /// Another `sublet` beside the rig's own.
    pub(crate) fn replica(&self, config: &Value, identity: &str) -> Sublet {
        let file = self.sandbox.write(identity, config.to_string()).unwrap();
        Sublet::run(Path::new(BINARY), &self.sandbox, &file, &["--identity", identity]).unwrap()
    }

    pub(crate) fn kill(&mut self) {
        self.running = None;
    }

    /// For a rig on [`Super::of_one_test`].
    pub(crate) fn end_with_its_super(mut self) {
        self.kill();
        self.super_.plane.stop();
    }

    pub(crate) fn assert_no_panic(&self) {
        assert!(self.running.as_ref().is_none_or(|sublet| !sublet.log().contains("panicked")));
    }

    pub(crate) fn sublet(&self) -> &Sublet {
        self.running.as_ref().unwrap()
    }

    /// Runs a command of `sublet` with this rig's config. Returns its exit code and output.
    pub(crate) fn command(&self, args: &[&str]) -> (i32, String) {
        let output = self.prepare(args).output().unwrap();
        let text = if output.status.success() {
            output.stdout
        } else {
            [output.stdout, output.stderr].concat()
        };
        (output.status.code().unwrap(), String::from_utf8(text).unwrap())
    }

    /// Runs a command that must succeed, and returns its output.
    #[track_caller]
    pub(crate) fn succeeds(&self, args: &[&str]) -> String {
        let (code, output) = self.command(args);
        assert_eq!(code, 0, "{args:?}: {output}");
        output
    }

    /// Kills a command when it first sends a request that `matches`, which the server never hears
    /// of.
    pub(crate) fn interrupt(&self, args: &[&str], matches: fn(&Request) -> bool) {
        let faults = || self.to_tenant.faults() + self.to_super.faults();
        let before = faults();
        for proxy in [&self.to_tenant, &self.to_super] {
            proxy.inject(move |request| matches(request).then_some(Fault::Drop));
        }
        let mut command = self.prepare(args).stdout(Stdio::null()).spawn().unwrap();
        let reached = sublet_lab::wait_for("the request", || {
            (faults() > before).then_some(()).context("not sent")
        });
        command.kill().and_then(|()| command.wait()).unwrap();
        self.to_tenant.heal();
        self.to_super.heal();
        reached.unwrap();
    }

    /// What `sublet patrol --dry-run` finds, as `finding kind name`.
    pub(crate) fn findings(&self) -> anyhow::Result<Vec<String>> {
        let (code, report) = self.command(&["patrol", "--dry-run", "-o", "json"]);
        ensure!(code == 0, "{report}");
        let report: Value = serde_json::from_str(&report)?;
        let line =
            |f: &Value| format!("{} {} {}", f["finding"], f["kind"], f["name"]).replace('"', "");
        Ok(elements(&report["pairs"][0]["findings"]).iter().map(line).collect())
    }

    /// Each command has a file of its own, as tests that share a rig run theirs at the same time.
    pub(crate) fn prepare(&self, args: &[&str]) -> Command {
        let config = self.sandbox.write(&unique("config"), format!("{:#}", self.config)).unwrap();
        let mut command = Command::new(BINARY);
        command.args(args).arg("--config").arg(config);
        command
    }

    /// A metric of this rig's pair.
    pub(crate) fn metric(&self, name: &str, labels: &[&str]) -> u64 {
        self.sublet().metric(name, &[labels, &[&format!("pair={}", self.name)]].concat()).unwrap()
    }

    pub(crate) fn is_in_state(&self, state: &str) -> anyhow::Result<()> {
        same(&self.metric("sublet_pair_state", &[&format!("state={state}")]), &1)
    }

    /// Waits until `count` patrols have ended since `sublet` started.
    pub(crate) fn patrols(&self, count: u64) {
        eventually("patrols", || {
            ensure!(self.metric("sublet_patrol_runs_total", &["result=ok"]) >= count, "too few");
            Ok(())
        });
    }

    /// Waits for `count` whole patrols.
    pub(crate) fn more_patrols(&self, count: u64) {
        self.patrols(self.metric("sublet_patrol_runs_total", &["result=ok"]) + count + 1);
    }

    /// Waits until each of the tenant's watches has had its turn.
    pub(crate) fn patrol_every_watch(&self) {
        self.more_patrols(self.to_tenant.open_watches().len().div_ceil(2) as u64);
    }

    /// The requests that have passed the proxies.
    pub(crate) fn requests(&self) -> Vec<Exchange> {
        [self.to_tenant.log(), self.to_super.log()].concat()
    }

    /// The writes that mention `text`, as `METHOD path`. Routine ones and mirrored Events are left
    /// out.
    pub(crate) fn writes(&self, text: &str) -> Vec<String> {
        let requests = self.requests().into_iter().map(|exchange| exchange.request);
        let writes = requests.filter(|r| r.is_write() && r.mentions(text) && !is_routine(r));
        writes
            .filter(|r| !r.path.contains("/events") || r.mentions("\"sublet\""))
            .map(|r| format!("{} {}", r.method, r.path))
            .collect()
    }

    pub(crate) fn connections_to(&self, plane: &Plane) -> anyhow::Result<usize> {
        let process = format!("/proc/{}", self.sublet().pid());
        let port: u16 = plane.server().rsplit(':').next().unwrap().parse()?;
        let open: Vec<_> = fs::read_dir(format!("{process}/fd"))?
            .filter_map(|fd| Some(fs::read_link(fd.ok()?.path()).ok()?.display().to_string()))
            .collect();
        let table = fs::read_to_string(format!("{process}/net/tcp"))?;
        let rows = table.lines().map(|row| row.split_whitespace().collect::<Vec<_>>());
        let to_server = rows.filter(|row| {
            row[2].ends_with(&format!(":{port:04X}"))
                && open.contains(&format!("socket:[{}]", row[9]))
        });
        // A table that changes while it is read can show a row twice.
        Ok(to_server.map(|row| row[9]).collect::<HashSet<_>>().len())
    }

    pub(crate) fn forget_requests(&self) {
        self.to_tenant.clear_log();
        self.to_super.clear_log();
    }

    /// Fails if two whole patrols pass with any write.
    #[track_caller]
    pub(crate) fn assert_quiet(&self) {
        self.more_patrols(0);
        self.forget_requests();
        self.more_patrols(2);
        assert_eq!(self.writes(""), [""; 0]);
    }

    /// A new namespace in the tenant, with its copy in super.
    pub(crate) fn space(&self) -> Space {
        let space = self.space_named(&unique("space"));
        space.copy("serviceaccounts/default");
        space.copy("configmaps/tenant-kube-root-ca.crt");
        space
    }

    /// The messages of the Events in Sublet's own namespace in super that mention `text`.
    pub(crate) fn notices(super_: &Api, reason: &str, text: &str) -> anyhow::Result<Vec<String>> {
        let events = super_.list(&format!("sublet-system/events?fieldSelector=reason={reason}"))?;
        let messages = events.iter().filter_map(|event| event["message"].as_str());
        Ok(messages.filter(|message| message.contains(text)).map(Into::into).collect())
    }

    /// Every later `sublet` would list them, and write an Event about their key. Deleting them
    /// costs super more than that.
    fn disown_namespaces(&self) -> anyhow::Result<()> {
        let api = &self.super_.plane.api;
        let unlabel = json!({"metadata": {"labels": {"tenancy.x-k8s.io/cluster": null}}});
        let own = format!("/namespaces?labelSelector=tenancy.x-k8s.io/cluster={}", self.key);
        for namespace in api.list(&own)? {
            api.merge(&format!("/namespaces/{}", name_of(&namespace)), &unlabel)?;
        }
        Ok(())
    }

    /// A namespace that need not exist.
    pub(crate) fn space_to_be(&self, name: &str) -> Space {
        let tenant = self.tenant.api.clone();
        let super_ = self.super_.plane.api.clone();
        Space { tenant, super_, name: name.into(), copy_name: self.key.namespace(name) }
    }

    /// A new namespace in the tenant, whether or not `sublet` is running.
    pub(crate) fn space_named(&self, name: &str) -> Space {
        self.tenant.api.create("/namespaces", &json!({"metadata": {"name": name}})).unwrap();
        let space = self.space_to_be(name);
        eventually("the default account", || space.original("serviceaccounts/default"));
        eventually("the CA", || space.original("configmaps/kube-root-ca.crt"));
        space
    }
}

impl Drop for Rig {
    fn drop(&mut self) {
        if std::thread::panicking()
            && let Some(sublet) = &self.running
        {
            let log = sublet.log();
            let lines: Vec<_> =
                log.lines().filter(|line| !line.contains("no pair has that key")).collect();
            let end = lines[lines.len().saturating_sub(40)..].join("\n");
            eprintln!("the end of sublet's log:\n{end}\n{}", failure::latest());
        }
        self.kill();
        if LazyLock::get(&SUPER).is_some_and(|shared| ptr::eq(shared, self.super_)) {
            let _ = self.disown_namespaces();
        }
    }
}
