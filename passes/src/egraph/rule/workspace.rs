//! Asks the ops themselves whether they would verify and what they would give, so that neither is written twice.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use tegula_ir::{Attr, Ir, Location, Name, Op, OpInfo, OpState, Type, builtin};

/// An op's declaration and attributes, and the types of its operands and then of its result.
type Key = (&'static OpInfo, Vec<(Name, Attr)>, SmallVec<[Type; 4]>);

/// One specimen of each op that has been asked about. Keep it for as long as rules are applied.
#[derive(Default)]
pub(crate) struct Workspace {
    /// Nothing for an op that does not verify.
    specimens: FxHashMap<Key, Option<Box<(Ir, Op)>>>,
}

impl Workspace {
    pub(crate) fn verifies(
        &mut self,
        info: &'static OpInfo,
        attrs: &[(Name, Attr)],
        operands: &[Type],
        ty: Type,
    ) -> bool {
        self.specimen((info, attrs.to_vec(), operands.iter().copied().chain([ty]).collect())).is_some()
    }

    /// What the op gives for these scalars or splats, unless it does not verify, or gives poison, or traps.
    pub(crate) fn fold(
        &mut self,
        info: &'static OpInfo,
        attrs: &[(Name, Attr)],
        operands: &[(Type, u64)],
        ty: Type,
    ) -> Option<u64> {
        let types = operands.iter().map(|operand| operand.0).chain([ty]).collect();
        let (ir, op) = self.specimen((info, attrs.to_vec(), types))?;
        let constants: SmallVec<[Attr; 3]> = operands.iter().map(|&(ty, bits)| Attr::bits(ty, bits)).collect();
        ir.evaluate(*op, &constants.iter().collect::<SmallVec<[_; 3]>>())?.first()?.as_bits()
    }

    fn specimen(&mut self, key: Key) -> Option<&(Ir, Op)> {
        self.specimens.entry(key).or_insert_with_key(build).as_deref()
    }
}

fn build((info, attrs, types): &Key) -> Option<Box<(Ir, Op)>> {
    let ((&result, operands), mut op) = (types.split_last()?, None);
    let ir = Ir::build(Location::Unknown, |b| {
        let body = b.region(operands, |b, arguments| {
            let mut state = OpState::new(info);
            (state.operands, state.results) = (arguments.into(), [result][..].into());
            attrs.iter().for_each(|(name, value)| state.set_attr(*name, value.clone()));
            op = Some(b.create(state));
        });
        builtin::Module { sym_name: None, body }
    });
    op.filter(|&op| ir.verify_op(op).is_ok()).map(|op| Box::new((ir, op)))
}
