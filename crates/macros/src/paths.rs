//! Paths and spans of generated code.

use proc_macro_crate::{FoundCrate, crate_name};
use proc_macro2::{Ident, Span, TokenStream};
use quote::{ToTokens, quote, quote_spanned};

/// The `rowforge` crate, under the name that the user's manifest gives it.
#[derive(Clone)]
pub struct CratePath(String);

impl CratePath {
    pub fn find() -> Self {
        match crate_name("rowforge") {
            Ok(FoundCrate::Name(name)) => Self(name),
            _ => Self("rowforge".to_owned()),
        }
    }

    /// The path of `macro_support`. `span` determines the location of compile errors and the line of a
    /// fault.
    pub fn support_path(&self, span: Span) -> TokenStream {
        let name = Ident::new(&self.0, span);
        quote_spanned!(span=> ::#name::ir::macro_support)
    }
}

impl ToTokens for CratePath {
    fn to_tokens(&self, tokens: &mut TokenStream) {
        let name = Ident::new(&self.0, Span::call_site());
        tokens.extend(quote!(::#name));
    }
}

/// A span at the location of `span`, with the macro's hygiene: the user's code cannot name such tokens,
/// and lints skip them.
pub fn hygienic_span(span: Span) -> Span {
    Span::mixed_site().located_at(span)
}
