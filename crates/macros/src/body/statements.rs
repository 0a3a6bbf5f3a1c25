//! Blocks and `let`.

use proc_macro2::TokenStream;
use quote::{quote, quote_spanned};
use syn::spanned::Spanned;
use syn::{Block, Expr, Item, Local, Pat, Result, Stmt};

use super::{LocalBinding, Translator, region_closure, reject, strip_parens};
use crate::paths::hygienic_span;

impl Translator<'_> {
    pub(super) fn translate_block(&mut self, block: &Block) -> Result<TokenStream> {
        let has_items = block
            .stmts
            .iter()
            .any(|stmt| matches!(stmt, Stmt::Item(item) if !matches!(item, Item::Const(_))));
        let was_in_item_scope = self.lookup_checks.is_in_item_scope;
        self.lookup_checks.is_in_item_scope |= has_items;
        let statements = self.in_scope(|this| {
            let last = block.stmts.len().saturating_sub(1);
            let statements = block.stmts.iter().enumerate();
            statements
                .map(|(at, stmt)| this.translate_statement(stmt, at == last))
                .collect::<Result<Vec<_>>>()
        })?;
        self.lookup_checks.is_in_item_scope = was_in_item_scope;
        Ok(quote_spanned!(hygienic_span(block.brace_token.span.join())=> { #(#statements)* }))
    }

    fn translate_statement(&mut self, statement: &Stmt, is_last: bool) -> Result<TokenStream> {
        let (value, semicolon) = match statement {
            Stmt::Item(item) => return Ok(quote!(#item)),
            // syn parses a redundant `;` as an empty expression.
            Stmt::Expr(Expr::Verbatim(tokens), _) if tokens.is_empty() => return Ok(quote!()),
            Stmt::Local(local) => return self.translate_let(local),
            Stmt::Macro(call) => (self.translate_macro_call(&call.mac)?, call.semi_token),
            Stmt::Expr(expr, semicolon) => (self.translate_expr(expr)?, *semicolon),
        };
        let span = hygienic_span(statement.span());
        Ok(match semicolon {
            None if is_last => value,
            None => quote_spanned!(span=> let (): () = #value;),
            // A method's result keeps its `must_use` lint, unless it is a `Val`.
            Some(_) if let Stmt::Expr(call @ Expr::MethodCall(_), _) = statement => {
                let discard = self.dispatch(call, "dispatch_discard", value);
                quote!(#discard #semicolon)
            }
            Some(_) => quote_spanned!(span=> let _ = #value;),
        })
    }

    fn translate_let(&mut self, local: &Local) -> Result<TokenStream> {
        local.modifiers.require_empty()?;
        let Some(init) = &local.init else {
            let message = "a variable of a kernel needs an initialiser; write `let x = if ..`, \
                          or `let mut x = 0`";
            return reject(local, message);
        };
        let (mut pattern, mut binding) = (local.pat.clone(), self.binding_of(&init.expr));
        let mut value = match local.pat {
            Pat::Type(_) => self.translate_coerced(&init.expr)?,
            _ => self.translate_expr(&init.expr)?,
        };
        if let Pat::Type(typed) = &local.pat {
            let (ty, name) = (self.types.map_type(&typed.ty)?, self.new_temporary(&init.expr));
            value = quote_spanned!(name.span()=> { let #name: #ty = #value; #name });
            (pattern, binding) = (Pat::clone(&typed.pat), LocalBinding::of_type(&typed.ty));
        }
        // A closure changes variables through their handles, so it need not be mutable itself.
        if let (Expr::Closure(_), Pat::Ident(name)) = (strip_parens(&init.expr), &mut pattern) {
            name.mutability = None;
        }
        let Some((_, otherwise)) = &init.diverge else {
            return self.bind(&pattern, &value, binding);
        };

        let (fallback, diverges) = self.translate_branch(|this| this.translate_expr(otherwise))?;
        if !diverges {
            let message = "the `else` of a `let` must `return`, `break`, `continue` or `panic!`";
            return reject(otherwise, message);
        }
        let matched = self.destructure(&pattern, &value)?;
        let (steps, is_match) = (&matched.steps, self.conjunction(&pattern, &matched.tests));
        let (fails, fallback) =
            (self.emit_call(&pattern, "not", is_match), region_closure(&quote!(), &fallback));
        let check = self.emit_call(local.let_token, "if_", quote!(#fails, #fallback));
        let names = self.declare(&matched, binding.through(&pattern));
        Ok(quote!(#steps #check; #names))
    }
}
