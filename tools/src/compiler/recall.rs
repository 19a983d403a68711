//! Doing a job only if neither the cache nor another thread has its result.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, LazyLock, Mutex, OnceLock, PoisonError};

use tegula_ir::{Diagnostic, Ir, Result};
use tegula_runtime::cache::Key;
use tegula_runtime::{self as runtime, Cache};
use tegula_service as service;

use super::product::{self, Product};
use super::{Compiler, Job, flights};

#[derive(Clone)]
pub(super) struct Store {
    /// The cache, if there is to be one, or else what is wrong with the user's.
    cache: Option<runtime::Result<Cache>>,
    has_warned: Arc<AtomicBool>,
}

impl Store {
    pub(super) fn new(cache: Option<runtime::Result<Cache>>) -> Self {
        Self { cache, has_warned: Arc::default() }
    }

    pub(super) fn of_user() -> Self {
        static USER: LazyLock<Store> = LazyLock::new(|| Store::new((!Cache::is_turned_off()).then(Cache::user)));
        USER.clone()
    }
}

/// What a compiler and its clones have done.
#[derive(Default)]
pub(super) struct Activity {
    has_recalled: AtomicBool,
    pub(super) has_run_passes: AtomicBool,
    pub(super) service_error: OnceLock<service::Error>,
}

impl Compiler<'_> {
    /// Why the pool gave it no reply, if that has happened.
    pub(crate) fn service_error(&self) -> Option<&service::Error> {
        self.activity.service_error.get()
    }

    /// Whether it has been asked for something, and the cache had all of it.
    pub(crate) fn has_only_recalled(&self) -> bool {
        self.activity.has_recalled.load(Relaxed) && !self.activity.has_run_passes.load(Relaxed)
    }

    /// The parts that `work` makes of `module`, which it may or may not be called on. `job` must say all else that they
    /// depend on. `work` is given the compiler to use, so that the warnings of its passes can be kept.
    pub(super) fn recall<const PARTS: usize>(
        &self,
        job: &Job,
        module: &mut Ir,
        work: impl FnOnce(&Compiler, &mut Ir) -> Result<[Vec<u8>; PARTS]>,
    ) -> Result<[Vec<u8>; PARTS]> {
        let cache = self.store.cache.as_ref().and_then(|cache| self.tolerate(cache.as_ref()));
        // A back end that is missing, say, has no identity. The work then explains that.
        let Ok(setting) = job.setting(self.registry) else { return work(self, module) };
        let key = Key::builder().add(setting.as_bytes()).add(product::freeze(module)).finish();
        let folder = cache.map(|cache| cache.folder().as_os_str().as_encoded_bytes());
        let flight = Key::builder().add(key.as_bytes()).add(folder.unwrap_or_default()).finish();

        let mut is_fresh = false;
        let product = flights::share(&flight, || {
            let stored = cache.and_then(|cache| Product::from_bytes(&self.tolerate(cache.get(&key))??, PARTS));
            if let Some(product) = stored {
                return Ok(product);
            }
            is_fresh = true;
            let product = self.record(module, work)?;
            // A file may have changed between the making of the key and its use by a pass.
            if let Some(cache) = cache.filter(|_| job.setting(self.registry).is_ok_and(|now| now == setting)) {
                self.tolerate(cache.put(&key, &product.to_bytes()));
            }
            Ok(product)
        })?;
        if !is_fresh {
            self.activity.has_recalled.store(true, Relaxed);
            product.warnings.iter().for_each(&*self.reporter);
        }
        let parts = Arc::try_unwrap(product).map_or_else(|shared| shared.parts.clone(), |product| product.parts);
        Ok(parts.try_into().expect("equal keys are for equal jobs"))
    }

    /// Trouble with the cache costs only time, so it is worth one warning from all the compilers that share it.
    fn tolerate<T>(&self, outcome: Result<T, impl ToString>) -> Option<T> {
        let help = "compiling goes on without it; TEGULA_CACHE_DIR moves the cache, and TEGULA_NO_CACHE=1 turns it off";
        if let Err(error) = &outcome
            && !self.store.has_warned.swap(true, Relaxed)
        {
            self.report(&Diagnostic::warning(error.to_string()).help(help));
        }
        outcome.ok()
    }

    /// Does the work, and keeps its warnings as well as reporting them.
    fn record<const PARTS: usize>(
        &self,
        module: &mut Ir,
        work: impl FnOnce(&Compiler, &mut Ir) -> Result<[Vec<u8>; PARTS]>,
    ) -> Result<Product> {
        let warnings = Mutex::new(Vec::new());
        let keep = |warning: &Diagnostic| {
            (self.reporter)(warning);
            warnings.lock().unwrap_or_else(PoisonError::into_inner).push(warning.clone());
        };
        let parts = work(&self.clone().with_reporter(keep), module)?.into();
        Ok(Product { parts, warnings: warnings.into_inner().unwrap_or_else(PoisonError::into_inner) })
    }
}
