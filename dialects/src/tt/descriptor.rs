//! Tensor descriptors, which reach TTIR when Triton compiles for sm_90 or later.

use std::fmt::Write;

use tegula_ir::constraint::{I32, I64};
use tegula_ir::{Attr, Ir, Op, Parser, Printer, Result, Syntax, Type, Value, Verify, ensure, enum_attr, op};

use super::types::{
    DESCRIPTOR, DESCRIPTOR_TYPE, INTEGERS, POINTER_TYPE, POINTERS, TILE, block_of, parse_block, pointee,
};

enum_attr! {
    /// What a load gives outside the tensor.
    #[derive(Default)]
    pub enum Padding: "i32" {
        #[default]
        Zero "zero" = 1,
        Nan "nan" = 2,
    }
}

/// `tl.make_tensor_descriptor`.
///
/// ```mlir
/// %0 = tt.make_tensor_descriptor %base, [%rows, %columns], [%step, %one] : <f32>, <16x16xf32>
/// ```
#[op("tt.make_tensor_descriptor", Pure, EqualGroups)]
pub struct MakeDescriptor {
    #[ty(POINTERS)]
    pub base: Value,
    #[ty(I32)]
    pub shape: Vec<Value>,
    #[ty(I64)]
    pub strides: Vec<Value>,
    #[attr(default)]
    pub padding: Padding,
    #[result]
    #[ty(DESCRIPTOR)]
    pub result: Type,
}

impl Syntax for MakeDescriptor {
    fn parse(parser: &mut Parser) -> Result<Self> {
        let base = parser.operand()?;
        let mut list = |ty| {
            parser.expect(",")?;
            parser.delimited("[", "]", |parser| parser.operand().and_then(|name| parser.resolve(name, ty)))
        };
        let (shape, strides) = (list(Type::I32)?, list(Type::I64)?);
        parser.attr_dict()?;
        parser.expect(":")?;
        let parameters = parser.delimited("<", ">", Parser::attr)?;
        ensure!(matches!(parameters.first(), Some(Attr::Type(_))), "expected the type that the base points to");
        parser.expect(",")?;
        let result = DESCRIPTOR_TYPE.ty(vec![Attr::Type(parse_block(parser)?)]);
        let base = parser.resolve(base, POINTER_TYPE.ty(parameters))?;
        Ok(Self { base, shape, strides, padding: Padding::Zero, result })
    }

    fn print(&self, printer: &mut Printer, op: Op) {
        printer.text(" ").value(self.base).text(", [").values(&self.shape).text("], [").values(&self.strides).text("]");
        let [base, result] = [printer.ir().ty(self.base), self.result].map(|ty| ty.to_string());
        let (base, result) = (base.trim_start_matches("!tt.ptr"), result.trim_start_matches("!tt.tensordesc"));
        let _ = write!(printer.attr_dict(op, &[]), " : {base}, {result}");
    }
}

impl Verify for MakeDescriptor {
    fn verify(&self, ir: &Ir, _: Op) -> Result {
        let rank = block_of(self.result).map_or(0, Type::rank);
        ensure!(self.shape.len() == rank, "needs {rank} sizes and {rank} strides");
        let is_number = |ty: Type| ty.is_float() || (ty.is_int() && self.padding == Padding::Zero);
        ensure!(
            pointee(ir.ty(self.base)).is_some_and(is_number),
            "needs a pointer to numbers that can hold its padding"
        );
        Ok(())
    }
}

/// Loads a block, with padding.
///
/// ```mlir
/// %1 = tt.descriptor_load %0[%i] : !tt.tensordesc<16xf32> -> tensor<16xf32>
/// ```
#[op("tt.descriptor_load")]
#[syntax("$descriptor `[` $indices `]` attr-dict `:` type($descriptor) `->` type($result)")]
pub struct DescriptorLoad {
    #[ty(DESCRIPTOR)]
    pub descriptor: Value,
    #[ty(I32)]
    pub indices: Vec<Value>,
    #[result]
    #[ty(TILE)]
    pub result: Type,
}

/// Stores the part of a block that is inside the tensor.
///
/// ```mlir
/// tt.descriptor_store %0[%i], %1 : !tt.tensordesc<16xf32>, tensor<16xf32>
/// ```
#[op("tt.descriptor_store")]
#[syntax("$descriptor `[` $indices `]` `,` $value attr-dict `:` type($descriptor) `,` type($value)")]
pub struct DescriptorStore {
    #[ty(DESCRIPTOR)]
    pub descriptor: Value,
    #[ty(TILE)]
    pub value: Value,
    #[ty(I32)]
    pub indices: Vec<Value>,
}

enum_attr! {
    /// How a block is combined with memory.
    pub enum ReduceKind: "i32" {
        Add "add" = 1,
        Min "min" = 2,
        Max "max" = 3,
        And "and" = 6,
        Or "or" = 7,
        Xor "xor" = 8,
    }
}

/// Combines a block with memory, atomically.
///
/// ```mlir
/// tt.descriptor_reduce add, %0[%i], %1 : !tt.tensordesc<16xf32>, tensor<16xf32>
/// ```
#[op("tt.descriptor_reduce")]
#[syntax("$kind `,` $descriptor `[` $indices `]` `,` $value attr-dict `:` type($descriptor) `,` type($value)")]
pub struct DescriptorReduce {
    pub kind: ReduceKind,
    #[ty(DESCRIPTOR)]
    pub descriptor: Value,
    #[ty(TILE)]
    pub value: Value,
    #[ty(I32)]
    pub indices: Vec<Value>,
}

/// Loads a part of each of the chosen rows.
///
/// ```mlir
/// %1 = tt.descriptor_gather %0[%rows, %j] : (!tt.tensordesc<1x16xf32>, tensor<8xi32>, i32) -> tensor<8x16xf32>
/// ```
#[op("tt.descriptor_gather")]
#[syntax("$descriptor `[` $rows `,` $column `]` attr-dict `:` functional-type(operands, results)")]
pub struct DescriptorGather {
    #[ty(DESCRIPTOR)]
    pub descriptor: Value,
    #[ty(INTEGERS)]
    pub rows: Value,
    #[ty(I32)]
    pub column: Value,
    #[result]
    #[ty(TILE)]
    pub result: Type,
}

/// Stores a part of each of the chosen rows.
///
/// ```mlir
/// tt.descriptor_scatter %0[%rows, %j], %1 : !tt.tensordesc<1x16xf32>, tensor<8xi32>, i32, tensor<8x16xf32>
/// ```
#[op("tt.descriptor_scatter")]
#[syntax("$descriptor `[` $rows `,` $column `]` `,` $value attr-dict `:` type(operands)")]
pub struct DescriptorScatter {
    #[ty(DESCRIPTOR)]
    pub descriptor: Value,
    #[ty(INTEGERS)]
    pub rows: Value,
    #[ty(I32)]
    pub column: Value,
    #[ty(TILE)]
    pub value: Value,
}
