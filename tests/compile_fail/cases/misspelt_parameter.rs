use rowforge::prelude::*;

#[kernel(params = Scale)]
fn scale(x: f32, factor: Uniform<f32>) -> f32 {
    x * factor
}

fn main() -> rowforge::Result<()> {
    Context::new()?.load(&scale()?)?.launch().set_params(Scale { factr: 2.0 })?;
    Ok(())
}
