//! `#[reduction]`.

use proc_macro2::{Ident, Span, TokenStream};
use quote::quote;
use syn::{Error, Expr, ItemFn, Result, ReturnType};

use crate::body::Translator;
use crate::function::get_parameters;
use crate::kernel::{declare_parameters, emit_constructor};
use crate::options::AttributeOptions;
use crate::paths::CratePath;
use crate::roles::{self, ArgumentRole, unraw_name};
use crate::types::{TypeMapper, mutable_referent};

pub const OPTIONS: [&str; 5] = ["identity", "initialise", "combine", "finish", "precision"];

pub fn expand(options: TokenStream, item: &ItemFn) -> TokenStream {
    emit_constructor(options, &OPTIONS, item, &quote!(Reduction), build)
}

/// The type of the accumulator.
pub fn accumulator_type(item: &ItemFn) -> Result<&syn::Type> {
    let first = get_parameters(item)?.first().copied();
    first.and_then(|first| mutable_referent(&first.ty)).ok_or_else(|| {
        let message = "a reduction takes its accumulator first, as in `sum: &mut f32`";
        match first {
            Some(first) => Error::new_spanned(first, message),
            None => Error::new(item.sig.ident.span(), message),
        }
    })
}

/// An expression that builds the reduction.
pub fn build(rf: &CratePath, options: &AttributeOptions, item: &ItemFn) -> Result<TokenStream> {
    let ItemFn { sig, block, .. } = item;
    let (name, ty) = (unraw_name(&sig.ident), accumulator_type(item)?);
    if let ReturnType::Type(_, result) = &sig.output {
        let message = "a reduction assigns to its accumulator and returns nothing; convert the \
                      result with `finish = |accumulator| ..`";
        return Err(Error::new_spanned(result, message));
    }
    let Some(combine) = &options.combine else {
        let message = "a reduction needs `combine` to merge two accumulators, as in \
                      `#[reduction(combine = |sum, other| *sum += other)]`";
        return Err(Error::new(sig.ident.span(), message));
    };
    if let (Some(_), Some(initialise)) = (&options.identity, &options.initialise) {
        return Err(Error::new_spanned(initialise, "give `identity` or `initialise`, not both"));
    }

    let types = TypeMapper::new(rf, &sig.generics);
    let [own, other] = ["__own", "__other"].map(|name| Ident::new(name, Span::mixed_site()));
    let parameters = get_parameters(item)?;
    let inputs = roles::get_host_arguments(&parameters[1..], &sig.output, ArgumentRole::Source)?;
    if let Some(written) = inputs.iter().find(|input| input.role == ArgumentRole::Target) {
        return Err(Error::new(written.name.span(), "a reduction writes only its accumulator"));
    }
    let mut arguments = vec![(parameters[0], quote!(#own))];
    arguments.extend(declare_parameters(&types, &parameters[1..])?);
    let accumulate =
        Translator::new(&types).translate_function(options, arguments, &sig.output, block)?;

    let step = |step: &Expr, written: &[&Ident], read: &[&Ident]| {
        Translator::new(&types).translate_reduction_step(options, step, written, read)
    };
    let combine = step(combine, &[&own], &[&other])?;
    let steps = quote!(|_, #own| { #accumulate }, |#own, #other| { #combine });
    let mut build = match (&options.identity, &options.initialise) {
        (Some(identity), _) => quote!(#rf::Reduction::build::<#ty>(#name, #identity, #steps)),
        (None, None) => quote!(#rf::Reduction::build_from_zeros::<#ty>(#name, #steps)),
        (None, Some(_)) => {
            quote!(#rf::Reduction::build::<#ty>(#name, #rf::ir::macro_support::zeroed_accumulator(), #steps))
        }
    };
    if let Some(initialise) = &options.initialise {
        let initialise = step(initialise, &[&own], &[])?;
        build = quote!(#build?.with_initialiser::<#ty>(|_, #own| { #initialise }));
    }
    if let Some(finish) = &options.finish {
        let finish = step(finish, &[], &[&own])?;
        build = quote!(#build?.with_finish::<#ty, _>(|_, #own| { #finish }));
    }
    Ok(build)
}
