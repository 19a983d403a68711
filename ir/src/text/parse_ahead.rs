//! Reading the functions of a large module on all cores.
//!
//! An isolated op means the same wherever reading started. So once a block has shown many of them, the rest of the
//! text is cut at lines that begin as the last one did, and a thread reads isolated ops from each cut:
//!
//! ```text
//!   func.func @f32() { ... }     the parser is here
//!   func.func @f33() { ... }     one thread
//!   func.func @f90() { ... }     another
//! ```
//!
//! The cuts are guesses. A run of ops is used only if the parser arrives at the very byte where it starts, and what no
//! thread could read is read in order. So the IR and the errors are the same as with one thread.

use rayon::prelude::*;

use super::Parser;
use super::cursor::{Cursor, Mark};
use super::scope::Scope;
use crate::verify::PARALLEL_CHILDREN;
use crate::{Block, Ir, Point, Result, Traits, with_threads};

/// Pieces of this size are worth a thread, and there are enough of them to keep all threads busy.
const PIECE_BYTES: usize = 1 << 16;

/// The most pieces for each thread. Each gets its own copy of the aliases.
const PIECES_PER_THREAD: usize = 4;

/// What has been read ahead for one block.
#[derive(Default)]
pub(super) struct ReadAhead {
    isolated_ops: usize,
    /// Last first.
    runs: Vec<Run>,
}

/// Isolated ops that follow one another in the text.
struct Run {
    start: usize,
    end: Mark,
    ops: Vec<Ir>,
}

impl ReadAhead {
    /// Forgets what was read, since the text ahead may now mean something else.
    pub(super) fn discard(&mut self) {
        self.runs.clear();
    }
}

impl<'a> Parser<'a> {
    /// Reads an op, or takes a run that was read ahead, and puts it at the end of `block`.
    pub(super) fn next_operation(&mut self, block: Block, ahead: &mut ReadAhead) -> Result {
        let offset = self.mark().offset;
        while let Some(run) = ahead.runs.pop_if(|run| run.start <= offset) {
            if run.start == offset && !run.ops.is_empty() {
                for nested in run.ops {
                    let op = self.scope.ir.adopt(nested);
                    self.scope.ir.move_op(op, Point::End(block));
                }
                self.jump(run.end);
                return Ok(());
            }
        }
        let op = self.operation(block)?;
        if self.scope.ir.has(op, Traits::Isolated) {
            ahead.isolated_ops += 1;
            // Once is enough for the usual file, and keeps the time linear for any.
            if ahead.isolated_ops == PARALLEL_CHILDREN && !self.has_read_ahead {
                self.has_read_ahead = true;
                ahead.runs = self.read_ahead();
            }
        }
        Ok(())
    }

    fn read_ahead(&self) -> Vec<Run> {
        let cuts = self.cuts();
        if cuts.len() < 2 {
            return Vec::new();
        }
        let ends = cuts.iter().skip(1).map(|next| next.offset()).chain([usize::MAX]);
        let pieces: Vec<_> = cuts.iter().zip(ends).collect();
        let mut runs: Vec<Run> =
            with_threads(|| pieces.into_par_iter().map(|(cut, end)| self.fork(cut).run_until(end)).collect());
        runs.reverse();
        runs
    }

    /// This place, and evenly spaced ones after it where a line starts as this one does.
    fn cuts(&self) -> Vec<Cursor<'a>> {
        let (mut cursor, indent) = (self.cursor.clone(), self.cursor.line_so_far());
        let threads = || with_threads(rayon::current_num_threads);
        if cursor.rest().len() < 2 * PIECE_BYTES || !indent.trim().is_empty() || threads() == 1 {
            return Vec::new();
        }
        let name = &cursor.rest()[..cursor.scan(0, |byte| byte.is_ascii_graphic() && byte != b'(')];
        let line_start = format!("\n{indent}{name}");
        let piece = PIECE_BYTES.max(cursor.rest().len() / (PIECES_PER_THREAD * threads()));
        let mut cuts = vec![cursor.clone()];
        loop {
            let least = cursor.rest().ceil_char_boundary(piece);
            let Some(found) = cursor.rest()[least..].find(&line_start) else { return cuts };
            cursor.skip(least + found + 1 + indent.len());
            cuts.push(cursor.clone());
        }
    }

    /// A parser that starts at `cursor`, in the state that this one would be in there.
    fn fork(&self, cursor: &Cursor<'a>) -> Self {
        Self {
            cursor: cursor.clone(),
            aliases: self.aliases.clone(),
            distinct: Default::default(),
            plain_types: Default::default(),
            has_read_ahead: true,
            scope: Scope::new(),
            frame: self.frame.clone(),
            ..*self
        }
    }

    /// Reads isolated ops up to the offset `limit`, or to anything else. Each `distinct` must be seen in order.
    fn run_until(mut self, limit: usize) -> Run {
        let mut run = Run { start: self.mark().offset, end: self.mark(), ops: Vec::new() };
        let block = self.scope.ir.new_block(&[]);
        while run.end.offset < limit
            && let Ok(op) = self.operation(block)
            && let Some(nested) = self.scope.ir.nested_mut(op).filter(|_| self.distinct.is_empty())
        {
            run.ops.push(std::mem::replace(nested, Ir::empty()));
            run.end = self.mark();
        }
        run
    }
}
