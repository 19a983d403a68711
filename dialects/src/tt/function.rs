//! Triton's functions, and a program's dealings with the outside.

use tegula_ir::constraint::{BOOL_LIKE, I32};
use tegula_ir::{Attr, Ir, Name, Op, Parser, Printer, Region, Result, Symbol, Syntax, Type, Value, Verify};
use tegula_ir::{ensure, enum_attr, op};

use super::types::VALUE;
use crate::func;

/// A kernel or, if it is private, a function that kernels call. It is written as `func.func` is.
///
/// ```mlir
/// tt.func public @kernel(%x: !tt.ptr<f32> {tt.divisibility = 16 : i32}) { ... }
/// ```
#[op("tt.func", Function)]
pub struct Func {
    pub sym_name: Name,
    pub function_type: Type,
    pub sym_visibility: Option<Name>,
    pub arg_attrs: Option<Vec<Attr>>,
    pub res_attrs: Option<Vec<Attr>>,
    pub body: Region,
}

impl Func {
    fn plain(&self) -> func::Func {
        let Self { sym_name, function_type, sym_visibility, arg_attrs, res_attrs, body } = self.clone();
        func::Func { sym_visibility, arg_attrs, res_attrs, ..func::Func::new(sym_name, function_type, body) }
    }
}

impl Syntax for Func {
    fn parse(parser: &mut Parser) -> Result<Self> {
        let func::Func { sym_name, function_type, sym_visibility, arg_attrs, res_attrs, body, .. } =
            Syntax::parse(parser)?;
        Ok(Self { sym_name, function_type, sym_visibility, arg_attrs, res_attrs, body })
    }

    fn print(&self, printer: &mut Printer, op: Op) {
        self.plain().print(printer, op);
    }
}

impl Verify for Func {
    fn verify(&self, ir: &Ir, op: Op) -> Result {
        ensure!(!ir.blocks(self.body).is_empty(), "needs a body");
        self.plain().verify(ir, op)
    }
}

/// A call that Triton did not inline.
///
/// ```mlir
/// %1 = tt.call @helper(%0) : (i32) -> i32
/// ```
#[op("tt.call")]
#[syntax("$callee `(` $operands `)` attr-dict `:` functional-type($operands, $results)")]
pub struct Call {
    pub callee: Symbol,
    pub operands: Vec<Value>,
    #[result]
    pub results: Vec<Type>,
}

impl tegula_ir::Call for Call {
    fn callee(&self) -> Symbol {
        self.callee.clone()
    }

    fn arguments(&self) -> &[Value] {
        &self.operands
    }
}

/// Leaves a function.
///
/// ```mlir
/// tt.return %0 : i32
/// ```
#[op("tt.return", Pure, Terminator)]
#[syntax("attr-dict ($operands^ `:` type($operands))?")]
pub struct Return {
    pub operands: Vec<Value>,
}

enum_attr! {
    /// An axis of the grid.
    pub enum Axis: "i32" {
        X "x" = 0,
        Y "y" = 1,
        Z "z" = 2,
    }
}

/// `tl.program_id`.
///
/// ```mlir
/// %0 = tt.get_program_id x : i32
/// ```
#[op("tt.get_program_id", Pure, result = I32)]
#[syntax("$axis attr-dict `:` type($result)")]
pub struct GetProgramId {
    pub axis: Axis,
}

/// `tl.num_programs`.
///
/// ```mlir
/// %0 = tt.get_num_programs x : i32
/// ```
#[op("tt.get_num_programs", Pure, result = I32)]
#[syntax("$axis attr-dict `:` type($result)")]
pub struct GetNumPrograms {
    pub axis: Axis,
}

/// `tl.device_print`.
///
/// ```mlir
/// tt.print " x: " {hex = false, isSigned = array<i32: 1>} : %0 : tensor<16xi32>
/// ```
#[op("tt.print")]
#[syntax("$prefix attr-dict (`:` $values^ `:` type($values))?")]
pub struct Print {
    pub prefix: String,
    #[ty(VALUE)]
    pub values: Vec<Value>,
    #[attr("isSigned")]
    pub is_signed: Vec<i32>,
}

/// `tl.device_assert`.
///
/// ```mlir
/// tt.assert %0, "message" : tensor<16xi1>
/// ```
#[op("tt.assert")]
#[syntax("$condition `,` $message attr-dict `:` type($condition)")]
pub struct Assert {
    #[ty(BOOL_LIKE)]
    pub condition: Value,
    pub message: String,
}

/// Waits for an earlier launch that overlaps this one.
///
/// ```mlir
/// tt.grid_dependency_wait
/// ```
#[op("tt.grid_dependency_wait")]
#[syntax("attr-dict")]
pub struct GridDependencyWait {}

/// Lets a later launch overlap this one.
///
/// ```mlir
/// tt.grid_dependency_launch_dependents
/// ```
#[op("tt.grid_dependency_launch_dependents")]
#[syntax("attr-dict")]
pub struct GridDependencyLaunch {}
