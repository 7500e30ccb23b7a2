//! What can be asked of a pair: a patrol's views, `explain` and `status`. None of it writes.

mod absence;
mod control_plane;
mod explain;
mod parts;
mod patrol;
mod sleep;
mod status;
#[cfg(test)]
mod tests;

pub(crate) use self::parts::Inspector;
pub use self::{
    absence::AbsenceResult,
    explain::{Difference, Explanation, ObjectLocation},
    patrol::{Examined, Standing},
    sleep::Footprint,
    status::{PairStatus, Stuck},
};
