//! The `params` option, which declares a struct of an entry's uniforms.

use proc_macro2::{Ident, TokenStream, TokenTree};
use quote::{ToTokens, quote};
use syn::{GenericParam, Generics, ItemFn, Result};

use crate::function::get_parameters;
use crate::paths::CratePath;
use crate::roles::{ArgumentRole, get_role, parameter_name, unraw_name};

fn mentions(tokens: TokenStream, name: &Ident) -> bool {
    tokens.into_iter().any(|token| match token {
        TokenTree::Ident(ident) => ident == *name,
        TokenTree::Group(group) => mentions(group.stream(), name),
        _ => false,
    })
}

/// `generics` without the parameters that `types` does not mention, which a struct cannot have.
fn retain_used(generics: &Generics, types: &TokenStream) -> Generics {
    let name = |parameter: &GenericParam| match parameter {
        GenericParam::Type(it) => it.ident.clone(),
        GenericParam::Const(it) => it.ident.clone(),
        GenericParam::Lifetime(it) => it.lifetime.ident.clone(),
    };
    let (used, unused): (Vec<_>, Vec<_>) =
        generics.params.iter().cloned().partition(|it| mentions(types.clone(), &name(it)));
    let mut retained = Generics { params: used.into_iter().collect(), ..generics.clone() };
    let predicates = &mut retained.make_where_clause().predicates;
    *predicates = std::mem::take(predicates)
        .into_iter()
        .filter(|predicate| {
            !unused.iter().any(|it| mentions(predicate.to_token_stream(), &name(it)))
        })
        .collect();
    retained
}

/// Declares the struct `name`, with a field for each `Uniform` parameter of `item`.
pub fn declare_struct(rf: &CratePath, name: &Ident, item: &ItemFn) -> Result<TokenStream> {
    let uniforms =
        get_parameters(item)?.into_iter().enumerate().filter_map(|(index, parameter)| {
            let (role, ty) = get_role(&parameter.ty, ArgumentRole::Source)?;
            (role == ArgumentRole::Uniform).then(|| (parameter_name(parameter, index), ty))
        });
    let (fields, types): (Vec<_>, Vec<_>) = uniforms.unzip();
    let field_names = Vec::from_iter(fields.iter().map(unraw_name));
    let field_docs = field_names.iter().map(|field| format!("The parameter `{field}`."));
    let doc =
        format!("The parameters of `{}`, for `Launch::set_params`.", unraw_name(&item.sig.ident));
    let generics = retain_used(&item.sig.generics, &quote!(#(#types)*));
    let (impl_generics, type_generics, where_clause) = generics.split_for_impl();
    let predicates = where_clause.iter().flat_map(|clause| &clause.predicates);
    let (predicates, vis, struct_name) = (quote!(#(#predicates,)*), &item.vis, unraw_name(name));
    Ok(quote! {
        #[doc = #doc]
        #[derive(::core::clone::Clone, ::core::marker::Copy)]
        #vis struct #name #generics #where_clause {
            #(#[doc = #field_docs] #vis #fields: #types,)*
        }

        // With `for<'a>`, a field that is not `Debug` disables the impl instead of failing the build.
        #[automatically_derived]
        impl #impl_generics ::core::fmt::Debug for #name #type_generics
        where
            #predicates #(for<'__a> #types: ::core::fmt::Debug,)*
        {
            fn fmt(&self, __formatter: &mut ::core::fmt::Formatter<'_>) -> ::core::fmt::Result {
                __formatter.debug_struct(#struct_name) #(.field(#field_names, &self.#fields))* .finish()
            }
        }

        #[automatically_derived]
        impl #impl_generics #rf::syntax::Params for #name #type_generics #where_clause {
            fn set_on<__Entry: #rf::Launchable>(self, __launch: &mut #rf::Launch<__Entry>) -> #rf::Result<()> {
                #(let _ = __launch.set(#field_names, self.#fields)?;)*
                ::core::result::Result::Ok(())
            }
        }
    })
}
