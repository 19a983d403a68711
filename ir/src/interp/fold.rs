//! Constant folding, by running an op.

use super::env::{Frame, prepare};
use super::{Datum, Env, Flow, Machine};
use crate::{Attr, Ir, Op, Traits};

/// The most elements that folding will spell out.
const FOLDED_ELEMENTS: usize = 1 << 16;

/// The results of an effect-free op on constant operands, unless they are poison or it traps.
///
/// An op with no operands is left alone, since its result may depend on where it runs, as a program id's does.
pub(crate) fn evaluate_constants<'a>(
    ir: &Ir,
    op: Op,
    constant: &dyn Fn(usize) -> Option<&'a Attr>,
) -> Option<Vec<Attr>> {
    let operands = ir.operands(op);
    let is_foldable = ir.has(op, Traits::NoEffects)
        && !operands.is_empty()
        && (0..operands.len()).all(|position| constant(position).is_some())
        && ir.regions(op).is_empty()
        && ir.results(op).len() > 0
        && ir.results(op).all(|value| ir.ty(value).element().is_int_or_index() || ir.ty(value).element().is_float());
    if !is_foldable {
        return None;
    }
    let constants = || operands.iter().enumerate().filter_map(|(position, &value)| Some((value, constant(position)?)));
    let all_splats = constants().all(|(_, attr)| attr.as_bits().is_some());
    let on_one_lane = all_splats && ir.has(op, Traits::Elementwise);
    let sizes = operands.iter().copied().chain(ir.results(op)).map(|value| ir.ty(value).element_count());
    if !on_one_lane && sizes.into_iter().any(|size| size.is_none_or(|size| size > FOLDED_ELEMENTS)) {
        return None;
    }
    let datum = |attr: &Attr| if on_one_lane { attr.as_bits().map(Datum::from) } else { Datum::from_attr(attr).ok() };
    let frame = Frame::Fold(constants().map(|(value, attr)| Some((value, datum(attr)?))).collect::<Option<_>>()?);
    let semantics = prepare(ir, op).ok()??;
    let Ok(Flow::Next(results)) = semantics.eval(&mut Env::new(&mut Machine::new(ir), ir, op, frame)) else {
        return None;
    };
    let attrs: Vec<Attr> =
        results.iter().zip(ir.results(op)).map(|(x, value)| x.to_attr(ir.ty(value))).collect::<Option<_>>()?;
    // A table of numbers tells analyses less than the op that made it from splats.
    (!all_splats || attrs.iter().all(|attr| attr.as_bits().is_some())).then_some(attrs)
}
