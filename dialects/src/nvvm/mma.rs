//! A warp's matrix product.
//!
//! Each thread holds a *fragment* of each matrix in 32-bit words. Take a lane as `4 * group + member`. A word of an
//! operand holds neighbours along the sum, and the four members hold a run of 16 bytes:
//!
//! | Matrix | Value `i` is in row | and column |
//! |---|---|---|
//! | A, 16 by 32 bytes | `group + 8 * (i % 2)` | run `i / 2` |
//! | B, 32 bytes by 8 | run `i` | `group` |
//! | C, 16 by 8, by element | `group + 8 * (i / 2)` | `2 * member + i % 2` |

use tegula_ir::interp::{Data, Datum, Scalar};
use tegula_ir::{Attr, AttrValue, Effect, Env, Eval, Evaluated, Ir, Op, Parametric, Parser, Printer, Result, Syntax};
use tegula_ir::{Diagnostic, Flow, Type, Value, Verify, ensure, enum_attr, op, sign_extend, truncate};

use crate::gpu::{Group, Thread, WARP_SIZE};
use crate::llvm::{self, effects};
use crate::simt::multiplies;

enum_attr! {
    /// What a tensor core takes an operand's bits for.
    pub enum MmaType: "#nvvm.mma_type<" {
        F16 "f16" = 0,
        /// An `f32` of which only 10 bits of fraction count.
        Tf32 "tf32" = 2,
        S8 "s8" = 4,
        Bf16 "bf16" = 9,
    }
}

enum_attr! {
    /// Whether a fragment's words lie along a matrix's rows or its columns.
    pub enum MmaLayout: "#nvvm.mma_layout<" {
        Row "row" = 0,
        Column "col" = 1,
    }
}

enum_attr! {
    /// What becomes of an integer sum that is out of range.
    pub enum MmaOverflow: "#nvvm.mma_int_overflow<" {
        Wrapped "wrapped" = 0,
    }
}

impl MmaType {
    /// The type for operands that are `element`s.
    pub fn of(element: Type) -> Option<Self> {
        [Self::F16, Self::Tf32, Self::S8, Self::Bf16].into_iter().find(|ty| ty.element() == element)
    }

    pub(crate) fn element(self) -> Type {
        match self {
            Self::F16 => Type::F16,
            Self::Tf32 => Type::F32,
            Self::S8 => Type::I8,
            Self::Bf16 => Type::BF16,
        }
    }

    pub(crate) fn bytes(self) -> usize {
        self.element().bytes().expect("a number has a size")
    }

    /// How many terms one instruction adds to each sum.
    pub(crate) fn depth(self) -> usize {
        32 / self.bytes()
    }

    /// The value of an operand's `bits`. Poison is `None`.
    pub(crate) fn decode(self, bits: Scalar) -> Option<f64> {
        decode(self.element(), bits.bits()? & if self == Self::Tf32 { !0x1fff } else { !0 }).into()
    }

    /// The elements in `words`, which are integers or vectors.
    pub(crate) fn elements(self, env: &Env, words: &[Value]) -> Vec<Scalar> {
        let width = 8 * self.bytes() as u32;
        let split = |word: &Datum| match word {
            Datum::Scalar(word) => {
                (0..32 / width).map(|at| word.bits().map(|bits| truncate(bits >> (at * width), width)).into()).collect()
            }
            _ => word.lanes().to_vec(),
        };
        env.data(words).iter().flat_map(split).collect()
    }

    /// The element of A in `row` and at `step` of the sum, from the elements that each lane of a warp holds.
    pub(crate) fn lhs_element(self, lanes: &[Vec<Scalar>], row: usize, step: usize) -> Scalar {
        let per_word = 4 / self.bytes();
        let word = row / 8 + 2 * (step / per_word / 4);
        lanes[4 * (row % 8) + step / per_word % 4][word * per_word + step % per_word]
    }
}

fn decode(ty: Type, bits: u64) -> f64 {
    ty.float_kind().map_or_else(|| sign_extend(bits, ty.width().unwrap_or(64)) as f64, |kind| kind.decode(bits))
}

/// A `sum` of type `ty`, plus the products of `pairs`. A double holds every such integer sum exactly.
pub(crate) fn add_products(ty: Type, sum: Scalar, pairs: impl Iterator<Item = [Option<f64>; 2]>) -> Scalar {
    let total = pairs.fold(sum.bits().map(|bits| decode(ty, bits)), |sum, [lhs, rhs]| Some(sum? + lhs? * rhs?));
    total.map(|total| ty.float_kind().map_or(truncate(total as i64 as u64, 32), |kind| kind.encode(total))).into()
}

/// The row and the column of a lane's sum number `position`. Each further four sums are eight columns on.
pub(crate) fn place_of_sum(lane: usize, position: usize) -> (usize, usize) {
    (lane / 4 + 8 * (position / 2 % 2), 8 * (position / 4) + 2 * (lane % 4) + position % 2)
}

pub(super) static SHAPE: Parametric = Parametric::new("nvvm.shape", |_| Ok(())).syntax(
    |parser| {
        let mut size = |before, name| {
            [before, name, "="].into_iter().try_for_each(|token| parser.expect(token))?;
            Ok(Attr::int(Type::I32, parser.integer()?))
        };
        let sizes = [size("<", "m"), size(",", "n"), size(",", "k")].into_iter().collect::<Result<_>>()?;
        parser.expect(">").map(|()| sizes)
    },
    |sizes, f| {
        let [m, n, k] = [0, 1, 2].map(|axis| sizes[axis].as_int().unwrap_or(0));
        write!(f, "<m = {m}, n = {n}, k = {k}>")
    },
);

fn shape(ty: MmaType) -> Attr {
    SHAPE.attr([16, 8, ty.depth() as i64].map(|size| Attr::int(Type::I32, size)).into())
}

/// `C + A x B` on the fragments of a whole warp. The operands are 32 bytes deep, and the sums 16 by 8.
///
/// ```mlir
/// %d = nvvm.mma.sync A[%a0, %a1, %a2, %a3] B[%b0, %b1] C[%c0, %c1] {layoutA = #nvvm.mma_layout<row>,
///   layoutB = #nvvm.mma_layout<col>, shape = #nvvm.shape<m = 16, n = 8, k = 16>}
///   : (vector<2xf16>, vector<2xf16>, vector<2xf16>) -> !llvm.struct<(vector<2xf16>, vector<2xf16>)>
/// ```
#[op("nvvm.mma.sync")]
pub struct MmaSync {
    pub lhs: Vec<Value>,
    pub rhs: Vec<Value>,
    pub sums: Vec<Value>,
    #[attr("multiplicandAPtxType")]
    pub lhs_type: MmaType,
    #[attr("multiplicandBPtxType")]
    pub rhs_type: MmaType,
    #[attr("layoutA")]
    pub lhs_layout: MmaLayout,
    #[attr("layoutB")]
    pub rhs_layout: MmaLayout,
    #[attr("intOverflowBehavior")]
    pub overflow: Option<MmaOverflow>,
    pub shape: Attr,
    #[result]
    pub result: Type,
}

impl MmaSync {
    /// The product of operands of type `ty`. Words of `f16` are vectors, and other operands' words are integers.
    pub fn new(ir: &Ir, ty: MmaType, [lhs, rhs, sums]: [Vec<Value>; 3]) -> Self {
        let (result, overflow) =
            (llvm::structure(&ir.types(&sums)), (ty == MmaType::S8).then_some(MmaOverflow::Wrapped));
        let (lhs_layout, rhs_layout) = (MmaLayout::Row, MmaLayout::Column);
        Self { lhs, rhs, sums, lhs_type: ty, rhs_type: ty, lhs_layout, rhs_layout, overflow, shape: shape(ty), result }
    }
}

const MATRICES: [&str; 3] = ["A", "B", "C"];

fn required<A: AttrValue>(parser: &mut Parser, name: &str) -> Result<A> {
    parser.take_attr(name)?.ok_or_else(|| Diagnostic::new(format!("expected the attribute `{name}`")))
}

impl Syntax for MmaSync {
    fn parse(parser: &mut Parser) -> Result<Self> {
        let mut names = Vec::new();
        for matrix in MATRICES {
            parser.expect(matrix)?;
            names.push(parser.delimited("[", "]", Parser::operand)?);
        }
        parser.attr_dict()?;
        let Some((types @ [_, _, _], &[result])) = parser.colon_type()?.signature() else {
            return Err(Diagnostic::new("expected a type for each of A, B and C, and one result"));
        };
        let mut resolve = |matrix: usize| -> Result<Vec<Value>> {
            std::mem::take(&mut names[matrix]).into_iter().map(|name| parser.resolve(name, types[matrix])).collect()
        };
        Ok(Self {
            lhs: resolve(0)?,
            rhs: resolve(1)?,
            sums: resolve(2)?,
            lhs_type: parser.take_attr("multiplicandAPtxType")?.unwrap_or(MmaType::F16),
            rhs_type: parser.take_attr("multiplicandBPtxType")?.unwrap_or(MmaType::F16),
            lhs_layout: required(parser, "layoutA")?,
            rhs_layout: required(parser, "layoutB")?,
            overflow: parser.take_attr("intOverflowBehavior")?,
            shape: required(parser, "shape")?,
            result,
        })
    }

    fn print(&self, printer: &mut Printer, op: Op) {
        let fragments = [&self.lhs, &self.rhs, &self.sums];
        for (matrix, fragment) in MATRICES.into_iter().zip(fragments) {
            printer.text(" ").text(matrix).text("[").values(fragment).text("]");
        }
        let elided = ["operandSegmentSizes", "multiplicandAPtxType", "multiplicandBPtxType"];
        printer.attr_dict(op, if self.lhs_type == MmaType::F16 { &elided } else { &elided[..1] });
        printer.text(" : (").types_of(&fragments.map(|fragment| fragment[0])).text(") -> ").ty(self.result);
    }
}

impl Verify for MmaSync {
    fn verify(&self, ir: &Ir, _: Op) -> Result {
        let (ty, pair) = (self.lhs_type, Type::vector(&[2], Type::F16));
        let wanted = Self::new(ir, ty, [Vec::new(), Vec::new(), self.sums.clone()]);
        ensure!(self.rhs_type == ty, "needs operands of one type");
        ensure!(self.shape == wanted.shape, "is supported only in the shape {}", wanted.shape);
        ensure!(
            (self.lhs_layout, self.rhs_layout) == (MmaLayout::Row, MmaLayout::Column),
            "needs layouts `row` and `col`"
        );
        ensure!(self.overflow == wanted.overflow, "needs `intOverflowBehavior` if and only if it is on integers");
        let word = if ty == MmaType::F16 { pair } else { Type::I32 };
        ensure!(ir.types(&self.lhs) == [word; 4] && ir.types(&self.rhs) == [word; 2], "needs 4 and 2 words of {word}");
        let sums = ir.types(&self.sums);
        let is_whole = sums == [pair; 2] || sums == [Type::F32; 4] || sums == [Type::I32; 4];
        ensure!(is_whole && multiplies(ty.element(), sums[0].element()), "needs four sums that suit its operands");
        ensure!(self.result == wanted.result, "must give {}", wanted.result);
        Ok(())
    }
}

impl Eval for MmaSync {
    fn eval(&self, env: &mut Env) -> Evaluated {
        let (ty, word) = (self.lhs_type, env.ir.ty(self.sums[0]));
        let held = ty.elements(env, &[&self.lhs[..], &self.rhs].concat());
        let lanes = Thread::gather(env, Group::Warp, held)?;
        let (lane, per_word) = ((Thread::of(env)?.number % WARP_SIZE) as usize, 4 / ty.bytes());
        let rhs = |step: usize, column: usize| {
            lanes[4 * column + step / per_word % 4][(4 + step / per_word / 4) * per_word + step % per_word]
        };
        let add = |(position, &sum): (usize, &Scalar)| {
            let (row, column) = place_of_sum(lane, position);
            let pair = |step| [ty.lhs_element(&lanes, row, step), rhs(step, column)].map(|bits| ty.decode(bits));
            add_products(word.element(), sum, (0..ty.depth()).map(pair))
        };
        let sums: Vec<Scalar> = env.data(&self.sums).iter().flat_map(Datum::lanes).enumerate().map(add).collect();
        let words: Data = match word.is_vector() {
            true => sums.chunks(2).map(|pair| pair.iter().copied().collect()).collect(),
            false => sums.into_iter().map(Datum::from).collect(),
        };
        Ok(Datum::other(words).into())
    }
}

// The other lanes take part, so it may be neither dropped nor moved into a branch.
effects!(MmaSync, |_| [Effect::Output]);

/// Makes one group of the `ptx.wgmma`s that the warpgroup has started since the last.
///
/// ```mlir
/// nvvm.wgmma.commit.group.sync.aligned
/// ```
#[op("nvvm.wgmma.commit.group.sync.aligned")]
#[syntax("attr-dict")]
pub struct WgmmaCommit {}

impl Eval for WgmmaCommit {
    fn eval(&self, _: &mut Env) -> Evaluated {
        Ok(Flow::NEXT)
    }
}

effects!(WgmmaCommit, |_| [Effect::Output]);
