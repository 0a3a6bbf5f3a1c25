//! The functions of a script: its kernels, reductions, invokables and helpers.

use proc_macro2::TokenStream;
use quote::{format_ident, quote, quote_spanned};
use syn::spanned::Spanned;
use syn::{Error, Expr, ExprClosure, ItemFn, Meta, Result, ReturnType, Type};

use super::ScriptExpansion;
use super::callers::{EntryCategory, EntrySignature};
use crate::function::{self, get_parameters};
use crate::options::AttributeOptions;
use crate::roles::{ArgumentRole, get_host_arguments, get_role, parameter_name, unraw_name};
use crate::types::{TypeMapper, mutable_referent, slice_element, strip_parens};
use crate::{kernel, reduction};

const MARKERS: [&str; 6] = ["kernel", "reduction", "invokable", "init", "destructor", "function"];

/// Removes the attribute that gives the role of `item`, and returns the attribute's name and options.
fn take_marker(item: &mut ItemFn) -> Result<(&'static str, TokenStream)> {
    let marker_of = |attribute: &syn::Attribute| {
        let last = attribute.path().segments.last()?;
        MARKERS.into_iter().find(|marker| last.ident == marker)
    };
    let markers: Vec<_> = item.attrs.extract_if(.., |it| marker_of(it).is_some()).collect();
    match &markers[..] {
        [] => Ok(("function", TokenStream::new())),
        [only] => {
            let options = match &only.meta {
                Meta::Path(_) => TokenStream::new(),
                meta => meta.require_list()?.tokens.clone(),
            };
            Ok((marker_of(only).unwrap_or_default(), options))
        }
        [_, second, ..] => {
            Err(Error::new_spanned(second, "a function can have only one role attribute"))
        }
    }
}

fn return_type(result: &ReturnType) -> Option<Type> {
    if let ReturnType::Type(_, ty) = result { Some(Type::clone(ty)) } else { None }
}

impl ScriptExpansion {
    pub(super) fn add_function(&mut self, mut item: ItemFn) -> Result<()> {
        let (marker, options) = take_marker(&mut item)?;
        if marker != "function" && !item.sig.generics.params.is_empty() {
            let message = "an entry of a script cannot be generic; let it call a generic helper";
            return Err(Error::new_spanned(&item.sig.generics, message));
        }
        match marker {
            "kernel" => self.add_kernel(options, &item),
            "reduction" => self.add_reduction(options, &item),
            _ => {
                self.items.extend(function::expand(options, &item)?);
                if marker == "function" { Ok(()) } else { self.add_invokable(marker, &item) }
            }
        }
    }

    /// Adds a statement to the script's definition, under the `cfg` and lint attributes of `item`.
    fn add_definition(&mut self, item: &ItemFn, definition: Result<TokenStream>) {
        let attributes = function::outer_attributes(item).filter(|attribute| {
            ["cfg", "allow", "warn", "deny"].iter().any(|name| attribute.path().is_ident(name))
        });
        let definition = definition.unwrap_or_else(Error::into_compile_error);
        self.definitions.extend(quote!(#(#attributes)* { #definition; }));
    }

    fn add_kernel(&mut self, options: TokenStream, item: &ItemFn) -> Result<()> {
        let (script, name) = (&self.script, unraw_name(&item.sig.ident));
        let options = AttributeOptions::parse(options, &kernel::OPTIONS)?;
        let arguments =
            get_host_arguments(&get_parameters(item)?, &item.sig.output, ArgumentRole::Source)?;
        let body = kernel::translate_body(&self.rf, &options, item);
        self.add_definition(item, body.map(|body| quote!(#script.kernel(#name, |_| { #body }))));
        self.add_callers(&EntrySignature {
            kind: EntryCategory::Kernel,
            item,
            arguments,
            result: None,
        });
        Ok(())
    }

    fn add_reduction(&mut self, options: TokenStream, item: &ItemFn) -> Result<()> {
        let mut options = AttributeOptions::parse(options, &reduction::OPTIONS)?;
        options.precision = options.precision.or_else(|| self.options.precision.clone());
        let result = match &options.finish {
            None => reduction::accumulator_type(item)?.clone(),
            Some(Expr::Closure(ExprClosure { output, .. }))
                if let Some(ty) = return_type(output) =>
            {
                ty
            }
            Some(finish) => {
                let message = "the host needs the type of the result; write `|own| -> T { .. }`";
                return Err(Error::new_spanned(finish, message));
            }
        };
        let (script, build) = (&self.script, reduction::build(&self.rf, &options, item)?);
        let arguments = get_host_arguments(
            &get_parameters(item)?[1..],
            &ReturnType::Default,
            ArgumentRole::Source,
        )?;
        self.add_definition(item, Ok(quote!(#script.add_reduction(#build?))));
        self.add_callers(&EntrySignature {
            kind: EntryCategory::Reduction,
            item,
            arguments,
            result: Some(result),
        });
        Ok(())
    }

    /// Adds an entry that calls the helper `item`.
    fn add_invokable(&mut self, marker: &str, item: &ItemFn) -> Result<()> {
        let (rf, script, name) = (&self.rf, &self.script, &item.sig.ident);
        let (parameters, result) = (get_parameters(item)?, return_type(&item.sig.output));
        if marker != "invokable" {
            if !parameters.is_empty() || result.is_some() {
                let message = format!(
                    "`#[{marker}]` is called automatically, so it has no parameters and no result"
                );
                return Err(Error::new_spanned(&item.sig, message));
            }
            let marker = format_ident!("{marker}");
            self.add_definition(item, Ok(quote!(#script.#marker(|_| #name()))));
            return Ok(());
        }
        if let Some(tuple @ Type::Tuple(_)) = result.as_ref().map(strip_parens) {
            return Err(Error::new_spanned(tuple, "an invokable returns one value; use a struct"));
        }
        let types = TypeMapper::new(rf, &item.sig.generics);
        let declared = parameters.iter().enumerate().map(|(index, parameter)| {
            let (name, ty) = (unraw_name(&parameter_name(parameter, index)), &*parameter.ty);
            if mutable_referent(ty).is_some() && slice_element(ty).is_none() {
                let message =
                    "an invokable has no cell of its own; return the value, or take `&mut [T]`";
                return Err(Error::new_spanned(ty, message));
            }
            let support = rf.support_path(ty.span());
            match get_role(ty, ArgumentRole::Uniform) {
                Some((ArgumentRole::Uniform, value)) => Ok(
                    quote_spanned!(ty.span()=> #support::Scope::current().param::<#value>(#name)),
                ),
                _ => kernel::declare_parameter(&types, ty, &name),
            }
        });
        let (declared, text) = (declared.collect::<Result<Vec<_>>>()?, unraw_name(name));
        let run = kernel::declare_outputs(rf, &item.sig.output, &quote!(#name(#(#declared),*)));
        let arguments =
            get_host_arguments(&parameters, &ReturnType::Default, ArgumentRole::Uniform)?;
        self.add_definition(item, Ok(quote!(#script.invokable(#text, |_| #run))));
        self.add_callers(&EntrySignature {
            kind: EntryCategory::Invokable,
            item,
            arguments,
            result,
        });
        Ok(())
    }
}
