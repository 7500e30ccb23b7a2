use sublet_syncer::{Examined, Pair, Standing};

/// Items examined between pauses, so that a large tenant never holds a thread.
const STRIDE: usize = 64;

/// The items that are neither at rest nor in a worker's hands. It makes no request.
pub(crate) async fn scan(pair: &Pair) -> Vec<Examined> {
    let mut unsettled = Vec::new();
    let is_unattended = |item: &_| pair.standing(item) != Standing::InHand;
    for items in pair.items().chunks(STRIDE) {
        // Asked first, so that a backlog is not decided anew by every patrol; and again, for what changed meanwhile.
        let examined = items.iter().filter(|item| is_unattended(item)).filter_map(|item| pair.examine(item, None));
        unsettled.extend(examined.filter(|examined| is_unattended(&examined.item)));
        tokio::task::yield_now().await;
    }
    unsettled
}
