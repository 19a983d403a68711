//! The state of a running kernel, and its scheduler.

mod barrier;
mod block;
mod calls;
mod context;
mod grid;
mod order;
mod registers;
mod rendezvous;
mod resident;
mod schedule;
mod shadow;
mod shared;
mod spin;
pub(crate) mod traffic;
mod warp;

pub(crate) use barrier::Arrival;
pub(crate) use block::Block;
pub(crate) use calls::LOCAL_BYTES;
pub(crate) use context::{Context, Outcome, Stop};
pub(crate) use grid::Grid;
pub(crate) use order::{Actor, Clock, Event, Knowledge, Operation, Order, Signal};
pub(crate) use registers::{ALL, GARBAGE, Lanes, Mask, Register, Registers, Value, lanes, mask_of};
pub(crate) use rendezvous::Gathered;
pub(crate) use schedule::{MOST_OUTPUT_BYTES, run};
pub(crate) use shared::SharedLayout;
pub(crate) use warp::Warp;
