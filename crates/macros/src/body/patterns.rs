//! Patterns.

use proc_macro2::TokenStream;
use quote::{ToTokens, quote, quote_spanned};
use syn::spanned::Spanned;
use syn::visit_mut::{self, VisitMut};
use syn::{Expr, ExprMatch, Ident, Pat, PatIdent, RangeLimits, Result, parse_quote_spanned};

use super::{LocalBinding, LocalKind, Translator, boundary_spans, reject};
use crate::paths::hygienic_span;

/// A pattern, lowered to statements, conditions and bindings.
#[derive(Default)]
pub struct Destructured {
    /// Statements that bind each component of the value to a temporary.
    pub steps: TokenStream,
    /// The conditions under which the pattern matches.
    pub tests: Vec<TokenStream>,
    /// The user's names, each with the temporary that initialises it.
    names: Vec<(PatIdent, Ident)>,
}

/// Whether a name in a pattern refers to a constant, judging by its case. The generated code fails to
/// compile if this heuristic is wrong.
fn is_constant(name: &PatIdent) -> bool {
    name.mutability.is_none()
        && name.subpat.is_none()
        && name.ident.to_string().starts_with(char::is_uppercase)
}

/// Replaces the bindings of a pattern by wildcards.
struct BindingEraser;

impl VisitMut for BindingEraser {
    fn visit_field_pat_mut(&mut self, field: &mut syn::FieldPat) {
        field.colon_token.get_or_insert_default();
        self.visit_pat_mut(&mut field.pat);
    }

    fn visit_pat_mut(&mut self, pattern: &mut Pat) {
        visit_mut::visit_pat_mut(self, pattern);
        *pattern = match pattern {
            Pat::Ident(PatIdent { subpat: Some((_, inner)), .. }) => Pat::clone(inner),
            Pat::Ident(name) if !is_constant(name) => parse_quote_spanned!(name.span()=> _),
            Pat::Reference(reference) => Pat::clone(&reference.pat),
            _ => return,
        };
    }
}

impl Translator<'_> {
    /// Statements that bind an irrefutable pattern.
    pub(super) fn bind(
        &mut self,
        pattern: &Pat,
        value: &TokenStream,
        binding: LocalBinding,
    ) -> Result<TokenStream> {
        let matched = self.destructure(pattern, value)?;
        if !matched.tests.is_empty() {
            let message = "this pattern is refutable; use `match` or `let .. else`, or \
                          for a new variable, a name in lower case";
            return reject(pattern, message);
        }
        let (steps, names) = (&matched.steps, self.declare(&matched, binding.through(pattern)));
        Ok(quote!(#steps #names))
    }

    pub(super) fn destructure(
        &mut self,
        pattern: &Pat,
        value: &TokenStream,
    ) -> Result<Destructured> {
        let aggregate = self.new_temporary(pattern);
        let steps = quote_spanned!(aggregate.span()=> let #aggregate = #value;);
        let mut matched = Destructured { steps, ..Destructured::default() };
        self.destructure_into(pattern, &aggregate, &mut matched)?;
        Ok(matched)
    }

    /// Statements that bring a pattern's names into scope.
    pub(super) fn declare(&mut self, matched: &Destructured, binding: LocalBinding) -> TokenStream {
        let declare = |(PatIdent { ident, mutability, .. }, value): &(PatIdent, Ident)| {
            let (kind, value) = match (mutability, binding.kind) {
                (None, kind) | (_, kind @ LocalKind::Tally) => (kind, quote!(#value)),
                _ => (
                    LocalKind::Variable,
                    self.emit_call(ident, "IntoVariable::variable", quote!(#value)),
                ),
            };
            self.locals.push((ident.clone(), LocalBinding { kind, ..binding }));
            quote_spanned!(hygienic_span(ident.span())=> let #ident = #value;)
        };
        matched.names.iter().map(declare).collect()
    }

    pub(super) fn conjunction(&self, source: &Pat, tests: &[TokenStream]) -> TokenStream {
        let all =
            tests.iter().cloned().reduce(|all, test| self.emit_logic(source, true, &all, &test));
        all.unwrap_or_else(|| self.emit_call(source, "constant", quote!(true)))
    }

    /// Emits the `match` on the Rust type, with empty arms. It never runs, but rustc checks its
    /// patterns' types and exhaustiveness.
    pub(super) fn emit_exhaustiveness_check(
        &self,
        expression: &ExprMatch,
        scrutinee: &TokenStream,
    ) -> TokenStream {
        let span = hygienic_span(expression.match_token.span);
        let arms = expression.arms.iter().map(|arm| {
            let (pattern, guard) = split_guard(&arm.pat);
            let mut pattern = pattern.clone();
            BindingEraser.visit_pat_mut(&mut pattern);
            let guard = guard.map(|_| quote_spanned!(span=> if false));
            let (arrow, comma) = (arm.fat_arrow_token, arm.comma);
            quote_spanned!(boundary_spans(&arm.body).1=> #pattern #guard #arrow {} #comma)
        });
        let value = Ident::new("__subject", expression.expr.span());
        let patterns = quote_spanned!(span=> |#value| {
        #[allow(clippy::unneeded_wildcard_pattern)]
        match #value { #(#arms)* }
        });
        self.emit_call(&expression.expr, "check_exhaustive", quote!(&#scrutinee, #patterns))
    }

    fn destructure_into(
        &mut self,
        pattern: &Pat,
        value: &Ident,
        matched: &mut Destructured,
    ) -> Result<()> {
        let equals = |this: &Self, constant: TokenStream| {
            this.emit_call(pattern, "Equality::equal", quote!(#value, #constant))
        };
        match pattern {
            Pat::Wild(_) | Pat::Rest(_) => {}
            Pat::Paren(inner) => self.destructure_into(&inner.pat, value, matched)?,
            Pat::Reference(inner) if inner.mutability.is_none() => {
                self.destructure_into(&inner.pat, value, matched)?;
            }
            Pat::Ident(name) if is_constant(name) => {
                // The `const` block rejects a variable or a global of that name.
                let constant = self.host_value(quote_spanned!(name.span()=> const { #name }));
                matched.tests.push(equals(self, constant));
            }
            Pat::Ident(name) if name.by_ref.is_none() => {
                matched.names.push((name.clone(), value.clone()));
                if let Some((_, inner)) = &name.subpat {
                    self.destructure_into(inner, value, matched)?;
                }
            }
            Pat::Lit(literal) => {
                let constant = self.translate_expr(&Expr::Lit(literal.clone()))?;
                matched.tests.push(equals(self, constant));
            }
            Pat::Path(path) => matched.tests.push(equals(self, self.host_value(path))),
            Pat::Range(range) => {
                let below =
                    if matches!(range.limits, RangeLimits::Closed(_)) { "Le" } else { "Lt" };
                for (bound, order) in [(&range.start, "Ge"), (&range.end, below)] {
                    let Some(bound) = bound else { continue };
                    let bound = self.translate_expr(bound)?;
                    matched.tests.push(self.emit_comparison(range, order, &quote!(#value), &bound));
                }
            }
            Pat::Or(alternatives) => {
                let mut any = Vec::new();
                for case in &alternatives.cases {
                    let Destructured { steps, tests, names } =
                        self.destructure(case, &quote!(#value))?;
                    if let Some((name, _)) = names.first() {
                        return reject(
                            name,
                            "alternatives cannot bind names; write an arm for each",
                        );
                    }
                    matched.steps.extend(steps);
                    any.push(self.conjunction(case, &tests));
                }
                let either = |left, right| self.emit_logic(pattern, false, &left, &right);
                matched.tests.extend(any.into_iter().reduce(either));
            }
            Pat::Tuple(_) | Pat::Slice(_) | Pat::Struct(_) | Pat::TupleStruct(_) => {
                self.destructure_aggregate(pattern, value, matched)?;
            }
            _ => {
                let message =
                    "kernels cannot match this pattern; bind the value, or `&mut` a place";
                return reject(pattern, message);
            }
        }
        Ok(())
    }

    /// Destructures a tuple, an array or a struct.
    fn destructure_aggregate(
        &mut self,
        pattern: &Pat,
        value: &Ident,
        matched: &mut Destructured,
    ) -> Result<()> {
        let parts: Vec<&Pat> = match pattern {
            Pat::Tuple(tuple) => tuple.elems.iter().collect(),
            Pat::Slice(array) => array.elems.iter().collect(),
            Pat::TupleStruct(fields) => fields.elems.iter().collect(),
            Pat::Struct(fields) => fields.fields.iter().map(|field| &*field.pat).collect(),
            _ => Vec::new(),
        };
        let names: Vec<Ident> = parts.iter().map(|part| self.new_temporary(part)).collect();
        let (span, mut rest) = (hygienic_span(pattern.span()), None);
        let slots = parts.iter().zip(&names).map(|(part, name)| match part {
            Pat::Rest(dots) => dots.to_token_stream(),
            Pat::Ident(PatIdent { subpat: Some((_, inner)), .. })
                if matches!(**inner, Pat::Rest(_)) =>
            {
                let array = self.dispatch(part, "dispatch_array", quote!(#name));
                rest = Some(quote_spanned!(span=> let #name = #array;));
                quote!(#name @ ..)
            }
            _ => quote!(#name),
        });
        let slots: Vec<TokenStream> = slots.collect();
        let fields = self.emit_call(pattern, "Fields::fields", quote!(#value));
        let (shape, aggregate) = match pattern {
            Pat::Struct(it) => {
                let (name, rest) = (self.fields_of(&it.path), &it.rest);
                let members = it.fields.iter().map(|field| &field.member);
                (quote_spanned!(span=> #name { #(#members: #slots,)* #rest }), fields)
            }
            Pat::TupleStruct(it) => {
                let dots = parts.iter().position(|part| matches!(part, Pat::Rest(_)));
                if let Some(dots) = dots.filter(|dots| dots + 1 < parts.len()) {
                    return reject(parts[dots], "write `_` for each field that `..` skips");
                }
                let (name, path_value) =
                    (self.fields_of(&it.path), &slots[..dots.unwrap_or(parts.len())]);
                let (members, rest) =
                    ((0..path_value.len()).map(syn::Index::from), &slots[path_value.len()..]);
                (quote_spanned!(span=> #name { #(#members: #path_value,)* #(#rest)* }), fields)
            }
            Pat::Slice(_) => {
                let elements = self.emit_call(pattern, "Elements::elements", quote!(#value));
                (quote_spanned!(span=> [#(#slots),*]), elements)
            }
            _ => (quote_spanned!(span=> (#(#slots,)*)), quote!(#value)),
        };
        matched.steps.extend(quote_spanned!(span=> let #shape = #aggregate; #rest));
        parts
            .iter()
            .zip(&names)
            .try_for_each(|(part, name)| self.destructure_into(part, name, matched))
    }
}

/// Separates the pattern of a match arm from its guard, which syn parses as part of the pattern.
pub(super) fn split_guard(pattern: &Pat) -> (&Pat, Option<&syn::Expr>) {
    match pattern {
        Pat::Guard(guarded) => (&guarded.pat, Some(&guarded.guard)),
        pattern => (pattern, None),
    }
}
