//! Ready-made reductions: [`sum()`], [`min()`], [`max()`], [`arg_min()`], [`arg_max()`] and
//! [`histogram()`].
//!
//! Each function compiles a reduction for one cell type, which then runs over any slice, view or
//! allocation of that type. A cell is a [`Number`], or several [`Channels`] that are reduced
//! separately.
//!
//! ```
//! use rowforge::{Axis, Context, View, reduce};
//!
//! let context = Context::new()?;
//! let pixels = [[200u8, 1], [100, 9], [250, 4], [7, 9]];
//! let image = View::new(&pixels, (2, 2))?;
//!
//! let sum = reduce::sum::<[u8; 2]>(&context)?;
//! assert_eq!(sum.run(image)?, [557u64, 23]);
//! assert_eq!(sum.launch().range(Axis::Y, 1..2).run(image)?, [257, 13]);
//!
//! let [brightest, _] = reduce::arg_max::<[u8; 2]>(&context)?.run(image)?.unwrap();
//! assert_eq!((brightest.value, brightest.x(), brightest.y()), (250, 0, 1));
//! # Ok::<(), rowforge::Error>(())
//! ```
//!
//! For anything else, build a [`Reduction`](crate::Reduction).

mod bins;
mod cells;
mod extreme;
mod histogram;
mod range;
mod reducer;
mod sum;

pub use cells::{Channels, Number};
pub use extreme::{Extremum, arg_max, arg_min, max, min};
pub use histogram::{Histogram, MAX_COUNTERS, histogram};
pub use reducer::Reducer;
pub use sum::{Summand, sum};
