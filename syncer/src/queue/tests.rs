use futures::FutureExt;
use tokio::time::sleep;

use super::*;
use sublet_plan::Direction::{Down, Up};

fn item(name: impl std::fmt::Display) -> Item {
    Item::new("Pod", "shop", &name.to_string())
}

fn flooded(shares: &Arc<[Share; 2]>, weight: u32, direction: Direction) -> Arc<Queue> {
    let queue = Queue::new(shares.clone(), weight, Vec::new());
    (0..20_000).for_each(|n| queue.push(&item(n), direction, Priority::Fresh));
    queue
}

fn ready(queue: &Arc<Queue>) -> Vec<Ticket> {
    std::iter::from_fn(|| queue.next(Priority::Background).now_or_never()).collect()
}

fn names(tickets: &[Ticket]) -> Vec<&str> {
    tickets.iter().map(|ticket| ticket.item.key.name()).collect()
}

#[tokio::test(start_paused = true)]
async fn an_item_has_one_worker_and_comes_back_once_however_often_it_changed() {
    let queue = Queue::new(Arc::default(), 1, vec!["Token"]);
    queue.push(&item("a"), Down, Priority::Fresh);
    let working = ready(&queue);
    for direction in [Down, Up, Up] {
        queue.push(&item("a"), direction, Priority::Fresh);
    }
    assert_eq!((ready(&queue).len(), queue.depth()), (0, 0));
    drop(working);
    assert_eq!(names(&ready(&queue)), ["a"]);
    assert!(queue.is_idle());
}

#[tokio::test(start_paused = true)]
async fn an_item_that_is_wanted_in_both_directions_goes_up_past_a_backlog() {
    for directions in [[Down, Up], [Up, Down]] {
        let queue = flooded(&Arc::default(), 1, Down);
        let want_both = || directions.map(|it| queue.push(&item("a"), it, Priority::Fresh));
        let take = || ready(&queue).into_iter().find(|it| it.item == item("a")).unwrap();
        want_both();
        let ticket = take();
        want_both();
        drop(ticket);
        assert_eq!(take().direction, Up);
    }
}

#[tokio::test(start_paused = true)]
async fn fresh_changes_go_first_without_starving_the_patrols_work() {
    let queue = Queue::new(Arc::default(), 1, vec!["Token"]);
    for name in ["old", "promoted"] {
        queue.push(&item(name), Down, Priority::Background);
    }
    queue.push(&item("promoted"), Down, Priority::Fresh);
    (1..9).for_each(|n| queue.push(&item(n), Down, Priority::Fresh));
    assert_eq!(names(&ready(&queue)), ["promoted", "1", "2", "3", "4", "5", "6", "old", "7", "8"]);
}

#[tokio::test(start_paused = true)]
async fn a_pair_that_hangs_with_every_worker_delays_no_other() {
    let shares = Arc::default();
    let hung = ready(&flooded(&shares, 1, Down));
    assert_eq!((hung.len(), ready(&flooded(&shares, 1, Down)).len()), (32, 16));
}

#[tokio::test(start_paused = true)]
async fn busy_pairs_get_work_done_in_proportion_to_weight_in_both_directions() {
    for direction in [Down, Up] {
        let shares = Arc::default();
        let server = Arc::new(tokio::sync::Mutex::new([0_u32; 2]));
        for (pair, weight) in [1, 3].into_iter().enumerate() {
            let queue = flooded(&shares, weight, direction);
            let server = server.clone();
            tokio::spawn(async move {
                loop {
                    let ticket = queue.next(Priority::Background).await;
                    let server = server.clone();
                    tokio::spawn(async move {
                        let mut served = server.lock().await;
                        sleep(Duration::from_millis(2)).await;
                        served[pair] += 1;
                        drop(ticket);
                    });
                }
            });
        }
        sleep(Duration::from_secs(10)).await;
        let [light, heavy] = *server.lock().await;
        assert!((2.8..3.2).contains(&(f64::from(heavy) / f64::from(light))), "{light} {heavy}");
    }
}

#[tokio::test(start_paused = true)]
async fn an_item_is_queued_at_the_earliest_time_asked_for_unless_a_worker_took_it_before() {
    let queue = Queue::new(Arc::default(), 1, Vec::new());
    let start = Instant::now();
    for (name, seconds) in [("pod", 9), ("pod", 5), ("pod", 7), ("taken", 1)] {
        queue.requeue_at(&item(name), Down, start + Duration::from_secs(seconds));
    }
    queue.push(&item("taken"), Down, Priority::Fresh);
    drop(ready(&queue));
    assert_eq!(queue.next(Priority::Background).await.item, item("pod"));
    assert_eq!(start.elapsed(), Duration::from_secs(5));
    sleep(Duration::from_mins(1)).await;
    assert!(ready(&queue).is_empty());
}

#[tokio::test(start_paused = true)]
async fn a_renewal_that_falls_due_can_be_taken_while_all_else_stays_queued() {
    let queue = Queue::new(Arc::default(), 1, vec!["Token"]);
    let token = Item::new("Token", "shop", "token");
    for waiting in [item("pod"), token.clone()] {
        queue.push(&waiting, Down, Priority::Fresh);
        queue.requeue_at(&waiting, Down, Instant::now() + Duration::from_secs(5));
    }
    assert!(queue.next(Priority::Renewal).now_or_never().is_none());
    assert_eq!(queue.next(Priority::Renewal).await.item, token);
    assert!(queue.next(Priority::Renewal).now_or_never().is_none());
    assert_eq!(names(&ready(&queue)), ["pod"]);
}
