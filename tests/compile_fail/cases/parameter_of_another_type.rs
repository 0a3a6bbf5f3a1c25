use rowforge::prelude::*;

#[reduction(params = Weighted, combine = |sum, other| *sum += other)]
fn weighted(sum: &mut f32, x: f32, weight: Uniform<f32>) {
    *sum += x * weight;
}

fn main() -> rowforge::Result<()> {
    Context::new()?.load_reduction(&weighted()?)?.launch().set_params(Weighted { weight: 2.0f64 })?;
    Ok(())
}
