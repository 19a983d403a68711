//! Shrinking a module for as long as a failure lasts.
//!
//! Each kind of edit is tried on all of its places at once, then on halves of them, and so on down to one at a time. An
//! edit is kept if the module is still valid, is smaller, and still fails. The edits know no dialect: an op that is
//! removed leaves a new parameter, a constant or one of its operands in its place.
//!
//! ```text
//! func.func @f(%a: i32, %b: i32) -> i32 {
//!   %c = arith.muli %a, %b : i32               func.func @f(%c: i32, %b: i32) -> i32 {
//!   %d = arith.subi %c, %b : i32         =>      %d = arith.subi %c, %b : i32
//!   %e = arith.xori %d, %a : i32                 return %d : i32
//!   return %e : i32                            }
//! }
//! ```

mod edits;
mod failure;
mod signature;

use tegula_ir::limits::recurse;
use tegula_ir::{Ir, Op, Registry, Traits};

use self::edits::{EDITS, Edit};
pub use self::failure::Failure;

/// The smallest module that was found of which `fails` holds. It must hold of `module`, and is asked only about valid
/// modules.
pub fn reduce(registry: &Registry, module: Ir, fails: impl FnMut(&Ir) -> bool) -> Ir {
    let mut reducer = Reducer { registry, size: Size::of(&module), module, fails };
    loop {
        let before = reducer.size;
        EDITS.iter().for_each(|&edit| reducer.sweep(edit));
        if reducer.size == before {
            return reducer.module;
        }
    }
}

/// The number of ops inside a module, at any depth.
pub fn count_ops(module: &Ir) -> usize {
    let size = Size::of(module);
    size.computations + size.constants
}

/// What reduction lowers, in order of weight. Every edit that is kept lowers it, so reduction ends.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
struct Size {
    computations: usize,
    constants: usize,
    /// Operands, successors, block arguments and attributes.
    details: usize,
}

impl Size {
    fn of(module: &Ir) -> Self {
        let mut size = Self::default();
        for (_, ir) in scopes(module) {
            for op in ir.walk(ir.root()).chain([ir.root()]).filter(|&op| ir.nested(op).is_none()) {
                let blocks = ir.regions(op).iter().flat_map(|&region| ir.blocks(region));
                size.details += blocks.map(|&block| ir.arguments(block).len()).sum::<usize>();
                size.details += ir.operands(op).len() + ir.successors(op).len() + ir.attrs(op).len();
            }
            let constants = ir.walk(ir.root()).filter(|&op| ir.has(op, Traits::Constant)).count();
            size.computations += ir.walk(ir.root()).count() - constants;
            size.constants += constants;
        }
        size
    }
}

/// The isolated ops that lead from the module to one of its IRs. A handle means the same in a copy.
type Path = Vec<Op>;

/// The module and each isolated op in it, outermost first.
fn scopes(module: &Ir) -> Vec<(Path, &Ir)> {
    let mut scopes = vec![(Path::new(), module)];
    let mut next = 0;
    while let Some((path, ir)) = scopes.get(next).cloned() {
        scopes.extend(ir.walk(ir.root()).filter_map(|op| Some(([&path[..], &[op]].concat(), ir.nested(op)?))));
        next += 1;
    }
    scopes
}

fn follow<'ir>(module: &'ir mut Ir, path: &[Op]) -> Option<&'ir mut Ir> {
    path.iter().try_fold(module, |ir, &op| if ir.contains(op) { ir.nested_mut(op) } else { None })
}

/// Where an edit applies: at an op, and at one of its operands, regions or other parts.
struct Place {
    path: Path,
    op: Op,
    part: usize,
}

struct Reducer<'a, F> {
    registry: &'a Registry,
    module: Ir,
    size: Size,
    fails: F,
}

impl<F: FnMut(&Ir) -> bool> Reducer<'_, F> {
    fn sweep(&mut self, edit: Edit) {
        let mut places = Vec::new();
        for (path, ir) in scopes(&self.module) {
            for op in [ir.root()].into_iter().chain(ir.walk(ir.root())) {
                places.extend((0..edit.parts(ir, op)).map(|part| Place { path: path.clone(), op, part }));
            }
        }
        self.bisect(edit, &places);
    }

    /// Later places go first: users go before what they use, and a part's position is good until its turn.
    fn bisect(&mut self, edit: Edit, places: &[Place]) {
        if !self.attempt(edit, places) && places.len() > 1 {
            let (earlier, later) = places.split_at(places.len() / 2);
            recurse(|| [later, earlier].into_iter().for_each(|half| self.bisect(edit, half)));
        }
    }

    /// Says whether there is nothing more to try at these places.
    fn attempt(&mut self, edit: Edit, places: &[Place]) -> bool {
        let (mut candidate, mut is_edited) = (self.module.clone(), false);
        for &Place { ref path, op, part } in places.iter().rev() {
            if let Some(ir) = follow(&mut candidate, path).filter(|ir| ir.contains(op) && part < edit.parts(ir, op)) {
                is_edited = true;
                // An edit reads ops through their declarations, so none may follow one that failed halfway.
                if edit.apply(self.registry, ir, op, part).is_none() {
                    return false;
                }
            }
        }
        let size = Size::of(&candidate);
        let is_kept = size < self.size && candidate.verify().is_ok() && (self.fails)(&candidate);
        if is_kept {
            (self.module, self.size) = (candidate, size);
        }
        is_kept || !is_edited
    }
}
