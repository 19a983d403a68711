//! Matrices that the lanes of a subgroup hold between them, for tensor cores.

use tegula_ir::constraint::{Constraint, INDEX, MEMREF};
use tegula_ir::{Attr, Effect, Ir, Op, Parametric, Result, Type, Value, Verify, ensure, enum_attr, op};

use super::Bound;
use crate::llvm::effects;

/// `!gpu.mma_matrix<16x16xf16, "AOp">`, held as a tensor type and the operand's role.
pub(super) static MATRIX_TYPE: Parametric = Parametric::new("gpu.mma_matrix", |parameters| {
    let is_role = |role: &Attr| matches!(role.as_str(), Some("AOp" | "BOp" | "COp"));
    let fits = matches!(parameters, [Attr::Type(shape), role] if shape.rank() == 2 && is_role(role));
    ensure!(fits, "a matrix has two dimensions, and is an \"AOp\", a \"BOp\" or a \"COp\"");
    Ok(())
})
.syntax(
    |parser| {
        parser.expect("<")?;
        let (shape, element) = (parser.shape()?, parser.ty()?);
        parser.expect(",")?;
        let role = parser.string()?;
        parser.expect(">")?;
        Ok(vec![Attr::Type(Type::tensor(&shape, element)), Attr::string(&role)])
    },
    |parameters, f| {
        let [Attr::Type(ty), role] = parameters else { return Err(std::fmt::Error) };
        write!(f, "<{}x{}x{}, {role}>", ty.shape()[0], ty.shape()[1], ty.element())
    },
);

/// A matrix's shape and element as a tensor type, and its role.
fn parts(ty: Type) -> Option<(Type, &'static str)> {
    let [shape, role] = ty.parameters(&MATRIX_TYPE)? else { return None };
    shape.as_type().zip(role.as_str())
}

fn element(ty: Type) -> Option<Type> {
    Some(parts(ty)?.0.element())
}

const MATRIX: Constraint = Constraint::new("a `!gpu.mma_matrix`", |ty| parts(ty).is_some());

/// Loads a matrix whose rows are `leadDimension` elements apart.
///
/// ```mlir
/// %a = gpu.subgroup_mma_load_matrix %m[%i, %j] {leadDimension = 32 : index}
///     : memref<32x32xf16> -> !gpu.mma_matrix<16x16xf16, "AOp">
/// ```
#[op("gpu.subgroup_mma_load_matrix")]
#[syntax("$memref `[` $indices `]` attr-dict `:` type($memref) `->` type($result)")]
pub struct MatrixLoad {
    #[ty(MEMREF)]
    pub memref: Value,
    #[ty(INDEX)]
    pub indices: Vec<Value>,
    #[attr("leadDimension")]
    pub stride: Bound,
    #[attr(unit)]
    pub transpose: bool,
    #[result]
    #[ty(MATRIX)]
    pub result: Type,
}

effects!(MatrixLoad, |this| [Effect::Read(Some(this.memref))]);

/// Stores a matrix of results.
///
/// ```mlir
/// gpu.subgroup_mma_store_matrix %c, %m[%i, %j] {leadDimension = 32 : index}
///     : !gpu.mma_matrix<16x16xf16, "COp">, memref<32x32xf16>
/// ```
#[op("gpu.subgroup_mma_store_matrix")]
#[syntax("$matrix `,` $memref `[` $indices `]` attr-dict `:` type($matrix) `,` type($memref)")]
pub struct MatrixStore {
    #[ty(MATRIX)]
    pub matrix: Value,
    #[ty(MEMREF)]
    pub memref: Value,
    #[ty(INDEX)]
    pub indices: Vec<Value>,
    #[attr("leadDimension")]
    pub stride: Bound,
    #[attr(unit)]
    pub transpose: bool,
}

impl Verify for MatrixStore {
    fn verify(&self, ir: &Ir, _: Op) -> Result {
        ensure!(parts(ir.ty(self.matrix)).is_some_and(|(_, role)| role == "COp"), "can store only a \"COp\" matrix");
        Ok(())
    }
}

effects!(MatrixStore, |this| [Effect::Write(Some(this.memref))]);

/// `a * b + c`
///
/// ```mlir
/// %d = gpu.subgroup_mma_compute %a, %b, %c
///     : !gpu.mma_matrix<16x16xf16, "AOp">, !gpu.mma_matrix<16x16xf16, "BOp"> -> !gpu.mma_matrix<16x16xf16, "COp">
/// ```
#[op("gpu.subgroup_mma_compute", NoEffects, result = c)]
#[syntax("$a `,` $b `,` $c attr-dict `:` type($a) `,` type($b) `->` type($result)")]
pub struct MatrixMultiply {
    pub a: Value,
    pub b: Value,
    pub c: Value,
    #[attr(unit)]
    pub a_transpose: bool,
    #[attr(unit)]
    pub b_transpose: bool,
}

impl Verify for MatrixMultiply {
    fn verify(&self, ir: &Ir, _: Op) -> Result {
        let [Some((a, "AOp")), Some((b, "BOp")), Some((c, "COp"))] = [self.a, self.b, self.c].map(|x| parts(ir.ty(x)))
        else {
            tegula_ir::bail!("needs an \"AOp\", a \"BOp\" and a \"COp\" matrix, in that order")
        };
        ensure!(
            a.shape()[1] == b.shape()[0] && c.shape() == [a.shape()[0], b.shape()[1]],
            "has shapes that do not multiply"
        );
        Ok(())
    }
}

/// A matrix of one value.
///
/// ```mlir
/// %zeros = gpu.subgroup_mma_constant_matrix %zero : !gpu.mma_matrix<16x16xf16, "COp">
/// ```
#[op("gpu.subgroup_mma_constant_matrix", Pure)]
#[syntax("$value attr-dict `:` type($result)")]
pub struct MatrixSplat {
    #[ty(element(result))]
    pub value: Value,
    #[result]
    pub result: Type,
}

/// One of the elements that this lane holds.
///
/// ```mlir
/// %x = gpu.subgroup_mma_extract_thread_local %m[%i] : !gpu.mma_matrix<16x16xf16, "AOp"> -> f16
/// ```
#[op("gpu.subgroup_mma_extract_thread_local", Pure, result = element(matrix))]
#[syntax("$matrix `[` $indices `]` attr-dict `:` type($matrix) `->` type($result)")]
pub struct MatrixExtract {
    pub matrix: Value,
    #[ty(INDEX)]
    pub indices: Vec<Value>,
}

/// The matrix with one of the elements that this lane holds replaced.
///
/// ```mlir
/// %n = gpu.subgroup_mma_insert_thread_local %x, %m[%i]
///     : f16, !gpu.mma_matrix<16x16xf16, "COp"> -> !gpu.mma_matrix<16x16xf16, "COp">
/// ```
#[op("gpu.subgroup_mma_insert_thread_local", Pure)]
#[syntax("$value `,` $matrix `[` $indices `]` attr-dict `:` type($value) `,` type($matrix) `->` type($result)")]
pub struct MatrixInsert {
    #[ty(element(matrix))]
    pub value: Value,
    pub matrix: Value,
    #[ty(INDEX)]
    pub indices: Vec<Value>,
    #[result]
    #[ty(MATRIX)]
    pub result: Type,
}

enum_attr! {
    /// What `gpu.subgroup_mma_elementwise` does.
    pub enum MatrixOperator: "#gpu<mma_element_wise " {
        AddF "addf" = 0,
        MulF "mulf" = 1,
        SubF "subf" = 2,
        MaxF "maxf" = 3,
        MinF "minf" = 4,
        DivF "divf" = 5,
        AddI "addi" = 6,
        MulI "muli" = 7,
        SubI "subi" = 8,
        DivS "divs" = 9,
        DivU "divu" = 10,
        NegateF "negatef" = 11,
        NegateS "negates" = 12,
        ExtF "extf" = 13,
    }
}

/// Arithmetic on each element of matrices.
///
/// ```mlir
/// %n = gpu.subgroup_mma_elementwise negatef %m : (!gpu.mma_matrix<16x16xf16, "COp">) -> !gpu.mma_matrix<16x16xf16, "COp">
/// ```
#[op("gpu.subgroup_mma_elementwise", NoEffects)]
#[syntax("$operator $operands attr-dict `:` functional-type($operands, $result)")]
pub struct MatrixElementwise {
    #[ty(MATRIX)]
    pub operands: Vec<Value>,
    #[attr("opType")]
    pub operator: MatrixOperator,
    #[result]
    #[ty(MATRIX)]
    pub result: Type,
}
