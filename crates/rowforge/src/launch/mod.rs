//! Launches: the parameters, range and deadline with which loaded code runs.

mod handles;
mod params;

use std::ops::Range;
use std::time::{Duration, Instant};

use rowforge_ir::kernel::Param;

pub use self::handles::{LoadedInvokable, LoadedKernel, LoadedReduction};
pub(crate) use self::params::{Arguments, ParamBlock};
use crate::cancel::Cancellation;
use crate::exec::Bounds;
use crate::{Axis, CancelToken, Element, Error, Result, Shape, Type};

/// Anything that a [`Launch`] can run: a loaded kernel, reduction, invokable or group, or a ready-made
/// reduction. Use it as a bound, to configure any `Launch<K>`.
pub trait Launchable: Clone {
    /// The layout of the parameter block.
    #[doc(hidden)]
    fn params(&self) -> &[Param];
}

/// The parameters, range and limits with which a kernel, a reduction, an invokable or a group runs.
///
/// A launch borrows no memory: each `run` takes its own. So one launch can be reused without
/// allocating, for every frame or for two buffers that swap roles.
#[derive(Clone, Debug)]
#[must_use]
pub struct Launch<K = LoadedKernel> {
    pub(crate) subject: K,
    params: ParamBlock,
    pub(crate) bounds: Bounds,
    token: Option<CancelToken>,
    deadline: Option<Instant>,
    timeout: Option<Duration>,
}

impl<K: Launchable> Launch<K> {
    pub(crate) fn new(subject: K) -> Self {
        Self {
            params: ParamBlock::default(),
            subject,
            bounds: Bounds::default(),
            token: None,
            deadline: None,
            timeout: None,
        }
    }

    /// Sets a parameter, for this run and later ones. Every parameter must be set before the first.
    ///
    /// If `name` is a global that a parallel kernel or a reduction reads, `value` overrides that global
    /// for this launch only.
    pub fn set<T: Element>(&mut self, name: &str, value: T) -> Result<&mut Self> {
        value.write(self.params.set_param(self.subject.params(), name, &T::ty())?);
        Ok(self)
    }

    /// Sets a parameter whose type is known only at run time, from its bytes.
    pub fn set_bytes(&mut self, name: &str, ty: &Type, bytes: &[u8]) -> Result<&mut Self> {
        let too_short =
            || Error::TooShort { what: format!("{name:?}"), needed: ty.size(), found: bytes.len() };
        let bytes = bytes.get(..ty.size()).ok_or_else(too_short)?;
        self.params.set_param(self.subject.params(), name, ty)?.copy_from_slice(bytes);
        Ok(self)
    }

    /// Restricts runs to `range` along `axis`; other cells are not changed. A run fails if the range is
    /// reversed or out of bounds.
    pub fn range(&mut self, axis: Axis, range: Range<usize>) -> &mut Self {
        self.bounds.ranges.retain(|(other, _)| *other != axis);
        self.bounds.ranges.push((axis, range));
        self
    }

    /// Removes all ranges, so that runs cover every cell.
    pub fn clear_ranges(&mut self) -> &mut Self {
        self.bounds.ranges.clear();
        self
    }

    /// Sets the shape of the launch, which a kernel without inputs or outputs needs.
    pub fn extent(&mut self, shape: impl Into<Shape>) -> &mut Self {
        self.bounds.extent = Some(shape.into());
        self
    }

    /// Lets `token` stop a run.
    pub fn cancel_with(&mut self, token: &CancelToken) -> &mut Self {
        self.token = Some(token.clone());
        self
    }

    /// Stops any run at `deadline`, even in an infinite loop.
    pub fn deadline(&mut self, deadline: Instant) -> &mut Self {
        self.deadline = Some(deadline);
        self
    }

    /// Stops each run after `timeout`, even in an infinite loop.
    pub fn timeout(&mut self, timeout: Duration) -> &mut Self {
        self.timeout = Some(timeout);
        self
    }

    /// The arguments of a run that `cancellation` stops.
    #[inline]
    pub(crate) fn arguments<'a>(&'a self, cancellation: &'a Cancellation<'a>) -> Arguments<'a> {
        self.params.to_arguments(&self.bounds, cancellation)
    }

    /// The cancellation state of a run that starts now.
    #[inline]
    pub(crate) fn create_cancellation(&self) -> Cancellation<'_> {
        let timeout_end = self.timeout.and_then(|timeout| Instant::now().checked_add(timeout));
        Cancellation::new(self.token.as_ref(), self.deadline.into_iter().chain(timeout_end).min())
    }
}
