#[rowforge::script]
mod levels {
    #[kernel]
    pub fn apply(x: f32, gain: Uniform<f32>) -> u8 {
        (x * gain) as u8
    }
}

fn run(script: &levels::Script, floats: &mut [f32], bytes: &mut [u8]) -> rowforge::Result<()> {
    script.apply(&[1.0], 2.0, floats)?;
    script.apply(&[1.0], bytes)
}

fn main() {}
