//! `#[script]`.

mod callers;
mod entries;
mod globals;

use proc_macro2::{Ident, Span, TokenStream};
use quote::quote;
use syn::visit_mut::VisitMut;
use syn::{Attribute, Error, Item, ItemMod, Result};

use crate::fragments::Ungroup;
use crate::options::AttributeOptions;
use crate::paths::CratePath;
use crate::roles::unraw_name;

/// The generated code, by section of the output.
struct ScriptExpansion {
    rf: CratePath,
    options: AttributeOptions,
    /// The variable that holds the `ScriptBuilder`, and later the `LoadedScript`.
    script: Ident,
    /// The items of the module.
    items: TokenStream,
    /// The fields of the struct that holds the handles of the globals.
    handles: GeneratedFields,
    /// The statements that add the entries.
    definitions: TokenStream,
    /// The fields of `Script` that hold the loaded entries.
    entries: GeneratedFields,
    /// The methods of `Script`.
    methods: TokenStream,
}

/// The fields of a generated struct, for its declaration and for its literal.
#[derive(Default)]
struct GeneratedFields {
    types: TokenStream,
    values: TokenStream,
}

impl GeneratedFields {
    fn push(&mut self, cfg: &TokenStream, name: &Ident, ty: &TokenStream, value: &TokenStream) {
        self.types.extend(quote!(#cfg #name: #ty,));
        self.values.extend(quote!(#cfg #name: #value,));
    }
}

/// The members of `attributes` whose path is `name`.
fn filter_attributes(attributes: &[Attribute], name: &str) -> TokenStream {
    let kept = attributes.iter().filter(|attribute| attribute.path().is_ident(name));
    quote!(#(#kept)*)
}

/// The user's documentation of an item, or else `default`.
fn documentation_or(attributes: &[Attribute], default: &str) -> TokenStream {
    let docs = filter_attributes(attributes, "doc");
    if docs.is_empty() { quote!(#[doc = #default]) } else { docs }
}

pub fn expand(options: TokenStream, module: ItemMod) -> Result<TokenStream> {
    let ItemMod { attrs, vis, unsafety, ident, content: Some((_, items)), .. } = module else {
        return Err(Error::new_spanned(module, "a script needs an inline module body"));
    };
    let mut expansion = ScriptExpansion {
        rf: CratePath::find(),
        options: AttributeOptions::parse(options, &["precision", "serial", "pragma"])?,
        script: Ident::new("__script", Span::mixed_site()),
        items: TokenStream::new(),
        handles: GeneratedFields::default(),
        definitions: TokenStream::new(),
        entries: GeneratedFields::default(),
        methods: TokenStream::new(),
    };
    for item in items {
        if let Err(error) = expansion.add_item(item) {
            expansion.items.extend(error.into_compile_error());
        }
    }
    let (inner, outer): (Vec<_>, Vec<_>) =
        attrs.iter().partition(|attribute| matches!(attribute.style, syn::AttrStyle::Inner(_)));
    let content = expansion.assemble(&unraw_name(&ident));
    Ok(quote!(#(#outer)* #vis #unsafety mod #ident { #(#inner)* #content }))
}

impl ScriptExpansion {
    fn add_item(&mut self, item: Item) -> Result<()> {
        match item {
            Item::Fn(function) if function.sig.constness.is_none() => self.add_function(function),
            Item::Static(global) => self.add_value_global(&global),
            // syn parses a `static` without an initialiser only as an item of an `extern` block.
            Item::Verbatim(tokens) if let Ok(mut global) = syn::parse2(tokens.clone()) => {
                Ungroup.visit_foreign_item_static_mut(&mut global);
                self.add_object_global(&global)
            }
            item => {
                self.items.extend(quote!(#item));
                Ok(())
            }
        }
    }

    fn assemble(self, name: &str) -> TokenStream {
        let Self { rf, options, script, items, definitions, methods, .. } = self;
        let GeneratedFields { types: handle_fields, values: handles } = self.handles;
        let GeneratedFields { types: entry_fields, values: entries } = self.entries;
        let precision = options.precision.iter();
        let (is_threadable, (keys, values)): (_, (Vec<_>, Vec<_>)) =
            (!options.serial, options.pragmas.into_iter().unzip());
        let doc = format!("An instance of the script `{name}`. Clones share its globals.");
        quote! {
            #items

            #[allow(unused_imports)]
            use #rf::syntax::prelude::*;

            #[allow(non_snake_case)]
            struct __Globals {
                __builder: #rf::script::ScriptBuilder,
                #handle_fields
            }

            static __GLOBALS: #rf::ir::macro_support::Lazy<__Globals> = #rf::ir::macro_support::Lazy::new(|| {
                let mut #script = #rf::script::Script::builder(#name);
                #script.set_threadable(#is_threadable);
                #(#script.set_precision(#rf::Precision::#precision);)*
                #(#script.pragma(#keys, #values);)*
                __Globals { #handles __builder: #script }
            });

            #[doc = #doc]
            #[derive(::core::clone::Clone, ::core::fmt::Debug)]
            pub struct Script {
                __instance: #rf::script::LoadedScript,
                #entry_fields
            }

            #[allow(dead_code, clippy::too_many_arguments, clippy::missing_errors_doc)]
            impl Script {
                /// Builds the script, without compiling it.
                pub fn definition() -> #rf::Result<#rf::script::Script> {
                    #[allow(unused_mut)]
                    let mut #script = ::core::clone::Clone::clone(&__GLOBALS.__builder);
                    #definitions
                    ::core::result::Result::Ok(#script.finish()?)
                }

                /// Compiles the script, and creates an instance.
                pub fn load(context: &#rf::Context) -> #rf::Result<Self> {
                    Self::__wrap(context.load_script(&Self::definition()?)?)
                }

                /// Creates another instance, which shares the code and has freshly initialised globals.
                pub fn instantiate(&self) -> #rf::Result<Self> {
                    Self::__wrap(self.__instance.instantiate()?)
                }

                fn __wrap(#script: #rf::script::LoadedScript) -> #rf::Result<Self> {
                    ::core::result::Result::Ok(Self { #entries __instance: #script })
                }

                #methods
            }

            impl ::core::ops::Deref for Script {
                type Target = #rf::script::LoadedScript;

                fn deref(&self) -> &Self::Target {
                    &self.__instance
                }
            }
        }
    }
}
