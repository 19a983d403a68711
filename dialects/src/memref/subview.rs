//! Views that are given by offsets, sizes and strides. Each of those lists is stored as numbers, with
//! [`DYNAMIC`] wherever the next of the list's values stands.

use tegula_ir::constraint::{INDEX, MEMREF};
use tegula_ir::interp::MemRef;
use tegula_ir::{DYNAMIC, Diagnostic, Env, Eval, Evaluated, Fold, Folded, Ir, Op, Parser, Printer, Result};
use tegula_ir::{Syntax, Type, Value, Verify, bail, ensure, op};

use super::view::{may_describe, typed};
use super::{ANY_MEMREF, add, holds_the_same, multiply, strided};
use crate::mixed::Mixed;

/// Declares ops of one shape. `$tokens` is what is read before each list, and `$labels` what is written there.
macro_rules! strided_views {
    ($($(#[$doc:meta])* $op:ident $name:literal, $source:ident, $tokens:expr, $labels:expr;)*) => {$(
        $(#[$doc])*
        #[op($name, Pure)]
        pub struct $op {
            #[ty($source)]
            pub source: Value,
            #[ty(INDEX)]
            pub offsets: Vec<Value>,
            #[ty(INDEX)]
            pub sizes: Vec<Value>,
            #[ty(INDEX)]
            pub strides: Vec<Value>,
            pub static_offsets: Vec<i64>,
            pub static_sizes: Vec<i64>,
            pub static_strides: Vec<i64>,
            #[result]
            #[ty(MEMREF)]
            pub result: Type,
        }

        impl $op {
            pub(super) fn lists(&self) -> [Mixed<'_>; 3] {
                [
                    Mixed(&self.static_offsets, &self.offsets),
                    Mixed(&self.static_sizes, &self.sizes),
                    Mixed(&self.static_strides, &self.strides),
                ]
            }

            pub(super) fn static_lists(&self) -> [&[i64]; 3] {
                self.lists().map(|list| list.0)
            }

            /// The op with its constant operands as numbers, and with the result type that it had.
            pub(super) fn with_constants(&self, ir: &Ir) -> Self {
                let [offsets, sizes, strides] = self.lists();
                let (static_offsets, offsets) = offsets.absorb_constants(ir, |offset| offset >= 0);
                let (static_sizes, sizes) = sizes.absorb_constants(ir, |size| size >= 0);
                let (static_strides, strides) = strides.absorb_constants(ir, |stride| stride != 0);
                Self { offsets, sizes, strides, static_offsets, static_sizes, static_strides, ..*self }
            }
        }

        impl Syntax for $op {
            fn parse(parser: &mut Parser) -> Result<Self> {
                let source = parser.operand()?;
                let tokens: [&[&str]; 3] = $tokens;
                let mut list = |position: usize| {
                    tokens[position].iter().try_for_each(|token| parser.expect(token))?;
                    Mixed::parse(parser)
                };
                let ((static_offsets, offsets), (static_sizes, sizes)) = (list(0)?, list(1)?);
                let (static_strides, strides) = list(2)?;
                parser.attr_dict()?;
                let ty = parser.colon_type()?;
                parser.expect("to")?;
                let (source, result) = (parser.resolve(source, ty)?, parser.ty()?);
                Ok(Self { source, offsets, sizes, strides, static_offsets, static_sizes, static_strides, result })
            }

            fn print(&self, printer: &mut Printer, op: Op) {
                printer.text(" ").value(self.source);
                $labels.into_iter().zip(self.lists()).for_each(|(label, list)| list.print(printer.text(label)));
                printer.attr_dict(op, &["static_offsets", "static_sizes", "static_strides"]);
                printer.text(" : ").type_of(self.source).text(" to ").ty(self.result);
            }
        }
    )*};
}

strided_views! {
    /// A strided window of a memref. The result may leave out axes whose size is 1.
    ///
    /// ```mlir
    /// %row = memref.subview %m[%i, 0] [1, 8] [1, 1] : memref<8x8xf32> to memref<8xf32, strided<[1], offset: ?>>
    /// ```
    SubView "memref.subview", MEMREF, [&[], &[], &[]], ["", " ", " "];
    /// A view with a whole new layout. Its offset counts from the start of the buffer, not from that of the source.
    ///
    /// ```mlir
    /// %matrix = memref.reinterpret_cast %m to offset: [0], sizes: [2, 4], strides: [4, 1]
    ///   : memref<8xf32> to memref<2x4xf32>
    /// ```
    ReinterpretCast "memref.reinterpret_cast", ANY_MEMREF,
        [&["to", "offset", ":"], &[",", "sizes", ":"], &[",", "strides", ":"]],
        [" to offset: ", ", sizes: ", ", strides: "];
}

fn verify_lists(lists: [Mixed; 3], lengths: [usize; 3], source: Type, result: Type) -> Result {
    for ((list, length), what) in lists.into_iter().zip(lengths).zip(["offsets", "sizes", "strides"]) {
        ensure!(list.0.len() == length, "has {} {what}, but needs {length}", list.0.len());
        list.verify(what)?;
    }
    ensure!(lists[1].0.iter().all(|&size| size >= 0 || size == DYNAMIC), "has a negative size");
    ensure!(
        holds_the_same(source, result),
        "cannot change the element type or the memory space, as from {source} to {result}"
    );
    Ok(())
}

impl SubView {
    /// The window of static `sizes` that starts at `offsets`, with steps of 1. The source must be strided.
    pub fn new(ir: &Ir, source: Value, offsets: &[Value], sizes: &[i64]) -> Self {
        let (static_offsets, static_strides) = (vec![DYNAMIC; offsets.len()], vec![1; sizes.len()]);
        let (offsets, static_sizes, result) = (offsets.to_vec(), sizes.to_vec(), ir.ty(source));
        let view = Self {
            source,
            offsets,
            sizes: vec![],
            strides: vec![],
            static_offsets,
            static_sizes,
            static_strides,
            result,
        };
        Self { result: view.full_type(ir).expect("a subview is of a strided memref"), ..view }
    }

    /// The result's type if it keeps every axis, unless the source is not strided.
    pub(super) fn full_type(&self, ir: &Ir) -> Option<Type> {
        let source = ir.ty(self.source);
        let (strides, offset) = source.strides()?;
        let offset = self.static_offsets.iter().zip(&strides).map(|(&a, &b)| multiply(a, b)).fold(offset, add);
        let strides: Vec<i64> = self.static_strides.iter().zip(&strides).map(|(&a, &b)| multiply(a, b)).collect();
        Some(strided(source, self.static_sizes.clone(), &strides, offset))
    }

    /// The axes of `full` that the result keeps, if it is `full` without some axes of size 1.
    pub(super) fn kept_axes(&self, full: Type) -> Option<Vec<usize>> {
        let ((strides, offset), sizes) = (full.strides()?, full.shape());
        let result_layout = self.result.strides();
        let is_next = |axis: usize, next: usize| {
            self.result.shape().get(next) == Some(&sizes[axis])
                && result_layout.as_ref().is_none_or(|(own, _)| own[next] == strides[axis])
        };
        let mut kept = Vec::new();
        for (axis, &size) in sizes.iter().enumerate() {
            if is_next(axis, kept.len()) {
                kept.push(axis);
            } else if size != 1 {
                return None;
            }
        }
        (kept.len() == self.result.rank() && result_layout.is_none_or(|(_, own)| own == offset)).then_some(kept)
    }

    /// Checks, as far as the numbers are static, that the window lies within the source.
    fn verify_bounds(&self, source: Type) -> Result {
        for (axis, &limit) in source.shape().iter().enumerate() {
            let (first, size, stride) = (self.static_offsets[axis], self.static_sizes[axis], self.static_strides[axis]);
            let last = add(first, multiply(add(size, -1), stride));
            let is_inside = |index| index == DYNAMIC || limit == DYNAMIC || index < limit;
            let starts_inside = (first >= 0 || first == DYNAMIC) && is_inside(first);
            ensure!(starts_inside && is_inside(last), "runs out of bounds along axis {axis}");
        }
        Ok(())
    }

    fn window(&self, env: &Env) -> Option<MemRef> {
        let source: &MemRef = env.other(self.source).ok()?;
        let [offsets, sizes, steps] = self.lists().map(|list| list.evaluate(env));
        let (offsets, sizes, steps) = (offsets?, sizes?, steps?);
        let kept = self.kept_axes(self.full_type(env.ir)?)?;
        let skipped = offsets.iter().zip(&source.strides).map(|(offset, stride)| offset.wrapping_mul(*stride));
        Some(MemRef {
            base: source.base,
            offset: skipped.fold(source.offset, i64::wrapping_add),
            sizes: kept.iter().map(|&axis| sizes[axis]).collect(),
            strides: kept.iter().map(|&axis| source.strides[axis].wrapping_mul(steps[axis])).collect(),
        })
    }
}

impl Verify for SubView {
    fn verify(&self, ir: &Ir, _: Op) -> Result {
        let source = ir.ty(self.source);
        verify_lists(self.lists(), [source.rank(); 3], source, self.result)?;
        // A layout that is written as an affine map is not checked, and is refused when it is run.
        if let Some(full) = self.full_type(ir).filter(|&full| self.kept_axes(full).is_none()) {
            let error = Diagnostic::new(format!("cannot give {}", self.result));
            return Err(error.help(format!("the result is {full}, or that without axes of size 1")));
        }
        self.verify_bounds(source)
    }
}

impl Eval for SubView {
    fn eval(&self, env: &mut Env) -> Evaluated {
        if let Some(ty) = [env.ir.ty(self.source), self.result].into_iter().find(|ty| ty.strides().is_none()) {
            bail!("a subview with the type {ty} cannot be run: write its layout as `strided`");
        }
        Ok(typed(self.window(env), self.result).into())
    }
}

impl Fold for SubView {
    fn fold(&self, ir: &Ir) -> Option<Folded> {
        let is_whole = self.static_offsets.iter().all(|&offset| offset == 0)
            && self.static_strides.iter().all(|&stride| stride == 1)
            && self.sizes.is_empty()
            && self.static_sizes == ir.ty(self.source).shape();
        is_whole.then(|| self.source.into())
    }
}

impl Verify for ReinterpretCast {
    fn verify(&self, ir: &Ir, _: Op) -> Result {
        let rank = self.result.rank();
        verify_lists(self.lists(), [1, rank, rank], ir.ty(self.source), self.result)?;
        let fits = may_describe(self.result, &self.static_sizes, &self.static_strides, self.static_offsets[0]);
        ensure!(fits, "has an offset, sizes or strides that are not those of {}", self.result);
        Ok(())
    }
}

impl Eval for ReinterpretCast {
    fn eval(&self, env: &mut Env) -> Evaluated {
        let [offset, sizes, strides] = self.lists().map(|list| list.evaluate(env));
        let base = env.other::<MemRef>(self.source).ok().map(|source| source.base);
        let view = || Some(MemRef { base: base?, offset: offset?[0], sizes: sizes?, strides: strides? });
        Ok(typed(view(), self.result).into())
    }
}
