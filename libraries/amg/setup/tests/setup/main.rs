//! The set-up phase, held against dense arithmetic and against the convergence of a plain cycle.

mod coarsening;
mod common;
mod degenerate;
mod dense;
mod input;
mod sparse;
mod threads;
