//! The scalar, memory and warp-level instructions: for each, how it is spelled and what it does.

mod access;
mod atomic;
mod bits;
mod builtin;
mod collective;
mod compare;
mod convert;
mod float;
mod integer;
mod lanewise;
mod moves;
mod printf;
pub(crate) mod rounding;
mod system;
mod transfer;

pub(crate) use builtin::Builtin;
pub(crate) use lanewise::vectorised;

use crate::decode::{Action, Statement};
use crate::error::Parsed;
use crate::types::Type;

/// Decodes an instruction that only computes registers from registers.
pub(crate) fn decode_pure(statement: &mut Statement) -> Option<Parsed<Action>> {
    if statement.modifiers().contains(&"cc") {
        return None;
    }
    let decode = match statement.name {
        "add" | "sub" | "mul" | "mad" | "div" | "abs" | "neg" | "min" | "max"
            if statement.peek_type().is_some_and(Type::is_float) =>
        {
            float::decode
        }
        "fma" | "rcp" | "sqrt" | "rsqrt" | "sin" | "cos" | "lg2" | "ex2" | "tanh" | "copysign" => float::decode,
        "add" | "sub" => integer::add,
        "mul" | "mad" | "mul24" | "mad24" => integer::multiply,
        "div" | "rem" | "abs" | "neg" | "sad" => integer::other,
        "min" | "max" => integer::extreme,
        "dp4a" | "dp2a" => integer::dot,
        "and" | "or" | "xor" | "not" | "cnot" => bits::logic,
        "lop3" => bits::lookup,
        "shl" | "shr" => bits::shift,
        "shf" => bits::funnel,
        "popc" | "clz" | "brev" | "bfind" | "fns" => bits::scan,
        "bfe" | "bfi" | "bmsk" | "szext" => bits::field,
        "prmt" => bits::permute,
        "setp" | "set" => compare::compare,
        "selp" => compare::select,
        "slct" => compare::select_by_sign,
        "testp" => compare::classify,
        "cvt" => convert::decode,
        "mov" => moves::copy,
        "cvta" | "isspacep" => moves::generic_address,
        "createpolicy" => moves::create_policy,
        _ => return None,
    };
    Some(decode(statement))
}

/// Decodes any other.
pub(crate) fn decode(statement: &mut Statement) -> Option<Parsed<Action>> {
    let decode = match statement.name {
        "add" | "addc" | "sub" | "subc" | "mad" | "madc" => integer::carry,
        "ld" | "ldu" => transfer::load,
        "st" => transfer::store,
        "atom" | "red" => atomic::decode,
        "shfl" => collective::shuffle,
        "vote" => collective::vote,
        "match" => collective::matching,
        "redux" => collective::reduce,
        "elect" => collective::elect,
        "activemask" => collective::active_mask,
        "bar" | "barrier" => system::barrier,
        "fence" | "membar" => system::fence,
        "prefetch" | "prefetchu" | "applypriority" | "discard" => system::prefetch,
        "nanosleep" | "trap" | "brkpt" | "griddepcontrol" => system::control,
        "setmaxnreg" => system::set_registers,
        _ => return None,
    };
    Some(decode(statement))
}
