//! A mesh's notes and model in a message.

use std::path::PathBuf;

use super::wire::{Reader, Writer};
use crate::model::{Feature, Idealisation, Location, Model, Section, Unsupported};
use crate::motion::Motion;
use crate::notes::Note;
use crate::periodic::PeriodicPair;

pub(super) trait Encode {
    fn put(&self, out: &mut Writer);
    fn take(from: &mut Reader) -> Self;
}

/// A type that is sent as another.
macro_rules! encode_as {
    ($type:ty, $other:ty, $there:expr, $back:expr) => {
        impl Encode for $type {
            fn put(&self, out: &mut Writer) {
                <$other>::put(&$there(self), out);
            }

            fn take(from: &mut Reader) -> $type {
                $back(<$other>::take(from))
            }
        }
    };
}

/// A struct or an enum, as a tag for each form and the fields that it binds.
macro_rules! encode {
    ($type:ty: $($tag:literal [$($form:tt)+] $($field:ident)*),+) => {
        impl Encode for $type {
            fn put(&self, out: &mut Writer) {
                match self {
                    $($($form)+ => {
                        usize::put(&$tag, out);
                        $($field.put(out);)*
                    })+
                }
            }

            fn take(from: &mut Reader) -> $type {
                match usize::take(from) {
                    $($tag => {
                        $(let $field = Encode::take(from);)*
                        $($form)+
                    })+
                    _ => unreachable!("all ranks run the same program"),
                }
            }
        }
    };
}

impl Encode for usize {
    fn put(&self, out: &mut Writer) {
        out.numbers([*self]);
    }

    fn take(from: &mut Reader) -> usize {
        from.numbers::<1>()[0]
    }
}

impl Encode for f64 {
    fn put(&self, out: &mut Writer) {
        out.put(&[*self]);
    }

    fn take(from: &mut Reader) -> f64 {
        from.take()[0]
    }
}

impl Encode for String {
    fn put(&self, out: &mut Writer) {
        out.text(self);
    }

    fn take(from: &mut Reader) -> String {
        from.text()
    }
}

impl<T: Encode> Encode for Vec<T> {
    fn put(&self, out: &mut Writer) {
        self.len().put(out);
        self.iter().for_each(|item| item.put(out));
    }

    fn take(from: &mut Reader) -> Vec<T> {
        (0..usize::take(from)).map(|_| T::take(from)).collect()
    }
}

impl<T: Encode, const N: usize> Encode for [T; N] {
    fn put(&self, out: &mut Writer) {
        self.iter().for_each(|item| item.put(out));
    }

    fn take(from: &mut Reader) -> [T; N] {
        std::array::from_fn(|_| T::take(from))
    }
}

encode_as!(PathBuf, String, |path: &PathBuf| path.display().to_string(), PathBuf::from);
encode_as!(Feature, usize, |feature: &Feature| *feature as usize, |index: usize| Feature::ALL[index]);
encode!(Option<usize>: 0 [None], 1 [Some(value)] value);
encode!(Option<f64>: 0 [None], 1 [Some(value)] value);
encode!(Option<String>: 0 [None], 1 [Some(value)] value);
encode!(Idealisation: 0 [Self::PlaneStress], 1 [Self::PlaneStrain], 2 [Self::Axisymmetric], 3 [Self::Plane]);
encode!(Location: 0 [Self { file, line }] file line);
encode!(Section: 0 [Self { set, material, thickness, location }] set material thickness location);
encode!(Unsupported: 0 [Self { feature, keyword, location, surfaces }] feature keyword location surfaces);
encode!(Motion: 0 [Self::Translation(shift)] shift, 1 [Self::Rotation { centre, axis, angle }] centre axis angle);
encode!(PeriodicPair: 0 [Self { source, target, motion }] source target motion);
encode!(Model:
    0 [Self { files, idealisations, sections, periodic, unsupported }] files idealisations sections periodic unsupported
);
encode!(Note:
    0 [Self::MirroredCells(count)] count,
    1 [Self::UnusedNodes { count, total }] count total,
    2 [Self::OutsideElements { count, types }] count types,
    3 [Self::LooseFacets { set, count }] set count,
    4 [Self::EmptyGroups(names)] names,
    5 [Self::MissingVolume],
    6 [Self::UnplacedParts(count)] count,
    7 [Self::DerivedSurface(name)] name,
    8 [Self::UndefinedNodes(at)] at,
    9 [Self::SurplusNodes(at)] at,
    10 [Self::PeriodicityLost],
    11 [Self::Idealisation(idealisation)] idealisation,
    12 [Self::Thickness],
    13 [Self::Periodic(count)] count,
    14 [Self::Unsupported(unsupported)] unsupported
);
