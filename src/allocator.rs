//! The allocator, and when it gives memory back to the system.

use std::hint::black_box;

use tikv_jemalloc_ctl::background_thread;

/// jemalloc's own `oversize_threshold`, which `.cargo/config.toml` lowers.
const LARGE_BLOCK: usize = 8 << 20;

/// Deciding unpacks JSON into many small blocks, for which glibc's allocator takes a fifth of all
/// CPU.
#[global_allocator]
static ALLOCATOR: tikv_jemallocator::Jemalloc = tikv_jemallocator::Jemalloc;

/// Has large blocks, such as a list's pages, given back at once, and all others even while idle.
pub(crate) fn give_back_freed_memory() {
    // This makes the arena for large blocks. Made after the threads start, it would keep them for
    // ten seconds.
    drop(black_box(Vec::<u8>::with_capacity(LARGE_BLOCK)));
    if let Err(error) = background_thread::write(true) {
        tracing::warn!(%error, "cannot start the allocator's threads; freed memory is kept while idle");
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn anonymous_kib() -> usize {
        let status = std::fs::read_to_string("/proc/self/status").unwrap();
        let line = status.lines().find_map(|line| line.strip_prefix("RssAnon:")).unwrap();
        line.trim().trim_end_matches(" kB").parse().unwrap()
    }

    #[test]
    fn a_large_block_goes_back_at_once_though_background_threads_run() {
        const KIB: usize = 64 << 10;
        give_back_freed_memory();
        assert!(background_thread::read().unwrap());
        let block = black_box(vec![1_u8; KIB << 10]);
        let with_block = anonymous_kib();
        drop(block);
        let freed = with_block.saturating_sub(anonymous_kib());
        assert!(freed > KIB / 2, "{freed} KiB");
    }
}
