//! Matrix products on tensor cores. They mean what `tile.dot` does, with `f32` operands free to be cut to `tf32`.
//!
//! A warp's product is there at once. A warpgroup's is *in flight* until a wait covers it:
//!
//! ```mlir
//! %flying = simt.mma_async %a, %b, %c : tensor<64x32xf16>, tensor<32x16xf16> to tensor<64x16xf32>
//! %d = simt.mma_wait %flying pending 0 : tensor<64x16xf32>
//! ```
//!
//! A tile in flight may be carried by control flow, be the accumulator of another such product, or be waited for. To any
//! other op it is poison.

use std::sync::{Arc, Weak};

use tegula_ir::constraint::Constraint;
use tegula_ir::interp::{Data, Datum, Scalar};
use tegula_ir::{Effect, Env, Eval, Evaluated, Flow, Ir, Op, Result, Type, Value, Verify, ensure, op};

use crate::llvm::effects;
use crate::tile::{Dot, Precision};

const MATRICES: Constraint = Constraint::new("a tile", |ty| ty.is_tensor() && ty.element_count().is_some());

/// Whether a warp's tensor cores multiply `operand`s and add them up in `sum`.
pub fn multiplies(operand: Type, sum: Type) -> bool {
    let (float, half) = ([Type::F16, Type::BF16, Type::F32].contains(&operand), operand == Type::F16);
    (float && sum == Type::F32) || (half && sum == Type::F16) || (operand == Type::I8 && sum == Type::I32)
}

fn verify_product(ir: &Ir, op: Op, dot: &Dot) -> Result {
    let (operand, sum) = (ir.ty(dot.lhs).element(), ir.ty(dot.acc).element());
    ensure!(multiplies(operand, sum), "cannot accumulate {operand} in {sum}");
    dot.verify(ir, op)
}

/// `acc + lhs x rhs`, by each warp's tensor cores. An operand is in shared memory, or in the registers that they read.
///
/// ```mlir
/// %d = simt.mma %a, %b, %c : tensor<64x32xf16>, tensor<32x16xf16> to tensor<64x16xf32>
/// ```
#[op("simt.mma", Pure, result = acc)]
#[syntax("$lhs `,` $rhs `,` $acc attr-dict `:` type($lhs) `,` type($rhs) `to` type($acc)")]
pub struct Mma {
    #[ty(MATRICES)]
    pub lhs: Value,
    #[ty(MATRICES)]
    pub rhs: Value,
    #[ty(MATRICES)]
    pub acc: Value,
}

impl Mma {
    fn dot(&self) -> Dot {
        Dot::new(self.lhs, self.rhs, self.acc, Precision::Tf32)
    }
}

impl Verify for Mma {
    fn verify(&self, ir: &Ir, op: Op) -> Result {
        verify_product(ir, op, &self.dot())
    }
}

impl Eval for Mma {
    fn eval(&self, env: &mut Env) -> Evaluated {
        self.dot().eval(env)
    }
}

/// Starts `acc + lhs x rhs` on the tensor cores of each four warps. `rhs` is in shared memory, and `lhs` may be. They
/// are read through the asynchronous proxy, and must stay as they are until a `simt.mma_wait` covers the product.
///
/// ```mlir
/// %flying = simt.mma_async %a, %b, %c : tensor<64x32xf16>, tensor<32x16xf16> to tensor<64x16xf32>
/// ```
#[op("simt.mma_async", result = acc)]
#[syntax("$lhs `,` $rhs `,` $acc attr-dict `:` type($lhs) `,` type($rhs) `to` type($acc)")]
pub struct MmaAsync {
    #[ty(MATRICES)]
    pub lhs: Value,
    #[ty(MATRICES)]
    pub rhs: Value,
    #[ty(MATRICES)]
    pub acc: Value,
}

impl MmaAsync {
    fn dot(&self) -> Dot {
        Dot::new(self.lhs, self.rhs, self.acc, Precision::Tf32)
    }
}

impl Verify for MmaAsync {
    fn verify(&self, ir: &Ir, op: Op) -> Result {
        verify_product(ir, op, &self.dot())?;
        ensure!(ir.ty(self.acc).element() != Type::F16, "needs sums of 32 bits");
        Ok(())
    }
}

impl Eval for MmaAsync {
    fn eval(&self, env: &mut Env) -> Evaluated {
        let acc = env.get(self.acc).clone();
        let acc = env.machine.state::<Flights>().find(&acc).map_or(acc, |flight| flight.product.clone());
        let product = self.dot().added_to(env, &acc);
        Ok(env.machine.state::<Flights>().start(product).into())
    }
}

/// Waits until at most the `pending` newest asynchronous products are in flight, and gives the finished `tiles`.
///
/// ```mlir
/// %d = simt.mma_wait %flying pending 0 : tensor<64x16xf32>
/// ```
#[op("simt.mma_wait", results = tiles)]
#[syntax("$tiles `pending` $pending attr-dict (`:` type($tiles)^)?")]
pub struct MmaWait {
    #[ty(MATRICES)]
    pub tiles: Vec<Value>,
    pub pending: usize,
}

impl Eval for MmaWait {
    fn eval(&self, env: &mut Env) -> Evaluated {
        let tiles = env.data(&self.tiles);
        let flights = env.machine.state::<Flights>();
        flights.finished = flights.finished.max(flights.started.saturating_sub(self.pending));
        let land = |tile: Datum| {
            let Some(flight) = flights.find(&tile) else { return Ok(tile) };
            ensure!(flight.number < flights.finished, "this wait leaves in flight a product that it gives");
            Ok(flight.product.clone())
        };
        tiles.into_iter().map(land).collect::<Result<Data>>().map(Flow::Next)
    }
}

// A wait counts products, so neither op may be dropped, or moved past the other.
effects!(MmaAsync, |_| [Effect::Output]);
effects!(MmaWait, |_| [Effect::Output]);

/// The asynchronous products of a run. The program holds a tile of poison for each, which is known by its address.
#[derive(Default)]
struct Flights {
    started: usize,
    finished: usize,
    held: Vec<Flight>,
}

struct Flight {
    number: usize,
    stand_in: Weak<[Scalar]>,
    product: Datum,
}

impl Flights {
    fn start(&mut self, product: Datum) -> Datum {
        let stand_in: Arc<[Scalar]> = product.lanes().iter().map(|_| Scalar::POISON).collect();
        self.held.retain(|flight| flight.stand_in.strong_count() > 0);
        self.held.push(Flight { number: self.started, stand_in: Arc::downgrade(&stand_in), product });
        self.started += 1;
        Datum::Shaped(stand_in)
    }

    fn find(&self, tile: &Datum) -> Option<&Flight> {
        self.held.iter().find(|flight| std::ptr::eq(flight.stand_in.as_ptr(), tile.lanes()))
    }
}
