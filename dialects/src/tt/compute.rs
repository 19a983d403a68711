//! Triton's ops on values.

use tegula_ir::constraint::{FLOAT_LIKE, bool_like, element_of};
use tegula_ir::{Region, Type, Value, enum_attr, op};

use super::types::{INTEGERS, TILE, VALUE};

/// `tl.arange`.
///
/// ```mlir
/// %0 = tt.make_range {end = 16 : i32, start = 0 : i32} : tensor<16xi32>
/// ```
#[op("tt.make_range", Pure)]
#[syntax("attr-dict `:` type($result)")]
pub struct MakeRange {
    pub start: i32,
    pub end: i32,
    #[result]
    #[ty(TILE)]
    pub result: Type,
}

/// A scalar in every element.
///
/// ```mlir
/// %1 = tt.splat %0 : i32 -> tensor<16xi32>
/// ```
#[op("tt.splat", Pure)]
#[syntax("$source attr-dict `:` type($source) `->` type($result)")]
pub struct Splat {
    pub source: Value,
    #[result]
    #[ty(TILE)]
    pub result: Type,
}

/// `tensor.item()`.
///
/// ```mlir
/// %1 = tt.unsplat %0 : tensor<1xf32>
/// ```
#[op("tt.unsplat", Pure, result = element_of(source))]
#[syntax("$source attr-dict `:` type($source)")]
pub struct Unsplat {
    #[ty(TILE)]
    pub source: Value,
}

/// Adds an axis of size 1.
///
/// ```mlir
/// %1 = tt.expand_dims %0 {axis = 1 : i32} : tensor<16xi32> -> tensor<16x1xi32>
/// ```
#[op("tt.expand_dims", Pure)]
#[syntax("$source attr-dict `:` type($source) `->` type($result)")]
pub struct ExpandDims {
    #[ty(TILE)]
    pub source: Value,
    pub axis: i32,
    #[result]
    #[ty(TILE)]
    pub result: Type,
}

/// Repeats along axes of size 1.
///
/// ```mlir
/// %1 = tt.broadcast %0 : tensor<1x16xi32> -> tensor<8x16xi32>
/// ```
#[op("tt.broadcast", Pure)]
#[syntax("$source attr-dict `:` type($source) `->` type($result)")]
pub struct Broadcast {
    #[ty(TILE)]
    pub source: Value,
    #[result]
    #[ty(TILE)]
    pub result: Type,
}

/// `tl.reshape`.
///
/// ```mlir
/// %1 = tt.reshape %0 allow_reorder : tensor<16x2xf32> -> tensor<32xf32>
/// ```
#[op("tt.reshape", Pure)]
#[syntax("$source (`allow_reorder` $allow_reorder^)? attr-dict `:` type($source) `->` type($result)")]
pub struct Reshape {
    #[ty(TILE)]
    pub source: Value,
    #[attr(unit)]
    pub allow_reorder: bool,
    #[result]
    #[ty(TILE)]
    pub result: Type,
}

/// `tl.permute`.
///
/// ```mlir
/// %1 = tt.trans %0 {order = array<i32: 1, 0>} : tensor<2x16xf32> -> tensor<16x2xf32>
/// ```
#[op("tt.trans", Pure)]
#[syntax("$source attr-dict `:` type($source) `->` type($result)")]
pub struct Trans {
    #[ty(TILE)]
    pub source: Value,
    pub order: Vec<i32>,
    #[result]
    #[ty(TILE)]
    pub result: Type,
}

/// `tl.join`.
///
/// ```mlir
/// %2 = tt.join %0, %1 : tensor<16xf32> -> tensor<16x2xf32>
/// ```
#[op("tt.join", Pure)]
#[syntax("$lhs `,` $rhs attr-dict `:` type($lhs) `->` type($result)")]
pub struct Join {
    #[ty(TILE)]
    pub lhs: Value,
    #[ty(same_as(lhs))]
    pub rhs: Value,
    #[result]
    #[ty(TILE)]
    pub result: Type,
}

/// `tl.split`.
///
/// ```mlir
/// %1, %2 = tt.split %0 : tensor<16x2xf32> -> tensor<16xf32>
/// ```
#[op("tt.split", Pure)]
#[syntax("$source attr-dict `:` type($source) `->` type($lhs)")]
pub struct Split {
    #[ty(TILE)]
    pub source: Value,
    #[result]
    pub lhs: Type,
    #[result]
    #[ty(same_as(lhs))]
    pub rhs: Type,
}

/// The elements of both tensors, in any order.
///
/// ```mlir
/// %2 = tt.cat %0, %1 : tensor<16xf32> -> tensor<32xf32>
/// ```
#[op("tt.cat", Pure)]
#[syntax("$lhs `,` $rhs attr-dict `:` type($lhs) `->` type($result)")]
pub struct Cat {
    #[ty(TILE)]
    pub lhs: Value,
    #[ty(same_as(lhs))]
    pub rhs: Value,
    #[result]
    #[ty(TILE)]
    pub result: Type,
}

/// `tl.gather`.
///
/// ```mlir
/// %2 = tt.gather %0[%1] {axis = 0 : i32} : (tensor<16xf32>, tensor<8xi32>) -> tensor<8xf32>
/// ```
#[op("tt.gather", Pure)]
#[syntax("$source `[` $indices `]` attr-dict `:` functional-type(operands, results)")]
pub struct Gather {
    #[ty(TILE)]
    pub source: Value,
    #[ty(INTEGERS)]
    pub indices: Value,
    pub axis: i32,
    #[result]
    #[ty(TILE)]
    pub result: Type,
}

/// Counts how often each index of the result occurs.
///
/// ```mlir
/// %1 = tt.histogram %0, %mask : tensor<64xi32> -> tensor<16xi32>
/// ```
#[op("tt.histogram", Pure)]
#[syntax("$source (`,` $mask^)? attr-dict `:` type($source) `->` type($result)")]
pub struct Histogram {
    #[ty(INTEGERS)]
    pub source: Value,
    #[ty(bool_like(source))]
    pub mask: Option<Value>,
    #[result]
    #[ty(INTEGERS)]
    pub result: Type,
}

/// The same bits, as another number or another pointer.
///
/// ```mlir
/// %1 = tt.bitcast %0 : !tt.ptr<i1> -> !tt.ptr<i8>
/// ```
#[op("tt.bitcast", Pure, Elementwise)]
#[syntax("$source attr-dict `:` type($source) `->` type($result)")]
pub struct Bitcast {
    #[ty(VALUE)]
    pub source: Value,
    #[result]
    #[ty(VALUE)]
    pub result: Type,
}

/// An address as a pointer.
///
/// ```mlir
/// %1 = tt.int_to_ptr %0 : i64 -> !tt.ptr<f32>
/// ```
#[op("tt.int_to_ptr", Pure, Elementwise)]
#[syntax("$source attr-dict `:` type($source) `->` type($result)")]
pub struct IntToPtr {
    #[ty(VALUE)]
    pub source: Value,
    #[result]
    #[ty(VALUE)]
    pub result: Type,
}

/// A pointer's address.
///
/// ```mlir
/// %1 = tt.ptr_to_int %0 : !tt.ptr<f32> -> i64
/// ```
#[op("tt.ptr_to_int", Pure, Elementwise)]
#[syntax("$source attr-dict `:` type($source) `->` type($result)")]
pub struct PtrToInt {
    #[ty(VALUE)]
    pub source: Value,
    #[result]
    #[ty(VALUE)]
    pub result: Type,
}

enum_attr! {
    /// Towards zero, or to the nearest with ties to even.
    pub enum Rounding: "i32" {
        TowardZero "rtz" = 0,
        Nearest "rtne" = 1,
    }
}

/// A float conversion with a chosen rounding.
///
/// ```mlir
/// %1 = tt.fp_to_fp %0, rounding = rtz : f32 -> f16
/// ```
#[op("tt.fp_to_fp", Pure, Elementwise)]
#[syntax("$source attr-dict (`,` `rounding` `=` $rounding^)? `:` type($source) `->` type($result)")]
pub struct FpToFp {
    #[ty(FLOAT_LIKE)]
    pub source: Value,
    pub rounding: Option<Rounding>,
    #[result]
    #[ty(FLOAT_LIKE)]
    pub result: Type,
}

enum_attr! {
    /// Whether a NaN operand makes the result NaN.
    pub enum PropagateNan: "i32" {
        None "none" = 0,
        All "all" = 65535,
    }
}

/// `tl.clamp`.
///
/// ```mlir
/// %1 = tt.clampf %0, %low, %high, propagateNan = none : f32
/// ```
#[op("tt.clampf", Pure, Elementwise, result = source)]
#[syntax("$source `,` $low `,` $high `,` `propagateNan` `=` $propagate_nan attr-dict `:` type($source)")]
pub struct ClampF {
    #[ty(FLOAT_LIKE)]
    pub source: Value,
    #[ty(same_as(source))]
    pub low: Value,
    #[ty(same_as(source))]
    pub high: Value,
    #[attr("propagateNan")]
    pub propagate_nan: PropagateNan,
}

/// `tl.sqrt_rn`.
///
/// ```mlir
/// %1 = tt.precise_sqrt %0 : f32
/// ```
#[op("tt.precise_sqrt", Pure, Elementwise, result = source)]
#[syntax("$source attr-dict `:` type($source)")]
pub struct PreciseSqrt {
    #[ty(FLOAT_LIKE)]
    pub source: Value,
}

/// `tl.div_rn`.
///
/// ```mlir
/// %2 = tt.precise_divf %0, %1 : f32
/// ```
#[op("tt.precise_divf", Pure, Elementwise, result = lhs)]
#[syntax("$lhs `,` $rhs attr-dict `:` type($lhs)")]
pub struct PreciseDivF {
    #[ty(FLOAT_LIKE)]
    pub lhs: Value,
    #[ty(same_as(lhs))]
    pub rhs: Value,
}

/// A division that may be two units in the last place off.
///
/// ```mlir
/// %2 = tt.approx_divf %0, %1 : f32
/// ```
#[op("tt.approx_divf", Pure, Elementwise, result = lhs)]
#[syntax("$lhs `,` $rhs attr-dict `:` type($lhs)")]
pub struct ApproxDivF {
    #[ty(FLOAT_LIKE)]
    pub lhs: Value,
    #[ty(same_as(lhs))]
    pub rhs: Value,
}

/// `tl.umulhi`.
///
/// ```mlir
/// %2 = tt.mulhiui %0, %1 : i32
/// ```
#[op("tt.mulhiui", Pure, Elementwise, result = lhs)]
#[syntax("$lhs `,` $rhs attr-dict `:` type($lhs)")]
pub struct MulHiUI {
    #[ty(INTEGERS)]
    pub lhs: Value,
    #[ty(same_as(lhs))]
    pub rhs: Value,
}

enum_attr! {
    /// How exactly a product of `f32` tensors must be computed.
    #[derive(Default)]
    pub enum InputPrecision: "i32" {
        Tf32 "tf32" = 0,
        Tf32x3 "tf32x3" = 1,
        #[default]
        Ieee "ieee" = 2,
        Bf16x3 "bf16x3" = 3,
        Bf16x6 "bf16x6" = 4,
    }
}

/// `tl.dot`.
///
/// ```mlir
/// %d = tt.dot %a, %b, %c, inputPrecision = tf32 : tensor<16x8xf32> * tensor<8x16xf32> -> tensor<16x16xf32>
/// ```
#[op("tt.dot", Pure, result = acc)]
#[syntax(
    "$lhs `,` $rhs `,` $acc (`,` `inputPrecision` `=` $precision^)? attr-dict `:` type($lhs) `*` type($rhs) \
          `->` type($acc)"
)]
pub struct Dot {
    pub lhs: Value,
    pub rhs: Value,
    pub acc: Value,
    #[attr("inputPrecision", default)]
    pub precision: InputPrecision,
}

enum_attr! {
    /// The format of an operand of a scaled product.
    pub enum ScaledFormat: "i32" {
        E4M3 "e4m3" = 0,
        E5M2 "e5m2" = 1,
        E2M3 "e2m3" = 2,
        E3M2 "e3m2" = 3,
        E2M1 "e2m1" = 4,
        Bf16 "bf16" = 5,
        Fp16 "fp16" = 6,
    }
}

/// `tl.dot_scaled`. It is read only so that it can be refused by name.
///
/// ```mlir
/// %d = tt.dot_scaled %a, %b, %c lhs = bf16 rhs = bf16 : tensor<8x8xbf16> * tensor<8x8xbf16> -> tensor<8x8xf32>
/// ```
#[op("tt.dot_scaled", Pure, result = acc)]
#[syntax(
    "$lhs (`scale` $lhs_scale^)? `,` $rhs (`scale` $rhs_scale^)? `,` $acc `lhs` `=` $a_elem_type `rhs` `=` \
          $b_elem_type attr-dict `:` type($lhs) (`,` type($lhs_scale)^)? `*` type($rhs) (`,` type($rhs_scale)^)? \
          `->` type($acc)"
)]
pub struct DotScaled {
    pub lhs: Value,
    pub rhs: Value,
    pub acc: Value,
    pub lhs_scale: Option<Value>,
    pub rhs_scale: Option<Value>,
    pub a_elem_type: ScaledFormat,
    pub b_elem_type: ScaledFormat,
}

/// `tl.reduce`.
///
/// ```mlir
/// %1 = "tt.reduce"(%0) <{axis = 0 : i32}> ({ ... }) : (tensor<16xf32>) -> f32
/// ```
#[op("tt.reduce", RecursiveEffects)]
pub struct Reduce {
    #[ty(TILE)]
    pub sources: Vec<Value>,
    pub axis: i32,
    pub combiner: Region,
    #[result]
    pub results: Vec<Type>,
}

/// `tl.associative_scan`.
///
/// ```mlir
/// %1 = "tt.scan"(%0) <{axis = 0 : i32, reverse = true}> ({ ... }) : (tensor<16xf32>) -> tensor<16xf32>
/// ```
#[op("tt.scan", RecursiveEffects, results = sources)]
pub struct Scan {
    #[ty(TILE)]
    pub sources: Vec<Value>,
    pub axis: i32,
    pub reverse: bool,
    pub combiner: Region,
}

/// Runs scalar code, which may branch, on each `pack` elements.
///
/// ```mlir
/// %1 = "tt.map_elementwise"(%0) <{pack = 1 : i32}> ({ ... }) : (tensor<16xf32>) -> tensor<16xf32>
/// ```
#[op("tt.map_elementwise", RecursiveEffects)]
pub struct MapElementwise {
    #[ty(TILE)]
    pub sources: Vec<Value>,
    pub pack: i32,
    pub body: Region,
    #[result]
    #[ty(TILE)]
    pub results: Vec<Type>,
}

/// Ends the region of a `tt.reduce`.
///
/// ```mlir
/// tt.reduce.return %0 : f32
/// ```
#[op("tt.reduce.return", Pure, Terminator)]
#[syntax("$operands attr-dict `:` type($operands)")]
pub struct ReduceReturn {
    pub operands: Vec<Value>,
}

/// Ends the region of a `tt.scan`.
///
/// ```mlir
/// tt.scan.return %0 : f32
/// ```
#[op("tt.scan.return", Pure, Terminator)]
#[syntax("$operands attr-dict `:` type($operands)")]
pub struct ScanReturn {
    pub operands: Vec<Value>,
}

/// Ends the region of a `tt.map_elementwise`.
///
/// ```mlir
/// tt.map_elementwise.return %0 : f32
/// ```
#[op("tt.map_elementwise.return", Pure, Terminator)]
#[syntax("$operands attr-dict `:` type($operands)")]
pub struct MapReturn {
    pub operands: Vec<Value>,
}

/// Calls a function of a library, such as libdevice, on each element.
///
/// ```mlir
/// %1 = tt.extern_elementwise %0 {libname = "", libpath = "", pure = true, symbol = "__nv_tanhf"} : (f32) -> f32
/// ```
#[op("tt.extern_elementwise", Pure, Elementwise)]
#[syntax("$sources attr-dict `:` functional-type(operands, results)")]
pub struct ExternElementwise {
    #[ty(VALUE)]
    pub sources: Vec<Value>,
    pub symbol: String,
    #[result]
    #[ty(VALUE)]
    pub result: Type,
}

/// `tl.inline_asm_elementwise`. It is read only so that it can be refused by name.
///
/// ```mlir
/// %1 = tt.elementwise_inline_asm "mov.b32 $0, $1;" {constraints = "=r,r"} %0 : f32 -> f32
/// ```
#[op("tt.elementwise_inline_asm")]
#[syntax("$asm_string attr-dict ($sources^ `:` type($sources))? `->` type($results)")]
pub struct InlineAsm {
    pub asm_string: String,
    pub sources: Vec<Value>,
    #[result]
    pub results: Vec<Type>,
}
