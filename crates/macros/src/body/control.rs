//! Branches, loops and jumps.

use proc_macro2::{Span, TokenStream};
use quote::{ToTokens, quote, quote_spanned};
use syn::spanned::Spanned;
use syn::{
    Expr, ExprBlock, ExprForLoop, ExprIf, ExprLet, ExprLoop, ExprMatch, ExprMethodCall, ExprRange,
    ExprWhile, Ident, Label, Lifetime, RangeLimits, Result, parse_quote_spanned,
};

use super::locals::{IsReference, LocalBinding, resolve};
use super::matches::has_let;
use super::{LocalKind, Translator, region_closure, reject, strip_parens};
use crate::paths::hygienic_span;

#[derive(Clone, Copy, PartialEq, Eq)]
enum JumpTargetKind {
    Function,
    Block,
    Loop,
    /// A `for` or `while` loop, which has no value.
    BoundedLoop,
}

/// A function, block or loop that `return`, `break` or `continue` can target.
pub struct JumpTarget {
    kind: JumpTargetKind,
    label: Option<Lifetime>,
    /// The variable that holds the target's `JumpLabel`.
    exit: Ident,
    has_break: bool,
    has_continue: bool,
}

/// Desugars `if let` into a `match`.
fn as_match(test: &ExprLet, then: impl ToTokens, otherwise: impl ToTokens) -> ExprMatch {
    let ExprLet { pat, expr, let_token, .. } = test;
    let (pat, rest) = (quote!(#pat), quote_spanned!(hygienic_span(let_token.span)=> _));
    parse_quote_spanned!(let_token.span=> match (#expr) { #pat => #then, #rest => #otherwise })
}

impl Translator<'_> {
    /// Translates the body of a jump target. Returns the code, the target, and whether the body
    /// diverges.
    fn in_jump_target(
        &mut self,
        (kind, label): (JumpTargetKind, Option<&Label>),
        translate: impl FnOnce(&mut Self) -> Result<TokenStream>,
    ) -> Result<(TokenStream, JumpTarget, bool)> {
        let (label, exit) = (label.map(|label| label.name.clone()), self.new_temporary(quote!()));
        self.targets.push(JumpTarget { kind, label, exit, has_break: false, has_continue: false });
        let (body, diverges) = self.translate_branch(translate)?;
        Ok((body, self.targets.pop().expect("it was pushed above"), diverges))
    }

    /// Translates the body of a function or closure whose return type is `result`.
    pub(super) fn translate_body(
        &mut self,
        result: &TokenStream,
        translate: impl FnOnce(&mut Self) -> Result<TokenStream>,
    ) -> Result<TokenStream> {
        let (body, JumpTarget { exit, has_break, .. }, _) =
            self.in_jump_target((JumpTargetKind::Function, None), translate)?;
        if !has_break {
            return Ok(body);
        }
        Ok(self.emit_generic_call(
            quote!(),
            "build_block",
            Some(result.clone()),
            region_closure(&quote!(#exit), &body),
        ))
    }

    /// Returns `code`, marked as diverging if `diverges`.
    pub(super) fn diverge_if(
        &mut self,
        source: impl ToTokens,
        code: TokenStream,
        diverges: bool,
    ) -> TokenStream {
        if diverges { self.diverge(source, &code) } else { code }
    }

    pub(super) fn translate_labelled_block(&mut self, block: &ExprBlock) -> Result<TokenStream> {
        let Some(label) = &block.label else { return self.translate_block(&block.block) };
        let (body, JumpTarget { exit, has_break, .. }, diverges) = self
            .in_jump_target((JumpTargetKind::Block, Some(label)), |this| {
                this.translate_block(&block.block)
            })?;
        let code = self.emit_call(label, "build_block", region_closure(&quote!(#exit), &body));
        Ok(self.diverge_if(label, code, diverges && !has_break))
    }

    pub(super) fn translate_condition(&mut self, test: &Expr) -> Result<TokenStream> {
        let condition = self.translate_expr(test)?;
        Ok(self.emit_call(test, "condition", condition))
    }

    pub(super) fn translate_if(&mut self, branch: &ExprIf) -> Result<TokenStream> {
        let ExprIf { if_token, cond, then_branch, else_branch, .. } = branch;
        if let Expr::Let(test) = strip_parens(cond) {
            let otherwise = else_branch.as_ref().map_or(quote!({}), |(_, expr)| quote!(#expr));
            return self.translate_match(&as_match(test, then_branch, otherwise));
        }
        if has_let(cond) {
            return self.translate_let_chain(
                cond,
                then_branch,
                else_branch.as_ref().map(|(_, expr)| &**expr),
            );
        }
        let condition = self.translate_condition(cond)?;
        let (then, then_diverges) =
            self.translate_branch(|this| this.translate_block(then_branch))?;
        let then = region_closure(&quote!(), &then);
        let Some((_, otherwise)) = else_branch else {
            return Ok(self.emit_call(if_token, "if_", quote!(#condition, #then)));
        };
        let (otherwise, else_diverges) =
            self.translate_branch(|this| this.translate_expr(otherwise))?;
        let otherwise = region_closure(&quote!(), &otherwise);
        let code = self.emit_call(if_token, "if_else", quote!(#condition, #then, #otherwise));
        Ok(self.diverge_if(if_token, code, then_diverges && else_diverges))
    }

    pub(super) fn translate_loop(&mut self, repeat: &ExprLoop) -> Result<TokenStream> {
        let (body, JumpTarget { exit, has_break, .. }, _) = self
            .in_jump_target((JumpTargetKind::Loop, repeat.label.as_ref()), |this| {
                this.translate_block(&repeat.body)
            })?;
        let code =
            self.emit_call(repeat.loop_token, "build_loop", region_closure(&quote!(#exit), &body));
        Ok(self.diverge_if(repeat.loop_token, code, !has_break))
    }

    pub(super) fn translate_while(&mut self, repeat: &ExprWhile) -> Result<TokenStream> {
        let ExprWhile { label, while_token, cond, body, .. } = repeat;
        let (body, JumpTarget { exit, .. }, _) =
            self.in_jump_target((JumpTargetKind::BoundedLoop, label.as_ref()), |this| {
                if let Expr::Let(test) = strip_parens(cond) {
                    return this.translate_match(&as_match(test, body, quote!(break)));
                }
                if has_let(cond) {
 return this.translate_let_chain(cond, body, Some(&parse_quote_spanned!(while_token.span=> break)));
 }
 let exit = this.targets.last().map(|target| target.exit.clone());
                let (condition, body) = (this.translate_expr(cond)?, this.translate_block(body)?);
                Ok(quote_spanned!(hygienic_span(cond.span())=> { #exit.break_unless(#condition); #body }))
            })?;
        Ok(self.emit_generic_call(
            while_token,
            "build_loop",
            Some(quote!(())),
            region_closure(&quote!(#exit), &body),
        ))
    }

    pub(super) fn translate_for(&mut self, repeat: &ExprForLoop) -> Result<TokenStream> {
        let ExprForLoop { label, for_token, pat, expr, body, .. } = repeat;
        let mut binding = LocalBinding::default();
        let (items, item) = (self.translate_sequence(expr, &mut binding)?, self.new_temporary(pat));
        let (body, JumpTarget { exit, has_break, has_continue, .. }, _) =
            self.in_jump_target((JumpTargetKind::BoundedLoop, label.as_ref()), |this| {
                let (names, body) =
                    (this.bind(pat, &quote!(#item), binding)?, this.translate_block(body)?);
                Ok(quote_spanned!(Span::mixed_site()=> { #names #body }))
            })?;
        let jumps =
            self.support_item(quote!(LoopJumps { breaks: #has_break, continues: #has_continue }));
        let body = region_closure(&quote!(#item, #exit), &body);
        Ok(self.emit_call(for_token, "Sequence::for_each", quote!(#items, #jumps, #body)))
    }

    /// Translates the iterator of a `for` loop, and records in `binding` whether its items are
    /// references.
    fn translate_sequence(
        &mut self,
        expr: &Expr,
        binding: &mut LocalBinding,
    ) -> Result<TokenStream> {
        let expr = strip_parens(expr);
        let mut method_call = None;
        let (array, is_mutable) = match expr {
            Expr::Range(ExprRange { start: Some(start), end: Some(end), limits, .. }) => {
                let (start, end) = (self.translate_expr(start)?, self.translate_expr(end)?);
                let inclusive = matches!(limits, RangeLimits::Closed(_));
                return Ok(self.emit_call(expr, "range", quote!(#start, #end, #inclusive)));
            }
            Expr::Range(_) => return reject(expr, "give this range both ends, or write a `loop`"),
            Expr::MethodCall(call) => {
                let name = call.method.to_string();
                match (name.as_str(), &Vec::from_iter(&call.args)[..]) {
                    ("iter" | "iter_mut", []) => {
                        method_call = Some(call);
                        (&*call.receiver, name == "iter_mut")
                    }
                    ("into_iter", []) => return self.translate_sequence(&call.receiver, binding),
                    ("rev" | "enumerate" | "copied" | "cloned", []) | ("step_by" | "zip", [_]) => {
                        // Rust's arrays and slices have none of these methods, so a user's trait could.
                        let inner = match is_iterator(&call.receiver)
                            || matches!(*call.receiver, Expr::MethodCall(_))
                        {
                            true => self.translate_sequence(&call.receiver, binding)?,
                            false => self.checked_items(call, binding)?,
                        };
                        if matches!(name.as_str(), "copied" | "cloned") {
                            binding.is_reference = IsReference::No;
                        }
                        let argument = call.args.first().map(|argument| match name == "zip" {
                            true => self.translate_sequence(argument, binding),
                            false => self.translate_expr(argument),
                        });
                        let argument = argument.transpose()?;
                        let name = format!("Sequence::{}", name.replace("cloned", "copied"));
                        return Ok(self.emit_call(expr, &name, quote!(#inner, #argument)));
                    }
                    _ if is_iterator(&call.receiver) => {
                        let message = "a kernel's `for` has only `rev`, `step_by`, `enumerate`, `zip` \
                                      and `copied`; do the rest inside the loop";
                        return reject(&call.method, message);
                    }
                    _ => (expr, false),
                }
            }
            Expr::Reference(reference) => (&*reference.expr, reference.mutability.is_some()),
            _ if self.local_kind(expr) == Some(LocalKind::Reference) => (expr, true),
            // The loop iterates over a copy, which its body cannot change.
            _ => {
                binding.is_reference = binding.is_reference.max(self.is_reference(expr));
                let array = self.translate_expr(expr)?;
                return Ok(self.emit_call(expr, "IntoSequence::items", array));
            }
        };
        let array =
            if is_mutable { self.mutable_place(array)? } else { self.translate_place(array)? };
        let get_items =
            |this: &mut Self, array| Ok(this.emit_call(expr, "IntoSequence::items", array));
        let items = match method_call {
            Some(call) => self.with_receiver(call, &array, get_items)?,
            None => get_items(self, array)?,
        };
        if method_call.is_some() || !matches!(expr, Expr::MethodCall(_)) {
            binding.is_reference = IsReference::Yes;
        }
        if is_mutable {
            binding.kind = LocalKind::Reference;
            return Ok(items);
        }
        Ok(self.emit_call(expr, "Sequence::copied", items))
    }

    /// The items of the receiver of `call`, which is an iterator's method on an array or a slice.
    fn checked_items(
        &mut self,
        call: &ExprMethodCall,
        binding: &mut LocalBinding,
    ) -> Result<TokenStream> {
        let is_mutable = self.binding_of(&call.receiver).kind == LocalKind::Reference;
        if is_mutable {
            *binding = LocalBinding::MUTABLE;
        }
        let array = self.translate_expr(&call.receiver)?;
        self.with_receiver(call, &array, |this, array| {
            Ok(this.emit_call(&call.receiver, "IntoSequence::items", array))
        })
    }

    pub(super) fn translate_jump(&mut self, jump: &Expr) -> Result<TokenStream> {
        let (label, operand) = match jump {
            Expr::Break(jump) => (jump.label.as_ref(), jump.expr.as_ref()),
            Expr::Continue(jump) => (jump.label.as_ref(), None),
            Expr::Return(jump) => (None, jump.expr.as_ref()),
            _ => (None, None),
        };
        let value = match operand {
            Some(operand) => self.translate_expr(operand)?,
            None => quote_spanned!(jump.span()=> ()),
        };
        let is_return = matches!(jump, Expr::Return(_));
        let function = self.targets.iter().rposition(|it| it.kind == JumpTargetKind::Function);
        let enclosing = function.map_or(0, |index| index + 1)..self.targets.len();
        let index = match label {
            _ if is_return => function,
            Some(label) => {
                let labels =
                    enclosing.filter_map(|i| Some((&self.targets[i].label.as_ref()?.ident, i)));
                resolve(labels, &label.ident)
            }
            None => enclosing.last(),
        };
        let Some(target) = index.map(|index| &mut self.targets[index]) else {
            return reject(
                jump,
                "no enclosing loop or block is the target of this jump; to finish this cell, write `return`",
            );
        };
        let exit = target.exit.clone();
        let code = match (jump, target.kind) {
            (Expr::Continue(_), JumpTargetKind::Block) => {
                return reject(jump, "`continue` needs a loop; inside a labelled block, name it");
            }
            (Expr::Continue(_), _) => {
                target.has_continue = true;
                self.emit_call(jump, "JumpLabel::continue_loop", quote!(&#exit))
            }
            (_, JumpTargetKind::Block) if label.is_none() => {
                return reject(jump, "inside a labelled block, `break` needs a label");
            }
            (_, JumpTargetKind::BoundedLoop) if operand.is_some() => {
                return reject(jump, "only `loop` can break with a value; assign it to a variable");
            }
            _ => {
                target.has_break = true;
                self.emit_call(jump, "JumpLabel::break_with", quote!(&#exit, #value))
            }
        };
        Ok(self.diverge(jump, &code))
    }
}

/// Whether `expr` is a range or an iterator over a collection.
fn is_iterator(expr: &Expr) -> bool {
    match strip_parens(expr) {
        Expr::Range(_) => true,
        Expr::MethodCall(call) => {
            ["iter", "iter_mut", "into_iter"].iter().any(|name| call.method == name)
                || is_iterator(&call.receiver)
        }
        _ => false,
    }
}
