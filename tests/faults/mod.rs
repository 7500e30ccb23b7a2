//! Sublet under faults and kills. `docs/faults.md` has the method and the figures.

mod campaign;
mod ledger;
mod life_cycle;
mod samples;
mod storm;
mod tenant;
mod trap;
