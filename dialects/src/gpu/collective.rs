//! What the threads of a block or a subgroup do together. The others see each of these ops, so none may be dropped or
//! moved into a branch.

use tegula_ir::constraint::{Constraint, I1, I32, INDEX};
use tegula_ir::{Effect, Ir, Op, Parser, Printer, Region, RegionStyle, Result, Syntax, Type, Value, Verify};
use tegula_ir::{ensure, enum_attr, op};

use super::host::parse_operands;
use crate::llvm::effects;

pub(super) const NUMBERS: Constraint = Constraint::new("a number or a vector of one dimension", |ty| {
    let is_number = |ty: Type| ty.is_float() || matches!(ty.kind(), tegula_ir::TypeKind::Integer { .. });
    is_number(ty) || (ty.is_vector() && ty.rank() == 1 && is_number(ty.element()))
});

enum_attr! {
    /// How a reduction combines values.
    pub enum Combiner: "#gpu<all_reduce_op " {
        Add "add" = 0,
        Mul "mul" = 1,
        MinUI "minui" = 2,
        MinSI "minsi" = 3,
        MinNumF "minnumf" = 4,
        MaxUI "maxui" = 5,
        MaxSI "maxsi" = 6,
        MaxNumF "maxnumf" = 7,
        And "and" = 8,
        Or "or" = 9,
        Xor "xor" = 10,
        MinimumF "minimumf" = 11,
        MaximumF "maximumf" = 12,
    }
}

impl Combiner {
    fn verify(self, ty: Type) -> Result {
        let is_float = matches!(self, Self::MinNumF | Self::MaxNumF | Self::MinimumF | Self::MaximumF);
        let fits = matches!(self, Self::Add | Self::Mul) || is_float == ty.element().is_float();
        ensure!(fits, "cannot combine {ty} with `{}`", self.keyword());
        Ok(())
    }
}

/// Combines a value over a block, with a standard combiner or with its region.
///
/// ```mlir
/// %sum = gpu.all_reduce add %x uniform {} : (f32) -> f32
/// ```
#[op("gpu.all_reduce", result = value)]
#[syntax("($op^)? $value (`uniform` $uniform^)? $body attr-dict `:` functional-type(operands, results)")]
pub struct AllReduce {
    #[ty(NUMBERS)]
    pub value: Value,
    pub op: Option<Combiner>,
    #[attr(unit)]
    pub uniform: bool,
    pub body: Region,
}

impl Verify for AllReduce {
    fn verify(&self, ir: &Ir, _: Op) -> Result {
        let (ty, entry) = (ir.ty(self.value), ir.blocks(self.body).first());
        ensure!(entry.is_some() != self.op.is_some(), "needs either a combiner or a body");
        ensure!(
            entry.is_none_or(|&entry| ir.types(ir.arguments(entry)) == [ty, ty]),
            "needs a body that takes two {ty}"
        );
        self.op.map_or(Ok(()), |op| op.verify(ty))
    }
}

/// Combines a value over a subgroup, or over each cluster of its lanes.
///
/// ```mlir
/// %sum = gpu.subgroup_reduce add %x cluster(size = 4, stride = 2) : (f32) -> f32
/// ```
#[op("gpu.subgroup_reduce", result = value)]
pub struct SubgroupReduce {
    #[ty(NUMBERS)]
    pub value: Value,
    pub op: Combiner,
    #[attr(unit)]
    pub uniform: bool,
    pub cluster_size: Option<i32>,
    #[attr(default = 1)]
    pub cluster_stride: i32,
}

impl Syntax for SubgroupReduce {
    fn parse(parser: &mut Parser) -> Result<Self> {
        let (op, value, uniform) = (tegula_ir::AttrValue::parse(parser)?, parser.operand()?, parser.eat("uniform"));
        let mut numbers = Vec::new();
        if parser.eat("cluster") {
            let mut keywords = ["size", "stride"].into_iter();
            numbers = parser.delimited("(", ")", |parser| {
                parser.expect(keywords.next().unwrap_or(")"))?;
                parser.expect("=")?;
                parser.integer()
            })?;
        }
        parser.attr_dict()?;
        let wrong = parser.error("expected a type such as `(f32) -> f32`");
        let ty = match parser.colon_type()?.signature() {
            Some((&[operand], &[result])) if operand == result => operand,
            _ => return Err(wrong),
        };
        let (cluster_size, cluster_stride) = (numbers.first().copied(), numbers.get(1).copied().unwrap_or(1));
        Ok(Self { value: parser.resolve(value, ty)?, op, uniform, cluster_size, cluster_stride })
    }

    fn print(&self, printer: &mut Printer, op: Op) {
        printer.text(" ").text(self.op.keyword()).text(" ").value(self.value);
        printer.text(if self.uniform { " uniform" } else { "" });
        match (self.cluster_size, self.cluster_stride) {
            (Some(size), 1) => printer.text(&format!(" cluster(size = {size})")),
            (Some(size), stride) => printer.text(&format!(" cluster(size = {size}, stride = {stride})")),
            (None, _) => printer,
        };
        printer.attr_dict(op, &["op", "uniform", "cluster_size", "cluster_stride"]);
        printer.text(" : (").type_of(self.value).text(") -> ").type_of(self.value);
    }
}

impl Verify for SubgroupReduce {
    fn verify(&self, ir: &Ir, _: Op) -> Result {
        let mut numbers = self.cluster_size.into_iter().chain([self.cluster_stride]);
        ensure!(
            numbers.all(|number| (number as u32).is_power_of_two()),
            "needs a cluster size and stride that are powers of two"
        );
        ensure!(self.cluster_size.is_some() || self.cluster_stride == 1, "has a cluster stride but no size");
        self.op.verify(ir.ty(self.value))
    }
}

/// Takes a value from the lane `offset` further on, wrapping round within `width` lanes.
///
/// ```mlir
/// %next, %valid = gpu.rotate %x, 1, 32 : f32
/// ```
#[op("gpu.rotate", result = value, valid = I1)]
#[syntax("$value `,` $offset `,` $width attr-dict `:` type($value)")]
pub struct Rotate {
    #[ty(NUMBERS)]
    pub value: Value,
    pub offset: i32,
    pub width: i32,
}

impl Verify for Rotate {
    fn verify(&self, _: &Ir, _: Op) -> Result {
        let fits = (self.width as u32).is_power_of_two() && (0..self.width).contains(&self.offset);
        ensure!(fits, "needs a width that is a power of two, and an offset below it");
        Ok(())
    }
}

enum_attr! {
    /// Whose value a broadcast gives.
    pub enum BroadcastSource: "#gpu<broadcast " {
        FirstActiveLane "first_active_lane" = 0,
        SpecificLane "specific_lane" = 1,
    }
}

/// Gives every lane of a subgroup one lane's value.
///
/// ```mlir
/// %first = gpu.subgroup_broadcast %x, specific_lane %zero : f32
/// ```
#[op("gpu.subgroup_broadcast", result = value)]
#[syntax("$value `,` $source ($lane^)? attr-dict `:` type($result)")]
pub struct SubgroupBroadcast {
    pub value: Value,
    #[ty(I32)]
    pub lane: Option<Value>,
    #[attr("broadcast_type")]
    pub source: BroadcastSource,
}

impl Verify for SubgroupBroadcast {
    fn verify(&self, _: &Ir, _: Op) -> Result {
        ensure!(
            self.lane.is_some() == (self.source == BroadcastSource::SpecificLane),
            "takes a lane only for `specific_lane`"
        );
        Ok(())
    }
}

effects!(AllReduce, |_| [Effect::Output]);
effects!(SubgroupReduce, |_| [Effect::Output]);
effects!(Rotate, |_| [Effect::Output]);
effects!(SubgroupBroadcast, |_| [Effect::Output]);

/// Runs its region on lane 0 alone, on whole vectors that are spread over the lanes outside it.
///
/// ```mlir
/// %part = gpu.warp_execute_on_lane_0(%lane)[32] -> (vector<1xf32>) { ...  gpu.yield %whole : vector<32xf32> }
/// ```
#[op("gpu.warp_execute_on_lane_0", RecursiveEffects, SingleBlock)]
pub struct WarpExecuteOnLane0 {
    #[ty(INDEX)]
    pub lane: Value,
    pub arguments: Vec<Value>,
    pub warp_size: i64,
    pub body: Region,
    #[result]
    pub results: Vec<Type>,
}

impl Syntax for WarpExecuteOnLane0 {
    fn parse(parser: &mut Parser) -> Result<Self> {
        let wrong = parser.error("expected `(%lane)[warp size]`");
        let head = (parse_operands(parser, "(", ")", Type::INDEX)?, parser.delimited("[", "]", Parser::integer)?);
        let (&[lane], &[warp_size]) = (&*head.0, &*head.1) else { return Err(wrong) };
        let mut arguments = Vec::new();
        if parser.eat("args") {
            parser.expect("(")?;
            let operands = parser.operands()?;
            parser.expect(":")?;
            let types = parser.types()?;
            parser.expect(")")?;
            arguments = parser.resolve_all(&operands, &types)?;
        }
        let (results, body) = (parser.arrow_types()?, parser.region(&[])?);
        parser.ensure_terminator(body, Yield { operands: Vec::new() });
        parser.attr_dict()?;
        Ok(Self { lane, arguments, warp_size, body, results })
    }

    fn print(&self, printer: &mut Printer, op: Op) {
        printer.text("(").value(self.lane).text(&format!(")[{}]", self.warp_size));
        if !self.arguments.is_empty() {
            printer.text(" args(").values(&self.arguments).text(" : ").types_of(&self.arguments).text(")");
        }
        if !self.results.is_empty() {
            printer.text(" -> (").types(&self.results).text(")");
        }
        printer.text(" ").region(self.body, RegionStyle { entry_arguments: true, empty_terminator: false });
        printer.attr_dict(op, &["warp_size"]);
    }
}

impl Verify for WarpExecuteOnLane0 {
    fn verify(&self, ir: &Ir, _: Op) -> Result {
        let body = ir.blocks(self.body).first().filter(|&&body| ir.is::<Yield>(ir.terminator(body)));
        let Some(&body) = body else { tegula_ir::bail!("needs a body that ends in `gpu.yield`") };
        let is_spread = |(&whole, part): (&Value, &Type)| {
            let (whole, lanes) = (ir.ty(whole), usize::try_from(self.warp_size).ok());
            let spread = part.element_count().zip(lanes).and_then(|(count, lanes)| count.checked_mul(lanes));
            whole == *part
                || (whole.is_vector() && whole.element() == part.element() && whole.element_count() == spread)
        };
        for (wholes, parts) in
            [(ir.arguments(body), ir.types(&self.arguments)), (ir.yielded(self.body), self.results.clone())]
        {
            let fits = wholes.len() == parts.len() && wholes.iter().zip(&parts).all(is_spread);
            ensure!(fits, "cannot spread {} over the lanes as {}", Type::list(&ir.types(wholes)), Type::list(&parts));
        }
        Ok(())
    }
}

// Which lanes are active matters, so it stays where it is.
effects!(WarpExecuteOnLane0, |_| []);

/// Gives the results of a region of a `gpu` op.
///
/// ```mlir
/// gpu.yield %sum : f32
/// ```
#[op("gpu.yield", Pure, Terminator)]
#[syntax("attr-dict ($operands^ `:` type($operands))?")]
pub struct Yield {
    pub operands: Vec<Value>,
}
