//! The macros that expand the list of functions into an enum, its definitions and typed methods.

/// See [`Function`](super::Function) for the list.
///
/// An entry of `lanewise` or `vectors` is `Variant name(parameters) -> Lane = body;`. A lane type
/// after a parameter or `->` is needed only where it is not the first parameter's. `/ Variant name`
/// adds a native form. Entries of `lanewise` get typed methods, on the trait that heads their group;
/// `_` means that they have methods elsewhere.
macro_rules! functions {
    (
        $accuracy:ident, $first:ident;
        $(lanewise $bound:tt if $accepts:expr => {$(
            $(#[$doc:meta])* $variant:ident $name:ident $(/ $native:ident $native_name:ident)?
            ($($parameters:tt)*) $(-> $result:ty)? = $body:expr;
        )*})*
        vectors {$(
            $(#[$v_doc:meta])* $v_variant:ident $v_name:ident $(/ $v_native:ident $v_native_name:ident)?
            ($($v_parameter:ident),*) if $v_lanes:pat => $v_body:expr;
        )*}
        typed {$(
            $(#[$t_doc:meta])* $t_variant:ident $t_name:ident ($($t_parameter:ident),*) = $t_body:expr;
        )*}
    ) => {
        /// A function of the library, for [`Builder::math`](crate::Builder::math).
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[non_exhaustive]
        pub enum Function {
            $($(
                $(#[$doc])* $variant,
                $(#[doc = native_doc!($name)] $native,)?
            )*)*
            $(
                $(#[$v_doc])* $v_variant,
                $(#[doc = native_doc!($v_name)] $v_native,)?
            )*
            $($(#[$t_doc])* $t_variant,)*
        }

        impl Function {
            /// Every function.
            pub const ALL: &[Self] = &[
                $($(Self::$variant, $(Self::$native,)?)*)*
                $(Self::$v_variant, $(Self::$v_native,)?)*
                $(Self::$t_variant,)*
            ];

            #[allow(unused_variables, reason = "few bodies need the tier or the first type")]
            pub(super) fn definition(self) -> FunctionDefinition {
                match self {
                    $($(Self::$variant $(| Self::$native)? => {
                        let name = [stringify!($name), $(stringify!($native_name))?];
                        let is_native = self != Self::$variant;
                        lanewise!(name[usize::from(is_native)], is_native, $accepts, $accuracy, ($($parameters)*), $body)
                    })*)*
                    $(Self::$v_variant $(| Self::$v_native)? => {
                        let name = [stringify!($v_name), $(stringify!($v_native_name))?];
                        let is_native = self != Self::$v_variant;
                        FunctionDefinition {
                            name: name[usize::from(is_native)],
                            parameters: &[$(stringify!($v_parameter)),*],
                            body: FunctionBody::Vectors {
                                accepts: |lanes| matches!(lanes, $v_lanes),
                                is_native,
                                whole: |operands, $accuracy| {
                                    let [$($v_parameter),*] = std::array::from_fn(|i| &operands[i][..]);
                                    $v_body
                                },
                            },
                        }
                    })*
                    $(Self::$t_variant => FunctionDefinition {
                        name: stringify!($t_name),
                        parameters: &[$(stringify!($t_parameter)),*],
                        body: FunctionBody::Typed(|$first, arguments| {
                            let [$($t_parameter),*] = std::array::from_fn(|i| arguments[i]);
                            $t_body
                        }),
                    },)*
                }
            }
        }

        $(methods! { $bound $(
            [$(#[$doc])* $variant $name ($($parameters)*) ($($result)?) $($native $native_name)?]
        )* })*
    };
}

macro_rules! native_doc {
    ($name:ident) => {
        concat!("`", stringify!($name), "`, with less accuracy and range where that is faster.")
    };
}

macro_rules! lanewise {
    (@scalar) => { None };
    (@scalar $lane:ident) => { Some(<$lane as crate::Primitive>::SCALAR) };
    ($name:expr, $is_native:expr, $accepts:expr, $accuracy:ident, ($($parameter:ident $(: $lane:ident)?),*), $body:expr) => {
        FunctionDefinition {
            name: $name,
            parameters: &[$(stringify!($parameter)),*],
            body: FunctionBody::Lanewise {
                accepts: $accepts,
                scalars: &[$(lanewise!(@scalar $($lane)?)),*],
                is_native: $is_native,
                lane: |operands, $accuracy| {
                    let [$($parameter),*] = std::array::from_fn(|index| operands[index]);
                    $body
                },
            },
        }
    };
}

macro_rules! methods {
    (@shape) => { T };
    (@shape $lane:ty) => { T::With<$lane> };
    (@one $(#[$doc:meta])* $variant:ident $name:ident
        ($this:ident $(, $parameter:ident $(: $lane:ident)?)*) ($($result:ty)?)
    ) => {
        $(#[$doc])*
        #[track_caller]
        pub fn $name(
            self $(, $parameter: impl Operand<methods!(@shape $($lane)?)>)*
        ) -> Val<methods!(@shape $($result)?)> {
            call(Function::$variant, &[self.value() $(, $parameter.operand().value())*])
        }
    };
    (_ $($entries:tt)*) => {};
    ($bound:ident $([
        $(#[$doc:meta])* $variant:ident $name:ident $parameters:tt $result:tt
        $($native:ident $native_name:ident)?
    ])*) => {
        impl<T: $bound> Val<T> {$(
            methods!(@one $(#[$doc])* $variant $name $parameters $result);
            $(methods!(@one #[doc = native_doc!($name)] $native $native_name $parameters $result);)?
        )*}
    };
}

pub(super) use {functions, lanewise, methods, native_doc};
