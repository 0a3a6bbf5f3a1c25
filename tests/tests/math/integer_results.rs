//! Logarithms, powers and roots are exact where the result is an integer. The expected values come
//! from integer arithmetic.

macro_rules! integer_result_tests {
    ($module:ident, $float:ident) => {
        mod $module {
            use fastrand::Rng;
            use rowforge::Precision;
            use rowforge::typed::Val;
            use rowforge_tests::maps::Map;

            /// Every integer up to this is representable.
            const LIMIT: u64 = 1 << $float::MANTISSA_DIGITS;

            /// Each case is two arguments and the expected result.
            #[track_caller]
            fn assert_exact(
                cases: impl IntoIterator<Item = [$float; 3]>,
                function: impl FnOnce(Val<$float>, Val<$float>) -> Val<$float>,
            ) {
                let cases: Vec<_> = cases.into_iter().collect();
                let kernel = Map::new(Precision::Full, |case: Val<[$float; 3]>| {
                    function(case.get(0), case.get(1))
                });
                let results = kernel.run(&cases);
                let errors: Vec<_> =
                    cases.iter().zip(results).filter(|&(case, found)| found != case[2]).collect();
                assert!(!cases.is_empty());
                assert!(errors.is_empty(), "{} errors, such as {:?}", errors.len(), errors[0]);
            }

            /// Integers whose power of `degree` is representable: every small one, random large ones
            /// times a power of two, and those next to the boundary of the argument reduction.
            fn generate_bases(degree: u32) -> Vec<$float> {
                let is_in_range = |base: &u64| base.checked_pow(degree).is_some_and(|n| n <= LIMIT);
                let max = (LIMIT as f64).powf(1.0 / f64::from(degree)) as u64;
                let max_shift = ($float::MAX_EXP as u32 - $float::MANTISSA_DIGITS - 1) / degree;
                let mut rng = Rng::with_seed(degree.into());
                let boundary = LIMIT as f64 * std::f64::consts::FRAC_1_SQRT_2;
                let mut large: Vec<_> =
                    (0..100_000 / degree.pow(2)).map(|_| rng.u64(1..=max)).collect();
                large.extend((0..20_000).map(|index| boundary as u64 - 100 + index % 200));
                let scale = |base| {
                    base as $float * libm::ldexp(1.0, rng.u32(..=max_shift) as i32) as $float
                };
                let small = (1..=4096).filter(is_in_range).map(|base| base as $float);
                small.chain(large.into_iter().filter(is_in_range).map(scale)).collect()
            }

            /// No multiplication rounds, for a base from [`generate_bases`].
            fn multiply_out(base: $float, exponent: u32) -> $float {
                (0..exponent).map(|_| base).product()
            }

            /// `[base, exponent, power]` for positive exponents.
            fn generate_powers() -> impl Iterator<Item = [$float; 3]> {
                (1..=$float::MANTISSA_DIGITS).flat_map(|exponent| {
                    let case = move |base| [base, exponent as $float, multiply_out(base, exponent)];
                    generate_bases(exponent).into_iter().map(case)
                })
            }

            /// `[2^a, b, 2^(a b)]` for either sign of `a` and `b`, where the power is representable.
            fn generate_powers_of_two() -> impl Iterator<Item = [$float; 3]> {
                let range = $float::MIN_EXP - $float::MANTISSA_DIGITS as i32..$float::MAX_EXP;
                let pairs = (-40..=40).flat_map(|a| range.clone().map(move |b| (a, b)));
                let pairs = pairs.filter(|(a, b)| range.contains(&(a * b)) && a * b != 0);
                let case = |(a, b): (i32, i32)| {
                    [libm::ldexp(1.0, a), b.into(), libm::ldexp(1.0, a * b)].map(|x| x as $float)
                };
                pairs.map(case).collect::<Vec<_>>().into_iter()
            }

            fn negate_odd([base, exponent, power]: [$float; 3]) -> [$float; 3] {
                [-base, exponent, if exponent % 2.0 == 0.0 { power } else { -power }]
            }

            #[test]
            fn integer_powers_are_exact() {
                let cases = || generate_powers().chain(generate_powers_of_two());
                let signed = || cases().flat_map(|case| [case, negate_odd(case)]);
                assert_exact(signed(), |x, y| x.powf(y));
                assert_exact(signed(), |x, y| x.powi(y.cast::<i32>()));
                assert_exact(cases(), |x, y| x.powr(y));
                for exponent in [-8, -3, 3, 7, 16, 17] {
                    let cases = signed().filter(|case| case[1] == exponent as $float);
                    assert_exact(cases, |x, _| x.powi(exponent));
                }
            }

            #[test]
            fn fractional_powers_are_exact() {
                let exponents = [2, 4, 8].into_iter().flat_map(|d| (1..16).map(move |n| (n, d)));
                let cases = exponents.flat_map(|(numerator, denominator): (u32, u32)| {
                    generate_bases(numerator.max(denominator)).into_iter().map(move |root| {
                        let exponent = numerator as $float / denominator as $float;
                        [multiply_out(root, denominator), exponent, multiply_out(root, numerator)]
                    })
                });
                assert_exact(cases, |x, y| x.powf(y));
            }

            #[test]
            fn roots_are_exact() {
                let cases = || {
                    let powers = generate_powers().chain(generate_powers_of_two());
                    let odd = |case: [$float; 3]| {
                        if case[1] % 2.0 == 0.0 { case } else { negate_odd(case) }
                    };
                    powers
                        .flat_map(move |case| [case, odd(case)])
                        .map(|[root, n, power]| [power, n, root])
                };
                assert_exact(cases(), |x, degree| x.rootn(degree.cast::<i32>()));
                assert_exact(cases().filter(|case| case[1] == 3.0), |x, _| x.cbrt());
                assert_exact(cases().filter(|case| case[1] == -2.0), |x, _| x.rsqrt());
            }

            #[test]
            fn logarithms_are_exact() {
                let cases = || {
                    let powers = generate_powers().chain(generate_powers_of_two());
                    let ones = [0.3, 2.0, 10.0].map(|base| [base, 0.0, 1.0]);
                    let powers = powers.chain(ones).filter(|case| case[0] != 1.0);
                    powers.map(|[base, exponent, power]| [power, base, exponent])
                };
                assert_exact(cases(), |x, base| x.log(base));
                assert_exact(cases().filter(|case| case[1] == 2.0), |x, _| x.log2());
            }

            #[test]
            fn powers_of_ten_and_their_logarithms_are_exact() {
                let parse = |n: i32| format!("1e{n}").parse::<$float>().unwrap();
                let exponents = 0..=LIMIT.ilog(5) as i32;
                let powers = || exponents.clone().map(|n| [10.0, n as $float, parse(n)]);
                assert_exact(powers(), |_, n| n.exp10());
                assert_exact(powers(), |ten, n| ten.powf(n));
                // Most of these arguments are rounded, but the integer is still the nearest result.
                let exponents = $float::MIN_10_EXP..=$float::MAX_10_EXP;
                let logarithms = || exponents.clone().map(|n| [parse(n), 10.0, n as $float]);
                assert_exact(logarithms(), |x, _| x.log10());
                assert_exact(logarithms(), |x, ten| x.log(ten));
            }

            #[test]
            fn binary_exponentials_are_exact() {
                assert_exact(generate_powers_of_two().filter(|case| case[0] == 2.0), |_, n| {
                    n.exp2()
                });
            }

            #[test]
            fn hypotenuses_of_pythagorean_triples_are_exact() {
                let mut rng = Rng::with_seed(1);
                let cases = (0..200_000).map(|_| {
                    let max = (LIMIT / 2).isqrt() >> rng.u32(..8);
                    let (m, n) = (rng.u64(..max), rng.u64(..max));
                    [(m * m).abs_diff(n * n), 2 * m * n, m * m + n * n].map(|side| side as $float)
                });
                assert_exact(cases, |x, y| x.hypot(y));
            }

            #[test]
            fn factorials_are_exact() {
                let factorials = (1..=25u128).map(|n| (n, (1..n).product::<u128>()));
                let representable =
                    factorials.filter(|&(_, value)| value as $float as u128 == value);
                let cases = representable.map(|(n, value)| [n as $float, 0.0, value as $float]);
                assert_exact(cases, |x, _| x.gamma());
            }
        }
    };
}

integer_result_tests!(single_precision, f32);
integer_result_tests!(double_precision, f64);
