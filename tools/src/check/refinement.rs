//! Whether one outcome refines another.

use tegula_ir::Type;
use tegula_ir::interp::Scalar;

use super::array::show;
use super::profile::Profile;
use super::run::{Observation, Outcome};

/// The relative error of printing six digits.
const PRINTED_ERROR: f64 = 2e-5;

/// The first thing in `now` that `was` does not allow.
pub(super) fn violation(was: &Outcome, now: &Outcome, profile: &Profile) -> Option<String> {
    let calls = || {
        let (position, was, now) = first_unlike(&was.calls, &now.calls, |was, now| was == now)?;
        Some(format!("call {} to outside code was {was}, and is now {now}", position + 1))
    };
    let counts = || {
        let (was, now) = (was.observations.len(), now.observations.len());
        (was != now).then(|| format!("{was} values were passed out, and now {now} are"))
    };
    let values = || was.observations.iter().zip(&now.observations).find_map(|(was, now)| value(was, now, profile));
    let printed = || {
        let [was, now] = [was, now].map(|outcome| outcome.output.split_inclusive('\n').collect::<Vec<_>>());
        let (position, was, now) = first_unlike(&was, &now, |was, now| line_refines(was, now, profile))?;
        Some(format!("line {} of the output was {was}, and is now {now}", position + 1))
    };
    calls().or_else(counts).or_else(values).or_else(printed)
}

/// The first position at which two lists are not `alike`, and what each has there.
fn first_unlike<T: AsRef<str>>(
    was: &[T],
    now: &[T],
    alike: impl Fn(&str, &str) -> bool,
) -> Option<(usize, String, String)> {
    let common = was.iter().zip(now).take_while(|(was, now)| alike(was.as_ref(), now.as_ref())).count();
    let quoted = |item: Option<&T>| item.map_or("absent".into(), |text| format!("`{}`", text.as_ref().trim_end()));
    (common < was.len().max(now.len())).then(|| (common, quoted(was.get(common)), quoted(now.get(common))))
}

fn value(was: &Observation, now: &Observation, profile: &Profile) -> Option<String> {
    let (label, was) = (&was.label, was.array.as_ref()?);
    let Some(now) = &now.array else { return Some(format!("{label} is now poison or freed")) };
    if was == now {
        return None;
    }
    if was.shape != now.shape {
        return Some(format!("{label} had the shape {:?}, and now has {:?}", was.shape, now.shape));
    }
    let mut lanes = was.lanes().zip(now.lanes()).enumerate();
    let (position, (old, new)) = lanes.find(|&(_, (old, new))| !lane_refines(old, new, was.element, profile))?;
    let place = if was.shape.is_empty() { String::new() } else { format!("element {:?} of ", was.indices(position)) };
    Some(format!("{place}{label} was {}, and is now {}", show(old, was.element), show(new, now.element)))
}

fn lane_refines(was: Scalar, now: Scalar, ty: Type, profile: &Profile) -> bool {
    match (was.bits(), now.bits(), ty.float_kind()) {
        (None, ..) => true,
        (Some(was), Some(now), Some(kind)) => {
            is_close(kind.decode(was), kind.decode(now), profile.tolerance(), profile)
        }
        (was, now, _) => was == now,
    }
}

/// The error is measured against 1 at least, the size of the inputs, since a small result may come of cancellation.
fn is_close(was: f64, now: f64, tolerance: Option<f64>, profile: &Profile) -> bool {
    if was.to_bits() == now.to_bits() || was.is_nan() && now.is_nan() {
        return true;
    }
    match (was.is_finite(), now.is_finite()) {
        (true, true) => tolerance.is_some_and(|error| (was - now).abs() <= error * was.abs().max(now.abs()).max(1.0)),
        (false, false) => profile.is_fast,
        _ => false,
    }
}

/// Printed floats are compared as numbers, and all else as text.
fn line_refines(was: &str, now: &str, profile: &Profile) -> bool {
    let is_word = |c: char| c.is_alphanumeric() || "+-.".contains(c);
    let word_refines = |(was, now): (&str, &str)| {
        let are_integers = [was, now].iter().all(|word| word.parse::<i128>().is_ok()) && was != "-0" && now != "-0";
        let tolerance = profile.tolerance().filter(|_| !are_integers).map(|error| error.max(PRINTED_ERROR));
        let numbers = was.parse().ok().zip(now.parse().ok()).filter(|_| !are_integers);
        was == now || was == "poison" || numbers.is_some_and(|(was, now)| is_close(was, now, tolerance, profile))
    };
    was.matches(|c| !is_word(c)).eq(now.matches(|c| !is_word(c)))
        && was.split(|c| !is_word(c)).zip(now.split(|c| !is_word(c))).all(word_refines)
}
