//! The functions through which the host, and an invokable, call an entry.

use proc_macro2::{Ident, Span};
use quote::{format_ident, quote};
use syn::{ItemFn, Type};

use super::{ScriptExpansion, documentation_or, filter_attributes};
use crate::roles::{ArgumentRole, HostArgument, unraw_name};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum EntryCategory {
    Kernel,
    Reduction,
    Invokable,
}

/// The interface of an entry.
pub struct EntrySignature<'a> {
    pub kind: EntryCategory,
    pub item: &'a ItemFn,
    pub arguments: Vec<HostArgument>,
    pub result: Option<Type>,
}

impl ScriptExpansion {
    pub(super) fn add_callers(&mut self, entry: &EntrySignature) {
        self.add_host_methods(entry);
        let has_texture =
            entry.arguments.iter().any(|argument| argument.role == ArgumentRole::Texture);
        if entry.kind != EntryCategory::Invokable && !has_texture {
            self.add_launch_functions(entry);
        }
    }

    fn add_host_methods(
        &mut self,
        EntrySignature { kind, item, arguments, result }: &EntrySignature,
    ) {
        let (rf, script, vis, name) = (&self.rf, &self.script, &item.vis, &item.sig.ident);
        let (text, cfg) = (unraw_name(name), filter_attributes(&item.attrs, "cfg"));
        let (loaded, lookup_method) = match kind {
            EntryCategory::Kernel => (quote!(#rf::LoadedKernel), quote!(kernel)),
            EntryCategory::Reduction => (quote!(#rf::LoadedReduction), quote!(reduction)),
            EntryCategory::Invokable => (quote!(#rf::script::LoadedInvokable), quote!(invokable)),
        };
        self.entries.push(&cfg, name, &loaded, &quote!(#script.#lookup_method(#text)?));

        let markers =
            Vec::from_iter((0..arguments.len()).map(|index| format_ident!("Marker{index}")));
        let memory_markers = arguments.iter().zip(&markers).filter_map(|(argument, marker)| {
            matches!(argument.role, ArgumentRole::Source | ArgumentRole::Target).then_some(marker)
        });
        let generics = quote!(<#(#memory_markers),*>);
        let inputs =
            arguments.iter().zip(&markers).map(|(HostArgument { name, role, ty }, marker)| {
                match role {
                    ArgumentRole::Uniform => quote!(#name: #ty),
                    ArgumentRole::Source => quote!(#name: impl #rf::syntax::Source<#ty, #marker>),
                    ArgumentRole::Texture => quote!(#name: &#rf::Mips<'_, #ty>),
                    ArgumentRole::Target => quote!(#name: impl #rf::syntax::Target<#ty, #marker>),
                }
            });
        let inputs = quote!(#(#inputs,)*);
        let list = |roles: &[ArgumentRole]| {
            let chosen = arguments.iter().rev().filter(|argument| roles.contains(&argument.role));
            chosen.fold(quote!(()), |rest, HostArgument { name, .. }| quote!((#name, #rest)))
        };
        let (sources, targets) =
            (list(&[ArgumentRole::Source, ArgumentRole::Texture]), list(&[ArgumentRole::Target]));
        let uniforms = arguments.iter().filter(|argument| argument.role == ArgumentRole::Uniform);
        let (labels, values): (Vec<_>, Vec<_>) =
            uniforms.map(|argument| (unraw_name(&argument.name), &argument.name)).unzip();
        let [launch, adjust] = ["launch", "adjust"].map(|it| Ident::new(it, Span::mixed_site()));
        let run = match (kind, result) {
            (EntryCategory::Reduction, _) => quote!(run(#sources)),
            (EntryCategory::Invokable, Some(_)) => quote!(evaluate(#sources, #targets)),
            _ => quote!(run(#sources, #targets)),
        };
        let result = result.as_ref().map_or(quote!(()), |ty| quote!(#ty));
        let (names, with) = (arguments.iter().map(|it| &it.name), format_ident!("{name}_with"));
        let docs = documentation_or(&item.attrs, &format!("Runs `{text}`."));
        let with_docs = format!(
            "As [`{text}`](Self::{text}), but `adjust` can give the launch a range, a size or a deadline."
        );
        self.methods.extend(quote! {
            #cfg
            #docs
            #vis fn #name #generics(&self, #inputs) -> #rf::Result<#result> {
                self.#with(#(#names,)* |#launch| #launch)
            }

            #cfg
            #[doc = #with_docs]
            #vis fn #with #generics(
                &self,
                #inputs
                #adjust: impl ::core::ops::FnOnce(&mut #rf::Launch<#loaded>) -> &mut #rf::Launch<#loaded>,
            ) -> #rf::Result<#result> {
                #adjust(&mut self.#name.launch()) #(.set(#labels, #values)?)* .#run
            }
        });
    }

    /// Adds the functions through which an invokable launches an entry. They take the same arguments as
    /// the entry's host methods.
    fn add_launch_functions(
        &mut self,
        EntrySignature { item, arguments, result, .. }: &EntrySignature,
    ) {
        let (rf, name, cfg) = (&self.rf, &item.sig.ident, filter_attributes(&item.attrs, "cfg"));
        let (inputs, steps): (Vec<_>, Vec<_>) = (arguments.iter())
            .map(|HostArgument { name, role, ty }| {
                let (text, memory) = (unraw_name(name), quote!(#rf::script::Memory<#ty>));
                let memory = quote!(#name: impl ::core::convert::Into<#memory>);
                match role {
                    ArgumentRole::Uniform => {
                        (quote!(#name: #rf::typed::Val<#ty>), quote!(set::<#ty>(#text, #name)))
                    }
                    ArgumentRole::Target => (memory, quote!(target(#name))),
                    _ => (memory, quote!(source(#name))),
                }
            })
            .unzip();
        let (result_type, run) = match result {
            Some(ty) => (quote!(#rf::typed::Val<#ty>), quote!(result())),
            None => {
                let marker = quote!(#rf::ir::macro_support::Launched);
                (marker.clone(), quote!(run(); #marker(::core::marker::PhantomPinned)))
            }
        };
        let (text, with) = (unraw_name(name), format_ident!("{name}_with"));
        let (names, call) = (arguments.iter().map(|it| &it.name), quote!(#rf::script::Call));
        let [launch, adjust] = ["launch", "adjust"].map(|it| Ident::new(it, Span::mixed_site()));
        let attributes =
            quote!(#cfg #[track_caller] #[allow(dead_code, clippy::too_many_arguments)]);
        self.items.extend(quote! {
            #attributes
            fn #name(#(#inputs),*) -> #result_type {
                #with(#(#names,)* |#launch| #launch)
            }

            #attributes
            fn #with(#(#inputs,)* #adjust: impl ::core::ops::FnOnce(#call) -> #call) -> #result_type {
                #adjust(#call::own(#text)) #(.#steps)* .#run
            }
        });
    }
}
