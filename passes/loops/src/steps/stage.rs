//! The nests that produce a local buffer, taken as a whole, and the loops in them that can be cut short.
//!
//! ```text
//! for y in 0..h
//!   for x in 0..w
//!     b[y, x] = 0
//! for k in 0..n
//!   for y in 0..h
//!     for x in 1..w
//!       b[y, x] = b[y, x - 1] + a[k, y, x]
//! ```
//!
//! Each iteration of either `y` keeps to one row of `b`, so a row can be had by running just its iterations: those loops
//! are the [slices](Slice) of the first dimension. The second has none, since values flow along `x`.

use tegula_ir::{Diagnostic, Result};
use tegula_sets::Index;

use super::buffers::{
    is_barrier, loops_in, owned_in, reads, require_local, require_same_inputs, touches, users, writes, written_by,
};
use crate::region::stores;
use crate::tree::{BufferId, Node, Path, Program};

/// Nodes side by side, which write nothing else that outlives them than some locals that nothing else writes.
pub(super) struct Stage {
    /// The nodes, in order.
    pub(super) nests: Vec<Path>,
    /// The locals. There are several if one nest works out several results.
    pub(super) buffers: Vec<BufferId>,
}

/// A loop of which each iteration uses a stage's buffers at one subscript in some dimension.
pub(super) struct Slice {
    pub(super) path: Path,
    /// The subscript, which is `stride` times the loop's index plus something that the loop does not change.
    pub(super) subscript: Index,
    pub(super) stride: i64,
}

impl Stage {
    /// The stage that produces `buffer` among the siblings of `level`.
    pub(super) fn find(program: &Program, buffer: BufferId, level: &Path) -> Result<Self> {
        let (depth, mut stage) = (level.0.len(), Self { nests: Vec::new(), buffers: vec![buffer] });
        let mut done = 0;
        while let Some(&buffer) = stage.buffers.get(done) {
            done += 1;
            require_local(program, buffer)?;
            for (path, writer) in users(program, buffer).into_iter().filter(|(_, user)| writes(user, buffer)) {
                if !level.parent().contains(&path) || path.0[depth - 1].0 != level.0[depth - 1].0 {
                    let message = format!(
                        "`{}` writes `{}` apart from its other nests",
                        writer.name,
                        program.buffer(buffer).name
                    );
                    return Err(Diagnostic::new(message).at(&writer.location));
                }
                stage.include(program, path.prefix(depth))?;
            }
        }
        stage.nests.sort_unstable();
        match stage.nests.is_empty() {
            true => Err(Diagnostic::new(format!("nothing writes `{}`", program.buffer(buffer).name))),
            false => Ok(stage),
        }
    }

    fn include(&mut self, program: &Program, nest: Path) -> Result {
        if self.nests.contains(&nest) {
            return Ok(());
        }
        let owned = owned_in(program.node(&nest));
        for statement in program.node(&nest).statements() {
            if is_barrier(statement) {
                return Err(Diagnostic::new(format!("`{}` has effects that cannot be repeated", statement.name))
                    .at(&statement.location));
            }
            for written in written_by(statement) {
                if !owned.contains(&written) && !self.buffers.contains(&written) {
                    self.buffers.push(written);
                }
            }
        }
        self.nests.push(nest);
        Ok(())
    }

    /// Refuses a statement outside the stage that reads its buffers, unless `is_allowed` where it stands.
    pub(super) fn require_readers(&self, program: &Program, is_allowed: impl Fn(&Path) -> bool, place: &str) -> Result {
        for &buffer in &self.buffers {
            for (path, user) in users(program, buffer) {
                if reads(user, buffer) && !is_allowed(&path) && !self.nests.iter().any(|nest| nest.contains(&path)) {
                    let (reader, buffer) = (user.name, program.buffer(buffer).name);
                    let message =
                        format!("it would break the flow dependence on `{buffer}` into `{reader}`, which is {place}");
                    return Err(Diagnostic::new(message).at(&user.location));
                }
            }
        }
        Ok(())
    }

    /// Refuses to run a nest of the stage after those of its siblings that `is_passed` by it, if they change its inputs.
    pub(super) fn require_inputs(&self, program: &Program, is_passed: impl Fn(usize, usize) -> bool) -> Result {
        let is_own = |position: usize| self.nests.iter().any(|nest| nest.position() == position);
        for nest in &self.nests {
            let siblings = program.siblings(nest).iter().enumerate();
            for (_, other) in siblings.filter(|&(at, _)| !is_own(at) && is_passed(nest.position(), at)) {
                program
                    .node(nest)
                    .statements()
                    .into_iter()
                    .try_for_each(|moved| require_same_inputs(program, moved, other))?;
            }
        }
        Ok(())
    }

    /// Loops that between them hold every access of the stage to its buffers, if no value flows along `dimension`.
    pub(super) fn slices(&self, program: &Program, dimension: usize) -> Option<Vec<Slice>> {
        let (mut slices, mut pending) = (Vec::new(), self.nests.clone());
        while let Some(path) = pending.pop() {
            let node = program.node(&path);
            if !node.statements().iter().any(|statement| self.buffers.iter().any(|&buffer| touches(statement, buffer)))
            {
                continue;
            }
            if let Some((subscript, stride)) = self.sole_subscript(node, dimension) {
                slices.push(Slice { path, subscript, stride });
                continue;
            }
            (!node.bodies().is_empty()).then_some(())?;
            for (body, nodes) in node.bodies().iter().enumerate() {
                pending.extend((0..nodes.len()).map(|position| path.child(body, position)));
            }
        }
        Some(slices)
    }

    fn sole_subscript(&self, node: &Node, dimension: usize) -> Option<(Index, i64)> {
        let (var, statements, owned) = (node.as_loop()?.var, node.statements(), owned_in(node));
        let mut written = statements.iter().flat_map(|statement| written_by(statement));
        written.all(|buffer| self.buffers.contains(&buffer) || owned.contains(&buffer)).then_some(())?;
        let accesses = statements.iter().flat_map(|statement| statement.loads().chain(stores(statement)));
        let own = accesses.filter(|access| self.buffers.contains(&access.buffer));
        let mut subscripts = own.map(|access| access.subscripts.get(dimension)?.as_affine());
        let first = subscripts.next()??;
        let is_sole = subscripts.all(|other| other == Some(first))
            && !loops_in(node)[1..].iter().any(|inner| first.uses(inner.var));
        Some((first.clone(), first.stride(var).filter(|&stride| is_sole && stride != 0 && stride != i64::MIN)?))
    }
}
