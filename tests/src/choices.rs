//! Random choices that are recorded as a tree, so that an edited record can be replayed.
//!
//! This is the internal reduction of MacIver and Donaldson, "Test-Case Reduction via Test-Case
//! Generation" (2020). The tree keeps an edit of one subtree from shifting the choices of the others.

use fastrand::Rng;

/// The choices that generated one value. Any tape can be replayed; an empty one gives the simplest.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Tape {
    /// Numbers that shrink toward zero.
    pub(crate) draws: Vec<u64>,
    /// Numbers that do not shrink.
    keys: Vec<u64>,
    pub(crate) children: Vec<Tape>,
}

/// A source of choices, which records each one.
#[derive(Debug)]
pub struct Choices {
    /// `None` during a replay.
    rng: Option<Rng>,
    /// The replayed and the recorded tape of each value that is being generated.
    open: Vec<(Tape, Tape)>,
}

impl Choices {
    /// Random choices from `seed`.
    pub fn random(seed: u64) -> Self {
        // Consecutive seeds would give correlated first outputs.
        Self { rng: Some(Rng::with_seed(seed).fork()), open: vec![Default::default()] }
    }

    /// The choices on `tape`, and then the simplest.
    pub fn replay(tape: Tape) -> Self {
        Self { rng: None, open: vec![(tape, Tape::default())] }
    }

    /// The recorded choices.
    pub fn into_tape(mut self) -> Tape {
        self.open.swap_remove(0).1
    }

    fn current(&mut self) -> &mut (Tape, Tape) {
        self.open.last_mut().expect("the root stays open")
    }
}

/// A generator that owns [`Choices`].
pub trait Chooser: Sized {
    /// The source of choices.
    fn choices(&mut self) -> &mut Choices;

    /// A number up to `max`, from the replayed tape or else from `fresh`.
    fn draw(&mut self, max: u64, fresh: impl FnOnce(&mut Rng) -> u64) -> u64 {
        let fresh = self.choices().rng.as_mut().map(fresh);
        let (replayed, recorded) = self.choices().current();
        let draw =
            fresh.or(replayed.draws.get(recorded.draws.len()).copied()).unwrap_or(0).min(max);
        recorded.draws.push(draw);
        draw
    }

    /// 64 random bits, which shrinking does not change.
    fn key(&mut self) -> u64 {
        let fresh = self.choices().rng.as_mut().map(|rng| rng.u64(..));
        let (replayed, recorded) = self.choices().current();
        let key = fresh.or(replayed.keys.get(recorded.keys.len()).copied()).unwrap_or(0);
        recorded.keys.push(key);
        key
    }

    /// A number from 0 to `max`.
    fn up_to(&mut self, max: usize) -> usize {
        self.draw(max as u64, |rng| rng.u64(..=max as u64)) as usize
    }

    /// A number from `-max` to `max`.
    fn around_zero(&mut self, max: usize) -> i32 {
        let zigzag = self.up_to(2 * max) as i32;
        if zigzag % 2 == 0 { -zigzag / 2 } else { (zigzag + 1) / 2 }
    }

    /// Returns `true` with probability `1 / times`.
    fn one_in(&mut self, times: u32) -> bool {
        self.draw(1, |rng| (rng.u32(..times) == 0).into()) == 1
    }

    /// One of `options`, of which the first is the simplest.
    fn pick<T: Clone>(&mut self, options: &[T]) -> T {
        options[self.up_to(options.len() - 1)].clone()
    }

    /// One of `options`, in proportion to its weight. The first replaces any replayed option of weight
    /// 0.
    fn weighted<T: Copy>(&mut self, options: &[(u32, T)]) -> T {
        let index = self.draw(options.len() as u64 - 1, |rng| {
            let mut left = rng.u32(..options.iter().map(|option| option.0).sum::<u32>());
            let passes =
                |option: &&(u32, T)| left.checked_sub(option.0).map(|l| left = l).is_some();
            options.iter().take_while(passes).count() as u64
        });
        Some(options[index as usize]).filter(|option| option.0 > 0).unwrap_or(options[0]).1
    }

    /// Generates one value, which shrinking may simplify or replace by one of its parts.
    fn nested<T>(&mut self, generate: impl FnOnce(&mut Self) -> T) -> T {
        let (replayed, recorded) = self.choices().current();
        let child = replayed.children.get_mut(recorded.children.len()).map(std::mem::take);
        self.choices().open.push((child.unwrap_or_default(), Tape::default()));
        let generated = generate(self);
        let (_, child) = self.choices().open.pop().expect("the child tape was pushed above");
        self.choices().current().1.children.push(child);
        generated
    }

    /// Generates `count` values, any of which shrinking may remove.
    fn list<T>(
        &mut self,
        count: std::ops::RangeInclusive<usize>,
        mut generate: impl FnMut(&mut Self) -> T,
    ) -> Vec<T> {
        self.nested(|this| {
            let fresh = this.choices().rng.as_mut().map(|rng| rng.usize(count.clone()));
            let count =
                fresh.unwrap_or(this.choices().current().0.children.len().min(*count.end()));
            (0..count).map(|_| this.nested(&mut generate)).collect()
        })
    }
}

impl Chooser for Choices {
    fn choices(&mut self) -> &mut Choices {
        self
    }
}
