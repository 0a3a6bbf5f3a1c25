//! The in-memory LRU cache of loaded modules.

use std::sync::Arc;

use lru::LruCache;

use super::key::CacheKey;
use super::module::Module;

#[derive(Debug)]
pub(super) struct MemoryCache {
    limit: usize,
    bytes: usize,
    modules: LruCache<CacheKey, Arc<Module>>,
}

impl MemoryCache {
    pub fn new(limit: usize) -> Self {
        Self { limit, bytes: 0, modules: LruCache::unbounded() }
    }

    pub fn bytes(&self) -> usize {
        self.bytes
    }

    pub fn get(&mut self, key: CacheKey) -> Option<Arc<Module>> {
        self.modules.get(&key).cloned()
    }

    pub fn insert(&mut self, key: CacheKey, module: Arc<Module>) {
        if module.bytes() > self.limit {
            return;
        }
        self.bytes += module.bytes();
        self.bytes -= self.modules.put(key, module).map_or(0, |replaced| replaced.bytes());
        while self.bytes > self.limit
            && let Some((_, oldest)) = self.modules.pop_lru()
        {
            self.bytes -= oldest.bytes();
        }
    }
}
