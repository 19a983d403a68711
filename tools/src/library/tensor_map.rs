//! A launch record's recipe for a tensor map, as C that works it out from the slots of a call.

use tegula_ir::{Result, bail, ensure};
use tegula_runtime::gpu::{Expression, Fill, Recipe};
use tegula_runtime::{DType, Parameter, Signature};

use super::syntax::{integer, list, numbers};

const MOST_AXES: usize = 5;

/// The initialiser of a `TensorMap`.
pub(super) fn initialiser(recipe: &Recipe, signature: &Signature) -> Result<String> {
    let Recipe { element, base, box_sizes, swizzle, .. } = recipe;
    let rank = recipe.sizes.len();
    let is_whole = (1..=MOST_AXES).contains(&rank) && box_sizes.len() == rank && recipe.strides.len() == rank - 1;
    let has_base = matches!(signature.parameters.get(*base), Some(Parameter::Pointer(_)));
    let swizzle = [0, 32, 64, 128].iter().position(|bytes| bytes == swizzle).filter(|_| is_whole && has_base);
    let Some(swizzle) = swizzle else { bail!("a tensor map of `{}` is malformed", signature.name) };

    let all = |formulas: &[Expression]| formulas.iter().map(|it| expression(it, signature)).collect::<Result<Vec<_>>>();
    let (offset, sizes) = (expression(&recipe.offset, signature)?, list(all(&recipe.sizes)?));
    let strides = if rank == 1 { "{0}".into() } else { list(all(&recipe.strides)?) };
    let (kind, bytes, fill) = (map_element(*element)?, element.size(), u8::from(recipe.fill == Fill::Nan));
    let box_sizes = numbers(box_sizes);
    Ok(format!("{{{kind}, {bytes}, {rank}, {base}, {offset}, {sizes}, {strides}, {box_sizes}, {swizzle}, {fill}}}"))
}

/// The value of `CUtensorMapDataType`.
fn map_element(dtype: DType) -> Result<u32> {
    Ok(match dtype {
        DType::Bool | DType::I8 | DType::U8 => 0,
        DType::I16 | DType::U16 => 1,
        DType::U32 => 2,
        DType::I32 => 3,
        DType::U64 => 4,
        DType::I64 | DType::Index => 5,
        DType::F16 => 6,
        DType::F32 => 7,
        DType::F64 => 8,
        DType::BF16 => 9,
        _ => bail!("a library cannot copy {dtype} in bulk"),
    })
}

fn expression(formula: &Expression, signature: &Signature) -> Result<String> {
    let name = &signature.name;
    Ok(match formula {
        Expression::Constant(value) => integer(*value),
        Expression::Parameter(position) => match signature.parameters.get(*position) {
            Some(Parameter::Scalar(dtype)) if !dtype.is_float() => {
                format!("tegula_wrap({}, slots[{position}])", dtype.bits())
            }
            _ => bail!("a tensor map of `{name}` depends on argument {position}, which is not an integer"),
        },
        Expression::Wrap(bits, value) => {
            ensure!((1..=64).contains(bits), "a tensor map of `{name}` has an integer of {bits} bits");
            format!("tegula_wrap({bits}, {})", expression(value, signature)?)
        }
        Expression::Binary(operator, lhs, rhs) => {
            let function = format!("tegula_{operator:?}").to_lowercase();
            format!("{function}({}, {})", expression(lhs, signature)?, expression(rhs, signature)?)
        }
        _ => bail!("a tensor map of `{name}` has arithmetic that a library cannot do"),
    })
}
