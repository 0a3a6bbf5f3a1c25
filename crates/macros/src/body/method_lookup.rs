//! Generates the checks that reject a method call which Rust would resolve to the user's own method.
//! `macro_support::MethodLookup` describes the technique.

use proc_macro2::{Ident, Span, TokenStream};
use quote::{ToTokens, quote, quote_spanned};
use syn::ExprMethodCall;

use super::Translator;
use super::locals::IsReference;
use crate::paths::hygienic_span;

/// The methods of `std::ops` that have an assigning form.
pub const BINARY_OPERATORS: [&str; 10] =
    ["add", "sub", "mul", "div", "rem", "bitand", "bitor", "bitxor", "shl", "shr"];

/// The trait of the standard library that has a method of a given name, by how it is implemented.
#[derive(PartialEq, Eq)]
enum StandardTrait {
    /// Takes `self` and applies to every receiver, so a user's method could only be ambiguous.
    Conversion,
    /// Takes `&self`, so only a user's method that takes `self` has priority.
    ByReference,
    Ord,
    Operator,
}

fn find_standard_trait(name: &str) -> Option<StandardTrait> {
    Some(match name {
        "from" | "into" | "into_iter" => StandardTrait::Conversion,
        "clone" | "to_owned" | "eq" | "ne" | "lt" | "le" | "gt" | "ge" => {
            StandardTrait::ByReference
        }
        "min" | "max" | "clamp" => StandardTrait::Ord,
        "neg" | "not" => StandardTrait::Operator,
        _ if BINARY_OPERATORS.contains(&name) => StandardTrait::Operator,
        _ => return None,
    })
}

/// Declares a trait that gives every type `function`. rustc shows the trait's name in the error.
fn declare_fallback_trait(span: Span, function: &TokenStream) -> TokenStream {
    quote_spanned! {span=>
        trait KernelsCannotCallYourOwnMethods: ::core::marker::Sized { #function }
        impl<__T> KernelsCannotCallYourOwnMethods for __T {}
    }
}

/// A statement that rustc checks but never runs. `code` has the user's spans, so lints are turned off.
pub(super) fn emit_unexecuted(span: Span, code: &TokenStream) -> TokenStream {
    quote_spanned! {span=>
        #[allow(unstable_name_collisions, clippy::all, clippy::pedantic, clippy::nursery)]
        let _ = || { #code };
    }
}

/// The checks of one function.
#[derive(Default)]
pub struct LookupChecks {
    /// The declarations of the receivers' type witnesses, which precede the body.
    pub witnesses: TokenStream,
    /// The checks that follow the body, where rustc has inferred the receivers' types.
    pub deferred: TokenStream,
    /// Whether an enclosing block has items, which may bring traits into scope. The checks of its
    /// calls cannot be deferred.
    pub is_in_item_scope: bool,
}

impl Translator<'_> {
    /// Returns `check` if it must stay at the call, and otherwise defers it.
    fn schedule_check(&mut self, span: Span, check: &TokenStream) -> TokenStream {
        let check = emit_unexecuted(span, check);
        if self.lookup_checks.is_in_item_scope {
            return check;
        }
        self.lookup_checks.deferred.extend(check);
        TokenStream::new()
    }

    /// Statements that check `call`, whose translated receiver is the variable `receiver`.
    pub(super) fn check_method(
        &mut self,
        call: &ExprMethodCall,
        receiver: impl ToTokens,
    ) -> TokenStream {
        let (span, name) = (hygienic_span(call.method.span()), call.method.to_string());
        let standard_trait = find_standard_trait(&name);
        if standard_trait == Some(StandardTrait::Conversion) {
            return TokenStream::new();
        }
        let (witness, lookup) =
            (self.new_temporary(&call.method), self.new_temporary(&call.method));
        let new_witness = self.support_item(quote!(TypeWitness::new()));
        self.lookup_checks.witnesses.extend(quote_spanned!(span=> let #witness = #new_witness;));

        let mut method = call.method.clone();
        method.set_span(span);
        let dispatch = |name, value| self.dispatch(&method, name, value);
        let sample = quote_spanned!(span=> #witness.get());
        let host_check = dispatch("dispatch_host_receiver", sample.clone());
        let sample = match standard_trait {
            Some(StandardTrait::Ord) => dispatch("dispatch_skip_ordered", sample),
            Some(StandardTrait::Operator) => dispatch("dispatch_skip_primitive", sample),
            _ => sample,
        };
        let is_by_reference = standard_trait == Some(StandardTrait::ByReference);
        let start = match is_by_reference || self.is_reference(&call.receiver) == IsReference::No {
            true => dispatch("dispatch_value_lookup", sample),
            false => dispatch("dispatch_reference_lookup", sample),
        };

        // The parameter of an array's `map` is generic, so `any_value` would leave it uninferred.
        let (parameter, argument) = match name.as_str() {
            "map" => (quote!(_: impl ::core::ops::Fn(())), quote!(|_| ())),
            _ => (quote!(_: ()), self.support_item(quote!(any_value()))),
        };
        let [parameters, arguments] = [parameter, argument].map(|it| vec![it; call.args.len()]);
        let unresolved = self.support_item(quote!(Unresolved));
        let fallback = declare_fallback_trait(
            span,
            &quote_spanned!(span=> fn #method(self, #(#parameters),*) -> #unresolved { #unresolved }),
        );
        let attempt = quote_spanned!(span=> (#lookup.receiver().#method(#(#arguments),*), #lookup));
        let attempt = dispatch("dispatch_lookup_result", attempt);
        let slices = dispatch("dispatch_slice_lookup", quote!(#lookup));
        // `T`, `&T` and `&mut T` in some order, and then `&[E]` and `&mut [E]`.
        let steps = [&start, &attempt, &attempt, &attempt, &slices, &attempt, &attempt];
        let steps = &steps[..if is_by_reference { 2 } else { steps.len() }];
        let check = quote_spanned!(span=> #fallback #host_check; #(let #lookup = #steps;)*);
        let check = self.schedule_check(span, &check);
        quote_spanned!(span=> #witness.observe(&#receiver); #check)
    }

    /// Statements that check the path `<owner>::function`.
    pub(super) fn check_associated_function(
        &mut self,
        owner: &TokenStream,
        function: &Ident,
    ) -> TokenStream {
        if find_standard_trait(&function.to_string()).is_some() {
            return TokenStream::new();
        }
        let (span, mut function) = (hygienic_span(function.span()), function.clone());
        function.set_span(span);
        let fallback = declare_fallback_trait(span, &quote_spanned!(span=> fn #function() {}));
        self.schedule_check(span, &quote_spanned!(span=> #fallback let _ = <#owner>::#function;))
    }
}
