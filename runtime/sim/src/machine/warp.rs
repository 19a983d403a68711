//! A warp: its registers, the paths that its lanes are on, and the loop that executes instructions.

use super::barrier::Waiting;
use super::calls::{Frame, Local};
use super::rendezvous::Rendezvous;
use super::{Context, Mask, Outcome, Registers, Stop, lanes};
use crate::asynchronous::WarpState;
use crate::decode::{Instruction, Step};
use crate::fault::FaultKind;
use crate::matrix;

/// The loop iterations after which a warp lets the others run, though it polls nothing.
const ITERATIONS_PER_SLICE: u32 = 256;
/// The slices after which a warp lets all of its paths run, in case the first one spins on the others.
const SLICES_UNTIL_FAIR: u32 = 32;

/// Lanes that execute together.
#[derive(Clone, PartialEq)]
pub(super) struct Path {
    pub pc: u32,
    pub lanes: Mask,
    pub frames: Vec<Frame>,
    pub state: State,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum State {
    Ready,
    Yielded,
    Waiting(&'static str),
    Converging,
}

#[derive(Default)]
pub(crate) struct Warp {
    pub index: u32,
    /// The lanes that exist and have not exited.
    pub live: Mask,
    pub registers: Registers,
    pub local: Local,
    /// The carry flag of each lane.
    pub carry: Mask,
    /// The lanes that have executed a fence, so that their relaxed atomics release.
    pub fenced: Mask,
    /// The bits of a lane's number across which `shfl.bfly` has exchanged values.
    pub butterflies: u32,
    pub asynchronous: WarpState,
    /// Whether `matrix::check_registers` runs before each instruction.
    pub is_watched: bool,
    /// Whether it has looked for another thread's work since its last iteration.
    pub polled: bool,
    pub(super) paths: Vec<Path>,
    pub(super) unfair_slices: u32,
    /// The lanes whose last branch led straight to their exit.
    pub(super) returned_early: Mask,
    pub(super) waiting: Waiting,
    pub(super) rendezvous: Rendezvous,
}

impl Warp {
    /// Adds lanes to the path that they meet, or as a new one.
    pub(super) fn add(&mut self, path: Path) {
        match self.paths.iter_mut().find(|other| other.pc == path.pc && other.frames == path.frames) {
            _ if path.lanes == 0 => {}
            Some(other) => (other.lanes, other.state) = (other.lanes | path.lanes, State::Ready),
            None => self.paths.push(path),
        }
    }

    fn take_next(&mut self, code: &[Instruction]) -> Option<Path> {
        let ready = self.paths.iter().enumerate().filter(|(_, path)| path.state == State::Ready);
        let (index, _) = ready.min_by_key(|(_, path)| (!path.frames.len(), code[path.pc as usize].rank))?;
        Some(self.paths.remove(index))
    }
}

impl Context<'_> {
    /// Runs the warp until it has exited, waits, or should let other warps run.
    pub(super) fn run_slice(&mut self) -> Outcome {
        let is_fair = self.warp.unfair_slices >= SLICES_UNTIL_FAIR;
        if is_fair || self.warp.paths.len() == 1 {
            self.warp.unfair_slices = 0;
        }
        self.warp.paths.iter_mut().for_each(|path| path.state = State::Ready);
        let mut iterations = 0;
        while let Some(mut path) = self.warp.take_next(&self.grid.program.code) {
            let outcome = self.run_path(&mut path, &mut iterations);
            let has_yielded = path.state == State::Yielded;
            self.warp.add(path);
            outcome?;
            if has_yielded && !is_fair {
                self.warp.unfair_slices += u32::from(self.warp.paths.len() > 1);
                break;
            }
        }
        Ok(())
    }

    /// Runs a path until it stops, or until another may have to run before it.
    fn run_path(&mut self, path: &mut Path, iterations: &mut u32) -> Outcome {
        let code = &self.grid.program.code[..];
        loop {
            let instruction = &code[path.pc as usize];
            self.pc = path.pc;
            self.active =
                instruction.guard.map_or(path.lanes, |guard| path.lanes & self.warp.registers.predicate(guard));
            if self.warp.is_watched && self.active != 0 {
                matrix::check_registers(self)?;
            }
            match &instruction.step {
                Step::Act(action) => {
                    if self.active != 0
                        && let Err(stop) = action(self)
                    {
                        return self.stop(path, stop);
                    }
                    path.pc += 1;
                }
                step => self.transfer(step, path, iterations)?,
            }
            self.counters[self.pc as usize].warp_instructions += 1;
            self.block.steps += 1;
            let is_over = |path: &Path| path.lanes == 0 || path.state != State::Ready;
            if (!matches!(instruction.step, Step::Act(_)) && is_over(path))
                || (!self.warp.paths.is_empty() && code[path.pc as usize].is_join)
            {
                return Ok(());
            }
        }
    }

    fn stop(&mut self, path: &mut Path, stop: Stop) -> Outcome {
        path.state = match stop {
            Stop::Wait(reason) => State::Waiting(reason),
            Stop::Converge => State::Converging,
            Stop::Turn | Stop::Fault(_) => return Err(stop),
        };
        self.leave_inactive(path);
        Ok(())
    }

    /// Sends the lanes that the guard has turned off on to the next instruction.
    pub(super) fn leave_inactive(&mut self, path: &mut Path) {
        if path.lanes != self.active {
            let rest = std::mem::replace(&mut path.lanes, self.active) & !self.active;
            self.warp.add(Path { pc: self.pc + 1, lanes: rest, frames: path.frames.clone(), state: State::Ready });
        }
    }

    fn transfer(&mut self, step: &Step, path: &mut Path, iterations: &mut u32) -> Outcome {
        let code = &self.grid.program.code;
        if self.instruction().guard.is_some() {
            let exits = |pc: u32| matches!(code[pc as usize], Instruction { step: Step::Exit, guard: None, .. });
            let taken = matches!(*step, Step::Exit) || matches!(*step, Step::Branch(target) if exits(target));
            self.warp.returned_early |= if taken { self.active } else { 0 };
            self.warp.returned_early |= if exits(self.pc + 1) { path.lanes & !self.active } else { 0 };
        }
        if self.active == 0 {
            path.pc += 1;
        } else {
            self.leave_inactive(path);
            match step {
                Step::Branch(target) => path.pc = *target,
                Step::Switch(index, targets) => self.switch(path, &self.get(*index), targets)?,
                Step::Call(call) => return self.call(call, path),
                Step::Return => {
                    self.return_from(path);
                    return Ok(());
                }
                Step::Exit | Step::Act(_) => return self.exit(path),
            }
        }
        // Some branch of every loop goes back in the text.
        if path.pc <= self.pc {
            *iterations += 1;
            if std::mem::take(&mut self.warp.polled) || *iterations >= ITERATIONS_PER_SLICE {
                path.state = State::Yielded;
            }
        }
        Ok(())
    }

    fn switch(&mut self, path: &mut Path, indices: &[u32; 32], targets: &[u32]) -> Outcome {
        for lane in lanes(self.active) {
            let Some(&pc) = targets.get(indices[lane] as usize) else {
                let message = format!("`brx.idx` has index {} into {} targets", indices[lane], targets.len());
                return Err(self.fault(FaultKind::Undefined, lane, message));
            };
            if lane == self.first_lane() {
                path.pc = pc;
            } else if pc != path.pc {
                path.lanes &= !(1 << lane);
                self.warp.add(Path { pc, lanes: 1 << lane, frames: path.frames.clone(), state: State::Ready });
            }
        }
        Ok(())
    }

    fn exit(&mut self, path: &mut Path) -> Outcome {
        path.lanes = 0;
        self.warp.live &= !self.active;
        // Lanes that waited for these can go on.
        let stopped = self.warp.paths.iter_mut().filter(|path| path.state != State::Yielded);
        stopped.for_each(|path| path.state = State::Ready);
        self.leave_barriers()
    }
}
