//! The standard library's macros that kernels support.

use std::iter;

use proc_macro2::TokenStream;
use quote::{quote, quote_spanned};
use syn::parse::ParseStream;
use syn::punctuated::Punctuated;
use syn::spanned::Spanned;
use syn::visit::Visit;
use syn::visit_mut::VisitMut;
use syn::{Expr, ExprLit, Ident, Lit, Macro, Pat, Result, Token, parse_quote_spanned};

use super::method_lookup::emit_unexecuted;
use super::{Translator, attributes, last_name, region_closure, reject};
use crate::fragments::Ungroup;
use crate::paths::hygienic_span;

const OPAQUE_MACRO: &str = "a kernel cannot expand this macro; write a helper with \
                            `#[rowforge::function]`, or put the call in a `const` block";

/// The message of an assertion or a panic. Without `arguments`, it is the source text of `default`.
fn panic_message(arguments: &[Expr], default: &TokenStream) -> Result<TokenStream> {
    let message =
        "a kernel's message is plain text; the error names the cell, and `dbg!` shows values";
    match arguments {
        [] => Ok(quote!(::core::stringify!(#default))),
        [Expr::Lit(ExprLit { lit: Lit::Str(text), .. })] if !text.value().contains(['{', '}']) => {
            Ok(quote!(#text))
        }
        _ => reject(quote!(#(#arguments)*), message),
    }
}

impl Translator<'_> {
    /// Translates `call`, and checks that its path resolves to the standard library's macro.
    pub(super) fn translate_macro_call(&mut self, call: &Macro) -> Result<TokenStream> {
        let name = last_name(&call.path);
        // A constant cannot have effects, so rustc may expand whichever macro has this name.
        if matches!(name.as_str(), "cfg" | "line" | "column") {
            return Ok(self.host_value(quote_spanned!(call.span()=> const { #call })));
        }
        let code = self.translate_macro(call, &name)?;
        match &Vec::from_iter(&call.path.segments)[..] {
            [_] => {}
            [library, _] if library.ident == "std" || library.ident == "core" => return Ok(code),
            _ => return reject(&call.path, OPAQUE_MACRO),
        }
        let arguments = match name.trim_start_matches("debug_") {
            "assert" => quote!(true),
            "assert_eq" | "assert_ne" | "matches" => quote!((), ()),
            _ => quote!(),
        };
        // A glob import cannot shadow a macro, so the name is ambiguous if the user has redefined it.
        let span = hygienic_span(call.path.span());
        let (macros, name) = (self.support_item(quote!(standard_macros)), Ident::new(&name, span));
        let check = quote_spanned!(span=> use #macros::*; let _ = #name!(#arguments););
        let check = emit_unexecuted(span, &check);
        Ok(quote_spanned!(span=> { #check #code }))
    }

    fn translate_macro(&mut self, call: &Macro, name: &str) -> Result<TokenStream> {
        let arguments = || -> Result<Vec<Expr>> {
            let mut list = call.parse_body_with(Punctuated::<Expr, Token![,]>::parse_terminated)?;
            list.iter_mut().for_each(|argument| Ungroup.visit_expr_mut(argument));
            attributes::check(|finder| {
                list.iter().for_each(|argument| finder.visit_expr(argument))
            })?;
            Ok(Vec::from_iter(list))
        };
        match name {
            "matches" => self.translate_matches(call),
            "panic" | "unreachable" | "todo" | "unimplemented" => {
                let text = panic_message(&arguments()?, &quote!(#call))?;
                let never = self.emit_call(call, "constant", quote!(false));
                let fail = self.emit_call(call, "assert", quote!(#never, #text));
                Ok(self.diverge(call, &fail))
            }
            "assert" | "assert_eq" | "assert_ne" => {
                self.translate_assertion(call, name, &arguments()?)
            }
            "debug_assert" | "debug_assert_eq" | "debug_assert_ne" => {
                let (name, arguments) = (name.trim_start_matches("debug_"), arguments()?);
                let (check, _) =
                    self.translate_branch(|this| this.translate_assertion(call, name, &arguments))?;
                let check = region_closure(&quote!(), &check);
                Ok(self.emit_call(
                    call,
                    "run_if_enabled",
                    quote!(::core::cfg!(debug_assertions), #check),
                ))
            }
            "dbg" => match &arguments()?[..] {
                [expression] => {
                    let value = self.translate_expr(expression)?;
                    Ok(self.emit_call(
                        call,
                        "debug",
                        quote!(::core::stringify!(#expression), #value),
                    ))
                }
                _ => reject(call, "in a kernel, `dbg!` takes one value"),
            },
            "print" | "println" | "eprint" | "eprintln" | "format" | "write" | "writeln" => {
                reject(&call.path, "kernels cannot format text; show a value with `dbg!(value)`")
            }
            "vec" => {
                reject(&call.path, "kernels cannot allocate; write an array, as in `[0.0; 4]`")
            }
            _ => reject(&call.path, OPAQUE_MACRO),
        }
    }

    fn translate_assertion(
        &mut self,
        call: &Macro,
        name: &str,
        arguments: &[Expr],
    ) -> Result<TokenStream> {
        let span = call.path.span();
        let (test, expression, rest): (Expr, _, _) = match (name, arguments) {
            ("assert", [test, rest @ ..]) => (test.clone(), quote!(#test), rest),
            ("assert_eq", [a, b, rest @ ..]) => {
                (parse_quote_spanned!(span=> (#a) == (#b)), quote!(#a == #b), rest)
            }
            ("assert_ne", [a, b, rest @ ..]) => {
                (parse_quote_spanned!(span=> (#a) != (#b)), quote!(#a != #b), rest)
            }
            _ => return reject(call, "this assertion is missing an argument"),
        };
        let (condition, text) = (self.translate_expr(&test)?, panic_message(rest, &expression)?);
        Ok(self.emit_call(call, "assert", quote!(#condition, #text)))
    }

    fn translate_matches(&mut self, call: &Macro) -> Result<TokenStream> {
        let (mut scrutinee, pattern, mut guard) = call.parse_body_with(|input: ParseStream| {
            let (scrutinee, _): (Expr, Token![,]) = (input.parse()?, input.parse()?);
            let pattern = Pat::parse_multi_with_leading_vert(input)?;
            let guard = input.parse::<Option<Token![if]>>()?.map(|_| input.parse::<Expr>());
            input.parse::<Option<Token![,]>>()?;
            Ok((scrutinee, pattern, guard.transpose()?))
        })?;
        iter::once(&mut scrutinee).chain(&mut guard).for_each(|expr| Ungroup.visit_expr_mut(expr));
        let (span, guard) = (call.path.span(), guard.map(|guard| quote!(if #guard)));
        let rest = quote_spanned!(hygienic_span(span)=> _);
        let expression = parse_quote_spanned! {span=>
            match (#scrutinee) { #pattern #guard => true, #rest => false }
        };
        attributes::check(|finder| finder.visit_expr_match(&expression))?;
        self.translate_match(&expression)
    }
}
