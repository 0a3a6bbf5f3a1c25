//! Rowforge's macros. Use them through the `rowforge` crate, which documents them.

#![forbid(unsafe_code)]

mod body;
mod element;
mod fragments;
mod function;
mod kernel;
mod options;
mod params;
mod paths;
mod reduction;
mod roles;
mod script;
mod types;

use proc_macro::TokenStream;
use syn::visit_mut::VisitMut;

use crate::fragments::Ungroup;

/// Implements `Element` for a `#[repr(C)]` struct.
#[proc_macro_derive(Element)]
pub fn derive_element(item: TokenStream) -> TokenStream {
    expand(item, Ungroup::visit_derive_input_mut, element::derive)
}

/// Translates a function of one cell into a function that builds the kernel.
#[proc_macro_attribute]
pub fn kernel(options: TokenStream, item: TokenStream) -> TokenStream {
    expand(item, Ungroup::visit_item_fn_mut, |item| Ok(kernel::expand(options.into(), &item)))
}

/// Translates a function into a helper, which kernels and other helpers can call.
#[proc_macro_attribute]
pub fn function(options: TokenStream, item: TokenStream) -> TokenStream {
    expand(item, Ungroup::visit_item_fn_mut, |item| function::expand(options.into(), &item))
}

/// Translates a function that accumulates one cell into a function that builds the reduction.
#[proc_macro_attribute]
pub fn reduction(options: TokenStream, item: TokenStream) -> TokenStream {
    expand(item, Ungroup::visit_item_fn_mut, |item| Ok(reduction::expand(options.into(), &item)))
}

/// Translates a module into a script, with a typed interface for the host.
#[proc_macro_attribute]
pub fn script(options: TokenStream, item: TokenStream) -> TokenStream {
    expand(item, Ungroup::visit_item_mod_mut, |item| script::expand(options.into(), item))
}

fn expand<T: syn::parse::Parse>(
    item: TokenStream,
    ungroup: fn(&mut Ungroup, &mut T),
    generate: impl FnOnce(T) -> syn::Result<proc_macro2::TokenStream>,
) -> TokenStream {
    let output = syn::parse(item).and_then(|mut item| {
        ungroup(&mut Ungroup, &mut item);
        generate(item)
    });
    output.unwrap_or_else(syn::Error::into_compile_error).into()
}
