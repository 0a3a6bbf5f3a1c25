//! Removes the invisible groups that `macro_rules!` puts around `$x:expr` and `$t:ty`.
//!
//! rustc ignores such a group in the output of a procedural macro, so `2 * $x` would lose its
//! precedence. Without the groups, syn prints parentheses wherever the syntax tree needs them.

use syn::visit_mut::{self, VisitMut};
use syn::{Expr, ExprParen, Type, TypeParen};

/// The visitor, which every syntax tree that is parsed from the user's tokens must pass through.
pub struct Ungroup;

impl VisitMut for Ungroup {
    fn visit_expr_mut(&mut self, expr: &mut Expr) {
        visit_mut::visit_expr_mut(self, expr);
        let Expr::Group(group) = expr else { return };
        let (attrs, inner) = (group.attrs.clone(), group.expr.clone());
        *expr = match attrs.is_empty() {
            true => *inner,
            false => Expr::Paren(ExprParen { attrs, paren_token: Default::default(), expr: inner }),
        };
    }

    fn visit_type_mut(&mut self, ty: &mut Type) {
        visit_mut::visit_type_mut(self, ty);
        let Type::Group(group) = ty else { return };
        let (attrs, elem) = (group.attrs.clone(), group.elem.clone());
        // Only a list of bounds, as in `&$t` with `dyn A + B`, can lose its precedence.
        *ty = match *elem {
            Type::TraitObject(_) | Type::ImplTrait(_) => {
                Type::Paren(TypeParen { attrs, paren_token: Default::default(), elem })
            }
            _ => *elem,
        };
    }
}
