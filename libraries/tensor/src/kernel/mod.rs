//! The kernel of a group.
//!
//! A group's sizes and addresses are parted from its structure, its [`Recipe`]. The function that is compiled is made
//! from the recipe alone ([`emit`]), so it serves every size.

mod emit;
mod recipe;
mod symbols;

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, LazyLock, Mutex};
use std::thread;

use indexmap::IndexSet;
use rustc_hash::FxHashMap;
use tegula::embedding::Routine;
use tegula::ir::Ir;
use tegula::loops::search::Strategy;
use tegula::{Entry, Target};

pub(crate) use self::recipe::{Call, Passed, Recipe};
use crate::{Result, host, lock};

type Routines<K> = LazyLock<Mutex<FxHashMap<Target, FxHashMap<K, Arc<Routine>>>>>;

static BY_RECIPE: Routines<Recipe> = LazyLock::new(Mutex::default);

/// Recipes that differ only in axes that they have merged or dropped give one function.
static BY_TEXT: Routines<String> = LazyLock::new(Mutex::default);

/// The compiled function of each recipe. Those that are new are compiled at the same time.
pub(crate) fn routines(recipes: &[&Recipe], target: Target) -> Result<Vec<Arc<Routine>>> {
    let known = |recipe: &Recipe| lock(&BY_RECIPE).get(&target)?.get(recipe).cloned();
    let found: Vec<_> = recipes.iter().map(|recipe| known(recipe)).collect();
    let missing = recipes.iter().zip(&found).filter(|(_, found)| found.is_none());
    let missing: IndexSet<&Recipe> = missing.map(|(&recipe, _)| recipe).collect();
    if !missing.is_empty() {
        compile_all(&missing, target)?;
    }
    let routine = |(recipe, found): (&&Recipe, Option<_>)| found.or_else(|| known(recipe)).expect("it was compiled");
    Ok(recipes.iter().zip(found).map(routine).collect())
}

fn compile_all(recipes: &IndexSet<&Recipe>, target: Target) -> Result<()> {
    let next = AtomicUsize::new(0);
    let take_part = |poll: fn() -> Result<()>| {
        while let Some(&recipe) = recipes.get_index(next.fetch_add(1, Relaxed)) {
            let routine = poll().and_then(|()| routine(recipe, target));
            let routine = routine.inspect_err(|_| next.store(recipes.len(), Relaxed))?;
            lock(&BY_RECIPE).entry(target).or_default().insert(recipe.clone(), routine);
        }
        Ok(())
    };
    let others = thread::available_parallelism().map_or(1, usize::from).min(recipes.len()) - 1;
    thread::scope(|scope| {
        let others: Vec<_> = (0..others).map(|_| scope.spawn(|| take_part(|| Ok(())))).collect();
        take_part(host::poll)?;
        others.into_iter().try_for_each(|other| other.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
    })
}

fn routine(recipe: &Recipe, target: Target) -> Result<Arc<Routine>> {
    let module = emit::module(recipe);
    let text = module.to_string();
    if let Some(known) = lock(&BY_TEXT).entry(target).or_default().get(&text) {
        return Ok(known.clone());
    }
    tegula_base::kernel::dump(&text)?;
    let routine = Arc::new(compile(module, target)?);
    Ok(lock(&BY_TEXT).entry(target).or_default().entry(text).or_insert(routine).clone())
}

fn compile(mut module: Ir, target: Target) -> Result<Routine> {
    module.verify()?;
    host::with_compiler(target, |compiler| {
        let entry = Entry::select(&host::REGISTRY, &mut module, None)?;
        compiler.autoschedule(&mut module, if target.is_gpu() { Strategy::Beam } else { Strategy::Guess }, 0)?;
        compiler.routine(module, &entry)
    })
}

/// How many kernels this process has made of recorded ops, with the cache's help or without.
pub(crate) fn count() -> usize {
    lock(&BY_TEXT).values().map(|routines| routines.len()).sum()
}
