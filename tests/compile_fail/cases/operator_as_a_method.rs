use rowforge::prelude::*;

#[kernel]
fn count(total: &mut u32) {
    total.add_assign(1);
}

fn main() {}
