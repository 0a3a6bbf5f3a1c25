//! The host functions that random kernels call, which keep a digest of their calls.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher, Hash};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use rowforge::{ContextBuilder, Element, Type};

/// The function that is not thread-safe.
pub const SERIAL: &str = "in_order";

/// The name, argument and result of each function.
pub fn signatures() -> [(&'static str, Type, Type); 5] {
    [
        ("scramble", i32::ty(), i32::ty()),
        ("halve", f32::ty(), f64::ty()),
        ("split", <[u8; 3]>::ty(), <[i16; 2]>::ty()),
        ("is_odd", i64::ty(), bool::ty()),
        (SERIAL, u32::ty(), u32::ty()),
    ]
}

/// Changes if a call is dropped, repeated or given another argument, or a serial one is moved.
#[derive(Clone, Debug, Default)]
pub struct Digest(Arc<[AtomicU64; 2]>);

fn hash(value: impl Hash) -> u64 {
    BuildHasherDefault::<DefaultHasher>::new().hash_one(value)
}

impl Digest {
    /// The digest of the calls since the last time.
    pub fn take(&self) -> [u64; 2] {
        self.0.each_ref().map(|part| part.swap(0, Relaxed))
    }

    fn record(&self, call: impl Hash) {
        self.0[0].fetch_add(hash(call), Relaxed);
    }

    fn recording<A: Element + std::fmt::Debug, R: Element>(
        &self,
        function: fn(A) -> R,
    ) -> impl Fn(A) -> R + use<A, R> {
        let digest = self.clone();
        move |argument| {
            // As text, all NaNs are alike.
            digest.record(format!("{argument:?}"));
            function(argument)
        }
    }

    /// Gives a context the functions, and a debug callback.
    pub fn offer(&self, context: ContextBuilder) -> ContextBuilder {
        let (serial, printed) = (self.clone(), self.clone());
        context
            .host_function("scramble", self.recording(|n: i32| n.wrapping_mul(-77) ^ 5))
            .host_function("halve", self.recording(|x: f32| f64::from(x) / 2.0))
            .host_function(
                "split",
                self.recording(|[a, b, c]: [u8; 3]| [a ^ b, c].map(|n| -i16::from(n))),
            )
            .host_function("is_odd", self.recording(|n: i64| n & 1 == 1))
            .serial_host_function(SERIAL, move |n: u32| {
                let history = hash((serial.0[1].load(Relaxed), n));
                serial.0[1].store(history, Relaxed);
                history as u32
            })
            .on_debug(move |message| printed.record((message.cell, &message.scalars)))
    }
}
