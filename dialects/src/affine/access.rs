//! Loads and stores whose indices are the results of a map.

use tegula_ir::constraint::{INDEX, MEMREF, VECTOR, element_of};
use tegula_ir::{AffineMap, Canonicalize, Env, Eval, Evaluated, Ir, Match, Op, Parser, Printer, Result, Rewrite};
use tegula_ir::{Syntax, Type, Unresolved, Value, Verify, op};

use super::Applied;
use super::applied::evaluate;
use crate::memref::access::{accesses, load, store, verify_index_count};
use crate::memref::canonicalize::skip_cast;
use crate::vector::verify_vector_access;

/// Reads one element.
///
/// ```mlir
/// %x = affine.load %a[%i + 1, symbol(%n) - %j] : memref<8x?xf32>
/// ```
#[op("affine.load", result = element_of(memref))]
pub struct Load {
    #[ty(MEMREF)]
    pub memref: Value,
    /// The operands of `map`.
    #[ty(INDEX)]
    pub indices: Vec<Value>,
    pub map: AffineMap,
}

/// Writes one element.
///
/// ```mlir
/// affine.store %x, %a[%i floordiv 2] : memref<8xf32>
/// ```
#[op("affine.store")]
pub struct Store {
    #[ty(element_of(memref))]
    pub value: Value,
    #[ty(MEMREF)]
    pub memref: Value,
    /// The operands of `map`.
    #[ty(INDEX)]
    pub indices: Vec<Value>,
    pub map: AffineMap,
}

/// Reads consecutive elements as a vector.
///
/// ```mlir
/// %v = affine.vector_load %a[%i * 8] : memref<64xf32>, vector<8xf32>
/// ```
#[op("affine.vector_load")]
pub struct VectorLoad {
    #[ty(MEMREF)]
    pub memref: Value,
    /// The operands of `map`.
    #[ty(INDEX)]
    pub indices: Vec<Value>,
    pub map: AffineMap,
    #[result]
    #[ty(VECTOR)]
    pub result: Type,
}

/// Writes a vector to consecutive elements.
///
/// ```mlir
/// affine.vector_store %v, %a[%i * 8] : memref<64xf32>, vector<8xf32>
/// ```
#[op("affine.vector_store")]
pub struct VectorStore {
    #[ty(VECTOR)]
    pub value: Value,
    #[ty(MEMREF)]
    pub memref: Value,
    /// The operands of `map`.
    #[ty(INDEX)]
    pub indices: Vec<Value>,
    pub map: AffineMap,
}

accesses! { Read: Load, VectorLoad; Write: Store, VectorStore; }
crate::memref::access::element_accesses!(Load, Store);

/// Reads `%memref[subscripts] attr-dict : type`.
fn parse_place(parser: &mut Parser) -> Result<(Value, Vec<Value>, AffineMap)> {
    let memref = parser.operand()?;
    let (map, indices) = parser.affine_map_of_operands("[", "]")?;
    parser.attr_dict()?;
    let ty = parser.colon_type()?;
    Ok((parser.resolve(memref, ty)?, indices, map))
}

/// Reads `%value,`.
fn parse_stored(parser: &mut Parser) -> Result<Unresolved> {
    let value = parser.operand()?;
    parser.expect(",").map(|()| value)
}

/// Reads `, type`.
fn parse_vector_type(parser: &mut Parser) -> Result<Type> {
    parser.expect(",")?;
    parser.ty()
}

macro_rules! places {
    ($($op:ident: |$this:ident, $ir:ident| $accessed:expr, |$env:ident, $indices:ident| $run:expr;)*) => {$(
        impl $op {
            fn print_place<'p, 'a>(&self, printer: &'p mut Printer<'a>, op: Op) -> &'p mut Printer<'a> {
                printer.text(" ").value(self.memref).text("[").affine_map_of_operands(&self.map, &self.indices);
                printer.text("]").attr_dict(op, &["map"]).text(" : ").type_of(self.memref)
            }
        }

        impl Verify for $op {
            fn verify(&$this, $ir: &Ir, _: Op) -> Result {
                // As upstream, this lets a dimension stand where the map has a symbol.
                Applied::new(&$this.map, &$this.indices).verify($ir, $this.indices.len())?;
                verify_index_count($ir.ty($this.memref), $this.map.results().len())?;
                let vector: Option<Type> = $accessed;
                vector.map_or(Ok(()), |vector| verify_vector_access($ir.ty($this.memref), vector))
            }
        }

        impl Eval for $op {
            fn eval(&$this, $env: &mut Env) -> Evaluated {
                let $indices = evaluate($env, &$this.map, &$this.indices, "an index")?;
                $run
            }
        }

        impl Canonicalize for $op {
            fn canonicalize(self, m: Match) -> Rewrite {
                let Some(Applied { map, operands }) = Applied::new(&self.map, &self.indices).simplified(&m) else {
                    let position = m.operands(m.op()).len() - self.indices.len() - 1;
                    return skip_cast(m, position);
                };
                m.update(|op: &mut Self| (op.map, op.indices) = (map, operands))
            }
        }
    )*};
}

places! {
    Load: |self, ir| None, |env, indices| load(env, self.memref, &indices);
    Store: |self, ir| None, |env, indices| store(env, self.value, self.memref, &indices);
    VectorLoad: |self, ir| Some(self.result), |env, indices| load(env, self.memref, &indices);
    VectorStore: |self, ir| Some(ir.ty(self.value)), |env, indices| store(env, self.value, self.memref, &indices);
}

impl Load {
    /// The load of the element at exactly `indices`.
    pub fn new(memref: Value, indices: &[Value]) -> Self {
        Self { memref, indices: indices.to_vec(), map: AffineMap::identity(indices.len()) }
    }
}

impl Store {
    /// The store to the element at exactly `indices`.
    pub fn new(value: Value, memref: Value, indices: &[Value]) -> Self {
        Self { value, memref, indices: indices.to_vec(), map: AffineMap::identity(indices.len()) }
    }
}

impl Syntax for Load {
    fn parse(parser: &mut Parser) -> Result<Self> {
        let (memref, indices, map) = parse_place(parser)?;
        Ok(Self { memref, indices, map })
    }

    fn print(&self, printer: &mut Printer, op: Op) {
        self.print_place(printer, op);
    }
}

impl Syntax for Store {
    fn parse(parser: &mut Parser) -> Result<Self> {
        let (value, (memref, indices, map)) = (parse_stored(parser)?, parse_place(parser)?);
        let element = parser.ir().ty(memref).element();
        Ok(Self { value: parser.resolve(value, element)?, memref, indices, map })
    }

    fn print(&self, printer: &mut Printer, op: Op) {
        self.print_place(printer.text(" ").value(self.value).text(","), op);
    }
}

impl Syntax for VectorLoad {
    fn parse(parser: &mut Parser) -> Result<Self> {
        let (memref, indices, map) = parse_place(parser)?;
        Ok(Self { memref, indices, map, result: parse_vector_type(parser)? })
    }

    fn print(&self, printer: &mut Printer, op: Op) {
        self.print_place(printer, op).text(", ").ty(self.result);
    }
}

impl Syntax for VectorStore {
    fn parse(parser: &mut Parser) -> Result<Self> {
        let (value, (memref, indices, map)) = (parse_stored(parser)?, parse_place(parser)?);
        let ty = parse_vector_type(parser)?;
        Ok(Self { value: parser.resolve(value, ty)?, memref, indices, map })
    }

    fn print(&self, printer: &mut Printer, op: Op) {
        self.print_place(printer.text(" ").value(self.value).text(","), op).text(", ").type_of(self.value);
    }
}
