//! Arrays with more than [`MAX_VALUE_SCALARS`] scalars, which the builder cannot hold as SSA values.
//!
//! Such an array is either in memory (a constant or a parameter) or a *splat* from `[element; N]`.
//! The [`Value`] of a splat is its element, so its IR type differs from the array's.

use crate::limits::{MAX_DATA_BYTES, MAX_VALUE_SCALARS};
use crate::{BuildError, Builder, Element, Place, Scalar, Type, Value};

/// The IR type of `T`, if `T` is a large array.
pub fn large_array_type<T: Element>() -> Option<Type> {
    let may_be_large = (MAX_VALUE_SCALARS..=MAX_DATA_BYTES).contains(&size_of::<T>());
    may_be_large.then(T::ty).filter(|ty| large_array_elements(ty).is_some())
}

fn large_array_elements(ty: &Type) -> Option<(Type, u32)> {
    ty.elements().filter(|_| ty.leaf_count() > MAX_VALUE_SCALARS)
}

/// `array[index]` for an array of type `ty`, which may be a splat, with a bounds check.
pub fn get_element(
    b: &mut Builder,
    ty: &Type,
    array: Value,
    index: Value,
) -> Result<Value, BuildError> {
    if b.type_of(array)? == *ty {
        return b.index(array, index);
    }
    // Indexing a table of the same length emits the bounds check, and its element is never loaded.
    let len = ty.elements().map_or(0, |(_, len)| len);
    let table = b.constant_from_bytes(Type::array(Scalar::U8, len), &vec![0; len as usize])?;
    b.index(table, index).map(|_| array)
}

/// Assigns `value` to `place`, whose type is `ty`. A large array is assigned in a loop.
pub fn store(b: &mut Builder, ty: &Type, place: Place, value: Value) -> Result<(), BuildError> {
    let Some((element_type, len)) = large_array_elements(ty) else { return b.set(place, value) };
    let (start, end) = (b.constant(0u32)?, b.constant(len)?);
    let (_, index) = b.begin_for(start, end, false)?;
    let element = if b.type_of(value)? == *ty { b.index(value, index)? } else { value };
    let element_place = b.place_index(place, index)?;
    store(b, &element_type, element_place, element)?;
    b.end()
}

/// Declares a local of the large type `ty` that is initialised to `initial`.
pub fn declare_local(b: &mut Builder, ty: &Type, initial: Value) -> Result<Place, BuildError> {
    let place = b.zeroed_local(ty.clone())?;
    if b.constant_bits(initial) != Some(0) {
        store(b, ty, place, initial)?;
    }
    Ok(place)
}
