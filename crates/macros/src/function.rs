//! `#[function]`, and the signature checks of all translated functions.

use proc_macro2::TokenStream;
use quote::quote;
use syn::{
    AttrStyle, Attribute, Error, FnArg, ItemFn, Pat, PatType, Result, ReturnType, Signature, Type,
};

use crate::body::Translator;
use crate::options::AttributeOptions;
use crate::paths::{CratePath, hygienic_span};
use crate::types::{TypeMapper, last_segment, strip_parens};

/// The parameters of `item`, or an error if its signature cannot be translated.
pub fn get_parameters(item: &ItemFn) -> Result<Vec<&PatType>> {
    item.modifiers.require_empty()?;
    let Signature { constness, asyncness, safety, abi, variadic, inputs, .. } = &item.sig;
    let qualifiers = quote!(#constness #asyncness #safety #abi #variadic);
    if !qualifiers.is_empty() {
        let message = format!("code that runs in a kernel cannot be `{qualifiers}`; remove that");
        return Err(Error::new_spanned(qualifiers, message));
    }
    let typed = inputs.iter().map(|input| match input {
        FnArg::Typed(parameter) => Ok(parameter),
        FnArg::Receiver(receiver) => Err(Error::new_spanned(
            receiver,
            "kernels cannot call methods of your own; write `this: Self`, and call `Type::name(value)`",
        )),
    });
    typed.collect()
}

/// The attributes of `item`, with those inside its body as outer attributes.
pub fn outer_attributes(item: &ItemFn) -> impl Iterator<Item = Attribute> {
    item.attrs.iter().map(|attribute| Attribute { style: AttrStyle::Outer, ..attribute.clone() })
}

/// Whether the translation of `ty` contains a handle, by which callers recognise a helper.
fn has_handle(ty: &Type) -> bool {
    match strip_parens(ty) {
        Type::Reference(reference) => has_handle(&reference.elem),
        Type::Tuple(tuple) => tuple.elems.iter().any(has_handle),
        Type::ImplTrait(_) => false,
        _ => last_segment(ty).is_none_or(|last| {
            !["AtomicOp", "Edge", "Texture"].iter().any(|name| last.ident == name)
        }),
    }
}

pub fn expand(options: TokenStream, item: &ItemFn) -> Result<TokenStream> {
    let ItemFn { vis, sig, block, .. } = item;
    let types = TypeMapper::new(&CratePath::find(), &sig.generics);
    let mut translator = Translator::new(&types).for_helper(&sig.ident);
    let (mut inputs, mut arguments) = (Vec::new(), Vec::new());
    for parameter in get_parameters(item)? {
        let mut name = match &*parameter.pat {
            Pat::Ident(name) => name.ident.clone(),
            pattern => translator.new_temporary(pattern),
        };
        // rustdoc shows this name, and the body rebinds it with the user's hygiene.
        name.set_span(hygienic_span(name.span()));
        let ty = types.map_type(&parameter.ty)?;
        inputs.push(quote!(#name: #ty));
        arguments.push((parameter, quote!(#name)));
    }
    let (name, generics, bounds) = (&sig.ident, &sig.generics, &sig.generics.where_clause);
    let result = types.map_result(&sig.output)?;
    let arrow = matches!(sig.output, ReturnType::Type(..)).then(|| quote!(-> #result));
    // The signature is emitted even if the body has an error, so that callers report no further errors.
    let body = AttributeOptions::parse(options, &["precision"])
        .and_then(|options| translator.translate_function(&options, arguments, &sig.output, block))
        .unwrap_or_else(Error::into_compile_error);
    // Without a handle, only the ABI distinguishes the helper's type from a host function's.
    let is_recognisable = get_parameters(item)?.iter().any(|parameter| has_handle(&parameter.ty))
        || matches!(&sig.output, ReturnType::Type(_, ty) if has_handle(ty));
    let (lint, abi) = match is_recognisable {
        true => (quote!(), quote!()),
        false => (quote!(#[allow(improper_ctypes_definitions)]), quote!(extern "C-unwind")),
    };
    let attributes = outer_attributes(item);
    Ok(quote! {
        #(#attributes)*
        #lint
        #vis #abi fn #name #generics(#(#inputs),*) #arrow #bounds { #body }
    })
}
