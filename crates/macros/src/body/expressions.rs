//! Value expressions.

use proc_macro2::TokenStream;
use quote::{format_ident, quote, quote_spanned};
use syn::spanned::Spanned;
use syn::{
    BinOp, Expr, ExprBinary, ExprCast, ExprPath, ExprRange, ExprStruct, Lit, Path, Result, Stmt,
    Type, UnOp,
};

use super::{LocalKind, Translator, last_name, region_closure, reject, strip_parens};
use crate::paths::hygienic_span;
use crate::types;

/// The support function and the `BinaryOp` variant of an arithmetic operator, and whether the operator
/// is a compound assignment.
pub fn classify_arithmetic(op: BinOp) -> Option<(&'static str, &'static str, bool)> {
    macro_rules! table {
        ($($plain:ident $assigning:ident $function:literal;)*) => {
            match op {
                $(
                    BinOp::$plain(_) => Some(($function, stringify!($plain), false)),
                    BinOp::$assigning(_) => Some(($function, stringify!($plain), true)),
                )*
                _ => None,
            }
        };
    }
    let (function, name, assigns) = table! {
        Add AddAssign "arithmetic";
        Sub SubAssign "arithmetic";
        Mul MulAssign "product";
        Div DivAssign "arithmetic";
        Rem RemAssign "arithmetic";
        BitAnd BitAndAssign "bitwise";
        BitOr BitOrAssign "bitwise";
        BitXor BitXorAssign "bitwise";
        Shl ShlAssign "shift";
        Shr ShrAssign "shift";
    }?;
    Some((function, name.trim_start_matches("Bit"), assigns))
}

/// Whether `expr` is a literal, possibly under `-` or `!`. Such an expression is emitted verbatim,
/// because rustc infers its type from a cast, and `-128i8` has no positive form.
pub fn is_literal(expr: &Expr) -> bool {
    match strip_parens(expr) {
        Expr::Lit(literal) => {
            matches!(literal.lit, Lit::Int(_) | Lit::Float(_) | Lit::Bool(_) | Lit::Byte(_))
        }
        Expr::Unary(unary) => !matches!(unary.op, UnOp::Deref(_)) && is_literal(&unary.expr),
        _ => false,
    }
}

/// The unsuffixed literal to which rustc propagates a cast's type from `expr`, and the dispatch method
/// for its kind. The type passes through blocks, `-` and `!`, but not through `if` or `match`.
fn find_tail_literal(expr: &Expr) -> Option<(&Expr, &'static str)> {
    fn in_block(block: &syn::Block) -> Option<(&Expr, &'static str)> {
        if let Stmt::Expr(tail, None) = block.stmts.last()? {
            find_tail_literal(tail)
        } else {
            None
        }
    }

    let expr = strip_parens(expr);
    match expr {
        Expr::Lit(literal) if literal.lit.suffix().is_empty() => match literal.lit {
            Lit::Int(_) => Some((expr, "dispatch_integer_literal")),
            Lit::Float(_) => Some((expr, "dispatch_float_literal")),
            _ => None,
        },
        Expr::Unary(unary) if !matches!(unary.op, UnOp::Deref(_)) => {
            let (inner, method) = find_tail_literal(&unary.expr)?;
            Some((if is_literal(expr) { expr } else { inner }, method))
        }
        Expr::Block(block) => in_block(&block.block),
        Expr::Const(block) => Some((expr, in_block(&block.block)?.1)),
        _ => None,
    }
}

/// Whether `expr` is cheap, has no side effect and cannot fault, so that it can be evaluated
/// unconditionally.
pub fn is_speculatable(expr: &Expr) -> bool {
    match strip_parens(expr) {
        Expr::Lit(_) | Expr::Path(_) => true,
        Expr::Unary(unary) => is_speculatable(&unary.expr),
        Expr::Cast(cast) => is_speculatable(&cast.expr),
        Expr::Field(field) => is_speculatable(&field.base),
        Expr::Binary(ExprBinary { left, op, right, .. }) => {
            !matches!(classify_arithmetic(*op), Some((_, "Div" | "Rem", _) | (_, _, true)))
                && is_speculatable(left)
                && is_speculatable(right)
        }
        _ => false,
    }
}

fn unsupported_message(expr: &Expr) -> &'static str {
    match expr {
        Expr::Lit(_) => {
            "kernels do not support this literal; for a character, write a byte: `b'a'`"
        }

        Expr::Try(_) => "kernels have no `Option` or `Result`; to fail the launch, use `assert!`",
        Expr::Unsafe(_) | Expr::RawAddr(_) => "kernels are always safe; remove this",
        Expr::Let(_) => {
            "a `let` must be an operand of `&&` in the condition of an `if`, a `while` or a guard"
        }
        _ => {
            "kernels do not support this kind of expression; compute it on the host, as a `Uniform`"
        }
    }
}

impl Translator<'_> {
    pub(super) fn translate_expr(&mut self, expr: &Expr) -> Result<TokenStream> {
        let expr = strip_parens(expr);
        Ok(match expr {
            _ if let Some(code) = self.substitutions.get(&(expr as *const _)) => code.clone(),
            _ if is_literal(expr) => self.emit_call(expr, "constant", quote!(#expr)),
            Expr::Lit(text) if matches!(text.lit, Lit::Str(_) | Lit::ByteStr(_)) => quote!(#text),
            Expr::Path(path) => match self.local_kind(expr) {
                Some(LocalKind::Variable | LocalKind::ReadOnly) => self.load(expr)?,
                Some(_) => quote!(#path),
                None => self.translate_path(path)?,
            },
            Expr::Const(block) => {
                let value = self.host_value(block);
                self.require_helper(block, "", &value)
            }
            Expr::Range(ExprRange { start, limits, end, .. }) => {
                let (start, end) = (
                    self.translate_exprs(start.as_deref())?,
                    self.translate_exprs(end.as_deref())?,
                );
                quote_spanned!(hygienic_span(expr.span())=> (#((#start))* #limits #((#end))*))
            }
            Expr::Field(_) | Expr::Index(_) => self.load(expr)?,
            Expr::Unary(unary) => match unary.op {
                UnOp::Deref(_) => self.load(expr)?,
                op => {
                    let name = if matches!(op, UnOp::Neg(_)) { "negate" } else { "not" };
                    let operand = self.translate_expr(&unary.expr)?;
                    self.emit_call(expr, name, operand)
                }
            },
            Expr::Reference(reference) => match reference.mutability {
                Some(_) => self.mutable_place(&reference.expr)?,
                None => self.translate_expr(&reference.expr)?,
            },
            Expr::Binary(binary) => self.translate_binary(binary)?,
            Expr::Assign(assignment) => self.translate_assignment(assignment)?,
            Expr::Cast(cast) => self.translate_cast(cast)?,
            Expr::Tuple(tuple) => {
                let parts = self.translate_exprs(&tuple.elems)?;
                quote_spanned!(tuple.paren_token.span=> (#(#parts,)*))
            }
            Expr::Array(array) => {
                let elements = self.translate_exprs(&array.elems)?;
                self.dispatch(
                    expr,
                    "dispatch_array",
                    quote_spanned!(expr.span()=> [#(#elements),*]),
                )
            }
            Expr::Repeat(repeat) => {
                let (element, len) = (self.translate_expr(&repeat.expr)?, &repeat.len);
                self.dispatch_with(
                    expr,
                    "dispatch_repeat",
                    element,
                    quote_spanned!(len.span()=> [(); #len]),
                )
            }
            Expr::Struct(literal) => self.translate_struct(literal)?,
            Expr::Call(call) => self.translate_call(call)?,
            Expr::MethodCall(call) => self.translate_method_call(call, false)?,
            Expr::Closure(closure) => self.translate_closure(closure)?,
            Expr::Macro(call) => self.translate_macro_call(&call.mac)?,
            Expr::Block(block) => self.translate_labelled_block(block)?,
            Expr::If(branch) => self.translate_if(branch)?,
            Expr::Match(expression) => self.translate_match(expression)?,
            Expr::Loop(repeat) => self.translate_loop(repeat)?,
            Expr::While(repeat) => self.translate_while(repeat)?,
            Expr::ForLoop(repeat) => self.translate_for(repeat)?,
            Expr::Break(_) | Expr::Continue(_) | Expr::Return(_) => self.translate_jump(expr)?,
            _ => return reject(expr, unsupported_message(expr)),
        })
    }

    pub(super) fn translate_exprs<'e>(
        &mut self,
        exprs: impl IntoIterator<Item = &'e Expr>,
    ) -> Result<Vec<TokenStream>> {
        exprs.into_iter().map(|expr| self.translate_expr(expr)).collect()
    }

    /// The value of a constant expression of the host.
    pub(super) fn host_value(&self, expr: impl quote::ToTokens) -> TokenStream {
        self.dispatch(&expr, "dispatch_name", quote_spanned!(expr.span()=> &#expr))
    }

    fn translate_binary(&mut self, expr: &ExprBinary) -> Result<TokenStream> {
        if matches!(classify_arithmetic(expr.op), Some((_, _, true))) {
            return self.translate_compound_assignment(expr);
        }
        let left = self.translate_expr(&expr.left)?;
        if let BinOp::And(_) | BinOp::Or(_) = expr.op {
            let is_and = matches!(expr.op, BinOp::And(_));
            let (right, _) = self.translate_branch(|this| this.translate_expr(&expr.right))?;
            return Ok(match is_speculatable(&expr.right) {
                true => self.emit_logic(expr, is_and, &left, &right),
                false => {
                    let right = region_closure(&quote!(), &right);
                    self.emit_call(expr, if is_and { "and" } else { "or" }, quote!(#left, #right))
                }
            });
        }
        let right = self.translate_expr(&expr.right)?;
        Ok(self.emit_operation(expr, &left, &right))
    }

    /// Emits `&&` or `||` without short-circuiting.
    pub(super) fn emit_logic(
        &self,
        source: impl quote::ToTokens,
        is_and: bool,
        left: &TokenStream,
        right: &TokenStream,
    ) -> TokenStream {
        let op =
            self.support_item(if is_and { quote!(BinaryOp::And) } else { quote!(BinaryOp::Or) });
        self.emit_call(source, "logic", quote!(#op, #left, #right))
    }

    /// Applies the operator of `expr` to `left` and `right`.
    pub(super) fn emit_operation(
        &self,
        expr: &ExprBinary,
        left: &TokenStream,
        right: &TokenStream,
    ) -> TokenStream {
        let equal = || self.emit_call(expr, "Equality::equal", quote!(#left, #right));
        match expr.op {
            op if let Some((function, name, _)) = classify_arithmetic(op) => {
                let name = format_ident!("{name}");
                let op = self.support_item(quote!(BinaryOp::#name));
                self.emit_call(expr, function, quote!(#op, #left, #right))
            }
            BinOp::Eq(_) => equal(),
            BinOp::Ne(_) => self.emit_call(expr, "not", equal()),
            BinOp::Lt(_) => self.emit_comparison(expr, "Lt", left, right),
            BinOp::Le(_) => self.emit_comparison(expr, "Le", left, right),
            BinOp::Gt(_) => self.emit_comparison(expr, "Gt", left, right),
            _ => self.emit_comparison(expr, "Ge", left, right),
        }
    }

    pub(super) fn emit_comparison(
        &self,
        source: impl quote::ToTokens,
        name: &str,
        left: &TokenStream,
        right: &TokenStream,
    ) -> TokenStream {
        let name = format_ident!("{name}");
        let op = self.support_item(quote!(CompareOp::#name));
        self.emit_call(source, "compare", quote!(#op, #left, #right))
    }

    fn translate_cast(&mut self, cast: &ExprCast) -> Result<TokenStream> {
        if is_cast_by_rustc(cast) {
            return Ok(self.emit_call(cast, "constant", quote!(#cast)));
        }
        let (value, ty) = (self.translate_cast_operand(cast)?, types::strip_parens(&cast.ty));
        Ok(self.emit_generic_call(cast, "cast", Some(quote_spanned!(ty.span()=> #ty, _)), value))
    }

    /// Translates the operand of `cast`. A literal at its tail gets the type that rustc gives it.
    pub(super) fn translate_cast_operand(&mut self, cast: &ExprCast) -> Result<TokenStream> {
        let ty = types::strip_parens(&cast.ty);
        let Some((literal, method)) =
            find_tail_literal(&cast.expr).filter(|_| !matches!(ty, Type::Infer(_)))
        else {
            return self.translate_expr(&cast.expr);
        };
        let marker = quote!(::core::marker::PhantomData::<#ty>);
        let typed = self.dispatch_with(literal, method, marker, quote!(#literal));
        self.substitutions.insert(literal, self.emit_call(literal, "constant", typed));
        let operand = self.translate_expr(&cast.expr);
        self.substitutions.remove(&(literal as *const _));
        operand
    }

    fn translate_struct(&mut self, literal: &ExprStruct) -> Result<TokenStream> {
        let mut fields = TokenStream::new();
        for field in &literal.fields {
            let (member, value) = (&field.member, self.translate_expr(&field.expr)?);
            // `name: name` would trigger a lint in the user's crate.
            let label = (quote!(#member).to_string() != value.to_string())
                .then(|| quote_spanned!(member.span()=> #member:));
            fields.extend(quote_spanned!(member.span()=> #label #value,));
        }
        if let Some(rest) = &literal.rest {
            let base = self.translate_expr(rest)?;
            let base = self.emit_call(rest, "Fields::fields", base);
            fields.extend(quote!(..#base));
        }
        Ok(self.emit_struct(literal, &literal.path, &fields))
    }

    /// Constructs the struct at `path` from `fields`, which are `member: value` pairs.
    pub(super) fn emit_struct(
        &self,
        source: impl quote::ToTokens,
        path: &Path,
        fields: &TokenStream,
    ) -> TokenStream {
        let name = self.fields_of(path);
        let fields = quote_spanned!(hygienic_span(path.span())=> #name { #fields });
        self.emit_generic_call(source, "build_struct", Some(quote!(#path)), fields)
    }

    /// The companion of the struct at `path`, which has a `Val` for each field.
    pub(super) fn fields_of(&self, path: &Path) -> TokenStream {
        let support = self.types.rf.support_path(path.span());
        quote_spanned!(path.span()=> #support::FieldsOf::<#path>)
    }
}

/// Whether the last segment starts with a capital, as the names of types and constants do.
pub fn is_capitalised(path: &Path) -> bool {
    last_name(path).starts_with(char::is_uppercase)
}

/// Whether `cast` converts a literal or a variant of an enum, as in `Mode::Fast as u32`.
pub fn is_cast_by_rustc(cast: &ExprCast) -> bool {
    match strip_parens(&cast.expr) {
        Expr::Lit(literal) if matches!(literal.lit, Lit::Char(_)) => true,
        Expr::Path(ExprPath { path, .. }) => {
            is_capitalised(path) && last_name(path).contains(char::is_lowercase)
        }
        operand => is_literal(operand),
    }
}
