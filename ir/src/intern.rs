//! Process-wide interning. An interned value lives for ever, so its handle is `Copy`, compares by address, and needs
//! no context to be read.

use std::borrow::Borrow;
use std::fmt;
use std::hash::{BuildHasher, Hash, Hasher};
use std::ops::Deref;
use std::sync::{PoisonError, RwLock};

use rustc_hash::{FxBuildHasher, FxHashSet};

const SHARDS: usize = 16;

/// A set of leaked values, sharded so that threads seldom meet.
pub(crate) struct Interner<T> {
    shards: [RwLock<FxHashSet<T>>; SHARDS],
}

impl<T: Copy + Eq + Hash> Interner<T> {
    pub(crate) const fn new() -> Self {
        Self { shards: [const { RwLock::new(FxHashSet::with_hasher(FxBuildHasher)) }; SHARDS] }
    }

    /// The entry equal to `key`, which `leak` makes the first time.
    pub(crate) fn intern<K: Eq + Hash + ?Sized>(&self, key: &K, leak: impl FnOnce() -> T) -> T
    where
        T: Borrow<K>,
    {
        let shard = &self.shards[(FxBuildHasher.hash_one(key) >> 32) as usize % SHARDS];
        if let Some(&entry) = shard.read().unwrap_or_else(PoisonError::into_inner).get(key) {
            return entry;
        }
        let mut entries = shard.write().unwrap_or_else(PoisonError::into_inner);
        entries.get(key).copied().unwrap_or_else(|| {
            let entry = leak();
            entries.insert(entry);
            entry
        })
    }
}

/// An interned string: the name of an attribute, a symbol or a file.
#[derive(Clone, Copy)]
pub struct Name(&'static &'static str);

/// A name as the interner sees it: by its text.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Entry(&'static &'static str);

impl Borrow<str> for Entry {
    fn borrow(&self) -> &str {
        self.0
    }
}

impl Name {
    /// Interns `text`.
    pub fn new(text: &str) -> Self {
        static NAMES: Interner<Entry> = Interner::new();
        Self(NAMES.intern(text, || Entry(Box::leak(Box::new(&*text.to_owned().leak())))).0)
    }

    /// The text.
    #[inline]
    pub fn as_str(self) -> &'static str {
        self.0
    }
}

impl Deref for Name {
    type Target = str;

    #[inline]
    fn deref(&self) -> &str {
        self.0
    }
}

impl From<&str> for Name {
    fn from(text: &str) -> Self {
        Self::new(text)
    }
}

impl PartialEq for Name {
    #[inline]
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(self.0, other.0)
    }
}

impl Eq for Name {}

impl Hash for Name {
    fn hash<H: Hasher>(&self, state: &mut H) {
        std::ptr::hash(self.0, state);
    }
}

impl Ord for Name {
    fn cmp(&self, other: &Self) -> std::cmp::Ordering {
        self.0.cmp(other.0)
    }
}

impl PartialOrd for Name {
    fn partial_cmp(&self, other: &Self) -> Option<std::cmp::Ordering> {
        Some(self.cmp(other))
    }
}

impl fmt::Display for Name {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(self.0)
    }
}

impl fmt::Debug for Name {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.0.fmt(f)
    }
}
