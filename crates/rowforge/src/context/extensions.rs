//! Per-context caches of modules that the context does not depend on, such as the image operations.

use std::any::Any;
use std::sync::Arc;

use crate::sync::Mutex;

/// At most one value of each type.
#[derive(Debug, Default)]
pub(crate) struct Extensions(Mutex<Vec<Arc<dyn Any + Send + Sync>>>);

impl Extensions {
    pub fn get<T: Default + Send + Sync + 'static>(&self) -> Arc<T> {
        let mut values = self.0.lock();
        let found = values.iter().find_map(|value| value.clone().downcast().ok());
        found.unwrap_or_else(|| {
            let value = Arc::<T>::default();
            values.push(value.clone());
            value
        })
    }
}
