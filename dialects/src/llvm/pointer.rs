//! Making pointers.

use tegula_ir::{Env, Eval, Evaluated, Fold, Folded, Ir, Name, Op, Parser, Printer, Region, Result, Symbol, Syntax};
use tegula_ir::{Type, Value, Verify, bail, ensure, op};

use super::types::{INTEGER_LIKE, LOADABLE, POINTER, POINTER_LIKE};
use super::{Device, address_space};
use crate::gpu::SHARED_SPACE;

/// The address `index` elements after `base`. The index is signed. Either operand may be a vector.
///
/// ```mlir
/// %address = llvm.getelementptr %base[%i] : (!llvm.ptr, i64) -> !llvm.ptr, f32
/// ```
#[op("llvm.getelementptr", Pure)]
#[syntax("$base `[` $index `]` attr-dict `:` functional-type(operands, results) `,` $element")]
pub struct GetElementPtr {
    #[ty(POINTER_LIKE)]
    pub base: Value,
    #[ty(INTEGER_LIKE)]
    pub index: Value,
    #[attr("elem_type")]
    pub element: Type,
    #[result]
    pub result: Type,
}

impl GetElementPtr {
    /// Steps from `base` over `index` values of type `element`.
    pub fn new(ir: &Ir, base: Value, index: Value, element: Type) -> Self {
        let (pointer, indices) = (ir.ty(base), ir.ty(index));
        Self { base, index, element, result: if pointer.is_vector() { pointer } else { indices.with_element(pointer) } }
    }
}

impl Verify for GetElementPtr {
    fn verify(&self, ir: &Ir, _: Op) -> Result {
        let (index, wanted) = (ir.ty(self.index), Self::new(ir, self.base, self.index, self.element).result);
        ensure!(!index.is_vector() || index.shape() == wanted.shape(), "needs as many indices as pointers");
        ensure!(self.result == wanted, "must give {wanted}, not {}", self.result);
        ensure!(LOADABLE.accepts(self.element), "cannot step over values of type {}", self.element);
        Ok(())
    }
}

impl Eval for GetElementPtr {
    fn eval(&self, env: &mut Env) -> Evaluated {
        // LLVM rounds a vector's size up to its alignment.
        let size = self.element.bytes().and_then(usize::checked_next_power_of_two).unwrap_or(0) as i64;
        env.ints([self.base, self.index], |[base, index]| {
            Some(base.signed().wrapping_add(index.signed().wrapping_mul(size)))
        })
    }
}

impl Fold for GetElementPtr {
    fn fold(&self, ir: &Ir) -> Option<Folded> {
        (ir.constant_int(self.index)? == 0).then_some(self.base.into())
    }
}

macro_rules! casts {
    ($($(#[$doc:meta])* $name:ident $text:tt, $from:ident -> $to:ident;)*) => {$(
        $(#[$doc])*
        #[op($text, Pure)]
        #[syntax("$operand attr-dict `:` type($operand) `to` type($result)")]
        pub struct $name {
            #[ty($from)]
            pub operand: Value,
            #[result]
            #[ty($to)]
            pub result: Type,
        }

        impl Verify for $name {
            fn verify(&self, ir: &Ir, _: Op) -> Result {
                ensure!(ir.ty(self.operand).shape() == self.result.shape(), "must keep the shape of its operand");
                Ok(())
            }
        }

        impl Eval for $name {
            fn eval(&self, env: &mut Env) -> Evaluated {
                env.bits([self.operand], |[bits]| Some(bits))
            }
        }
    )*};
}

casts! {
    /// A pointer's address.
    ///
    /// ```mlir
    /// %address = llvm.ptrtoint %pointer : !llvm.ptr to i64
    /// ```
    PtrToInt "llvm.ptrtoint", POINTER_LIKE -> INTEGER_LIKE;
    /// The pointer to an address.
    ///
    /// ```mlir
    /// %pointer = llvm.inttoptr %address : i64 to !llvm.ptr
    /// ```
    IntToPtr "llvm.inttoptr", INTEGER_LIKE -> POINTER_LIKE;
}

/// Declares memory that is defined elsewhere. In a GPU's address space 3, it is the shared memory of the launch.
///
/// ```mlir
/// llvm.mlir.global external @shared() {addr_space = 3 : i32, alignment = 16 : i64} : !llvm.array<0 x i8>
/// ```
#[op("llvm.mlir.global")]
pub struct Global {
    pub sym_name: Name,
    pub global_type: Type,
    pub initializer: Region,
}

impl Syntax for Global {
    fn parse(parser: &mut Parser) -> Result<Self> {
        parser.expect("external")?;
        let sym_name = parser.symbol_name()?;
        parser.expect("(")?;
        parser.expect(")")?;
        parser.attr_dict()?;
        Ok(Self { sym_name, global_type: parser.colon_type()?, initializer: parser.empty_region() })
    }

    fn print(&self, printer: &mut Printer, op: Op) {
        printer.text(" external ").symbol_name(&self.sym_name).text("()");
        printer.attr_dict(op, &["sym_name", "global_type"]).text(" : ").ty(self.global_type);
    }
}

impl Verify for Global {
    fn verify(&self, ir: &Ir, _: Op) -> Result {
        ensure!(ir.blocks(self.initializer).is_empty(), "with an initializer is not supported");
        Ok(())
    }
}

/// The address of a global.
///
/// ```mlir
/// %shared = llvm.mlir.addressof @shared : !llvm.ptr<3>
/// ```
#[op("llvm.mlir.addressof", Pure)]
#[syntax("$global_name attr-dict `:` type($result)")]
pub struct AddressOf {
    pub global_name: Symbol,
    #[result]
    #[ty(POINTER)]
    pub result: Type,
}

impl Eval for AddressOf {
    fn eval(&self, env: &mut Env) -> Evaluated {
        match env.machine.state::<Option<Device>>() {
            Some(device) if address_space(self.result) == Some(SHARED_SPACE) => Ok(device.shared.into()),
            _ => bail!("`{}` is defined elsewhere, so it has no address here", self.global_name),
        }
    }
}
