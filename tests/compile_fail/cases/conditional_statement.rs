use rowforge::prelude::*;

#[reduction(combine = |sum, other| {
    #[cfg(any())]
    let other = 0;
    *sum += other;
})]
fn total(sum: &mut u32, cell: u32) {
    *sum += cell;
}

fn main() {}
