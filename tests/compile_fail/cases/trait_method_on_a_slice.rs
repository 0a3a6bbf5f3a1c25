use rowforge::prelude::*;

mod extensions {
    pub trait Samples {
        fn length(&self) -> f32 {
            0.0
        }

        fn width(&self) -> i32 {
            0
        }
    }

    impl Samples for [f32] {}
}

#[kernel]
fn of_an_array(pair: [f32; 2]) -> f32 {
    use extensions::Samples;
    pair.length()
}

#[kernel]
fn of_a_slice(samples: &[f32]) -> i32 {
    use extensions::Samples;
    samples.width()
}

fn main() {}
