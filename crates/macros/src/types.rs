//! Maps the user's types to the handle types of translated code.

use proc_macro2::TokenStream;
use quote::{quote, quote_spanned};
use syn::spanned::Spanned;
use syn::{Error, Generics, Ident, PathArguments, Result, ReturnType, Type, TypeParamBound};

use crate::paths::CratePath;

pub const SCALARS: [&str; 13] =
    ["bool", "i8", "i16", "i32", "i64", "isize", "u8", "u16", "u32", "u64", "usize", "f32", "f64"];

pub struct TypeMapper {
    pub rf: CratePath,
    /// The function's type parameters, which are assumed to be elements.
    parameters: Vec<Ident>,
}

/// `ty` without enclosing parentheses.
pub fn strip_parens(ty: &Type) -> &Type {
    match ty {
        Type::Paren(inner) => strip_parens(&inner.elem),

        _ => ty,
    }
}

/// The last segment of a type that is a path.
pub fn last_segment(ty: &Type) -> Option<&syn::PathSegment> {
    if let Type::Path(path) = strip_parens(ty) { path.path.segments.last() } else { None }
}

/// The `T` of `&mut T`.
pub fn mutable_referent(ty: &Type) -> Option<&Type> {
    match strip_parens(ty) {
        Type::Reference(reference) if reference.mutability.is_some() => Some(&reference.elem),
        _ => None,
    }
}

/// The `T` of `&[T]` or `&mut [T]`.
pub fn slice_element(ty: &Type) -> Option<&Type> {
    let Type::Reference(reference) = strip_parens(ty) else { return None };
    if let Type::Slice(slice) = strip_parens(&reference.elem) { Some(&slice.elem) } else { None }
}

impl TypeMapper {
    pub fn new(rf: &CratePath, generics: &Generics) -> Self {
        let parameters = generics.type_params().map(|parameter| parameter.ident.clone()).collect();
        Self { rf: rf.clone(), parameters }
    }

    pub fn map_type(&self, ty: &Type) -> Result<TokenStream> {
        let span = ty.span();
        let support = self.rf.support_path(span);
        Ok(match strip_parens(ty) {
            _ if let Some(element) = slice_element(ty) => match mutable_referent(ty) {
                Some(_) => quote_spanned!(span=> #support::Scatter<#element, 1>),
                None => quote_spanned!(span=> #support::Gather<#element, 1>),
            },
            _ if let Some(target) = mutable_referent(ty) => match self.is_element(target) {
                true => quote_spanned!(span=> #support::Var<#target>),
                false => {
                    let target = self.map_type(target)?;
                    quote_spanned!(span=> #support::Mutable<#target>)
                }
            },
            ty if self.is_element(ty) => quote_spanned!(span=> #support::Val<#ty>),
            Type::Reference(reference) => self.map_type(&reference.elem)?,
            Type::Infer(_) => quote!(#ty),
            Type::Tuple(tuple) => {
                let parts = self.map_types(&tuple.elems)?;
                quote_spanned!(span=> (#(#parts,)*))
            }
            ty @ (Type::Path(_) | Type::Macro(_) | Type::Array(_)) => {
                quote_spanned!(span=> #support::Staged<#ty>)
            }
            Type::ImplTrait(bounds)
                if let Some(closure) = self.map_closure_bound(bounds.bounds.first())? =>
            {
                closure
            }
            _ => {
                let message = "kernels cannot work on this type; use a number, `bool`, an array, a \
                              tuple, or a struct that derives `Element`";
                return Err(Error::new_spanned(ty, message));
            }
        })
    }

    pub fn map_result(&self, result: &ReturnType) -> Result<TokenStream> {
        match result {
            ReturnType::Default => Ok(quote!(())),
            ReturnType::Type(_, ty) => self.map_type(ty),
        }
    }

    fn map_types<'a>(&self, types: impl IntoIterator<Item = &'a Type>) -> Result<Vec<TokenStream>> {
        types.into_iter().map(|ty| self.map_type(ty)).collect()
    }

    /// Whether `ty` is syntactically an element. Naming its `Val` directly lets rustc infer type
    /// parameters from it.
    fn is_element(&self, ty: &Type) -> bool {
        match strip_parens(ty) {
            Type::Array(array) => match strip_parens(&array.elem) {
                Type::Tuple(_) => false,
                // The name may be an alias of a tuple.
                Type::Path(path) if path.path.get_ident().is_some() => self.is_element(&array.elem),
                _ => true,
            },
            Type::Path(path) => path.path.get_ident().is_some_and(|name| {
                self.parameters.contains(name) || SCALARS.iter().any(|scalar| name == scalar)
            }),
            _ => false,
        }
    }

    /// Maps the parameter and result types of `impl Fn(..) -> ..`.
    fn map_closure_bound(&self, bound: Option<&TypeParamBound>) -> Result<Option<TokenStream>> {
        let Some(TypeParamBound::Trait(bound)) = bound else { return Ok(None) };
        let Some(kind) = bound.path.segments.last() else { return Ok(None) };
        let PathArguments::Parenthesized(signature) = &kind.arguments else { return Ok(None) };
        let inputs = self.map_types(signature.inputs.iter().map(|input| &input.ty))?;
        let result = self.map_result(&signature.output)?;
        Ok(Some(quote!(impl ::core::ops::Fn(#(#inputs),*) -> #result)))
    }
}
