//! `Debug` for the public types whose insides are traces and device arrays, which would tell a user nothing.

use std::fmt;

use crate::*;

macro_rules! by_name {
    ($($name:ident $(<$parameter:tt>)? $({ $($field:ident),* })?,)*) => {$(
        impl$(<$parameter>)? fmt::Debug for $name$(<$parameter>)? {
            fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
                f.debug_struct(stringify!($name))$($(.field(stringify!($field), &self.$field()))*)?.finish_non_exhaustive()
            }
        }
    )*};
}

by_name! {
    Assembler,
    CellData { components },
    CellLoop<'a>,
    CellValues<R>,
    ElementSystem,
    Form,
    HostSystem,
    Integral,
    Point,
    PointData { components },
    Probe,
}
