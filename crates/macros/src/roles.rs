//! The host arguments that an entry's signature requires.

use proc_macro2::{Ident, Span};
use quote::format_ident;
use syn::ext::IdentExt;
use syn::{Error, GenericArgument, Pat, PatType, PathArguments, Result, ReturnType, Type};

use crate::types::{last_segment, mutable_referent, slice_element, strip_parens};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum ArgumentRole {
    /// One value for the whole launch.
    Uniform,
    /// Memory that is read.
    Source,
    /// The mip levels of an allocation.
    Texture,
    /// Memory that is written.
    Target,
}

pub struct HostArgument {
    pub name: Ident,
    pub role: ArgumentRole,
    /// The type of the value, or of a cell.
    pub ty: Type,
}

/// The name of a parameter in the host's interface.
pub fn parameter_name(parameter: &PatType, index: usize) -> Ident {
    match &*parameter.pat {
        Pat::Ident(name) => name.ident.clone(),
        _ => format_ident!("argument{index}", span = Span::mixed_site()),
    }
}

/// The text of a name, without `r#`.
pub fn unraw_name(name: &Ident) -> String {
    name.unraw().to_string()
}

/// The `T` of `Name<T, ..>`.
pub fn first_type_argument(ty: &Type) -> Option<&Type> {
    let PathArguments::AngleBracketed(list) = &last_segment(ty)?.arguments else { return None };
    if let GenericArgument::Type(first) = list.args.first()? { Some(first) } else { None }
}

/// The role of a parameter of type `ty`, and its value or cell type; `None` if the host passes no
/// argument for it. An unwrapped type has the role `plain`.
pub fn get_role(ty: &Type, plain: ArgumentRole) -> Option<(ArgumentRole, Type)> {
    let kind = last_segment(ty).map(|last| last.ident.to_string());
    let (role, ty) = match (kind.as_deref(), first_type_argument(ty)) {
        _ if let Some(cell) = mutable_referent(ty) => {
            (ArgumentRole::Target, slice_element(ty).unwrap_or(cell))
        }
        _ if let Some(cell) = slice_element(ty) => (ArgumentRole::Source, cell),
        _ if let Type::Reference(reference) = strip_parens(ty) => {
            return get_role(&reference.elem, plain);
        }
        (Some("Coord" | "Extent" | "Layer" | "HostFn"), _) => return None,
        (Some("Tally"), _) => (ArgumentRole::Target, &syn::parse_quote!(::core::primitive::u32)),
        (Some("Uniform"), Some(value)) => (ArgumentRole::Uniform, value),
        (Some("Gather"), Some(cell)) => (ArgumentRole::Source, cell),
        (Some("Texture"), Some(cell)) => (ArgumentRole::Texture, cell),
        (Some("Scatter"), Some(cell)) => (ArgumentRole::Target, cell),
        _ => (plain, ty),
    };
    Some((role, ty.clone()))
}

/// The host arguments for `parameters`, followed by one for each output in `result`.
pub fn get_host_arguments(
    parameters: &[&PatType],
    result: &ReturnType,
    plain: ArgumentRole,
) -> Result<Vec<HostArgument>> {
    let given = parameters.iter().enumerate().filter_map(|(index, parameter)| {
        let (role, ty) = get_role(&parameter.ty, plain)?;
        Some(HostArgument { name: parameter_name(parameter, index), role, ty })
    });
    let mut arguments: Vec<HostArgument> = given.collect();
    let outputs =
        if let ReturnType::Type(_, ty) = result { get_output_types(ty) } else { Vec::new() };
    arguments.extend(outputs.iter().enumerate().map(|(index, &ty)| {
        let suffix = if outputs.len() == 1 { String::new() } else { index.to_string() };
        let name = format_ident!("out{suffix}", span = Span::mixed_site());
        HostArgument { name, role: ArgumentRole::Target, ty: ty.clone() }
    }));
    for HostArgument { role, ty, .. } in &arguments {
        if *role != ArgumentRole::Uniform {
            check_cell_type(ty, *role)?;
        }
    }
    Ok(arguments)
}

/// The type of each output in a result.
fn get_output_types(result: &Type) -> Vec<&Type> {
    match strip_parens(result) {
        Type::Tuple(tuple) => tuple.elems.iter().flat_map(get_output_types).collect(),
        cell => vec![cell],
    }
}

/// Rejects a type that kernels can compute with, but that a launch's memory cannot store.
fn check_cell_type(ty: &Type, role: ArgumentRole) -> Result<()> {
    let message =
        match (strip_parens(ty), last_segment(ty).map(|last| last.ident.to_string()).as_deref()) {
            (Type::Array(array), _) => return check_cell_type(&array.elem, role),
            (_, Some("bool")) if role == ArgumentRole::Target => {
                "a kernel cannot write a `bool` to memory; use `u8`, and convert with `as u8`"
            }
            (_, Some("usize" | "isize")) => "a cell needs a fixed size; use `u32`, `i32` or `u64`",
            _ => return Ok(()),
        };
    Err(Error::new_spanned(ty, message))
}
