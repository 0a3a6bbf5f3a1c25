//! `#[kernel]`.

use proc_macro2::TokenStream;
use quote::{quote, quote_spanned};
use syn::spanned::Spanned;
use syn::{Error, ItemFn, PatType, Result, ReturnType, Type};

use crate::body::Translator;
use crate::function::{get_parameters, outer_attributes};
use crate::options::AttributeOptions;
use crate::params;
use crate::paths::CratePath;
use crate::roles::{ArgumentRole, get_host_arguments, parameter_name, unraw_name};
use crate::types::{TypeMapper, mutable_referent, slice_element, strip_parens};

pub const OPTIONS: [&str; 2] = ["precision", "serial"];

pub fn expand(options: TokenStream, item: &ItemFn) -> TokenStream {
    emit_constructor(options, &OPTIONS, item, &quote!(Kernel), build)
}

/// The function that replaces `item`, and the struct of its parameters. They are declared even if
/// `build` fails, so that their users report no further errors.
pub fn emit_constructor(
    options: TokenStream,
    allowed_options: &[&str],
    item: &ItemFn,
    product: &TokenStream,
    build: fn(&CratePath, &AttributeOptions, &ItemFn) -> Result<TokenStream>,
) -> TokenStream {
    let (ItemFn { vis, sig, .. }, attributes) = (item, outer_attributes(item));
    let (name, generics, bounds) = (&sig.ident, &sig.generics, &sig.generics.where_clause);
    let rf = CratePath::find();
    let options = AttributeOptions::parse(options, &[allowed_options, &["params"]].concat());
    let struct_name = options.as_ref().ok().and_then(|options| options.params.as_ref());
    // An invalid signature also fails `build`, which reports it.
    let params = struct_name.and_then(|name| params::declare_struct(&rf, name, item).ok());
    let body = options.and_then(|options| build(&rf, &options, item));
    let body = body.unwrap_or_else(Error::into_compile_error);
    quote! {
        #(#attributes)*
        #vis fn #name #generics() -> ::core::result::Result<#rf::#product, #rf::BuildError> #bounds {
            #body
        }

        #params
    }
}

/// An expression that builds the kernel.
fn build(rf: &CratePath, options: &AttributeOptions, item: &ItemFn) -> Result<TokenStream> {
    get_host_arguments(&get_parameters(item)?, &item.sig.output, ArgumentRole::Source)?;
    let (name, body) = (unraw_name(&item.sig.ident), translate_body(rf, options, item)?);
    Ok(quote!(#rf::Kernel::build(#name, |_| { #body })))
}

/// The statements that declare the interface of a kernel, and compute its outputs.
pub fn translate_body(
    rf: &CratePath,
    options: &AttributeOptions,
    item: &ItemFn,
) -> Result<TokenStream> {
    let ItemFn { sig, block, .. } = item;
    let types = TypeMapper::new(rf, &sig.generics);
    let arguments = declare_parameters(&types, &get_parameters(item)?)?;
    let value =
        Translator::new(&types).translate_function(options, arguments, &sig.output, block)?;
    let serial = options.serial.then(|| quote!(#rf::typed::Scope::current().set_serial();));
    let output = declare_outputs(rf, &sig.output, &value);
    Ok(quote!(#serial #output;))
}

/// A call that declares an output for each cell of `value`.
pub fn declare_outputs(rf: &CratePath, result: &ReturnType, value: &TokenStream) -> TokenStream {
    let support = rf.support_path(result.span());
    let output = quote_spanned!(result.span()=> #support::Outputs::output);
    quote!(#output({ #value }, "return"))
}

/// Each parameter, with the expression that declares it.
pub fn declare_parameters<'a>(
    types: &TypeMapper,
    parameters: &[&'a PatType],
) -> Result<Vec<(&'a PatType, TokenStream)>> {
    let declare = |(index, &parameter): (usize, &&'a PatType)| {
        let name = unraw_name(&parameter_name(parameter, index));
        Ok((parameter, declare_parameter(types, &parameter.ty, &name)?))
    };
    parameters.iter().enumerate().map(declare).collect()
}

pub fn declare_parameter(types: &TypeMapper, ty: &Type, name: &str) -> Result<TokenStream> {
    let (span, support) = (ty.span(), types.rf.support_path(ty.span()));
    let kind = match strip_parens(ty) {
        _ if slice_element(ty).is_some() => types.map_type(ty)?,
        _ if let Some(cell) = mutable_referent(ty) => {
            return Ok(
                quote_spanned!(span=> #support::Scope::current().output_cell::<#cell>(#name)),
            );
        }
        Type::Reference(reference) => return declare_parameter(types, &reference.elem, name),
        _ => quote!(#ty),
    };
    Ok(quote_spanned!(span=> <#kind as #support::KernelParameter>::declare(#name)))
}
