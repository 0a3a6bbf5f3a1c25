//! A hash map whose entries last until the end of the scope that inserted them.

use std::hash::Hash;

use rustc_hash::FxHashMap;

/// A map with an insertion log, for values that are valid only inside a region.
#[derive(Debug)]
pub struct ScopedMap<K, V> {
    entries: FxHashMap<K, V>,
    log: Vec<K>,
}

impl<K, V> Default for ScopedMap<K, V> {
    fn default() -> Self {
        Self { entries: FxHashMap::default(), log: Vec::new() }
    }
}

impl<K: Copy + Eq + Hash, V: Copy> ScopedMap<K, V> {
    /// The value of `key`.
    pub fn get(&self, key: &K) -> Option<V> {
        self.entries.get(key).copied()
    }

    /// Sets the value of `key`.
    pub fn insert(&mut self, key: K, value: V) {
        self.entries.insert(key, value);
        self.log.push(key);
    }

    /// The start of a scope, for [`forget_after`](Self::forget_after).
    pub fn mark(&self) -> usize {
        self.log.len()
    }

    /// Removes every key that was inserted since `mark`. An overwritten value is not restored.
    pub fn forget_after(&mut self, mark: usize) {
        self.log.drain(mark..).for_each(|key| _ = self.entries.remove(&key));
    }
}
