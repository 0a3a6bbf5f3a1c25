//! Cells that are structs or small vectors.

use bytemuck::{Pod, Zeroable};
use rowforge::Shape;

use crate::benchmark::prelude::*;

const GRAVITY: f32 = 9.81;

#[derive(Clone, Copy, Debug, Element, Pod, Zeroable)]
#[repr(C)]
pub struct Particle {
    position: [f32; 3],
    velocity: [f32; 3],
    age: f32,
}

#[derive(Clone, Copy, Debug, Element)]
#[repr(C)]
pub struct Sphere {
    centre: [f32; 3],
    radius: f32,
}

#[derive(Clone, Copy, Debug, Element, Pod, Zeroable)]
#[repr(C)]
pub struct Date {
    year: u16,
    month: u8,
    day: u8,
}

formulas!(
    pub fn moved(mut particle: Particle, step: f32) -> Particle {
        particle.velocity[1] -= GRAVITY * step;
        for axis in 0..3 {
            particle.position[axis] += particle.velocity[axis] * step;
        }
        if particle.position[1] < 0.0 {
            particle.position[1] = -particle.position[1];
            particle.velocity[1] *= -0.8;
        }
        particle.age += step;
        particle
    }

    pub fn projected([x, y, z]: [f32; 3], [a, b, c, d]: [[f32; 4]; 4]) -> [f32; 3] {
        let clip: [f32; 4] = from_fn(|i| a[i] * x + b[i] * y + c[i] * z + d[i]);
        from_fn(|i| clip[i] / clip[3])
    }

    /// The distance to the intersection of a ray from the origin, through a pixel of a screen at a
    /// distance of 1.
    pub fn depth(x: f32, y: f32, spheres: &[Sphere]) -> f32 {
        let (squared, mut nearest) = (x * x + y * y + 1.0, 100.0f32);
        for sphere in spheres {
            let [cx, cy, cz] = sphere.centre;
            let along = x * cx + y * cy + cz;
            let outside = cx * cx + cy * cy + cz * cz - sphere.radius * sphere.radius;
            let discriminant = along * along - squared * outside;
            if discriminant > 0.0 {
                nearest = nearest.min((along - discriminant.sqrt()) / squared);
            }
        }
        nearest
    }

    /// The Gregorian date `days` after 1970-01-01. Years start in March until the last step.
    pub fn date_of(days: u32) -> Date {
        let (era, day) = ((days + 719_468) / 146_097, (days + 719_468) % 146_097);
        let year = (day - day / 1460 + day / 36524 - day / 146_096) / 365;
        let day = day - (365 * year + year / 4 - year / 100);
        let month = (5 * day + 2) / 153;
        Date {
            year: (era * 400 + year + (month >= 10) as u32) as u16,
            month: (if month < 10 { month + 3 } else { month - 9 }) as u8,
            day: (day - (153 * month + 2) / 5 + 1) as u8,
        }
    }
);

/// Structs of 28 bytes that fall and bounce.
pub fn particles(size: Size) -> Result<Benchmark> {
    #[kernel]
    fn macro_kernel(particle: Particle, step: Uniform<f32>) -> Particle {
        moved(particle, step)
    }
    let builder_kernel = |k: Scope| {
        let (old, step) = (k.input::<Particle>("particle").fields(), k.param::<f32>("step"));
        let velocity = old.velocity - Val::new([0.0, GRAVITY, 0.0]) * step;
        let position = old.position + velocity * step;
        let bounce = |by: f32| position.get(1).lt(0.0).select([1.0, by, 1.0], [1.0; 3]);
        let (position, velocity) = (position * bounce(-1.0), velocity * bounce(-0.8));
        k.output(
            "out",
            Val::<Particle>::new(ParticleVal { position, velocity, age: old.age + step }),
        );
    };
    let (shape, step) = (select_shape(size, 1 << 20, 4096), 0.1f32);
    let input_particles = BenchmarkImage::random(shape, 1, |rng| Particle {
        position: from_fn(|_| rng.f32()),
        velocity: from_fn(|_| rng.f32() - 0.5),
        age: rng.f32(),
    })?;
    let variants = KernelVariants::new(macro_kernel, builder_kernel)
        .source(&input_particles)
        .param("step", step);
    variants.with_exact_baseline(shape, move |out| {
        out.map(&input_particles, |particle| plain::moved(particle, step))
    })
}

/// Points of three floats through a perspective matrix.
pub fn project(size: Size) -> Result<Benchmark> {
    #[kernel]
    fn macro_kernel(point: [f32; 3], columns: Uniform<[[f32; 4]; 4]>) -> [f32; 3] {
        projected(point, columns)
    }
    let builder_kernel = |k: Scope| {
        let [x, y, z] = k.input::<[f32; 3]>("point").to_array();
        let [a, b, c, d] = k.param::<[[f32; 4]; 4]>("columns").to_array();
        let clip = a * x + b * y + c * z + d;
        k.output("out", clip.swizzle(b"xyz") / clip.get(3));
    };
    let points = BenchmarkImage::random(list_shape(size), 1, |rng| from_fn(|_| rng.f32()))?;
    let columns: [[f32; 4]; 4] = from_fn(|j| from_fn(|i| ((4 * j + i) as f32).sin() + 1.1));
    let variants =
        KernelVariants::new(macro_kernel, builder_kernel).source(&points).param("columns", columns);
    variants.with_exact_baseline(list_shape(size), move |out| {
        out.map(&points, |point| plain::projected(point, columns))
    })
}

/// A depth map of a list of spheres.
pub fn ray_spheres(size: Size) -> Result<Benchmark> {
    #[kernel]
    fn macro_kernel(at: Coord, spheres: &[Sphere], pitch: Uniform<f32>) -> f32 {
        depth(at.x as f32 * pitch - 0.5, at.y as f32 * pitch - 0.5, spheres)
    }
    let builder_kernel = |k: Scope| {
        let (spheres, nearest) = (k.gather::<Sphere, 1>("spheres"), Var::new(100.0f32));
        let pixel = Val::from_array([k.x(), k.y()]).cast::<f32>() * k.param::<f32>("pitch") - 0.5;
        let ray = Val::from_array([pixel.get(0), pixel.get(1), Val::new(1.0)]);
        // The library's `dot` rounds differently, which would change the result for a tangent ray.
        let dot = |a: Val<[f32; 3]>, b: Val<[f32; 3]>| (a * b).reduce_lanes(|a, b| a + b);
        flow::for_(0, spheres.width(), |index: Val<i32>, _| {
            let SphereVal { centre, radius } = spheres.read(index).fields();
            let (along, squared) = (dot(ray, centre), dot(ray, ray));
            let discriminant = along * along - squared * (dot(centre, centre) - radius * radius);
            flow::if_(discriminant.gt(0.0), || {
                nearest.update(|nearest| nearest.min((along - discriminant.sqrt()) / squared));
            });
        });
        k.output("out", nearest.get());
    };
    let shape = select_shape(size, (1024, 1024), (128, 128));
    let spheres = BenchmarkImage::random(Shape::from(24), 1, |rng| Sphere {
        centre: [rng.f32() * 8.0 - 4.0, rng.f32() * 8.0 - 4.0, rng.f32() * 4.0 + 8.0],
        radius: rng.f32() + 0.3,
    })?;
    let pitch = 1.0 / shape.width() as f32;
    KernelVariants::new(macro_kernel, builder_kernel)
        .source(&spheres)
        .param("pitch", pitch)
        .with_exact_baseline(shape, move |out| {
            out.for_each_span(|span, out| {
                let (on_screen, spheres) = (|at: usize| at as f32 * pitch - 0.5, spheres.row(0));
                for (x, out) in out.iter_mut().enumerate() {
                    *out = plain::depth(on_screen(x), on_screen(span.y), spheres);
                }
            });
        })
}

/// Divisions by constants, into a struct of mixed fields. The builder calls the macro's helper.
pub fn civil_date(size: Size) -> Result<Benchmark> {
    #[kernel]
    fn macro_kernel(days: u32) -> Date {
        date_of(days)
    }
    let days = BenchmarkImage::random(list_shape(size), 1, |rng| rng.u32(..50_000))?;
    let variants = KernelVariants::new(macro_kernel, |k| k.output("out", date_of(k.input("days"))))
        .source(&days);
    variants.with_exact_baseline(list_shape(size), move |out| out.map(&days, plain::date_of))
}
