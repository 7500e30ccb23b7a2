//! Sublet under faults and kills. `docs/faults.md` has the method and the figures.

mod campaign;
mod episodes;
mod ledger;
mod life_cycle;
mod offers;
mod replies;
mod samples;
mod scene;
mod stage;
mod storm;
mod tenant;
