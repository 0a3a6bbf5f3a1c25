//! Method calls.

use proc_macro2::TokenStream;
use quote::{quote, quote_spanned};
use syn::spanned::Spanned;
use syn::{Expr, ExprMethodCall, Result};

use super::calls::NO_OPTION;
use super::locals::IsReference;
use super::method_lookup::BINARY_OPERATORS;
use super::{LocalKind, Translator, reject, strip_parens};
use crate::paths::hygienic_span;

/// The methods that are not translated into a call of the method of that name.
pub const SPECIAL_METHODS: [&str; 10] = [
    "len",
    "swap",
    "contains",
    "into",
    "atomic",
    "compare_swap",
    "memory",
    "call",
    "clone",
    "to_owned",
];
const COMPARISONS: [&str; 6] = ["eq", "ne", "lt", "le", "gt", "ge"];

/// The error message for a method that kernels do not support.
fn unsupported_message(call: &ExprMethodCall, name: &str) -> Option<&'static str> {
    let is_range = matches!(strip_parens(&call.receiver), Expr::Range(_));
    Some(match name {
        _ if ["iter", "iter_mut", "into_iter", "sum", "fold", "for_each", "collect"]
            .contains(&name)
            || (is_range && name != "contains") =>
        {
            "kernels have iterators only after `for .. in`; write a `for` loop"
        }
        "unwrap" | "unwrap_or" | "expect" | "try_into" | "partial_cmp" | "get" => NO_OPTION,
        _ if name.starts_with("checked_") => {
            "kernels have no `Option`; test the operands, or use an `overflowing_`, `saturating_` or \
             `wrapping_` method"
        }
        // On a handle, the method would rebind a temporary and leave the variable unchanged.
        _ if name.strip_suffix("_assign").is_some_and(|name| BINARY_OPERATORS.contains(&name)) => {
            "write this with its operator, as in `x += y`"
        }
        _ => return None,
    })
}

impl Translator<'_> {
    /// Binds `receiver` to a name, checks the lookup of `call`, and passes that name to `translate`.
    pub(super) fn with_receiver(
        &mut self,
        call: &ExprMethodCall,
        receiver: &TokenStream,
        translate: impl FnOnce(&mut Self, TokenStream) -> Result<TokenStream>,
    ) -> Result<TokenStream> {
        let span = hygienic_span(call.receiver.span());
        // Rebinding a local would move it, and a range or a builder's struct need not be `Copy`.
        let (declaration, name) = match self.local_kind(&call.receiver) {
            Some(LocalKind::Value) => (None, receiver.clone()),
            _ => {
                let name = self.new_temporary(&call.receiver);
                (Some(quote_spanned!(span=> let #name = #receiver;)), quote!(#name))
            }
        };
        let (check, code) = (self.check_method(call, &name), translate(self, name)?);
        Ok(quote_spanned!(hygienic_span(call.span())=> { #declaration #check #code }))
    }

    /// Translates `call`. With `is_chained`, its result is the receiver of another method.
    pub(super) fn translate_method_call(
        &mut self,
        call: &ExprMethodCall,
        is_chained: bool,
    ) -> Result<TokenStream> {
        match self.translate_constant_method(call, is_chained)? {
            Some(code) => Ok(code),
            None => self.translate_kernel_method(call, is_chained),
        }
    }

    pub(super) fn translate_receiver(&mut self, receiver: &Expr) -> Result<TokenStream> {
        match strip_parens(receiver) {
            expr if self.substitutions.contains_key(&std::ptr::from_ref(expr)) => {
                self.translate_expr(expr)
            }
            Expr::MethodCall(call) => self.translate_method_call(call, true),
            expr => self.translate_expr(expr),
        }
    }

    /// Translates `call` as a method of the kernel's handles.
    pub(super) fn translate_kernel_method(
        &mut self,
        call: &ExprMethodCall,
        is_chained: bool,
    ) -> Result<TokenStream> {
        let ExprMethodCall { receiver, method, turbofish, args, dot_token, .. } = call;
        let name = method.to_string();
        if let Some(message) = unsupported_message(call, &name) {
            return reject(method, message);
        }
        let invoke = |this: &mut Self, receiver: TokenStream| {
            let arguments = this.translate_exprs(args)?;
            let arguments = quote_spanned!(call.paren_token.span=> (#(#arguments),*));
            Ok(quote!(#receiver #dot_token #method #turbofish #arguments))
        };
        let (is_local, arguments) = (self.local_kind(receiver).is_some(), Vec::from_iter(args));
        match (name.as_str(), &arguments[..]) {
            ("len", []) => {
                let array = self.translate_place(receiver)?;
                return self.with_receiver(call, &array, |this, array| {
                    Ok(this.emit_call(call, "Length::length", array))
                });
            }
            ("swap", [first, second]) => {
                let array = self.mutable_place(receiver)?;
                return self.with_receiver(call, &array, |this, array| {
                    let (first, second) =
                        (this.translate_index(first)?, this.translate_index(second)?);
                    Ok(this.emit_call(call, "swap_elements", quote!(#array, #first, #second)))
                });
            }
            (name, [Expr::Reference(other)]) if COMPARISONS.contains(&name) => {
                let message = "use the operator to compare whole values, or remove the `&` to \
                               compare lane by lane";
                return reject(other, message);
            }
            ("atomic" | "compare_swap", _) if !is_local => {
                let place = self.translate_place(receiver)?;
                return self.with_receiver(call, &place, invoke);
            }
            ("memory" | "call", _)
                if matches!(strip_parens(receiver), Expr::Path(_)) && !is_local =>
            {
                let global = self.emit_call(receiver, "script_static", quote!(&#receiver));
                return invoke(self, global);
            }
            _ => {}
        }

        let mut value = self.translate_receiver(receiver)?;
        if self.local_kind(receiver) == Some(LocalKind::Reference) {
            value = self.dispatch(receiver, "dispatch_receiver", value);
        }
        self.with_receiver(call, &value, |this, value| {
            let dispatches: &[&str] = match (name.as_str(), &arguments[..]) {
                ("into", []) => return Ok(this.emit_call(call, "convert", value)),
                ("contains", [item]) => {
                    let item = this.translate_expr(item)?;
                    return Ok(this.emit_call(call, "Contains::contains", quote!(&#value, #item)));
                }
                ("min" | "max" | "clamp", _) => {
                    &["dispatch_order", "dispatch_total_order", "dispatch_generic_order"]
                }
                ("rotate_left" | "rotate_right", _) => &["dispatch_rotation"],
                ("clone" | "to_owned", []) => &["dispatch_clone"],
                // Rust's result would be one `bool`, which lacks `any`, `all` and `select`.
                (name, [other])
                    if COMPARISONS.contains(&name)
                        && this.is_reference(other) == IsReference::Yes
                        && !is_chained =>
                {
                    &["dispatch_lane_comparison"]
                }
                _ => &[],
            };
            let value =
                dispatches.iter().fold(value, |value, name| this.dispatch(receiver, name, value));
            invoke(this, value)
        })
    }
}
