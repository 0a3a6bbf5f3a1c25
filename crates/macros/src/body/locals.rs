//! The local names in scope, and their representations.

use proc_macro2::Span;
use syn::visit::{self, Visit};
use syn::{Expr, Ident, Member, Pat, Type};

use super::{Translator, strip_parens};
use crate::types::{self, last_segment, mutable_referent};

/// The representation of a local name in the generated code.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum LocalKind {
    /// An SSA value, or a handle such as a buffer.
    #[default]
    Value,
    /// The place of a `let mut`, which is read wherever it is named.
    Variable,
    /// The place behind a `&mut`.
    Reference,
    /// A place that is only read, so that a large accumulator is not copied.
    ReadOnly,
    Tally,
}

/// Whether an expression is a reference in Rust. The translation erases `&`, which affects method
/// lookup and coercions.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum IsReference {
    #[default]
    No,
    Maybe,
    Yes,
}

#[derive(Clone, Copy, Default)]
pub struct LocalBinding {
    pub kind: LocalKind,
    pub is_reference: IsReference,
}

impl LocalBinding {
    pub const MUTABLE: Self = Self { kind: LocalKind::Reference, is_reference: IsReference::Yes };
    pub const UNTYPED: Self = Self { kind: LocalKind::Value, is_reference: IsReference::Maybe };

    /// The binding of a name that is declared with the type `ty`.
    pub fn of_type(ty: &Type) -> Self {
        let is_reference = match types::strip_parens(ty) {
            _ if mutable_referent(ty).is_some() => return Self::MUTABLE,
            Type::Reference(_) => IsReference::Yes,
            Type::Infer(_) => IsReference::Maybe,
            Type::Tuple(tuple) => {
                let components = tuple.elems.iter().map(|ty| Self::of_type(ty).is_reference);
                components.max().unwrap_or_default().min(IsReference::Maybe)
            }
            _ => IsReference::No,
        };
        let is_tally = last_segment(ty).is_some_and(|last| last.ident == "Tally");
        Self { kind: if is_tally { LocalKind::Tally } else { LocalKind::Value }, is_reference }
    }

    /// The binding of the names inside `pattern`, where `self` describes the matched value.
    pub fn through(self, pattern: &Pat) -> Self {
        let is_reference = match pattern {
            Pat::Ident(name) if name.subpat.is_none() => self.is_reference,
            Pat::Reference(_) => IsReference::No,
            _ => self.is_reference.min(IsReference::Maybe),
        };
        Self { is_reference, ..self }
    }
}

/// The last of `declarations` that `name` refers to, under the hygiene of `macro_rules!`.
pub fn resolve<'a, T>(
    declarations: impl DoubleEndedIterator<Item = (&'a Ident, T)>,
    name: &Ident,
) -> Option<T> {
    // Spans have no stable equality, so the `Debug` text serves as an opaque key of their hygiene.
    let hygiene = |name: &Ident| format!("{:?}", Span::call_site().resolved_at(name.span()));
    let mut homonyms = Vec::from_iter(declarations.filter(|(declared, _)| *declared == name));
    let innermost = homonyms.len().checked_sub(1)?;
    let index = homonyms.iter().rposition(|(declared, _)| hygiene(declared) == hygiene(name));
    Some(homonyms.swap_remove(index.unwrap_or(innermost)).1)
}

/// Finds a `&`, or the name of a reference, anywhere in an expression.
struct ReferenceFinder<'a, 't>(&'a Translator<'t>, bool);

impl Visit<'_> for ReferenceFinder<'_, '_> {
    fn visit_expr(&mut self, expr: &Expr) {
        self.1 |= matches!(expr, Expr::Reference(_))
            || self.0.local_binding(expr).is_some_and(|it| it.is_reference != IsReference::No);
        visit::visit_expr(self, expr);
    }
}

impl Translator<'_> {
    fn local_binding(&self, expr: &Expr) -> Option<LocalBinding> {
        let Expr::Path(path) = strip_parens(expr) else { return None };
        let name = path.path.get_ident().filter(|_| path.qself.is_none())?;
        resolve(self.locals.iter().map(|(name, binding)| (name, *binding)), name)
    }

    /// The kind of `expr`, if it is a local name.
    pub(super) fn local_kind(&self, expr: &Expr) -> Option<LocalKind> {
        self.local_binding(expr).map(|binding| binding.kind)
    }

    pub(super) fn is_reference(&self, expr: &Expr) -> IsReference {
        match strip_parens(expr) {
            Expr::Reference(_) => IsReference::Yes,
            Expr::Path(_) => self.local_binding(expr).unwrap_or_default().is_reference,
            Expr::Field(field) if matches!(field.member, Member::Named(_)) => IsReference::No,
            Expr::Binary(_) | Expr::Cast(_) | Expr::Closure(_) | Expr::Index(_) => IsReference::No,
            Expr::MethodCall(_) | Expr::Range(_) | Expr::Struct(_) | Expr::Unary(_) => {
                IsReference::No
            }
            expr => {
                let mut finder = ReferenceFinder(self, false);
                finder.visit_expr(expr);
                if finder.1 { IsReference::Maybe } else { IsReference::No }
            }
        }
    }

    /// The binding of a name that is initialised by `expr`.
    pub(super) fn binding_of(&self, expr: &Expr) -> LocalBinding {
        let kind = match (strip_parens(expr), self.local_kind(expr)) {
            (Expr::Reference(reference), _) if reference.mutability.is_some() => {
                LocalKind::Reference
            }
            (_, Some(kind @ (LocalKind::Reference | LocalKind::Tally))) => kind,
            _ => LocalKind::Value,
        };
        LocalBinding { kind, is_reference: self.is_reference(expr) }
    }
}
