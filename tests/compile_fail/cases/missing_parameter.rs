use rowforge::prelude::*;

#[kernel(params = Line)]
fn line(x: f32, slope: Uniform<f32>, offset: Uniform<f32>) -> f32 {
    slope * x + offset
}

fn main() -> rowforge::Result<()> {
    Context::new()?.load(&line()?)?.launch().set_params(Line { slope: 2.0 })?;
    Ok(())
}
