//! The `static`s of a script.

use proc_macro2::{Ident, TokenStream};
use quote::{format_ident, quote, quote_spanned};
use syn::spanned::Spanned;
use syn::{
    Attribute, Error, ForeignItemStatic, ItemStatic, PathArguments, Result, Safety,
    StaticMutability, Visibility,
};

use super::{ScriptExpansion, documentation_or, filter_attributes};
use crate::paths::hygienic_span;
use crate::roles::{first_type_argument, unraw_name};
use crate::types::last_segment;

struct GlobalDeclaration<'a> {
    attrs: &'a [Attribute],
    vis: &'a Visibility,
    mutability: &'a StaticMutability,
    name: &'a Ident,
    /// The type of the builder's handle.
    handle: TokenStream,
    /// The type that the user declared.
    usage: TokenStream,
    /// The `ScriptBuilder` call that declares the global.
    declaration: TokenStream,
}

/// The name of a global's getter or setter.
fn accessor_name(prefix: &str, global: &Ident) -> Ident {
    let name = format!("{prefix}{}", unraw_name(global).to_lowercase());
    match syn::parse_str::<Ident>(&name) {
        Ok(_) => Ident::new(&name, global.span()),
        Err(_) => format_ident!("{name}_", span = global.span()),
    }
}

impl ScriptExpansion {
    pub(super) fn add_value_global(&mut self, item: &ItemStatic) -> Result<()> {
        let ItemStatic { attrs, vis, mutability, ident: name, ty, expr, .. } = item;
        let (rf, text) = (&self.rf, unraw_name(name));
        let (getter, setter) = (accessor_name("", name), accessor_name("set_", name));
        let methods = [
            (
                "Gets",
                quote! {
                    fn #getter(&self) -> #rf::Result<#ty> {
                        self.__instance.get(&*#name)
                    }
                },
            ),
            (
                "Sets",
                quote! {
                    fn #setter(&self, value: #ty) -> #rf::Result<()> {
                        self.__instance.set(&*#name, value)
                    }
                },
            ),
        ];
        let handle = quote!(#rf::script::Global<#ty>);
        // Without parentheses, `{ 3 } - 1` would parse as two statements.
        let initial = quote_spanned!(hygienic_span(expr.span())=> (#expr));
        let declaration = quote_spanned!(ty.span()=> global::<#ty>(#text, const { #initial }));
        let usage = quote!(#ty);
        self.declare_global(
            &GlobalDeclaration { attrs, vis, mutability, name, handle, usage, declaration },
            &methods,
        )
    }

    /// Adds a global without an initialiser, which refers to an allocation or a script.
    pub(super) fn add_object_global(&mut self, item: &ForeignItemStatic) -> Result<()> {
        let ForeignItemStatic { attrs, vis, safety, mutability, ident: name, ty, .. } = item;
        if !matches!(safety, Safety::Default) {
            return Err(Error::new_spanned(safety, "a global of a script has no safety qualifier"));
        }
        let (rf, text) = (&self.rf, unraw_name(name));
        let (getter, setter) = (accessor_name("", name), accessor_name("set_", name));
        let kind = last_segment(ty).map(|last| (last.ident.to_string(), &last.arguments));
        let (handle, declaration, object, [bind, bound]) = match (&kind, first_type_argument(ty)) {
            (Some((kind, PathArguments::AngleBracketed(list))), Some(cell))
                if ["Gather", "Scatter", "Texture"].contains(&kind.as_str()) =>
            {
                (
                    quote!(#rf::script::AllocationGlobal #list),
                    quote_spanned!(ty.span()=> allocation::#list(#text)),
                    quote!(#rf::script::Shared<#cell>),
                    [quote!(bind), quote!(allocation)],
                )
            }
            (Some((kind, _)), _) if kind == "ScriptGlobal" => (
                quote!(#ty),
                quote_spanned!(ty.span()=> script(#text)),
                quote!(#rf::script::LoadedScript),
                [quote!(bind_script), quote!(bound_script)],
            ),
            _ => {
                let message = "give this global an initialiser; only a `Gather`, `Scatter`, `Texture` or \
                              `ScriptGlobal` has none";
                return Err(Error::new_spanned(ty, message));
            }
        };
        let methods = [
            (
                "Gets what is bound to",
                quote! {
                    fn #getter(&self) -> #rf::Result<::core::option::Option<#object>> {
                        self.__instance.#bound(&*#name)
                    }
                },
            ),
            (
                "Binds",
                quote! {
                    fn #setter(&self, object: &#object) -> #rf::Result<()> {
                        self.__instance.#bind(&*#name, object)
                    }
                },
            ),
        ];
        let usage = quote!(#ty);
        self.declare_global(
            &GlobalDeclaration { attrs, vis, mutability, name, handle, usage, declaration },
            &methods,
        )
    }

    fn declare_global(
        &mut self,
        global: &GlobalDeclaration,
        methods: &[(&str, TokenStream)],
    ) -> Result<()> {
        let GlobalDeclaration { attrs, vis, mutability, name, handle, usage, declaration } = global;
        let (rf, script, cfg) = (&self.rf, &self.script, filter_attributes(attrs, "cfg"));
        self.items.extend(quote! {
            #(#attrs)*
            #vis static #name: #rf::syntax::Static<#handle, #usage> =
                #rf::syntax::Static::new(|| &__GLOBALS.#name);
        });
        if let Visibility::Inherited = vis {
            let value = quote!(#script.privately(|#script| #script.#declaration));
            self.handles.push(&cfg, name, handle, &value);
        } else {
            self.handles.push(&cfg, name, handle, &quote!(#script.#declaration));
            let docs = filter_attributes(attrs, "doc");
            for (verb, method) in methods {
                let summary = documentation_or(&[], &format!("{verb} `{}`.", unraw_name(name)));
                self.methods.extend(quote!(#cfg #summary #[doc = ""] #docs #vis #method));
            }
        }
        match mutability {
            StaticMutability::Mut(token) => {
                Err(Error::new(token.span, "every global of a script is mutable; remove `mut`"))
            }
            _ => Ok(()),
        }
    }
}
