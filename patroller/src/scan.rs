use sublet_syncer::{Examined, Pair, Standing};

/// Items examined between pauses, so that a large tenant never holds a thread.
const STRIDE: usize = 64;

/// The items that are neither at rest nor in a worker's hands. It makes no request.
pub(crate) async fn scan(pair: &Pair) -> Vec<Examined> {
    let mut unsettled = Vec::new();
    for items in pair.items().chunks(STRIDE) {
        let examined = items.iter().filter_map(|item| pair.examine(item, None));
        unsettled.extend(examined.filter(|examined| pair.standing(&examined.item) != Standing::InHand));
        tokio::task::yield_now().await;
    }
    unsettled
}
