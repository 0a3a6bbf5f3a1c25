//! Place expressions and assignments.

use proc_macro2::TokenStream;
use quote::{quote, quote_spanned};
use syn::spanned::Spanned;
use syn::{BinOp, Expr, ExprAssign, ExprBinary, Result, UnOp};

use super::expressions::{is_capitalised, is_cast_by_rustc, is_speculatable};
use super::{LocalKind, Translator, boundary_spans, reject, strip_parens};
use crate::paths::hygienic_span;
use crate::types::last_segment;

/// The base of `place`, without fields, indices and dereferences.
pub fn place_root(place: &Expr) -> &Expr {
    match strip_parens(place) {
        Expr::Field(field) => place_root(&field.base),
        Expr::Index(index) => place_root(&index.expr),
        Expr::Unary(unary) if matches!(unary.op, UnOp::Deref(_)) => place_root(&unary.expr),
        root => root,
    }
}

/// Whether `expr` is the `..` of a pattern.
fn is_rest(expr: &Expr) -> bool {
    matches!(expr, Expr::Range(range) if range.start.is_none() && range.end.is_none())
}

impl Translator<'_> {
    /// Translates `expr` as a place if it is one, so that only the named component is loaded.
    pub(super) fn translate_place(&mut self, expr: &Expr) -> Result<TokenStream> {
        let expr = strip_parens(expr);
        Ok(match expr {
            Expr::Path(path) if self.local_kind(expr).is_some() => quote!(#path),
            Expr::Path(path) => {
                self.emit_call(path, "NamedItem::place", quote_spanned!(path.span()=> &#path))
            }
            Expr::Unary(unary) if matches!(unary.op, UnOp::Deref(_)) => {
                self.translate_place(&unary.expr)?
            }
            Expr::Field(field) => {
                let (base, member) = (self.translate_place(&field.base)?, &field.member);
                let fields = self.emit_call(&field.base, "Fields::fields", base);
                quote_spanned!(member.span()=> #fields.#member)
            }
            // `&array[..]` coerces to a slice just as `&array` does.
            Expr::Index(index) if is_rest(&index.index) => self.translate_place(&index.expr)?,
            Expr::Index(index) => {
                let array = self.translate_place(&index.expr)?;
                let at = self.translate_index(&index.index)?;
                self.emit_call(expr, "index", quote!(#array, #at))
            }
            _ => self.translate_expr(expr)?,
        })
    }

    pub(super) fn load(&mut self, expr: &Expr) -> Result<TokenStream> {
        let place = self.translate_place(expr)?;
        Ok(self.emit_call(expr, "Load::load", place))
    }

    pub(super) fn translate_index(&mut self, index: &Expr) -> Result<TokenStream> {
        if let Expr::Tuple(tuple) = strip_parens(index) {
            let parts = tuple.elems.iter().map(|part| self.translate_coordinate(part));
            let parts = parts.collect::<Result<Vec<_>>>()?;
            return Ok(quote_spanned!(tuple.paren_token.span=> (#(#parts,)*)));
        }
        let coordinate = self.translate_coordinate(index)?;
        Ok(self.dispatch(index, "dispatch_index", coordinate))
    }

    fn translate_coordinate(&mut self, index: &Expr) -> Result<TokenStream> {
        let is_usize = |ty| last_segment(ty).is_some_and(|last| last.ident == "usize");
        match strip_parens(index) {
            Expr::Cast(cast) if is_usize(&cast.ty) && !is_cast_by_rustc(cast) => {
                let number = self.translate_cast_operand(cast)?;
                Ok(self.emit_call(cast, "narrow_index", number))
            }
            _ => self.translate_expr(index),
        }
    }

    /// Translates a place that is borrowed mutably or assigned.
    pub(super) fn mutable_place(&mut self, expr: &Expr) -> Result<TokenStream> {
        let name = place_root(expr);
        match (self.local_kind(name), self.local_kind(expr)) {
            (Some(LocalKind::ReadOnly), _) => reject(name, "this accumulator can only be read"),
            (_, Some(LocalKind::Value)) => {
                let name = quote!(#name);
                reject(expr, format!("`{name}` is not mutable; declare it as `mut {name}`"))
            }
            _ => self.translate_place(expr),
        }
    }

    fn assigned_place(&mut self, expr: &Expr) -> Result<TokenStream> {
        if self.local_kind(expr) == Some(LocalKind::Reference) {
            let name = quote!(#expr);
            return reject(expr, format!("`{name}` is a reference; assign to `*{name}`"));
        }
        if self.local_kind(place_root(expr)) == Some(LocalKind::Tally) {
            return reject(expr, "a tally can only count, as in `bins[i] += 1`");
        }
        self.mutable_place(expr)
    }

    pub(super) fn translate_assignment(&mut self, assignment: &ExprAssign) -> Result<TokenStream> {
        let value = self.translate_expr(&assignment.right)?;
        // Rust evaluates the right operand first. If the order is unobservable, evaluating the place
        // first lets rustc infer a literal's type from it.
        if is_speculatable(&assignment.left) {
            return self.store(&assignment.left, &value);
        }
        let name = self.new_temporary(&assignment.right);
        let store = self.store(&assignment.left, &quote!(#name))?;
        Ok(quote_spanned!(hygienic_span(assignment.span())=> { let #name = #value; #store }))
    }

    /// Assigns `value` to `target`, which is a place or a destructuring assignment's pattern.
    fn store(&mut self, target: &Expr, value: &TokenStream) -> Result<TokenStream> {
        let (target, mut stores) = (strip_parens(target), Vec::new());
        let mut part = |this: &mut Self, part: &Expr| {
            if is_rest(part) {
                return Ok(quote!(..));
            }
            let name = this.new_temporary(part);
            stores.push(this.store(part, &quote!(#name))?);
            Ok(quote!(#name))
        };
        let mut parts = |this: &mut Self, parts: Vec<&Expr>| {
            parts.into_iter().map(|each| part(this, each)).collect::<Result<Vec<_>>>()
        };
        let span = hygienic_span(boundary_spans(target).0);
        let (pattern, aggregate) = match target {
            Expr::Infer(_) => (quote!(_), value.clone()),
            Expr::Tuple(tuple) => {
                let parts = parts(self, tuple.elems.iter().collect())?;
                (quote_spanned!(span=> (#(#parts,)*)), value.clone())
            }
            Expr::Array(array) => {
                let parts = parts(self, array.elems.iter().collect())?;
                let elements = self.emit_call(target, "Elements::elements", value.clone());
                (quote_spanned!(span=> [#(#parts),*]), elements)
            }
            Expr::Struct(literal) => {
                let parts = parts(self, literal.fields.iter().map(|field| &field.expr).collect())?;
                let members = literal.fields.iter().map(|field| &field.member);
                let (name, rest) = (self.fields_of(&literal.path), literal.dot2_token);
                let fields = self.emit_call(target, "Fields::fields", value.clone());
                (quote_spanned!(span=> #name { #(#members: #parts,)* #rest }), fields)
            }
            Expr::Call(call) if matches!(&*call.func, Expr::Path(it) if is_capitalised(&it.path)) =>
            {
                return reject(call, "destructure the struct with `let`, and assign its fields");
            }
            _ => {
                let place = self.assigned_place(target)?;
                return Ok(self.emit_call(target, "Assign::assign", quote!(#place, #value)));
            }
        };
        Ok(quote_spanned!(span=> { let #pattern = #aggregate; #(#stores;)* }))
    }

    pub(super) fn translate_compound_assignment(
        &mut self,
        expr: &ExprBinary,
    ) -> Result<TokenStream> {
        let value = self.translate_expr(&expr.right)?;
        if let (Expr::Index(counter), BinOp::AddAssign(_)) = (strip_parens(&expr.left), expr.op)
            && self.local_kind(&counter.expr) == Some(LocalKind::Tally)
        {
            let (tally, at) = (&counter.expr, self.translate_index(&counter.index)?);
            return Ok(self.emit_call(expr, "add_to_tally", quote!(#value, #tally, #at)));
        }
        let place = self.assigned_place(&expr.left)?;
        let (left, right) = (self.new_temporary(&expr.left), self.new_temporary(&expr.right));
        let old = self.emit_call(&expr.left, "Load::load", quote!(#left));
        let new = self.emit_operation(expr, &old, &quote!(#right));
        let store = self.emit_call(expr, "Assign::assign", quote!(#left, #new));
        Ok(
            quote_spanned!(hygienic_span(expr.span())=> { let #right = #value; let #left = #place; #store }),
        )
    }
}
