use rowforge::prelude::*;

#[derive(Clone, Copy, Element)]
#[repr(C)]
struct Counter {
    count: u32,
}

impl Counter {
    fn clone(&self) -> Self {
        Self { count: self.count + 1 }
    }

    fn debug(self, _: &str) {}
}

#[kernel]
fn next(counter: Counter) -> Counter {
    counter.clone()
}

#[kernel]
fn show(counter: Counter) {
    counter.debug("counter");
}

fn main() {}
