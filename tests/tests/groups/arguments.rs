//! The memory, parameter and range of one run of a random graph.

use std::ops::Range;

use fastrand::Rng;
use rowforge::group::LoadedGroup;
use rowforge::{AnyView, AnyViewMut, Axis, Type};

use crate::kernels::COUNTERS;
use crate::model::{Model, ValueKind};

/// The bytes of an image.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ImageBytes {
    pub bytes: Vec<u8>,
    pub ty: Type,
    pub shape: (usize, usize),
}

impl ImageBytes {
    pub fn view(&self) -> AnyView<'_> {
        AnyView::from_bytes(&self.bytes, self.ty.clone(), self.shape, &[]).unwrap()
    }

    pub fn view_mut(&mut self) -> AnyViewMut<'_> {
        AnyViewMut::from_bytes(&mut self.bytes, self.ty.clone(), self.shape, &[]).unwrap()
    }
}

/// The arguments of one run.
pub struct RunArguments {
    pub shapes: [(usize, usize); 2],
    pub p: i32,
    pub range: Option<[Range<usize>; 2]>,
    pub inputs: [ImageBytes; 2],
    /// The contents of the targets before the run.
    pub targets: Vec<ImageBytes>,
}

impl RunArguments {
    pub fn random(model: &Model, max_width: usize, rng: &mut Rng) -> Self {
        let shapes = [(); 2].map(|()| (rng.usize(1..=max_width), rng.usize(1..=max_width / 2)));
        let mut part = |len: usize| {
            let start = rng.usize(..len);
            start..rng.usize(start..=len)
        };
        let range = [shapes[0].0.min(shapes[1].0), shapes[0].1.min(shapes[1].1)].map(&mut part);
        let mut random_image = |value| {
            let mut memory = zeroed(model, shapes, value);
            // Small bytes make no NaN.
            memory.bytes.fill_with(|| rng.u8(..80));
            memory
        };
        let inputs = [0, 1].map(&mut random_image);
        let mut targets: Vec<_> = model.outputs.iter().copied().map(random_image).collect();
        model.in_place.into_iter().for_each(|output| targets[output] = inputs[0].clone());
        let p = rng.choice([0, 1, 2, -3, 7, 70, i32::MAX]).unwrap();
        // A range would restrict the copy of a table too, and could be out of its bounds.
        let may_restrict =
            model.outputs.iter().all(|&value| model.values[value] != ValueKind::Table);
        Self {
            shapes,
            p,
            range: (may_restrict && rng.u8(..3) == 0).then_some(range),
            inputs,
            targets,
        }
    }

    /// Runs `group`, and returns the final contents of the targets.
    pub fn run_group(&self, model: &Model, group: &LoadedGroup) -> Vec<ImageBytes> {
        let (mut launch, mut targets) = (group.launch(), self.targets.clone());
        launch.set("p", self.p).unwrap();
        for (axis, range) in Axis::ALL.into_iter().zip(self.range.iter().flatten()) {
            launch.range(axis, range.clone());
        }
        let sources = &self.inputs[model.in_place.is_some().into()..];
        let sources: Vec<_> = sources.iter().map(ImageBytes::view).collect();
        launch
            .run(sources, targets.iter_mut().map(ImageBytes::view_mut).collect::<Vec<_>>())
            .unwrap();
        targets
    }
}

pub fn zeroed(model: &Model, shapes: [(usize, usize); 2], value: usize) -> ImageBytes {
    let (ty, shape) = match model.values[value] {
        ValueKind::Image(_, shape) => (model.ty(value), shapes[shape]),
        ValueKind::Counts | ValueKind::Table => (model.ty(value), (COUNTERS, 1)),
        ValueKind::Number => (model.ty(value), (1, 1)),
    };
    ImageBytes { bytes: vec![0; ty.size() * shape.0 * shape.1], ty, shape }
}
