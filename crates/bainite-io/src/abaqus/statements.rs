//! The first mention of each keyword that a mesh does not hold.

use bainite_mesh::{Feature, Unsupported};

use super::keyword::key;
use super::model::{DeckModel, SourceLine};
use crate::OrderedMap;

/// A feature, the key of its keyword, and the key of the material that it describes.
type StatementKey = (Feature, String, Option<String>);

/// Each statement's earliest line. Its location is filled in at the end.
#[derive(Debug, Default)]
pub(super) struct Statements(OrderedMap<StatementKey, (SourceLine, Unsupported)>);

impl Statements {
    pub fn add(&mut self, feature: Feature, keyword: &str, place: SourceLine) {
        self.add_for(None, feature, keyword, place);
    }

    /// Records a keyword that describes a `material`, or none, and returns its index.
    pub fn add_for(&mut self, material: Option<String>, feature: Feature, keyword: &str, place: SourceLine) -> usize {
        let entry = self.0.entry((feature, key(keyword), material));
        let index = entry.index();
        let (earliest, _) = entry.or_insert((place, Unsupported::new(feature, keyword, Default::default())));
        *earliest = place.min(*earliest);
        index
    }

    pub fn add_surfaces(&mut self, index: usize, surfaces: [String; 2]) {
        self.0[index].1.surfaces.push(surfaces);
    }

    /// Forgets the laws of materials that fail the test. That changes the indices.
    pub fn keep_materials(&mut self, is_used: impl Fn(&String) -> bool) {
        self.0.retain(|(_, _, material), _| material.as_ref().is_none_or(&is_used));
    }

    /// All of them, in the order of their files and lines.
    pub fn finish(mut self, model: &DeckModel) -> Vec<Unsupported> {
        self.0.sort_by_key(|_, (place, _)| *place);
        self.0.values_mut().for_each(|(place, statement)| statement.location = model.location(*place));
        self.0.into_values().map(|(_, statement)| statement).collect()
    }
}
