//! Memrefs as buffers. A subview is no buffer of its own, but a change to the subscripts:
//!
//! ```text
//! %row = memref.subview %a[%i, 1] [1, 4] [1, 2]
//! affine.load %row[%j]                               a[i, 2 * j + 1]
//! ```

use tegula_dialects::affine;
use tegula_dialects::memref::{self, Cast, Dealloc, Dim, GetGlobal, ReinterpretCast, SubView};
use tegula_ir::limits::recurse;
use tegula_ir::{Attr, DYNAMIC, Definition, Fold, Ir, Name, Op, Type, Value};
use tegula_sets::Index;

use super::Lifter;
use super::aliasing::{Origin, is_allocation, viewed};
use super::names::UNNAMED;
use crate::marks;
use crate::tree::{Buffer, BufferId, Storage};

/// Where the elements of a memref are in another.
#[derive(Clone)]
pub(super) struct View {
    /// The memref that has a buffer.
    pub root: Value,
    /// The subscripts in the root of the view's first element.
    pub offsets: Vec<Index>,
    /// For each axis of the view, the root's axis that it runs along, and its step there.
    pub axes: Vec<(usize, i64)>,
}

/// The memref that the op reads or writes one element of.
pub(super) fn accessed(ir: &Ir, op: Op) -> Option<Value> {
    match ir.operands(op) {
        [memref, ..] if ir.is::<affine::Load>(op) || ir.is::<memref::Load>(op) => Some(*memref),
        [_, memref, ..] if ir.is::<affine::Store>(op) || ir.is::<memref::Store>(op) => Some(*memref),
        _ => None,
    }
}

/// Whether different subscripts of the memref reach different elements. Dynamic strides are trusted to, unless the
/// function itself chose them.
pub(super) fn is_one_to_one(ir: &Ir, memref: Value) -> bool {
    let ty = ir.ty(memref);
    if ty == Type::memref(ty.shape(), ty.element()) {
        return true;
    }
    let Some((strides, _)) = ty.strides() else { return false };
    let mut axes: Vec<(i64, i64)> = strides.into_iter().zip(ty.shape().iter().copied()).collect();
    axes.retain(|&(_, size)| size != 1);
    if axes.iter().any(|&(stride, _)| stride == DYNAMIC) {
        let chain = std::iter::successors(Some(memref), |&view| viewed(ir, view)).take(ir.value_capacity());
        let mut ops = chain.filter_map(|view| ir.defining_op(view));
        let chooses =
            |op| ir.is::<ReinterpretCast>(op) || ir.get::<SubView>(op).is_some_and(|view| !view.strides.is_empty());
        return axes.iter().all(|&(stride, _)| stride != 0) && !ops.any(chooses);
    }
    axes.sort_unstable_by_key(|(stride, _)| stride.abs());
    let is_given =
        matches!(Origin::of(ir, memref), Origin::Parameter(_)) && ir.def::<ReinterpretCast>(memref).is_none();
    let reach = axes.iter().try_fold(0_i64, |reach, &(stride, size)| {
        let steps = if size != DYNAMIC {
            size - 1
        } else if is_given {
            1
        } else {
            i64::MAX
        };
        (stride.abs() > reach).then(|| reach.saturating_add(stride.abs().saturating_mul(steps)))
    });
    reach.is_some()
}

impl Lifter<'_> {
    /// The memref as a view of one that is fixed or is allocated in the stretch.
    pub(super) fn view(&mut self, memref: Value) -> Option<View> {
        if let Some(known) = self.views.get(&memref) {
            return known.clone();
        }
        self.views.insert(memref, None);
        let (ir, ty) = (self.ir, self.ir.ty(memref));
        let folded = recurse(|| match ir.def::<SubView>(memref) {
            Some(window) => self.window(&window),
            None => self.view(ir.def::<Cast>(memref)?.source),
        });
        let is_root = self.stretch.is_fixed(memref) || ir.defining_op(memref).is_some_and(|op| is_allocation(ir, op));
        let whole = || {
            let axes = (0..ty.rank()).map(|axis| (axis, 1)).collect();
            View { root: memref, offsets: vec![Index::default(); ty.rank()], axes }
        };
        let view = folded.or_else(|| (is_root && ty.is_memref()).then(whole));
        self.views.insert(memref, view.clone());
        view
    }

    fn window(&mut self, window: &SubView) -> Option<View> {
        let View { root, mut offsets, axes: outer } = self.view(window.source)?;
        let (mut dynamic_offsets, mut dynamic_steps) = (window.offsets.iter(), window.strides.iter());
        let mut axes = Vec::new();
        for (position, (axis, scale)) in outer.into_iter().enumerate() {
            let offset = match window.static_offsets[position] {
                DYNAMIC => self.index(*dynamic_offsets.next()?)?,
                offset => offset.into(),
            };
            let step = match window.static_strides[position] {
                DYNAMIC => self.ir.constant_int(*dynamic_steps.next()?)?,
                step => step,
            };
            offsets[axis] = offsets[axis].clone() + offset * scale;
            // Only axes of size 1 are left out, and it makes no difference which of those.
            if window.result.shape().get(axes.len()) == Some(&window.static_sizes[position]) {
                axes.push((axis, step.checked_mul(scale)?));
            }
        }
        (axes.len() == window.result.rank()).then_some(View { root, offsets, axes })
    }

    /// Whether the op allocates a buffer that nothing but the program's own accesses can reach.
    pub(super) fn is_private(&mut self, op: Op) -> bool {
        let ir = self.ir;
        if !is_allocation(ir, op) {
            return false;
        }
        if let Some(&known) = self.private.get(&op) {
            return known;
        }
        let (memref, ty) = (ir.result(op), ir.ty(ir.result(op)));
        let is_inside = self.stretch.fixed.contains(&op) || !self.stretch.is_fixed(memref);
        let mut is_symbolic = |&size: &Value| {
            self.index(size).is_some_and(|size| size.vars().into_iter().all(|var| self.program.is_symbol(var)))
        };
        let is_private = is_inside
            && ty == Type::memref(ty.shape(), ty.element())
            && ir.operands(op).iter().all(&mut is_symbolic)
            && self.has_only_accesses(op);
        self.private.insert(op, is_private);
        is_private
    }

    fn has_only_accesses(&mut self, allocation: Op) -> bool {
        let (ir, root, home) = (self.ir, self.ir.result(allocation), self.ir.parent_block(allocation));
        let mut pending = vec![root];
        while let Some(memref) = pending.pop() {
            for user in ir.users(memref) {
                let is_understood = match ir.results(user).next() {
                    _ if accessed(ir, user).is_some() => {
                        ir.as_access(user).is_some_and(|it| it.stored() != Some(memref))
                    }
                    _ if ir.is::<Dealloc>(user) => ir.parent_block(user) == home,
                    Some(size) if let Some(dim) = ir.get::<Dim>(user) => {
                        dim.fold(ir).is_some() && self.index(size).is_some()
                    }
                    Some(view) if ir.is::<SubView>(user) || ir.is::<Cast>(user) => {
                        pending.push(view);
                        ir.ty(view).is_memref() && self.view(view).is_some_and(|view| view.root == root)
                    }
                    _ => false,
                };
                let mut between = ir.ancestors(user).take_while(|&op| ir.parent_block(op) != home);
                if !(is_understood
                    && self.stretch.holds(ir, user)
                    && between.all(|op| ir.parent_op(op).is_some_and(|holder| self.height(holder).is_some())))
                {
                    return false;
                }
            }
        }
        true
    }

    /// The buffer of the root of a view.
    pub(super) fn buffer(&mut self, root: Value) -> BufferId {
        if let Some(&known) = self.buffers.get(&root) {
            return known;
        }
        let (ir, ty) = (self.ir, self.ir.ty(root));
        let is_local = ir.defining_op(root).is_some_and(|op| self.is_private(op));
        let storage = if is_local { Storage::Local } else { Storage::Outer(root) };
        let sizes = (0..ty.rank()).map(|axis| self.size(root, axis)).collect();
        let name = given_name(ir, root).unwrap_or(Name::new(UNNAMED));
        let id = self.program.add_buffer(Buffer { name, element: ty.element(), sizes, storage, overlaps: Vec::new() });
        self.buffers.insert(root, id);
        if !is_local {
            self.record_overlaps(id, Origin::of(ir, root));
        }
        id
    }

    fn record_overlaps(&mut self, newest: BufferId, origin: Origin) {
        for other in (0..newest.0).map(BufferId) {
            if let Storage::Outer(memref) = self.program.buffer(other).storage
                && self.function.aliasing.may_overlap(origin, Origin::of(self.ir, memref))
            {
                self.program.buffer_mut(other).overlaps.push(newest);
                self.program.buffer_mut(newest).overlaps.push(other);
            }
        }
    }
}

fn given_name(ir: &Ir, root: Value) -> Option<Name> {
    match (ir.definition(root), Origin::of(ir, root)) {
        (Definition::Argument(..), Origin::Parameter(position)) => {
            let marked = ir.parameter_attr(position, marks::NAME).and_then(Attr::as_str).map(Name::new);
            marked.or_else(|| Some(marks::numbered("arg", position)))
        }
        (Definition::Result(op, _), Origin::Global(name)) if ir.is::<GetGlobal>(op) => Some(name),
        (Definition::Result(op, _), _) => marks::name(ir, op),
        (Definition::Argument(..), _) => None,
    }
}
