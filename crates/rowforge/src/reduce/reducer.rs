//! A loaded reduction with static cell and result types.

use std::fmt;
use std::marker::PhantomData;

use rowforge_ir::Place;
use rowforge_ir::kernel::Param;

use super::cells::{Channels, Lane, input_lanes};
use super::range::{Capacity, CellRange};
use crate::typed::{Val, Var, with_builder};
use crate::{
    AsView, Context, Element, Launch, Launchable, LoadedReduction, ReductionBuilder, Report,
    Result, Type,
};

/// A compiled reduction of cells of `T` to an `R`. Clones share its code.
pub struct Reducer<T, R> {
    reduction: LoadedReduction,
    capacity: Capacity,
    /// Makes the result from the bytes of the last accumulator.
    decode: fn(&[u8], &CellRange) -> R,
    cells: PhantomData<fn(T)>,
}

/// The reduction of one channel of `L`s, whose accumulator is an `A`.
pub(super) struct ChannelFold<A, L> {
    pub name: &'static str,
    pub identity: A,
    pub accumulate: fn(Var<A>, Val<L>),
    pub combine: fn(Var<A>, Val<A>),
    pub capacity: Capacity,
}

/// Makes each channel's result from its accumulator.
pub(super) fn decode_channels<T: Channels, A: Element, R>(
    bytes: &[u8],
    make: impl Fn(A) -> R,
) -> T::Each<R> {
    T::each(|channel| make(A::read(&bytes[channel * size_of::<A>()..])))
}

impl<T: Channels, R> Reducer<T, R> {
    pub(super) fn new<A: Element>(
        context: &Context,
        fold: ChannelFold<A, Lane<T>>,
        decode: fn(&[u8], &CellRange) -> R,
    ) -> Result<Self> {
        let channels = |all: Place| {
            (0..T::LEN).map(move |i| Var::<A>::from_place(with_builder(|b| b.place_part(all, i))))
        };
        let ty = Type::array(A::ty(), u32::try_from(T::LEN).unwrap_or(u32::MAX));
        let mut reduction = ReductionBuilder::new(fold.name, ty)?;

        let (b, own) = reduction.initialise();
        b.typed(|| channels(own).for_each(|own| own.set(fold.identity)))?;
        let (b, own) = reduction.accumulate();
        let accumulate = |(own, lane)| (fold.accumulate)(own, lane);
        b.typed(|| channels(own).zip(input_lanes::<T>()).for_each(accumulate))?;
        let (b, own, other) = reduction.combine();
        let combine = |(own, other): (_, Var<A>)| (fold.combine)(own, other.get());
        b.typed(|| channels(own).zip(channels(other)).for_each(combine))?;

        let reduction = context.load_reduction(&reduction.finish()?)?;
        Ok(Self { reduction, capacity: fold.capacity, decode, cells: PhantomData })
    }

    /// Creates a launch, to set a range or a deadline.
    pub fn launch(&self) -> Launch<Self> {
        Launch::new(self.clone())
    }

    /// Reduces all of `cells`.
    pub fn run(&self, cells: impl AsView<T>) -> Result<R> {
        self.run_with_limits(&self.reduction.launch(), cells)
    }

    /// Describes the reduction's code, by compiling it again.
    pub fn report(&self) -> Report {
        self.reduction.report()
    }

    fn run_with_limits(
        &self,
        launch: &Launch<impl Launchable>,
        cells: impl AsView<T>,
    ) -> Result<R> {
        let (cells, function) = (cells.as_view()?, &self.reduction.0);
        let cell_range = CellRange::new(cells.shape(), &launch.bounds, self.capacity)?;
        let mut result = function.linked().create_result_buffer();
        launch.run_entry(function, None, (&cells, &mut ()), &mut result)?;
        Ok((self.decode)(&result, &cell_range))
    }
}

impl<T: Channels, R> Launch<Reducer<T, R>> {
    /// Reduces the `cells` that are within the launch's range.
    pub fn run(&self, cells: impl AsView<T>) -> Result<R> {
        self.subject.run_with_limits(self, cells)
    }
}

impl<T, R> Launchable for Reducer<T, R> {
    fn params(&self) -> &[Param] {
        &[]
    }
}

impl<T, R> Clone for Reducer<T, R> {
    fn clone(&self) -> Self {
        Self { reduction: self.reduction.clone(), ..*self }
    }
}

impl<T, R> fmt::Debug for Reducer<T, R> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(std::any::type_name::<Self>())
    }
}
