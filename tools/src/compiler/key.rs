//! The key of a compilation: all that can change its result.
//!
//! Passes and the back end are deterministic and read no environment variable. So that is the module, what was asked
//! for, the passes with any files that they are told to read, and the builds of the code that does the work.

use std::collections::BTreeMap;
use std::io;
use std::path::{Path, PathBuf};
use std::ptr::from_ref;
use std::sync::{Mutex, PoisonError};

use tegula_ir::{Pipeline, Registry};
use tegula_runtime::cache::{Key, KeyBuilder};

/// Something to be done to a module.
pub(super) struct Job {
    /// What is asked for, with every choice that the pipeline does not show.
    request: String,
    pipeline: Pipeline,
    /// The back end, if it has a part.
    pub(super) backend: Option<PathBuf>,
}

impl Job {
    pub(super) fn new(request: String, pipeline: Pipeline) -> Self {
        Self { request, pipeline, backend: None }
    }

    /// All of the key but the module. It fails if something has no identity that another process would agree on.
    pub(super) fn setting(&self, registry: &Registry) -> io::Result<Key> {
        let (mut key, pipeline) = (Key::builder(), self.pipeline.to_string());
        key.add(&self.request).add(&pipeline);
        add_compiler(&mut key, registry)?;
        for file in option_values(&pipeline).map(Path::new).filter(|path| path.is_file()) {
            key.add(file.as_os_str().as_encoded_bytes()).add_file(file)?;
        }
        if let Some(backend) = &self.backend {
            key.add(backend_build(backend)?.as_bytes());
        }
        Ok(key.finish())
    }
}

/// Adds this crate's build, and each dialect, pass and survey as the static that it is. A name would not do: a driver
/// may have two registries with different passes of one name, and those may come from a shared object.
fn add_compiler(key: &mut KeyBuilder, registry: &Registry) -> io::Result<()> {
    static HERE: u8 = 0;
    let dialects = registry.dialects().map(|dialect| from_ref(dialect).addr());
    let passes = registry.passes().map(|pass| from_ref(pass).addr());
    let all = [from_ref(&HERE).addr()].into_iter().chain(dialects).chain(passes).chain(registry.survey_addresses());
    key.add_statics(all).map(drop)
}

/// The value of each option in the text of a pipeline, and each element of one that is a list.
fn option_values(pipeline: &str) -> impl Iterator<Item = &str> {
    let mut rest = pipeline;
    let values = std::iter::from_fn(move || {
        let (_, after) = rest.split_once('=')?;
        let value;
        (value, rest) = match after.chars().next()? {
            quote @ ('"' | '\'') => after[1..].split_once(quote),
            '{' => after[1..].split_once('}'),
            _ => after.split_once([' ', '}']),
        }?;
        Some(value)
    });
    values
        .flat_map(|value| [value].into_iter().chain(value.split(',').map(str::trim).filter(move |&part| part != value)))
}

/// The build of the back end at `path`. If that file is replaced while this process runs, its workers may be of either
/// build, so there is no answer.
fn backend_build(path: &Path) -> io::Result<Key> {
    static FIRST_SEEN: Mutex<BTreeMap<PathBuf, Key>> = Mutex::new(BTreeMap::new());
    let build = Key::builder().add_program(path)?.finish();
    let first = *FIRST_SEEN.lock().unwrap_or_else(PoisonError::into_inner).entry(path.into()).or_insert(build);
    if build == first { Ok(build) } else { Err(io::Error::other("the back end has been replaced")) }
}

#[cfg(test)]
mod tests {
    use tegula_service::Emit;

    use super::*;
    use crate::{Compiler, Target, processor};

    #[test]
    fn the_values_of_options_are_found_however_they_are_quoted() {
        let values: Vec<_> = option_values(r#"a{b=1 flag c="x =y"},f(d{e=p,q},g{h='"'},i{j={'"}})"#).collect();
        assert_eq!(values, ["1", "x =y", "p,q", "p", "q", "\"", "'\""]);
    }

    #[test]
    fn only_code_for_this_processor_has_its_model_and_features_in_the_key() {
        let registry = crate::standard();
        let request = |target| Compiler::new(&registry, target).job(Emit::Object, None).unwrap().request;
        let (own, model) = (request(Target::Cpu), processor::model());
        assert!(Target::Cpu.features().iter().all(|feature| own.contains(&format!("+{feature}"))));
        assert!(own.contains(model) && !request(Target::Avx2).contains(model));
    }
}
