//! Calls whose arguments are constant expressions.
//!
//! The callee may be a helper or a `const fn`, which only rustc can tell apart. So the call is
//! generated twice: in a `const` block, and as ordinary kernel code. `CalleeClass::select` replaces the
//! callee and the operands of the unused form by placeholders, so that both forms compile. rustc
//! rejects a host function that is not `const`.

use proc_macro2::{Ident, TokenStream};
use quote::{ToTokens, format_ident, quote, quote_spanned};
use syn::spanned::Spanned;
use syn::{BinOp, Expr, ExprCall, ExprMethodCall, ExprPath, Member, Result, Type, UnOp};

use super::calls::builtin_owner;
use super::expressions::{classify_arithmetic, is_capitalised, is_cast_by_rustc, is_literal};
use super::methods::SPECIAL_METHODS;
use super::{Translator, last_name, strip_parens};
use crate::paths::hygienic_span;

/// The variables that the `const` block exports for one call.
#[derive(Clone)]
pub struct ConstantCall {
    /// The function item, or `()` for a method.
    function: Ident,
    placeholder: Ident,
    callee: Ident,
    result: Ident,
}

/// The `const` block of a call and of the calls in its arguments.
#[derive(Default)]
struct ConstBlock {
    statements: TokenStream,
    /// Each literal and its variable. Both forms use the variable, so they infer one type for it.
    literals: Vec<(*const Expr, Ident)>,
    calls: Vec<(*const (), ConstantCall)>,
}

/// Declares `const fn name`, which takes `receiver` and `arity` arguments of any types.
fn declare_placeholder(
    name: &Ident,
    receiver: &TokenStream,
    arity: usize,
    (result_type, result): (&TokenStream, &TokenStream),
) -> TokenStream {
    let (names, types): (Vec<_>, Vec<_>) =
        (0..arity).map(|i| (format_ident!("__argument{i}"), format_ident!("__Type{i}"))).unzip();
    quote! {
        const fn #name<#(#types),*>(#receiver #(#names: #types),*) -> #result_type {
            ::core::mem::forget((#(#names,)*));
            #result
        }
    }
}

/// The key of a call in the translator's table.
fn address<Call>(call: &Call) -> *const () {
    std::ptr::from_ref(call).cast()
}

/// An expression whose type has `method`, with `arity` parameters of any types and this result.
fn placeholder_receiver(
    method: &Ident,
    arity: usize,
    result: (&TokenStream, &TokenStream),
) -> TokenStream {
    let declaration = declare_placeholder(method, &quote!(self,), arity, result);
    // `PhantomPinned` makes the type count as a handle.
    quote_spanned! {method.span()=> {
        #[derive(::core::clone::Clone, ::core::marker::Copy)]
        struct __Placeholder(::core::marker::PhantomPinned);
        impl __Placeholder { #declaration }
        __Placeholder(::core::marker::PhantomPinned)
    }}
}

/// Whether `expr` is a struct or tuple struct whose fields are all literals.
fn is_struct_of_literals(expr: &Expr) -> bool {
    match expr {
        Expr::Struct(it) => it.rest.is_none() && it.fields.iter().all(|it| is_literal(&it.expr)),
        Expr::Call(call) => {
            matches!(&*call.func, Expr::Path(path) if is_capitalised(&path.path))
                && call.args.iter().all(is_literal)
        }
        _ => false,
    }
}

impl Translator<'_> {
    /// The path of `call`'s function, if that can be a `const fn` of the user's.
    fn free_function<'c>(&self, call: &'c ExprCall) -> Option<&'c ExprPath> {
        let Expr::Path(path) = strip_parens(&call.func) else { return None };
        let is_free = !is_capitalised(&path.path) && builtin_owner(path).is_none();
        (is_free && self.local_kind(&call.func).is_none()).then_some(path)
    }

    /// Translates `call`, unless an argument is not a constant expression.
    pub(super) fn translate_constant_call(
        &mut self,
        call: &ExprCall,
    ) -> Result<Option<TokenStream>> {
        self.with_const_block(call, Self::add_constant_call, |this, variables| {
            this.select_form(call, variables)
        })
    }

    /// Translates `call`, unless its receiver or an argument is not a constant expression.
    pub(super) fn translate_constant_method(
        &mut self,
        call: &ExprMethodCall,
        is_chained: bool,
    ) -> Result<Option<TokenStream>> {
        self.with_const_block(call, Self::add_constant_method, |this, variables| {
            let ConstantCall { placeholder, callee, .. } = variables;
            let (receiver, span) =
                (strip_parens(&call.receiver), hygienic_span(call.receiver.span()));
            let select = |value| quote_spanned!(span=> (*#callee.select(&#placeholder, &#value)));
            let value = match receiver {
                Expr::Path(path) => this.host_value(select(quote!(#path))),
                _ => {
                    // Unlike `select`, this passes the receiver by value.
                    let value = this.translate_receiver(receiver)?;
                    quote_spanned!(span=> #callee.evaluate(|| #placeholder, || #value))
                }
            };
            this.substitutions.insert(receiver, value);
            let inlined = this.translate_kernel_method(call, is_chained)?;
            this.substitutions.remove(&std::ptr::from_ref(receiver));
            Ok(this.evaluate(call, variables, &inlined))
        })
    }

    /// Calls `translate` with the variables of `call`. Unless an enclosing `const` block has evaluated
    /// `call`, this generates one with `add`.
    fn with_const_block<Call: Spanned>(
        &mut self,
        call: &Call,
        add: fn(&mut Self, &Call, &mut ConstBlock) -> Option<ConstantCall>,
        translate: impl FnOnce(&mut Self, &ConstantCall) -> Result<TokenStream>,
    ) -> Result<Option<TokenStream>> {
        if let Some(variables) = self.constant_calls.get(&address(call)).cloned() {
            return translate(self, &variables).map(Some);
        }
        let mut block = ConstBlock::default();
        let Some(variables) = add(self, call, &mut block) else { return Ok(None) };
        // A second instance of a generic callee would leave the first one's type parameters uninferred.
        if block.calls.iter().any(|(call, _)| self.constant_calls.contains_key(call)) {
            return Ok(None);
        }
        let ConstBlock { statements, literals, calls } = block;
        for (literal, name) in &literals {
            let mut value = self.emit_call(name, "constant", quote!(#name));
            // An enclosing block has a variable for the literal too, which must infer the same type.
            if let Some(outer) = self.substitutions.get(literal) {
                value = quote_spanned!(name.span()=> (if false { #outer } else { #value }));
            }
            self.substitutions.insert(*literal, value);
        }
        self.constant_calls.extend(calls.iter().cloned());
        let code = translate(self, &variables)?;
        literals.iter().for_each(|(literal, _)| _ = self.substitutions.remove(literal));
        calls.iter().for_each(|(call, _)| _ = self.constant_calls.remove(call));

        let exports = calls
            .iter()
            .flat_map(|(_, it)| [&it.function, &it.placeholder, &it.callee, &it.result]);
        let exports = exports.chain(literals.iter().map(|(_, name)| name));
        let exports = quote!((#(#exports,)*));
        let span = hygienic_span(call.span());
        Ok(Some(quote_spanned!(span=> { let #exports = const { #statements #exports }; #code })))
    }

    /// Kernel code that reads the constant result of a `const fn`, or else calls the helper.
    fn select_form(&mut self, call: &ExprCall, variables: &ConstantCall) -> Result<TokenStream> {
        let ConstantCall { function, placeholder, callee, .. } = variables;
        let name = self.free_function(call).map(|path| last_name(&path.path)).unwrap_or_default();

        let helper = self.replace_standard(&name, &quote!(#function));
        let span = hygienic_span(call.func.span());
        let helper = quote_spanned!(span=> *#callee.select(&#placeholder, &#helper));
        let helper = self.translate_application(&helper, call)?;
        let inlined = self.dispatch(call, "dispatch_result", helper);
        Ok(self.evaluate(call, variables, &inlined))
    }

    /// Chooses between the constant result of a call and its `inlined` form.
    fn evaluate(
        &mut self,
        call: impl ToTokens,
        variables: &ConstantCall,
        inlined: &TokenStream,
    ) -> TokenStream {
        let (callee, constant) = (&variables.callee, self.host_value(&variables.result));
        let constant = self.require_helper(call, "", &constant);
        quote_spanned!(callee.span()=> #callee.evaluate(|| #constant, || #inlined))
    }

    /// Adds the evaluation of `call` to `block`, if its receiver and arguments are constant expressions.
    fn add_constant_method(
        &mut self,
        call: &ExprMethodCall,
        block: &mut ConstBlock,
    ) -> Option<ConstantCall> {
        if call.turbofish.is_some() || SPECIAL_METHODS.iter().any(|name| call.method == name) {
            return None;
        }
        let receiver = match strip_parens(&call.receiver) {
            Expr::Path(path)
                if is_capitalised(&path.path) && self.local_kind(&call.receiver).is_none() =>
            {
                quote!(#path)
            }
            Expr::Call(inner) => self.add_constant_call(inner, block)?.result.into_token_stream(),
            Expr::MethodCall(inner) => {
                self.add_constant_method(inner, block)?.result.into_token_stream()
            }
            _ => return None,
        };
        let [function, placeholder, callee, result] = [(); 4].map(|()| self.new_temporary(call));
        let (mut method, span) = (call.method.clone(), hygienic_span(call.method.span()));
        method.set_span(span);
        let marker = self.support_item(quote!(NotAConstant));
        let declaration = placeholder_receiver(&method, call.args.len(), (&marker, &marker));
        let classify =
            self.dispatch(call, "dispatch_struct_constant", quote_spanned!(span=> &#receiver));
        let classify = self.dispatch(call, "dispatch_constant_receiver", classify);
        let classify = self.support_item(quote_spanned!(span=> classify(&|| #classify)));
        block.statements.extend(quote_spanned! {span=>
            let (#function, #placeholder, #callee) = ((), #declaration, #classify);
        });
        let arguments =
            call.args.iter().map(|argument| self.constant_expression(argument, &callee, block));
        let arguments = arguments.collect::<Option<Vec<_>>>()?;
        block.statements.extend(quote_spanned! {span=>
            let #result = (*#callee.select(&#receiver, &#placeholder)).#method(#(#arguments),*);
        });
        let variables = ConstantCall { function, placeholder, callee, result };
        block.calls.push((address(call), variables.clone()));
        Some(variables)
    }

    /// Adds the evaluation of `call` to `block`, if its arguments are constant expressions.
    fn add_constant_call(
        &mut self,
        call: &ExprCall,
        block: &mut ConstBlock,
    ) -> Option<ConstantCall> {
        let path = self.free_function(call)?;
        let [function, placeholder, callee, result] = [(); 4].map(|()| self.new_temporary(call));
        let span = hygienic_span(call.span());
        let marker = self.support_item(quote!(NotAConstant));
        let name = Ident::new("__placeholder", span);
        let declaration =
            declare_placeholder(&name, &quote!(), call.args.len(), (&marker, &marker));
        let classify = self.classify(path, &last_name(&path.path), &quote!(#function));
        let classify = self.support_item(quote_spanned!(span=> classify(&|| #classify)));
        block.statements.extend(quote_spanned! {span=>
            let (#function, #placeholder) = (#path, { #declaration #name });
            let #callee = #classify;
        });
        let arguments =
            call.args.iter().map(|argument| self.constant_expression(argument, &callee, block));
        let arguments = arguments.collect::<Option<Vec<_>>>()?;
        block.statements.extend(quote_spanned! {span=>
            let #result = (*#callee.select(&#function, &#placeholder))(#(#arguments),*);
        });
        let variables = ConstantCall { function, placeholder, callee, result };
        block.calls.push((address(call), variables.clone()));
        Some(variables)
    }

    /// The place of `expr` if `callee` is a `const fn`, and otherwise that of `placeholder`.
    fn constant_operand(
        &mut self,
        expr: &Expr,
        placeholder: &TokenStream,
        callee: &Ident,
        block: &mut ConstBlock,
    ) -> Option<TokenStream> {
        let operand = match strip_parens(expr) {
            Expr::Path(path) if is_capitalised(&path.path) && self.local_kind(expr).is_none() => {
                quote!(#path)
            }
            _ => self.constant_expression(expr, callee, block)?,
        };
        Some(
            quote_spanned!(hygienic_span(expr.span())=> (*#callee.select(&#operand, &#placeholder))),
        )
    }

    /// The host's form of `expr`, if it is a constant expression. For a helper, each operation acts
    /// on placeholders, because the operands may be globals, vectors or results of helpers.
    fn constant_expression(
        &mut self,
        expr: &Expr,
        callee: &Ident,
        block: &mut ConstBlock,
    ) -> Option<TokenStream> {
        let (expr, one) = (strip_parens(expr), quote!(1i32));
        let span = hygienic_span(expr.span());
        let mut operand = |this: &mut Self, expr: &Expr, placeholder: &TokenStream| {
            this.constant_operand(expr, placeholder, callee, block)
        };
        let code = match expr {
            _ if is_literal(expr) => {
                let name = self.new_temporary(expr);
                block.statements.extend(quote_spanned!(span=> let #name = #expr;));
                block.literals.push((expr, name.clone()));
                quote!(#name)
            }
            Expr::Lit(_) | Expr::Const(_) => quote!(#expr),
            Expr::Cast(cast) if matches!(*cast.ty, Type::Infer(_)) => return None,
            Expr::Cast(cast) if is_cast_by_rustc(cast) => quote!(#cast),
            _ if is_struct_of_literals(expr) => quote!(#expr),
            Expr::Path(path) if is_capitalised(&path.path) && self.local_kind(expr).is_none() => {
                operand(self, expr, &one)?
            }
            Expr::Cast(cast) => {
                let (value, ty) = (operand(self, &cast.expr, &one)?, &cast.ty);
                quote_spanned!(span=> #value as #ty)
            }
            Expr::Unary(unary) if !matches!(unary.op, UnOp::Deref(_)) => {
                let (op, value) = (unary.op, operand(self, &unary.expr, &one)?);
                quote!(#op #value)
            }
            Expr::Binary(binary)
                if !matches!(classify_arithmetic(binary.op), Some((_, _, true))) =>
            {
                let is_logic = matches!(binary.op, BinOp::And(_) | BinOp::Or(_));
                let placeholder = if is_logic { quote!(true) } else { one };
                let left = operand(self, &binary.left, &placeholder)?;
                let (op, right) = (binary.op, operand(self, &binary.right, &placeholder)?);
                quote!(#left #op #right)
            }
            Expr::Reference(reference) if reference.mutability.is_none() => {
                let referent = operand(self, &reference.expr, &one)?;
                quote_spanned!(span=> &#referent)
            }
            Expr::Array(syn::ExprArray { elems, .. })
            | Expr::Tuple(syn::ExprTuple { elems, .. }) => {
                let elements = elems.iter().map(|element| operand(self, element, &one));
                let elements = elements.collect::<Option<Vec<_>>>()?;
                match expr {
                    Expr::Array(_) => quote_spanned!(span=> [#(#elements),*]),
                    _ => quote_spanned!(span=> (#(#elements,)*)),
                }
            }
            Expr::Repeat(repeat) => {
                let (element, len) = (operand(self, &repeat.expr, &one)?, &repeat.len);
                quote_spanned!(span=> [#element; #len])
            }
            Expr::Index(index) => {
                let array = operand(self, &index.expr, &quote!([#one]))?;
                let index = operand(self, &index.index, &quote!(0usize))?;
                quote_spanned!(span=> #array[#index])
            }
            Expr::Field(field) => {
                let placeholder = match &field.member {
                    Member::Named(name) => quote_spanned! {span=>
                        { struct __Placeholder { #name: ::core::primitive::i32 } __Placeholder { #name: 1 } }
                    },
                    Member::Unnamed(index) => {
                        let components = vec![one; index.index as usize + 1];
                        quote!((#(#components,)*))
                    }
                };
                let (base, member) = (operand(self, &field.base, &placeholder)?, &field.member);
                quote_spanned!(span=> #base.#member)
            }
            Expr::MethodCall(call) if call.turbofish.is_none() => {
                let (mut method, result_type) =
                    (call.method.clone(), quote!(::core::primitive::i32));
                method.set_span(span);
                let placeholder =
                    placeholder_receiver(&method, call.args.len(), (&result_type, &one));
                let receiver = operand(self, &call.receiver, &placeholder)?;
                let arguments =
                    call.args.iter().map(|it| self.constant_expression(it, callee, block));
                let arguments = arguments.collect::<Option<Vec<_>>>()?;
                quote_spanned!(span=> #receiver.#method(#(#arguments),*))
            }
            Expr::Call(call) => {
                let result = self.add_constant_call(call, block)?.result;
                quote!(#result)
            }
            _ => return None,
        };
        Some(quote_spanned!(span=> (#code)))
    }
}
