//! Random numbers.

use rowforge::math::{Random, philox};
use rowforge::typed::{Val, Var, flow};
use rowforge_tests::maps::map;

const CELLS: usize = 20_000;

/// The published known answers of the Random123 library.
#[test]
fn philox_gives_the_published_answers() {
    let outputs = map(&[0, u32::MAX], |word| philox(Val::splat(word), Val::splat(word)));
    assert_eq!(outputs[0], [0x6627_e8d5, 0xe169_c58d, 0xbc57_ac4c, 0x9b00_dbd8]);
    assert_eq!(outputs[1], [0x408f_276d, 0x41c8_3b0e, 0xa20b_c7c6, 0x6d54_51fd]);
}

#[test]
fn seeds_cells_and_draws_all_differ() {
    let draw = |seed: u32| {
        map(&[seed; 500], |seed| {
            let (random, words) = (Random::new(seed), Var::<[[u32; 4]; 3]>::zeroed());
            flow::for_(0, 3, |index: Val<i32>, _| words.at(index).set(random.u32x4()));
            words.get()
        })
    };
    assert_eq!(draw(1), draw(1));
    let distinct: std::collections::HashSet<_> =
        [draw(1), draw(2)].concat().into_iter().flatten().collect();
    assert_eq!(distinct.len(), 2 * 500 * 3);
}

#[test]
fn distributions_have_their_ranges_and_moments() {
    let samples = map(&[9u32; CELLS], |seed| {
        let random = Random::new(seed);
        let [a, b] = random.normal_pair().to_array();
        let narrow = random.range(1.0, 1.0f32.next_up());
        Val::from_array([
            random.f32(),
            random.range(-3.0, 5.0),
            random.below(6).cast(),
            narrow,
            a,
            a * b,
        ])
    });
    let (uniform, any_finite) = (1.0 / 12.0, f32::MIN..f32::MAX);
    let expected = [
        (0.0..1.0, 0.5, uniform),
        (-3.0..5.0, 1.0, 64.0 * uniform),
        (0.0..6.0, 2.5, 35.0 * uniform),
        (1.0..1.0f32.next_up(), 1.0, 0.0),
        (any_finite.clone(), 0.0, 1.0),
        (any_finite, 0.0, 1.0),
    ];
    for (column, (range, mean, variance)) in expected.into_iter().enumerate() {
        assert!(samples.iter().all(|row| range.contains(&row[column])), "column {column}");
        let deviations = samples.iter().map(|row| f64::from(row[column]) - mean);
        let moment = |power| deviations.clone().map(|x| x.powi(power)).sum::<f64>() / CELLS as f64;
        assert!(moment(1).abs() <= 4.0 * (variance / CELLS as f64).sqrt(), "column {column}");
        assert!((moment(2) - variance).abs() <= 0.08 * variance, "column {column}");
    }
}

/// The products that depend only on the row are uniform, so this also covers scalar constants in
/// widened code.
#[test]
fn random_bits_are_philox_of_the_cell_position() {
    let expected = map(&[3u32; 100], |seed| {
        let k = rowforge::typed::Scope::current();
        let [x, y] = [k.x(), k.y()].map(|coordinate| coordinate.cast::<u32>());
        let zero = Val::new(0);
        philox(Val::from_array([x, y, zero, zero]), Val::from_array([seed, zero]))
    });
    assert_eq!(map(&[3u32; 100], |seed| Random::new(seed).u32x4()), expected);
}
