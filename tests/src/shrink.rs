//! Shrinks a failing tape while it still fails.

use crate::Tape;

/// The maximum number of tapes to try.
const MAX_TRIALS: usize = 5000;
/// The maximum depth at which a subtree's replacement is searched.
const MAX_HOIST: usize = 3;

/// Returns the simplest tape found that fails as `tape` does. `replay` replays a tape and, if the case
/// fails, returns the tape that it recorded.
pub fn shrink(tape: Tape, replay: impl FnMut(Tape) -> Option<Tape>) -> Tape {
    let mut shrinker = Shrinker { best: tape, replay, trials: 0 };
    loop {
        let before = complexity(&shrinker.best);
        shrinker.visit(&mut Vec::new(), Shrinker::prune);
        shrinker.visit(&mut Vec::new(), Shrinker::hoist);
        shrinker.visit(&mut Vec::new(), Shrinker::lower);
        if complexity(&shrinker.best) == before {
            return shrinker.best;
        }
    }
}

/// The number of tree nodes, and the sum of their draws.
fn complexity(tape: &Tape) -> (usize, u128) {
    let own = (1, tape.draws.iter().map(|&draw| u128::from(draw)).sum());
    tape.children.iter().map(complexity).fold(own, |sum, child| (sum.0 + child.0, sum.1 + child.1))
}

struct Shrinker<P> {
    best: Tape,
    replay: P,
    trials: usize,
}

impl<P: FnMut(Tape) -> Option<Tape>> Shrinker<P> {
    /// A copy of the subtree at `path`, which is empty if an edit has removed it.
    fn get_subtree(&self, path: &[usize]) -> Tape {
        let found = path.iter().try_fold(&self.best, |tape, &index| tape.children.get(index));
        found.cloned().unwrap_or_default()
    }

    fn visit(&mut self, path: &mut Vec<usize>, pass: fn(&mut Self, &[usize])) {
        pass(self, path);
        let mut index = 0;
        while index < self.get_subtree(path).children.len() {
            path.push(index);
            self.visit(path, pass);
            path.pop();
            index += 1;
        }
    }

    /// Puts `replacement` at `path`, and keeps it if that is simpler and still fails.
    fn try_replace(&mut self, path: &[usize], replacement: Tape) -> bool {
        let mut candidate = self.best.clone();
        let found =
            path.iter().try_fold(&mut candidate, |tape, &index| tape.children.get_mut(index));
        let Some(subtree) = found.filter(|_| self.trials < MAX_TRIALS) else { return false };
        *subtree = replacement;
        self.trials += 1;
        let simpler =
            (self.replay)(candidate).filter(|tape| complexity(tape) < complexity(&self.best));
        simpler.map(|tape| self.best = tape).is_some()
    }

    /// Empties the subtree at `path`, or else removes runs of its children.
    fn prune(&mut self, path: &[usize]) {
        let whole = self.get_subtree(path);
        if complexity(&whole) == (1, 0) || self.try_replace(path, Tape::default()) {
            return;
        }
        // Only a list has no draws of its own.
        let mut run = if whole.draws.is_empty() { whole.children.len().div_ceil(2) } else { 0 };
        while run > 0 {
            for start in (0..self.get_subtree(path).children.len()).step_by(run).rev() {
                let mut shorter = self.get_subtree(path);
                let len = shorter.children.len();
                shorter.children.drain(start.min(len)..(start + run).min(len));
                self.try_replace(path, shorter);
            }
            run /= 2;
        }
    }

    /// Replaces the subtree at `path` by one of its descendants.
    fn hoist(&mut self, path: &[usize]) {
        let mut parts = self.get_subtree(path).children;
        for _ in 0..if path.len() > 1 { MAX_HOIST } else { 0 } {
            let mut candidates = parts.iter().filter(|part| !part.draws.is_empty());
            if candidates.any(|part| self.try_replace(path, part.clone())) {
                return self.hoist(path);
            }
            parts = parts.into_iter().flat_map(|part| part.children).collect();
        }
    }

    /// Sets each draw at `path` to 0, or else halves it while the case still fails.
    fn lower(&mut self, path: &[usize]) {
        for index in 0..self.get_subtree(path).draws.len() {
            let mut divide = |divisor: u64| {
                let mut lower = self.get_subtree(path);
                let draw = lower.draws.get_mut(index).filter(|draw| **draw > 0);
                draw.map(|draw| *draw /= divisor).is_some() && self.try_replace(path, lower)
            };
            if !divide(u64::MAX) {
                while divide(2) {}
            }
        }
    }
}
