//! Asks each real kubelet once for all tenants, and keeps the answer for a moment.

use std::{collections::HashMap, io, net::SocketAddr, sync::Arc, time::Duration};

use futures::{
    FutureExt, TryStreamExt,
    future::{BoxFuture, Shared},
};
use http_body_util::BodyExt;
use parking_lot::Mutex;
use sublet_cluster::{Client, CpuShare};
use sublet_syncer::scraper_token;
use tokio::{
    io::{AsyncBufReadExt, AsyncReadExt},
    sync::Semaphore,
    time::{Instant, sleep, timeout},
};
use tokio_util::io::StreamReader;

use super::{
    page::Page,
    scrape::{Lines, Scrape},
    series::Splitter,
    summary,
};
use crate::endpoint::SuperClients;

/// A kubelet collects most figures about as often.
const KEPT_FOR: Duration = Duration::from_secs(10);
const DEADLINE: Duration = Duration::from_secs(20);
const MAX_PAGE_MIB: u64 = 32;
/// Pages that are in memory uncompressed.
const READ_AT_ONCE: usize = 4;
const TOKEN_USED_FOR: Duration = Duration::from_mins(5);

type Scraping = Shared<BoxFuture<'static, Result<Arc<Scrape>, Arc<io::Error>>>>;

pub(crate) struct Kubelets {
    /// By super, kubelet and page.
    scrapes: Mutex<HashMap<(String, SocketAddr, Page), Scraping>>,
    /// By super.
    tokens: Mutex<HashMap<String, (Instant, String)>>,
    readers: Semaphore,
}

impl Default for Kubelets {
    fn default() -> Self {
        Self {
            scrapes: Mutex::default(),
            tokens: Mutex::default(),
            readers: Semaphore::new(READ_AT_ONCE),
        }
    }
}

impl Kubelets {
    /// A failure is kept too, so that no tenant can have a node asked more often.
    pub(super) async fn scrape(
        self: &Arc<Self>,
        super_: &Arc<SuperClients>,
        kubelet: SocketAddr,
        page: Page,
    ) -> Result<Arc<Scrape>, Arc<io::Error>> {
        let key = (super_.config.name.clone(), kubelet, page);
        let start = || {
            let this = self.clone();
            let super_ = super_.clone();
            let scraping = async move {
                let fetched = timeout(DEADLINE, this.fetch(&super_, kubelet, page)).await;
                fetched.map_err(io::Error::from).flatten().map(Arc::new).map_err(Arc::new)
            };
            let scraping = scraping.boxed().shared();
            tokio::spawn(self.clone().forget_after(key.clone(), scraping.clone()));
            scraping
        };
        let scraping = self.scrapes.lock().entry(key.clone()).or_insert_with(start).clone();
        scraping.await
    }

    async fn forget_after(self: Arc<Self>, key: (String, SocketAddr, Page), scraping: Scraping) {
        let _ = scraping.await;
        sleep(KEPT_FOR).await;
        self.scrapes.lock().remove(&key);
    }

    async fn token(&self, super_: &SuperClients) -> io::Result<String> {
        let name = &super_.config.name;
        let known = self.tokens.lock().get(name).cloned();
        if let Some((_, token)) = known.filter(|(at, _)| at.elapsed() < TOKEN_USED_FOR) {
            return Ok(token);
        }
        let token = scraper_token(&super_.api, &super_.config).await.map_err(io::Error::other)?;
        self.tokens.lock().insert(name.clone(), (Instant::now(), token.clone()));
        Ok(token)
    }

    async fn fetch(
        &self,
        super_: &SuperClients,
        kubelet: SocketAddr,
        page: Page,
    ) -> io::Result<Scrape> {
        let token = self.token(super_).await?;
        let body =
            Client::ask_kubelet(kubelet, page.path(), &token).await.map_err(io::Error::other)?;
        let _turn = self.readers.acquire().await;
        let chunks = body.into_data_stream().map_err(io::Error::other);
        let mut reader = StreamReader::new(chunks).take(MAX_PAGE_MIB << 20);
        let cpu = CpuShare::unlimited();
        let mut lines = Lines::with_room(MAX_PAGE_MIB << 20);
        let mut keep = |namespace: &str, line: &str| lines.keep(namespace, line);
        let mut splitter = Splitter::default();
        let mut text = String::new();
        if page == Page::Summary {
            reader.read_to_string(&mut text).await?;
        } else {
            while reader.read_line(&mut text).await? > 0 && reader.limit() > 0 {
                // The limit is a line's, so that one tenant's lines cannot fail the page for all.
                reader.set_limit(MAX_PAGE_MIB << 20);
                cpu.run(|| splitter.take(text.trim_end()).map(|(it, line)| keep(it, &line)));
                text.clear();
                cpu.pace().await;
            }
        }
        if reader.limit() == 0 {
            return Err(io::Error::other(format!("its answer is over {MAX_PAGE_MIB} MiB")));
        }
        if page == Page::Summary {
            cpu.run_aside(|| summary::split(&text, &mut keep))?;
        }
        cpu.run_aside(|| lines.compress(splitter.headers))
    }
}
