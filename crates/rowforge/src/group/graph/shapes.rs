//! Shape inference at load.
//!
//! Images that a closure uses element-wise have one shape, and so form a class. Along each axis, a
//! class has its explicit size, else the size of an argument or allocation in the class, else its
//! default.

use rowforge_ir::define_id;
use rowforge_ir::fuse::ImageId;
use rowforge_ir::id::{Id, Table};
use rustc_hash::FxHashMap;

use crate::memory::raw::raw_view::AXES;

define_id!(
    /// Identifies a class of images that have one shape.
    ShapeId,
    "shape"
);

/// The size along one axis, as an expression that each run evaluates.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum DimExpr {
    Fixed(u32),
    /// The size of this image's memory.
    Of(ImageId),
    /// The launch's extent.
    Launch,
    /// The size of another class. [`ShapeUnifier::resolve`] eliminates this variant.
    Like(ShapeId),
}

pub type Shapes = Table<ShapeId, [DimExpr; AXES]>;

#[derive(Clone, Debug)]
struct ShapeClass {
    parent: ShapeId,
    explicit: [Option<DimExpr>; AXES],
    /// Unification prefers `Of` to `Like`, and `Like` to `Launch`.
    default: DimExpr,
}

/// A union-find structure over shape classes.
#[derive(Debug, Default)]
pub struct ShapeUnifier(Table<ShapeId, ShapeClass>);

impl ShapeUnifier {
    pub fn add_class(&mut self, default: DimExpr) -> ShapeId {
        self.0.push(ShapeClass { parent: ShapeId::new(self.0.len()), explicit: [None; _], default })
    }

    fn find_root(&mut self, mut class: ShapeId) -> ShapeId {
        while self.0[class].parent != class {
            self.0[class].parent = self.0[self.0[class].parent].parent;
            class = self.0[class].parent;
        }
        class
    }

    pub fn unify(&mut self, a: ShapeId, b: ShapeId) {
        let [a, b] = [a, b].map(|class| self.find_root(class));
        let (older, newer) = (a.min(b), a.max(b));
        let rank = |size: &DimExpr| match *size {
            DimExpr::Of(image) => (0, image.index()),
            DimExpr::Like(class) => (1, class.index()),
            _ => (2, 0),
        };
        self.0[older].default = std::cmp::min_by_key(self.0[a].default, self.0[b].default, rank);
        self.0[newer].parent = older;
    }

    /// Must follow the last call of [`unify`](Self::unify).
    pub fn set_size(&mut self, class: ShapeId, axis: usize, size: DimExpr) {
        let find_root = self.find_root(class);
        self.0[find_root].explicit[axis] = Some(size);
    }

    /// Returns the distinct shapes, and the shape of each class.
    pub fn resolve(mut self) -> (Shapes, Table<ShapeId, ShapeId>) {
        let (mut shapes, mut interned) = (Shapes::default(), FxHashMap::default());
        let shape_of_class = (0..self.0.len()).map(|class| {
            let sizes = std::array::from_fn(|axis| self.resolve_size(ShapeId::new(class), axis));
            *interned.entry(sizes).or_insert_with(|| shapes.push(sizes))
        });
        let shape_of_class = shape_of_class.collect();
        (shapes, shape_of_class)
    }

    fn resolve_size(&mut self, mut class: ShapeId, axis: usize) -> DimExpr {
        let (mut path, mut size) = (Vec::new(), DimExpr::Like(class));
        while let DimExpr::Like(next) = size {
            class = self.find_root(next);
            // Breaks cycles: a second visit uses the default, and a third the launch's extent.
            let ShapeClass { explicit, default, .. } = &mut self.0[class];
            size = explicit[axis].unwrap_or(*default);
            explicit[axis] = Some(if size == *default { DimExpr::Launch } else { *default });
            path.push(class);
        }
        path.into_iter().for_each(|class| self.0[class].explicit[axis] = Some(size));
        size
    }
}
