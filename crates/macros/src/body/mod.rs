//! Translates the body of a function into builder calls.
//!
//! The translation has no type information. It preserves the user's names, literals and spans, so that
//! rustc resolves names, infers types and reports errors as in the original.

mod attributes;
mod calls;
mod constant_calls;
mod control;
mod expressions;
mod locals;
mod matches;
mod method_lookup;
mod methods;
mod patterns;
mod places;
mod standard_macros;
mod statements;

use std::collections::HashMap;

use proc_macro2::{Span, TokenStream};
use quote::{ToTokens, format_ident, quote, quote_spanned};
use syn::spanned::Spanned;
use syn::visit::Visit;
use syn::{Block, Error, Expr, Ident, PatType, Path, Result, ReturnType};

use self::constant_calls::ConstantCall;
use self::control::JumpTarget;
use self::locals::{LocalBinding, LocalKind};
use self::method_lookup::LookupChecks;
use crate::options::AttributeOptions;
use crate::paths::hygienic_span;
use crate::types::TypeMapper;

pub struct Translator<'a> {
    types: &'a TypeMapper,
    /// The name of the helper that is being translated.
    function_name: Option<&'a Ident>,
    /// The names in scope, innermost last.
    locals: Vec<(Ident, LocalBinding)>,
    /// The enclosing targets of `break`, `continue` and `return`, innermost last.
    targets: Vec<JumpTarget>,
    /// Whether the current program point is unreachable.
    has_diverged: bool,
    temporary_count: usize,
    lookup_checks: LookupChecks,
    /// Translations that replace those of the expressions at these addresses.
    substitutions: HashMap<*const Expr, TokenStream>,
    /// The calls that an enclosing `const` block has evaluated, by address.
    constant_calls: HashMap<*const (), ConstantCall>,
}

/// `expr` without enclosing parentheses.
fn strip_parens(expr: &Expr) -> &Expr {
    match expr {
        Expr::Paren(inner) => strip_parens(&inner.expr),

        _ => expr,
    }
}

/// The name in the last segment.
fn last_name(path: &Path) -> String {
    path.segments.last().map(|last| last.ident.to_string()).unwrap_or_default()
}

fn reject<T>(tokens: impl ToTokens, message: impl std::fmt::Display) -> Result<T> {
    Err(Error::new_spanned(tokens, message))
}

/// The spans of the first and the last token.
fn boundary_spans(source: impl ToTokens) -> (Span, Span) {
    let mut spans = source.into_token_stream().into_iter().map(|token| token.span());
    let first = spans.next().unwrap_or_else(Span::call_site);
    (first, spans.last().unwrap_or(first))
}

/// A closure for one region of the kernel.
fn region_closure(parameters: &TokenStream, body: &TokenStream) -> TokenStream {
    quote_spanned!(Span::mixed_site()=> |#parameters| #body)
}

impl<'a> Translator<'a> {
    pub fn new(types: &'a TypeMapper) -> Self {
        let (locals, targets) = Default::default();
        Self {
            types,
            function_name: None,
            locals,
            targets,
            has_diverged: false,
            temporary_count: 0,
            lookup_checks: LookupChecks::default(),
            substitutions: HashMap::new(),
            constant_calls: HashMap::new(),
        }
    }

    pub fn for_helper(self, helper: &'a Ident) -> Self {
        Self { function_name: Some(helper), ..self }
    }

    /// Translates `block`, with each parameter bound to its expression in `arguments`.
    pub fn translate_function(
        &mut self,
        options: &AttributeOptions,
        arguments: Vec<(&PatType, TokenStream)>,
        result: &ReturnType,
        block: &Block,
    ) -> Result<TokenStream> {
        attributes::check(|finder| {
            arguments.iter().for_each(|&(parameter, _)| finder.visit_pat_type(parameter));
            finder.visit_block(block);
        })?;
        let mut bindings = TokenStream::new();
        for (PatType { pat, ty, .. }, argument) in arguments {
            bindings.extend(self.bind(pat, &argument, LocalBinding::of_type(ty))?);
        }
        let result = self.types.map_result(result)?;
        let body = self.translate_body(&result, |this| this.translate_block(block))?;
        Ok(self.emit_function(options, block.brace_token.span.open(), &bindings, &result, &body))
    }

    /// Translates a step of a reduction, which is a closure or the path of a helper. Its arguments are
    /// the accumulators in `written`, followed by those in `read`.
    pub fn translate_reduction_step(
        &mut self,
        options: &AttributeOptions,
        step: &Expr,
        written: &[&Ident],
        read: &[&Ident],
    ) -> Result<TokenStream> {
        attributes::check(|finder| finder.visit_expr(step))?;
        let (mut bindings, mut result) = (TokenStream::new(), quote!(_));
        let body = match strip_parens(step) {
            Expr::Closure(closure) if closure.inputs.len() == written.len() + read.len() => {
                calls::check_qualifiers(closure)?;
                let written = written.iter().map(|place| (place, LocalBinding::MUTABLE));
                let read_only =
                    LocalBinding { kind: LocalKind::ReadOnly, ..LocalBinding::default() };
                let places = written.chain(read.iter().map(|place| (place, read_only)));
                for (pattern, (place, binding)) in closure.inputs.iter().zip(places) {
                    let pattern = if let syn::Pat::Type(it) = pattern { &it.pat } else { pattern };
                    bindings.extend(self.bind(pattern, &quote!(#place), binding)?);
                }
                if let ReturnType::Type(_, ty) = &closure.output {
                    result = self.types.map_type(ty)?;
                }
                self.translate_body(&result, |this| this.translate_expr(&closure.body))?
            }
            Expr::Path(helper) => {
                let arguments = quote!(#(#written,)* #(#read.get(),)*);
                let callee = self.require_helper(helper, "", &quote!(#helper));
                quote_spanned!(helper.span()=> (#callee)(#arguments))
            }
            _ => {
                let names = ["accumulator", "other"][..written.len() + read.len()].join(", ");
                return reject(step, format!("write `|{names}| ..`, or the name of a helper"));
            }
        };
        Ok(self.emit_function(options, step.span(), &bindings, &result, &body))
    }

    fn emit_function(
        &self,
        options: &AttributeOptions,
        span: Span,
        bindings: &TokenStream,
        result: &TokenStream,
        body: &TokenStream,
    ) -> TokenStream {
        let (rf, precision) = (&self.types.rf, options.precision(&self.types.rf));
        let (support, body) = (rf.support_path(span), region_closure(&quote!(), body));
        let call = quote_spanned!(span=> #support::inline_function::<#result>(#precision, #body));
        let LookupChecks { witnesses, deferred, .. } = &self.lookup_checks;
        let value = Ident::new("__result", hygienic_span(span));
        quote! {
            use #rf::ir::macro_support::dispatch_traits::*;
            #witnesses
            #bindings
            let #value = #call;
            #deferred
            #value
        }
    }

    /// Creates a unique variable name, whose errors are reported at `source`.
    pub fn new_temporary(&mut self, source: impl ToTokens) -> Ident {
        self.temporary_count += 1;
        format_ident!(
            "__value{}",
            self.temporary_count,
            span = hygienic_span(boundary_spans(source).0)
        )
    }

    /// Emits a call of `path` in `macro_support`, with the span of `source`.
    fn emit_call(&self, source: impl ToTokens, path: &str, arguments: TokenStream) -> TokenStream {
        self.emit_generic_call(source, path, None, arguments)
    }

    fn emit_generic_call(
        &self,
        source: impl ToTokens,
        path: &str,
        generics: Option<TokenStream>,
        arguments: TokenStream,
    ) -> TokenStream {
        let (first, last) = boundary_spans(source);
        let support = self.types.rf.support_path(first);
        let segments = path.split("::").map(|segment| Ident::new(segment, first));
        let generics = generics.map(|generics| quote_spanned!(first=> ::<#generics>));
        let mut call = quote_spanned!(first=> #support #(::#segments)* #generics);
        call.extend(quote_spanned!(last=> (#arguments)));
        call
    }

    /// Emits `TypeDispatch(value).method()`, which dispatches on the type of `value`.
    fn dispatch(&self, source: impl ToTokens, method: &str, value: TokenStream) -> TokenStream {
        self.dispatch_with(source, method, value, quote!())
    }

    fn dispatch_with(
        &self,
        source: impl ToTokens,
        method: &str,
        value: TokenStream,
        argument: TokenStream,
    ) -> TokenStream {
        let (first, last) = boundary_spans(&source);
        let (mut dispatch, method) =
            (self.emit_call(source, "TypeDispatch", value), Ident::new(method, first));
        dispatch.extend([quote_spanned!(first=> .#method), quote_spanned!(last=> (#argument))]);
        dispatch
    }

    /// The absolute path of `path` in `macro_support`.
    fn support_item(&self, path: TokenStream) -> TokenStream {
        let rf = &self.types.rf;
        quote!(#rf::ir::macro_support::#path)
    }

    /// Runs `translate` in a new lexical scope.
    fn in_scope<T>(&mut self, translate: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        let outer = self.locals.len();
        let result = translate(self);
        self.locals.truncate(outer);
        result
    }

    /// Translates conditionally executed code, and returns whether it diverges.
    fn translate_branch(
        &mut self,
        translate: impl FnOnce(&mut Self) -> Result<TokenStream>,
    ) -> Result<(TokenStream, bool)> {
        let outer = std::mem::take(&mut self.has_diverged);
        let code = self.in_scope(translate)?;
        Ok((code, std::mem::replace(&mut self.has_diverged, outer)))
    }

    /// Emits `code`, and marks the following program point as unreachable.
    fn diverge(&mut self, source: impl ToTokens, code: &TokenStream) -> TokenStream {
        self.has_diverged = true;
        let unreached = self.emit_call(&source, "unreachable_value", quote!());
        quote_spanned!(hygienic_span(boundary_spans(source).0)=> { let (): () = #code; return #unreached })
    }
}
