//! Elementwise definitions. They are kept as functions of numbers, so that a plan can apply one at any rank.

use std::collections::BTreeMap;
use std::sync::{Mutex, OnceLock};

use tegula::dialects::graph::{Define, Read};
use tegula::ir::{Builder, DYNAMIC, Ir, Location, Mapping, Point, Type, Value};
use tegula::passes::{autodiff, cleanup};

use super::table::Table;
use super::{Definition, once, parameters};
use crate::define::{empty_function, entry, finish_function};
use crate::{Result, lock};

/// A function from numbers to a number.
pub(crate) struct Map {
    function: Ir,
    by_rank: Mutex<BTreeMap<usize, &'static Definition>>,
    gradients: Vec<OnceLock<&'static Map>>,
}

impl Map {
    pub(crate) fn intern(function: Ir) -> Result<&'static Self> {
        static TABLE: Table<Map> = Table::new();
        TABLE.intern(function, |mut function| {
            function.verify()?;
            cleanup::dce(&mut function);
            let gradients = parameters(&function).iter().map(|_| OnceLock::new()).collect();
            Ok(Self { function, by_rank: Mutex::default(), gradients })
        })
    }

    pub(crate) fn reads(&self, input: usize) -> bool {
        self.function.is_used(parameters(&self.function)[input])
    }

    /// What gives the cotangent of one input. It also takes the result and its cotangent.
    pub(crate) fn gradient(&self, input: usize) -> Result<&'static Self> {
        once(&self.gradients[input], || Self::intern(autodiff::gradient(&self.function, input)?))
    }

    /// The definition that applies it to tensors of this rank. It takes their sizes too.
    pub(crate) fn over(&'static self, rank: usize) -> Result<&'static Definition> {
        if let Some(known) = lock(&self.by_rank).get(&rank) {
            return Ok(known);
        }
        let definition = Definition::new(self.on_tensors(rank), Some(self))?;
        Ok(lock(&self.by_rank).entry(rank).or_insert_with(|| Box::leak(Box::new(definition))))
    }

    fn on_tensors(&self, rank: usize) -> Ir {
        let (source, shape, (mut function, block)) = (&self.function, vec![DYNAMIC; rank], empty_function("map"));
        let tensor = |&number: &Value| function.add_argument(block, Type::tensor(&shape, source.ty(number)));
        let tensors: Vec<Value> = parameters(source).iter().map(tensor).collect();
        let sizes: Vec<Value> = (0..rank).map(|_| function.add_argument(block, Type::INDEX)).collect();
        let b = &mut Builder::new(&mut function, Point::End(block), Location::Unknown);
        let define = Define::tensors(b, &shape, &sizes, |b, index| {
            let elements: Vec<Value> = tensors.iter().map(|&tensor| b.value(Read::new(tensor, index))).collect();
            let (mut mapping, end) = (Mapping::default(), source.terminator(entry(source)));
            mapping.zip(parameters(source), &elements);
            source.ops(entry(source)).filter(|&op| op != end).for_each(|op| _ = b.import_op(source, op, &mut mapping));
            vec![mapping.get(source.operands(end)[0])]
        });
        let result = b.value(define);
        finish_function(&mut function, &[result]);
        function
    }
}
