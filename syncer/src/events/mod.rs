//! What comes in from the watches, and the Events that go out to the tenant.

mod handler;
mod hold;
mod mirror;
mod recorder;
mod served_kinds;

pub(crate) use self::{
    handler::EventHandler, hold::report_hold, mirror::EventMirror, recorder::Recorder,
    served_kinds::follow_served_kinds,
};
