//! Tuples, arrays, structs and references.

use rowforge::Element;

use crate::rustc_differential::{RandomCell, differential_tests};

#[derive(Clone, Copy, Debug, Element)]
#[repr(C)]
pub struct RigidBody {
    position: [f32; 2],
    spin: Spin,
    mass: f32,
}

#[derive(Clone, Copy, Debug, Element)]
#[repr(C)]
struct Spin(i16, u8);

impl RandomCell for RigidBody {
    fn sample(rng: &mut fastrand::Rng) -> Self {
        let spin = Spin(RandomCell::sample(rng), RandomCell::sample(rng));
        Self { position: RandomCell::sample(rng), spin, mass: RandomCell::sample(rng) }
    }
}

type Complex = (f32, f32);

const SUN: RigidBody = RigidBody { position: [1.0, 2.0], spin: Spin(-3, 4), mass: 9.0 };
const WEIGHTS: [[i32; 3]; 3] = [[1, 2, 1], [2, -4, 2], [1, 3, 5]];

differential_tests! {
    helpers {
        fn product((a, b): Complex, (c, d): Complex) -> Complex {
            (a * c - b * d, a * d + b * c)
        }

        fn push(body: &mut RigidBody, &[dx, dy]: &[f32; 2]) {
            body.position[0] += dx;
            body.position[1] += dy;
            halve(&mut body.mass);
        }

        fn halve(x: &mut f32) {
            if x.is_nan() {
                return;
            }
            *x /= 2.0;
        }

        fn total<const N: usize>(numbers: &[u8; N]) -> u32 {
            let mut total = 0;
            for &number in numbers {
                total += number as u32;
            }
            total
        }
    }

    fn tuples_through_helpers(x: f32, y: f32) -> [f32; 2] {
        let mut z: Complex = (x, y);
        z = product(z, (0.5, y));
        z.1 -= z.0;
        let mut nested = (z, 2.0);
        if x < y {
            nested.0.0 = nested.1;
        }
        let ((re, im), ..) = nested;
        [re, im]
    }

    fn struct_literals(a: RigidBody, b: RigidBody) -> RigidBody {
        let mass = a.mass + SUN.mass;
        let spin = Spin(b.spin.0 / 2, a.spin.1 ^ SUN.spin.1);
        if a.mass < b.mass { RigidBody { mass, spin, ..a } } else { RigidBody { position: [b.mass; 2], ..SUN } }
    }

    fn struct_patterns(RigidBody { position: [x, _], spin: Spin(turns, ..), .. }: RigidBody, b: RigidBody) -> f32 {
        match b {
            RigidBody { spin: Spin(0..=8, axis), mass, .. } => mass * axis as f32,
            _ => x + turns as f32,
        }
    }

    fn fields_through_references(mut a: RigidBody, step: [f32; 2]) -> RigidBody {
        let before = a;
        if step[0] > 0.0 {
            push(&mut a, &step);
        }
        let spin = &mut a.spin;
        spin.1 = spin.1.wrapping_add(1);
        a.position[1] -= before.mass;
        a
    }

    fn destructuring_assignments(a: RigidBody, b: [f32; 3]) -> [f32; 3] {
        let [mut x, mut y, mut z] = b;
        [x, y, _] = [y, z, x];
        (z, ..) = (x + z, y, 0);
        let sum = x + y;
        RigidBody { mass: x, position: [_, y], .. } = a;
        [x + sum, y, z]
    }

    fn an_insertion_sort(mut keys: [i16; 7], _b: u8) -> [i16; 7] {
        for next in 1..keys.len() {
            let mut i = next;
            while i > 0 && keys[i - 1] > keys[i] {
                keys.swap(i - 1, i);
                i -= 1;
            }
        }
        keys
    }

    fn counting_into_a_local_array(bytes: [u8; 20], pick: u8) -> [u8; 2] {
        let mut counts = [0; 16];
        for byte in bytes {
            counts[(byte >> 4) as usize] += 1;
        }
        [counts[0], counts[usize::from(pick % 16)]]
    }

    fn nested_arrays(a: [[i8; 3]; 3], b: u8) -> i32 {
        let (mut a, mut sum) = (a, 0);
        a[b as usize % 3][(b / 3 % 3) as usize] = 0;
        for y in 0..3 {
            for x in 0..3 {
                sum += a[y][x] as i32 * WEIGHTS[y][x];
            }
        }
        sum + WEIGHTS[b as usize % 3][2]
    }

    fn the_right_operand_is_evaluated_before_the_index(mut a: [u8; 4], b: u8) -> [u8; 4] {
        let mut i = b as usize % 2;
        a[i] = { i += 1; 7 };
        a[i] ^= { i += 1; 9 };
        a
    }

    fn a_loop_iterates_over_a_copy(mut a: [u8; 4], b: u8) -> [u8; 4] {
        for element in a {
            a[3] = a[3].wrapping_add(element) ^ b;
        }
        a
    }

    fn iterators_over_arrays(mut a: [f32; 4], b: [f32; 3]) -> [f32; 4] {
        for (x, y) in a.iter_mut().zip(b.iter().rev()) {
            *x = x.abs() * y;
        }
        for (i, x) in b.iter().copied().enumerate() {
            a[i + 1] += x;
        }
        for x in &mut a {
            halve(x);
        }
        a
    }

    fn arrays_from_functions(a: [u8; 4], b: u8) -> [f32; 4] {
        let reversed: [u8; 4] = std::array::from_fn(|i| a[3 - i] ^ b);
        reversed.map(f32::from).map(f32::sqrt).map(|x| x + total(&a) as f32)
    }

    fn whole_values_are_compared(a: [u8; 2], b: [u8; 2]) -> [u8; 3] {
        let (a, b) = (a.map(|x| x % 2), b.map(|x| x % 2));
        [(a == b) as u8, (a != [0, 1]) as u8, ((a[0], true) == (b[0], b[1] == 0)) as u8]
    }

    fn immutable_arrays_are_indexed_in_any_region(a: [u32; 6], b: u8) -> u32 {
        let (mut sum, scaled) = (0u32, a.map(|x| x % 9));
        for iteration in 0..b as u32 % 7 {
            let iterations = [iteration, 1, 2, 3, 4, 5];
            let mixed = [sum % 5, iteration, 7, 8, 9, scaled[iteration as usize]];
            for step in 0..iteration {
                let at = (sum + step) as usize % 6;
                sum += if at < 3 { iterations[at] + mixed[at] } else { mixed[5 - at] + scaled[at] };
            }
        }
        let shifted = scaled.map(|x| x + 1);
        if b > 9 { sum + shifted[b as usize % 6] } else { sum * shifted[sum as usize % 6] }
    }

    fn swapping_variables(mut x: f32, mut y: f32) -> [f32; 2] {
        if x > y {
            std::mem::swap(&mut x, &mut y);
        }
        [x, y]
    }
}
