//! Function calls, named values and closures.

use proc_macro2::TokenStream;
use quote::{ToTokens, quote, quote_spanned};
use syn::spanned::Spanned;
use syn::{Expr, ExprCall, ExprClosure, ExprPath, Pat, Result, ReturnType, UnOp};

use super::expressions::is_capitalised;
use super::locals::{IsReference, LocalBinding};
use super::places::place_root;
use super::{LocalKind, Translator, last_name, reject, strip_parens};
use crate::paths::hygienic_span;
use crate::types::{SCALARS, last_segment};

pub const NO_OPTION: &str =
    "kernels have no `Option` or `Result`; return a `bool` beside the value, or use `assert!`";

/// Rejects the qualifiers of a closure, which the translation would drop.
pub fn check_qualifiers(closure: &ExprClosure) -> Result<()> {
    let ExprClosure { constness, asyncness, capture, modifiers, .. } = closure;
    match quote!(#constness #asyncness #capture) {
        qualifiers if qualifiers.is_empty() => modifiers.require_empty(),
        qualifiers => reject(&qualifiers, format!("remove `{qualifiers}` from this closure")),
    }
}

/// The owner type of a path such as `f32::sqrt` or `<f32>::sqrt`, if `Val` has its functions.
pub fn builtin_owner(path: &ExprPath) -> Option<&syn::PathSegment> {
    let owner = match (&path.qself, &Vec::from_iter(&path.path.segments)[..]) {
        (None, &[owner, _]) => owner,
        (Some(qself), [_]) => last_segment(&qself.ty)?,
        _ => return None,
    };
    let is_builtin = ["Matrix", "f16", "bf16"].iter().chain(&SCALARS).any(|ty| owner.ident == ty);
    (is_builtin && !is_capitalised(&path.path)).then_some(owner)
}

impl Translator<'_> {
    /// The value of a constant, a global or a function.
    pub(super) fn translate_path(&mut self, path: &ExprPath) -> Result<TokenStream> {
        if path.path.is_ident("None") {
            return reject(path, NO_OPTION);
        }
        if let Some(function) = self.associated_function(path) {
            return Ok(function);
        }
        let value = self.host_value(path);
        Ok(self.require_helper(path, &last_name(&path.path), &value))
    }

    /// The kernel's form of a function of a number or a matrix, such as `f32::sqrt`.
    fn associated_function(&mut self, path: &ExprPath) -> Option<TokenStream> {
        let (owner, function) = (builtin_owner(path)?, path.path.segments.last()?);
        let (span, support) = (path.span(), self.types.rf.support_path(path.span()));
        let (ty, checked_types) = match owner.ident == "Matrix" && owner.arguments.is_none() {
            true => {
                (quote!(#owner<_>), vec![quote!(#owner<2>), quote!(#owner<3>), quote!(#owner<4>)])
            }
            false => (quote!(#owner), vec![quote!(#owner)]),
        };
        let checks =
            checked_types.iter().map(|ty| self.check_associated_function(ty, &function.ident));
        let value = match function.ident == "from" {
            true => quote_spanned!(span=> #support::convert::<#ty, _>),
            false => quote_spanned!(span=> #support::Val::<#ty>::#function),
        };
        Some(quote_spanned!(hygienic_span(span)=> ({ #(#checks)* #value })))
    }

    /// Pairs `function` with the library function called `name`, if kernels support one.
    fn library_dispatch(&self, name: &str, function: &TokenStream) -> Option<TokenStream> {
        let (library_function, replacement) = match name {
            "swap" => (quote!(::core::mem::swap::<()>), self.support_item(quote!(StdSwap))),
            "min" => (quote!(::core::cmp::min::<()>), self.support_item(quote!(StdMin))),
            "max" => (quote!(::core::cmp::max::<()>), self.support_item(quote!(StdMax))),
            "from_fn" => (
                quote!(::core::array::from_fn::<(), 0, fn(::core::primitive::usize)>),
                self.support_item(quote!(StdFromFn)),
            ),
            "send" => (self.support_item(quote!(send)), quote!(())),
            _ => return None,
        };
        Some(self.support_item(quote!(LibraryDispatch(#function, #library_function, #replacement))))
    }

    /// An expression of type `CalleeClass`, which says whether the variable `function` is a host function.
    pub(super) fn classify(
        &self,
        source: impl ToTokens,
        name: &str,
        function: &TokenStream,
    ) -> TokenStream {
        let function = match self.library_dispatch(name, function) {
            Some(dispatch) if name == "send" => quote!(#dispatch.dispatch_send_exemption()),
            Some(dispatch) => quote!(#dispatch.dispatch_exemption()),
            None => function.clone(),
        };
        let signature = self.dispatch(&source, "dispatch_signature", quote!(&#function));
        self.dispatch(&source, "dispatch_callee", signature)
    }

    /// The variable `function`, or its replacement if it is a function of the standard library.
    pub(super) fn replace_standard(&self, name: &str, function: &TokenStream) -> TokenStream {
        match self.library_dispatch(name, function) {
            Some(dispatch) if name != "send" => {
                quote_spanned!(function.span()=> #dispatch.dispatch_replacement())
            }
            _ => function.clone(),
        }
    }

    /// `value`, after a check that it is not a host function. `name` is the end of its path, if any.
    pub(super) fn require_helper(
        &mut self,
        source: impl ToTokens,
        name: &str,
        value: &TokenStream,
    ) -> TokenStream {
        let (variable, span) = (self.new_temporary(&source).into_token_stream(), source.span());
        let check =
            self.emit_call(&source, "require_helper", self.classify(&source, name, &variable));
        let result = self.replace_standard(name, &variable);
        quote_spanned!(hygienic_span(span)=> ({ let #variable = #value; #check; #result }))
    }

    /// Translates `expr` at a coercion site, such as an argument.
    pub(super) fn translate_coerced(&mut self, expr: &Expr) -> Result<TokenStream> {
        let (method, value) = match strip_parens(expr) {
            _ if self.is_reference(expr) == IsReference::No => return self.translate_expr(expr),
            Expr::Reference(reference) if matches!(*reference.expr, Expr::Closure(_)) => {
                return self.translate_expr(expr);
            }
            // A slice refers to the place, so the array is not read as a whole.
            Expr::Reference(reference)
                if reference.mutability.is_none() && self.is_stored(&reference.expr) =>
            {
                ("dispatch_borrow", self.translate_place(&reference.expr)?)
            }
            _ => ("dispatch_coerce", self.translate_expr(expr)?),
        };
        let (expected, span) = (self.new_temporary(expr), hygienic_span(expr.span()));
        let new_witness = self.support_item(quote!(TypeWitness::new()));
        let coerced = self.dispatch(expr, method, quote_spanned!(span=> (#value, #expected)));
        // The first branch unifies the witness with the expected type, before the dispatch.
        Ok(quote_spanned! {span=>
            { let #expected = #new_witness; if false { #expected.get() } else { #coerced } }
        })
    }

    /// Whether `expr` is a place inside a mutable local, a reference or an accumulator.
    pub(super) fn is_stored(&self, expr: &Expr) -> bool {
        let is_dereferenced =
            matches!(strip_parens(expr), Expr::Unary(unary) if matches!(unary.op, UnOp::Deref(_)));
        match self.local_kind(place_root(expr)) {
            Some(LocalKind::Variable | LocalKind::ReadOnly) => true,
            Some(LocalKind::Reference) => is_dereferenced || self.local_kind(expr).is_none(),
            _ => false,
        }
    }

    /// Applies `callee` to the arguments of `call`.
    pub(super) fn translate_application(
        &mut self,
        callee: &TokenStream,
        call: &ExprCall,
    ) -> Result<TokenStream> {
        let arguments = call.args.iter().map(|argument| self.translate_coerced(argument));
        let arguments = arguments.collect::<Result<Vec<_>>>()?;
        // A `#[track_caller]` callee gets the user's line only if the call starts and ends with their spans.
        let callee = quote_spanned!(call.func.span()=> (#callee));
        Ok(quote_spanned!(call.paren_token.span=> #callee(#(#arguments),*)))
    }

    pub(super) fn translate_call(&mut self, call: &ExprCall) -> Result<TokenStream> {
        let Expr::Path(path) = strip_parens(&call.func) else {
            return reject(
                &call.func,
                "bind this function to a name with `let`, and call that name",
            );
        };
        let callee = match path.path.get_ident().filter(|_| path.qself.is_none()) {
            _ if self.local_kind(&call.func).is_some() => quote!(#path),
            Some(name) if name == "Some" || name == "Ok" || name == "Err" => {
                return reject(path, NO_OPTION);
            }
            Some(name) if self.function_name == Some(name) => {
                return reject(path, "a helper is inlined, so it cannot call itself; write a loop");
            }
            _ if is_capitalised(&path.path) => {
                let arguments = self.translate_exprs(&call.args)?;
                let indices = (0..arguments.len()).map(syn::Index::from);
                return Ok(self.emit_struct(call, &path.path, &quote!(#(#indices: #arguments),*)));
            }
            _ if let Some(function) = self.associated_function(path) => function,
            _ if let Some(code) = self.translate_constant_call(call)? => return Ok(code),
            _ => return self.translate_helper_call(call, path),
        };
        self.translate_application(&callee, call)
    }

    /// Calls the function at `path`, after a check that it is not a host function.
    fn translate_helper_call(&mut self, call: &ExprCall, path: &ExprPath) -> Result<TokenStream> {
        let (variable, name) = (self.new_temporary(path), last_name(&path.path));
        let function = quote_spanned!(variable.span()=> (*#variable));
        let check = self.emit_call(path, "require_helper", self.classify(path, &name, &function));
        let result = self.translate_application(&self.replace_standard(&name, &function), call)?;
        let result = self.dispatch(call, "dispatch_result", result);
        // `&mut` is invariant, so the variable shares the path's type variables. rustc needs their
        // bounds to infer the parameters of a closure argument.
        Ok(
            quote_spanned!(hygienic_span(call.span())=> { let #variable = &mut #path; #check; #result }),
        )
    }

    /// A closure is a helper that can name the variables around it. Each call inlines it.
    pub(super) fn translate_closure(&mut self, closure: &ExprClosure) -> Result<TokenStream> {
        check_qualifiers(closure)?;
        let mut inputs = Vec::new();
        let (body, _) = self.translate_branch(|this| {
            let mut bindings = TokenStream::new();
            for input in &closure.inputs {
                let name = this.new_temporary(input);
                let (pattern, ty, binding) = match input {
                    Pat::Type(it) => {
                        (&*it.pat, this.types.map_type(&it.ty)?, LocalBinding::of_type(&it.ty))
                    }
                    _ => (input, quote!(_), LocalBinding::UNTYPED),
                };
                inputs.push(quote!(#name: #ty));
                bindings.extend(this.bind(pattern, &quote!(#name), binding)?);
            }
            let body =
                this.translate_body(&quote!(_), |this| this.translate_expr(&closure.body))?;
            Ok(quote!(#bindings #body))
        })?;
        let result = match &closure.output {
            ReturnType::Default => quote!(_),
            ReturnType::Type(_, ty) => self.types.map_type(ty)?,
        };
        Ok(quote_spanned!(hygienic_span(closure.span())=> |#(#inputs),*| -> #result { #body }))
    }
}
