//! `#[derive(Element)]`.

use proc_macro2::TokenStream;
use quote::{format_ident, quote, quote_spanned};
use syn::ext::IdentExt;
use syn::punctuated::Punctuated;
use syn::spanned::Spanned;
use syn::{Data, DeriveInput, Error, Fields, Member, Meta, Result, Token};

use crate::paths::CratePath;

pub fn derive(item: DeriveInput) -> Result<TokenStream> {
    let fields = checked_fields(&item)?;
    let (rf, name, vis) = (CratePath::find(), &item.ident, &item.vis);
    let label = name.unraw().to_string();
    let members: Vec<Member> = fields.members().collect();
    let labels: Vec<String> = members.iter().map(member_label).collect();
    let types: Vec<_> = fields.iter().map(|field| &field.ty).collect();
    // The paths have the span of the field's type, so that rustc reports an unsupported type there.
    let elements: Vec<_> =
        types.iter().map(|ty| quote_spanned!(ty.span()=> <#ty as #rf::Element>)).collect();

    let (vals, vars) = (format_ident!("{name}Val"), format_ident!("{name}Var"));
    let handles = [(&vals, "Val"), (&vars, "Var")].map(|(handles, kind)| {
        let doc = format!("The fields of a `{kind}<{label}>`.");
        let kind = format_ident!("{kind}");
        let declared = fields.iter().map(|field| {
            let (vis, name, colon, ty) = (&field.vis, &field.ident, field.colon_token, &field.ty);
            let docs = field.attrs.iter().filter(|attribute| attribute.path().is_ident("doc"));
            quote!(#(#docs)* #vis #name #colon #rf::typed::#kind<#ty>)
        });
        let body = match fields {
            Fields::Named(_) => quote!({ #(#declared),* }),
            _ => quote!((#(#declared),*);),
        };
        quote! {
            #[doc = #doc]
            #[derive(::core::clone::Clone, ::core::marker::Copy, ::core::fmt::Debug)]
            #[allow(dead_code, missing_docs)]
            #vis struct #handles #body
        }
    });

    Ok(quote! {
        #(#handles)*

        #[automatically_derived]
        impl #rf::Element for #name {
            fn ty() -> #rf::Type {
                static __TYPE: #rf::ir::macro_support::Lazy<#rf::Type> = #rf::ir::macro_support::Lazy::new(|| {
                    #rf::Type::Struct(::std::sync::Arc::new(#rf::ir::macro_support::StructType {
                        name: ::core::convert::From::from(#label),
                        size: ::core::mem::size_of::<#name>(),
                        fields: ::std::vec![#(#rf::ir::macro_support::Field {
                            name: ::core::convert::From::from(#labels),
                            offset: ::core::mem::offset_of!(#name, #members),
                            ty: #elements::ty(),
                        }),*],
                    }))
                });
                ::core::clone::Clone::clone(&*__TYPE)
            }

            fn write(&self, __bytes: &mut [::core::primitive::u8]) {
                #(#elements::write(
                    &self.#members,
                    &mut __bytes[::core::mem::offset_of!(Self, #members)..],
                );)*
            }

            fn read(__bytes: &[::core::primitive::u8]) -> Self {
                Self { #(
                    #members: #elements::read(&__bytes[::core::mem::offset_of!(Self, #members)..])
                ),* }
            }
        }

        // SAFETY: `ty` has rustc's size and offsets, and a struct is valid whenever its fields are.
        // With `for<'a>`, an unsatisfied bound disables the impl instead of failing the build.
        #[automatically_derived]
        unsafe impl #rf::Plain for #name where #(for<'a> #types: #rf::Plain),* {}

        #[automatically_derived]
        impl #rf::typed::Struct for #name {
            type Vals = #vals;
            type Vars = #vars;

            fn vals(__whole: #rf::typed::Val<Self>) -> #vals {
                #vals { #(#members: __whole.field(#labels)),* }
            }

            fn vars(__whole: #rf::typed::Var<Self>) -> #vars {
                #vars { #(#members: __whole.field(#labels)),* }
            }
        }

        #[automatically_derived]
        impl #rf::typed::IntoVal<#name> for #vals {
            fn into_val(self) -> #rf::typed::Val<#name> {
                #rf::typed::Val::from_fields(&[#(self.#members.value()),*])
            }
        }
    })
}

/// The name of a field in the kernel's type.
pub fn member_label(member: &Member) -> String {
    match member {
        Member::Named(name) => name.unraw().to_string(),
        Member::Unnamed(index) => index.index.to_string(),
    }
}

/// The fields of `item`, if it is a struct whose layout kernels can share.
fn checked_fields(item: &DeriveInput) -> Result<&Fields> {
    let fields = match &item.data {
        Data::Struct(data) => &data.fields,
        Data::Enum(data) => {
            let message = "kernels cannot work on enums; use an integer and name its values with \
                          constants";
            return Err(Error::new(data.enum_token.span, message));
        }
        Data::Union(data) => {
            let message = "kernels cannot work on unions; use a struct, and `to_bits` or \
                          `from_bits` to reinterpret a number";
            return Err(Error::new(data.union_token.span, message));
        }
    };
    if !item.generics.params.is_empty() {
        let message =
            "an `Element` cannot be generic; declare a struct for each type that you need";
        return Err(Error::new_spanned(&item.generics, message));
    }
    if fields.is_empty() {
        return Err(Error::new(item.ident.span(), "an `Element` needs at least one field"));
    }
    let mut has_fixed_order = false;
    for attribute in item.attrs.iter().filter(|attribute| attribute.path().is_ident("repr")) {
        for hint in attribute.parse_args_with(Punctuated::<Meta, Token![,]>::parse_terminated)? {
            if hint.path().is_ident("packed") {
                let message = "kernels need aligned fields; remove `packed`";
                return Err(Error::new_spanned(hint, message));
            }
            has_fixed_order |= hint.path().is_ident("C") || hint.path().is_ident("transparent");
        }
    }
    if !has_fixed_order {
        let message = "kernels need the fields in a fixed order; add `#[repr(C)]` to this struct";
        return Err(Error::new(item.ident.span(), message));
    }
    Ok(fields)
}
