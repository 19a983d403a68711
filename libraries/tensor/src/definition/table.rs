//! Interning functions by their structure.

use std::sync::Mutex;

use rustc_hash::{FxBuildHasher, FxHashMap};
use tegula::ir::{Attr, Ir, Name, Op, Type, Value};

use crate::{Result, lock};

/// One piece of a function. Values are numbered in order, so names and handles do not count.
#[derive(PartialEq, Eq, Hash)]
enum Token {
    Op(&'static str),
    Operand(usize),
    Attribute(Name, Attr),
    Value(Type),
    Block,
    End,
}

pub(super) struct Table<T: 'static>(Mutex<FxHashMap<Vec<Token>, &'static T>>);

impl<T> Table<T> {
    pub(super) const fn new() -> Self {
        Self(Mutex::new(FxHashMap::with_hasher(FxBuildHasher)))
    }

    /// What `make` gave for the first function like this one.
    pub(super) fn intern(&self, function: Ir, make: impl FnOnce(Ir) -> Result<T>) -> Result<&'static T> {
        let mut spelling = Spelling { ir: &function, tokens: Vec::new(), numbers: FxHashMap::default() };
        spelling.op(function.root());
        let tokens = spelling.tokens;
        if let Some(known) = lock(&self.0).get(&tokens) {
            return Ok(known);
        }
        let made = make(function)?;
        Ok(lock(&self.0).entry(tokens).or_insert_with(|| Box::leak(Box::new(made))))
    }
}

struct Spelling<'a> {
    ir: &'a Ir,
    tokens: Vec<Token>,
    numbers: FxHashMap<Value, usize>,
}

impl Spelling<'_> {
    fn op(&mut self, op: Op) {
        let ir = self.ir;
        self.tokens.push(Token::Op(ir.name(op)));
        self.tokens.extend(ir.operands(op).iter().map(|operand| Token::Operand(self.numbers[operand])));
        self.tokens.extend(ir.attrs(op).iter().map(|(name, value)| Token::Attribute(*name, value.clone())));
        for &region in ir.regions(op) {
            for &block in ir.blocks(region) {
                self.tokens.push(Token::Block);
                ir.arguments(block).iter().for_each(|&argument| self.value(argument));
                ir.ops(block).for_each(|inner| self.op(inner));
            }
            self.tokens.push(Token::End);
        }
        ir.results(op).for_each(|result| self.value(result));
    }

    fn value(&mut self, value: Value) {
        self.numbers.insert(value, self.numbers.len());
        self.tokens.push(Token::Value(self.ir.ty(value)));
    }
}
