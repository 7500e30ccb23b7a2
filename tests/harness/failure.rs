//! Keeps a test's failure, to repeat it after a long log: a report that is cut short keeps its end.

use std::{cell::RefCell, panic, sync::Once};

thread_local! {
    static LATEST: RefCell<String> = const { RefCell::new(String::new()) };
}

pub(super) fn remember() {
    static HOOK: Once = Once::new();
    HOOK.call_once(|| {
        let print = panic::take_hook();
        panic::set_hook(Box::new(move |failure| {
            LATEST.set(failure.to_string());
            print(failure);
        }));
    });
}

/// Of this thread.
pub(super) fn latest() -> String {
    LATEST.with_borrow(Clone::clone)
}
