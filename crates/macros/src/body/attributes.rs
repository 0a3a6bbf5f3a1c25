//! The translation drops attributes, so it rejects any attribute that affects semantics.

use syn::visit::Visit;
use syn::{Attribute, Item, Result};

use super::reject;

/// Finds the first attribute that cannot be dropped. Nested items are not translated, so they keep
/// their attributes.
pub struct AttributeFinder<'a>(Option<&'a Attribute>);

impl<'a> Visit<'a> for AttributeFinder<'a> {
    fn visit_item(&mut self, _: &'a Item) {}

    fn visit_attribute(&mut self, attribute: &'a Attribute) {
        let harmless = ["allow", "warn", "deny", "expect", "doc", "rustfmt", "clippy"];
        if !harmless.iter().any(|name| attribute.path().segments[0].ident == name) {
            self.0.get_or_insert(attribute);
        }
    }
}

/// Fails if the syntax that `visit` traverses has an attribute that cannot be dropped.
pub fn check<'a>(visit: impl FnOnce(&mut AttributeFinder<'a>)) -> Result<()> {
    let mut finder = AttributeFinder(None);
    visit(&mut finder);
    let message =
        "this attribute cannot be used inside a kernel; for `#[cfg]`, write `if cfg!(..)`";
    finder.0.map_or(Ok(()), |attribute| reject(attribute, message))
}
