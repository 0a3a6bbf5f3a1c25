//! The arguments of the attributes.

use proc_macro2::TokenStream;
use quote::quote;
use syn::parse::Parser;
use syn::visit_mut::VisitMut;
use syn::{Error, Expr, Ident, LitStr, Result};

use crate::fragments::Ungroup;
use crate::paths::CratePath;
use crate::roles::unraw_name;

#[derive(Default)]
pub struct AttributeOptions {
    /// A variant of `Precision`.
    pub precision: Option<Ident>,
    pub serial: bool,
    /// The name of the struct of parameters to declare.
    pub params: Option<Ident>,
    pub pragmas: Vec<(String, LitStr)>,
    pub identity: Option<Expr>,
    pub initialise: Option<Expr>,
    pub combine: Option<Expr>,
    pub finish: Option<Expr>,
}

impl AttributeOptions {
    /// Parses a list of options, each of which must be among `allowed`.
    pub fn parse(tokens: TokenStream, allowed: &[&str]) -> Result<Self> {
        let (mut options, mut seen) = (Self::default(), Vec::new());
        let parser = syn::meta::parser(|meta| {
            let Some(&name) = allowed.iter().find(|name| meta.path.is_ident(name)) else {
                let known: Vec<_> = allowed.iter().map(|name| option_usage(name)).collect();
                return Err(
                    meta.error(format!("unknown option; expected one of {}", known.join(", ")))
                );
            };
            if seen.contains(&name) {
                return Err(meta.error(format!("`{name}` is given twice")));
            }
            seen.push(name);
            match name {
                "precision" => options.precision = Some(parse_precision(meta.value()?.parse()?)?),
                "serial" => options.serial = true,
                "params" => options.params = Some(meta.value()?.parse()?),
                "pragma" => meta.parse_nested_meta(|pragma| {
                    let key = unraw_name(pragma.path.require_ident()?);
                    options.pragmas.push((key, pragma.value()?.parse()?));
                    Ok(())
                })?,
                "identity" => options.identity = Some(meta.value()?.parse()?),
                "initialise" => options.initialise = Some(meta.value()?.parse()?),
                "combine" => options.combine = Some(meta.value()?.parse()?),
                _ => options.finish = Some(meta.value()?.parse()?),
            }
            Ok(())
        });
        parser.parse2(tokens)?;
        let Self { identity, initialise, combine, finish, .. } = &mut options;
        for expr in [identity, initialise, combine, finish].into_iter().flatten() {
            Ungroup.visit_expr_mut(expr);
        }
        Ok(options)
    }

    /// An expression of type `Option<Precision>`.
    pub fn precision(&self, rf: &CratePath) -> TokenStream {
        match &self.precision {
            Some(variant) => quote!(::core::option::Option::Some(#rf::Precision::#variant)),
            None => quote!(::core::option::Option::None),
        }
    }
}

fn option_usage(name: &str) -> String {
    match name {
        "precision" => "`precision = relaxed`".to_owned(),
        "serial" => "`serial`".to_owned(),
        "params" => "`params = Name`".to_owned(),
        "pragma" => "`pragma(key = \"value\")`".to_owned(),
        _ => format!("`{name} = ..`"),
    }
}

fn parse_precision(mut value: Expr) -> Result<Ident> {
    Ungroup.visit_expr_mut(&mut value);
    let variant = match &value {
        Expr::Path(name) if name.path.is_ident("full") => "Full",
        Expr::Path(name) if name.path.is_ident("relaxed") => "Relaxed",
        _ => return Err(Error::new_spanned(value, "the precision is `full` or `relaxed`")),
    };
    Ok(Ident::new(variant, proc_macro2::Span::call_site()))
}
