//! `match`, guards and let chains.

use std::collections::HashSet;

use proc_macro2::{Ident, TokenStream};
use quote::{ToTokens, quote, quote_spanned};
use syn::visit::{self, Visit};
use syn::visit_mut::{self, VisitMut};
use syn::{Arm, BinOp, Block, Expr, ExprBinary, ExprLit, ExprMatch, Lit, Pat, Result};

use super::expressions::classify_arithmetic;
use super::locals::LocalBinding;
use super::patterns::split_guard;
use super::{Translator, boundary_spans, region_closure, reject};
use crate::paths::hygienic_span;

/// The limit on the combinations of alternatives that each get a copy of an arm.
const MAX_ALTERNATIVES: usize = 64;

/// Translates the statements that run where a chain of conditions holds.
type Continuation<'c, 't> = &'c mut dyn FnMut(&mut Translator<'t>) -> Result<TokenStream>;

/// The operands of `a && b && ..`.
fn conjuncts(condition: &Expr) -> Vec<&Expr> {
    match condition {
        Expr::Binary(ExprBinary { left, op: BinOp::And(_), right, .. }) => {
            [conjuncts(left), vec![&**right]].concat()
        }
        _ => vec![condition],
    }
}

/// Whether `condition` is a `let`, or a chain that contains one.
pub fn has_let(condition: &Expr) -> bool {
    conjuncts(condition).iter().any(|conjunct| matches!(conjunct, Expr::Let(_)))
}

/// Whether `expr` contains an assignment or any call.
fn may_have_effects(expr: &Expr) -> bool {
    struct EffectFinder(bool);

    impl Visit<'_> for EffectFinder {
        fn visit_expr(&mut self, expr: &Expr) {
            self.0 |= match expr {
                Expr::Binary(binary) => {
                    matches!(classify_arithmetic(binary.op), Some((_, _, true)))
                }
                _ => matches!(expr, Expr::Assign(_) | Expr::Call(_) | Expr::MethodCall(_)),
            };
            visit::visit_expr(self, expr);
        }

        fn visit_macro(&mut self, _: &syn::Macro) {
            self.0 = true;
        }
    }

    let mut finder = EffectFinder(false);
    finder.visit_expr(expr);
    finder.0
}

/// Replaces the first or-pattern whose cases may overlap by its case at `index`.
struct CaseSelector {
    index: usize,
    case_count: Option<usize>,
}

impl VisitMut for CaseSelector {
    fn visit_pat_mut(&mut self, pattern: &mut Pat) {
        let mut seen = HashSet::new();
        let is_new_integer = |case: &Pat| match case {
            Pat::Lit(ExprLit { lit: Lit::Int(number), .. }) => {
                number.base10_parse::<i128>().is_ok_and(|number| seen.insert(number))
            }
            _ => false,
        };
        match pattern {
            _ if self.case_count.is_some() => {}
            Pat::Or(or) if !or.cases.iter().all(is_new_integer) => {
                self.case_count = Some(or.cases.len());
                *pattern = or.cases[self.index].clone();
            }
            _ => visit_mut::visit_pat_mut(self, pattern),
        }
    }
}

/// Appends the patterns for which rustc evaluates the guard of `pattern`, in its order.
fn expand_alternatives(pattern: &Pat, expanded: &mut Vec<Pat>) {
    for index in 0.. {
        let (mut selector, mut case) = (CaseSelector { index, case_count: None }, pattern.clone());
        selector.visit_pat_mut(&mut case);
        let Some(case_count) = selector.case_count else { return expanded.push(case) };
        expand_alternatives(&case, expanded);
        if index + 1 == case_count || expanded.len() > MAX_ALTERNATIVES {
            return;
        }
    }
}

/// The patterns to try for `arm`. A guard with effects runs again for each alternative that matches.
fn arm_alternatives(arm: &Arm) -> Result<Vec<Pat>> {
    let (pattern, guard) = split_guard(&arm.pat);
    if !guard.is_some_and(may_have_effects) {
        return Ok(vec![pattern.clone()]);
    }
    let mut expanded = Vec::new();
    expand_alternatives(pattern, &mut expanded);
    if expanded.len() > MAX_ALTERNATIVES {
        let message = format!(
            "this guard may run for more than {MAX_ALTERNATIVES} alternatives; compute it before the `match`"
        );
        return reject(pattern, message);
    }
    Ok(expanded)
}

impl<'t> Translator<'t> {
    pub(super) fn translate_match(&mut self, expression: &ExprMatch) -> Result<TokenStream> {
        let ExprMatch { match_token, expr, arms, .. } = expression;
        let guards = || arms.iter().filter_map(|arm| split_guard(&arm.pat).1);
        let (scrutinee, span) = (self.new_temporary(expr), hygienic_span(match_token.span));
        // A guard may assign to a part of the place that no pattern tests, and later arms bind that.
        let (source, read) = match self.is_stored(expr) && guards().any(may_have_effects) {
            true => (
                self.translate_place(expr)?,
                self.emit_call(expr, "Load::load", quote!(#scrutinee)),
            ),
            false => (self.translate_expr(expr)?, quote!(#scrutinee)),
        };
        let (coverage, binding) =
            (self.emit_exhaustiveness_check(expression, &read), self.binding_of(expr));
        let alternatives = arms.iter().map(arm_alternatives).collect::<Result<Vec<_>>>()?;
        let (arms, diverges) = match guards().any(has_let)
            || alternatives.iter().any(|it| it.len() > 1)
        {
            true => self.translate_sequential_arms(expression, &alternatives, &read, binding)?,
            false => self.translate_nested_arms(expression, &read, binding)?,
        };
        let code = quote_spanned!(span=> { let #scrutinee = #source; #coverage; #arms });
        Ok(self.diverge_if(match_token, code, diverges))
    }

    /// Puts each arm in the `else` of the previous one. Also returns whether all arms diverge.
    fn translate_nested_arms(
        &mut self,
        ExprMatch { match_token, arms, .. }: &ExprMatch,
        scrutinee: &TokenStream,
        binding: LocalBinding,
    ) -> Result<(TokenStream, bool)> {
        let (chain, span) = (self.new_temporary(match_token), hygienic_span(match_token.span));
        let begin = self.emit_call(match_token, "MatchArms::begin", quote!());
        let (mut code, mut all_diverge) = (quote_spanned!(span=> let #chain = #begin;), true);
        for (index, Arm { pat, body, .. }) in arms.iter().enumerate() {
            let (pat, guard) = split_guard(pat);
            let (arm, diverges) = self.translate_branch(|this| {
                let matched = this.destructure(pat, scrutinee)?;
                let (steps, names) = (&matched.steps, this.declare(&matched, binding.through(pat)));
                let mut is_match = this.conjunction(pat, &matched.tests);
                if let Some(guard) = guard {
                    let guarded = region_closure(
                        &quote!(),
                        &this.translate_branch(|this| this.translate_expr(guard))?.0,
                    );
                    is_match = this.emit_call(guard, "and", quote!(#is_match, #guarded));
                }
                let body = region_closure(&quote!(), &this.translate_expr(body)?);
                // The patterns are exhaustive, so the last arm needs no test.
                Ok(match index + 1 == arms.len() {
                    true => quote_spanned!(span=> { #steps #names #chain.last(#body) }),
                    false => quote_spanned! {span=>
                        let #chain = { #steps #names #chain.arm(#is_match, #body) };
                    },
                })
            })?;
            code.extend(arm);
            all_diverge &= diverges;
        }
        Ok((code, all_diverge))
    }

    /// Tries each of the arms' `alternatives` in a block, which the first match breaks out of. Also
    /// returns whether all arms diverge.
    fn translate_sequential_arms(
        &mut self,
        ExprMatch { match_token, arms, .. }: &ExprMatch,
        alternatives: &[Vec<Pat>],
        scrutinee: &TokenStream,
        binding: LocalBinding,
    ) -> Result<(TokenStream, bool)> {
        let (label, mut code, mut all_diverge) = (self.new_temporary(match_token), quote!(), true);
        for (arm, patterns) in arms.iter().zip(alternatives) {
            let conditions = split_guard(&arm.pat).1.map(conjuncts).unwrap_or_default();
            for pattern in patterns {
                let attempt = self.if_matches(pattern, scrutinee, binding, &mut |this| {
                    this.if_all_hold(&conditions, &mut |this| {
                        let (body, diverges) =
                            this.translate_branch(|this| this.translate_expr(&arm.body))?;
                        all_diverge &= diverges;
                        Ok(this.break_after(&arm.body, &label, &body))
                    })
                })?;
                code.extend(quote!(#attempt;));
            }
        }
        let unreached = self.emit_call(match_token, "unreachable_value", quote!());
        let body = quote_spanned!(hygienic_span(match_token.span)=> { #code #unreached });
        Ok((
            self.emit_call(match_token, "build_block", region_closure(&quote!(#label), &body)),
            all_diverge,
        ))
    }

    /// `if condition { then } else { otherwise }`, where `condition` is a let chain.
    pub(super) fn translate_let_chain(
        &mut self,
        condition: &Expr,
        then: &Block,
        otherwise: Option<&Expr>,
    ) -> Result<TokenStream> {
        let conditions = conjuncts(condition);
        let Some(otherwise) = otherwise else {
            return self.if_all_hold(&conditions, &mut |this| this.translate_block(then));
        };
        let (label, mut then_diverges) = (self.new_temporary(condition), false);
        let attempt = self.if_all_hold(&conditions, &mut |this| {
            let body;
            (body, then_diverges) = this.translate_branch(|this| this.translate_block(then))?;
            Ok(this.break_after(then, &label, &body))
        })?;
        let (otherwise, else_diverges) =
            self.translate_branch(|this| this.translate_expr(otherwise))?;
        let body = quote_spanned!(label.span()=> { #attempt; #otherwise });
        let code = self.emit_call(condition, "build_block", region_closure(&quote!(#label), &body));
        Ok(self.diverge_if(condition, code, then_diverges && else_diverges))
    }

    fn break_after(&self, source: impl ToTokens, label: &Ident, body: &TokenStream) -> TokenStream {
        let body = region_closure(&quote!(), body);
        self.emit_call(source, "JumpLabel::break_after", quote!(&#label, #body))
    }

    /// Nests one branch for each of `conditions`, with `body` in the innermost.
    fn if_all_hold(
        &mut self,
        conditions: &[&Expr],
        body: Continuation<'_, 't>,
    ) -> Result<TokenStream> {
        let [first, rest @ ..] = conditions else { return body(self) };
        if let Expr::Let(test) = first {
            let (value, binding) = (self.translate_expr(&test.expr)?, self.binding_of(&test.expr));
            return self
                .if_matches(&test.pat, &value, binding, &mut |this| this.if_all_hold(rest, body));
        }
        let condition = self.translate_condition(first)?;
        let then = region_closure(
            &quote!(),
            &self.translate_branch(|this| this.if_all_hold(rest, body))?.0,
        );
        Ok(self.emit_call(first, "if_", quote!(#condition, #then)))
    }

    /// A branch that runs `body`, with the names of `pattern` bound, where `value` matches.
    fn if_matches(
        &mut self,
        pattern: &Pat,
        value: &TokenStream,
        binding: LocalBinding,
        body: Continuation<'_, 't>,
    ) -> Result<TokenStream> {
        let (matched, span) =
            (self.destructure(pattern, value)?, hygienic_span(boundary_spans(pattern).0));
        let (then, _) = self.translate_branch(|this| {
            let (names, body) = (this.declare(&matched, binding.through(pattern)), body(this)?);
            Ok(quote_spanned!(span=> { #names #body }))
        })?;
        let (is_match, then) =
            (self.conjunction(pattern, &matched.tests), region_closure(&quote!(), &then));
        let (steps, branch) =
            (&matched.steps, self.emit_call(pattern, "if_", quote!(#is_match, #then)));
        Ok(quote_spanned!(span=> { #steps #branch }))
    }
}
