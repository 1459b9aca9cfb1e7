//! The first mention of each keyword that a mesh does not hold.

use bainite_mesh::{Feature, Unsupported};
use rustc_hash::FxHashMap;

use super::keyword::key;
use super::model::{DeckModel, SourceLine};

#[derive(Debug)]
struct KeywordMention {
    feature: Feature,
    keyword: String,
    place: SourceLine,
    /// The key of the material that it describes.
    material: Option<String>,
    surfaces: Vec<[String; 2]>,
}

#[derive(Debug, Default)]
pub(super) struct Statements {
    all: Vec<KeywordMention>,
    indices: FxHashMap<(Feature, String, Option<String>), usize>,
}

impl Statements {
    pub fn add(&mut self, feature: Feature, keyword: &str, place: SourceLine) {
        self.add_for(None, feature, keyword, place);
    }

    /// Records a keyword that describes a `material`, or none, and returns its index.
    pub fn add_for(&mut self, material: Option<String>, feature: Feature, keyword: &str, place: SourceLine) -> usize {
        let index = *self.indices.entry((feature, key(keyword), material.clone())).or_insert_with(|| {
            self.all.push(KeywordMention {
                feature,
                keyword: keyword.to_owned(),
                place,
                material,
                surfaces: Vec::new(),
            });
            self.all.len() - 1
        });
        self.all[index].place = place.min(self.all[index].place);
        index
    }

    pub fn add_surfaces(&mut self, index: usize, surfaces: [String; 2]) {
        self.all[index].surfaces.push(surfaces);
    }

    /// Forgets the laws of materials that fail the test. No keyword may be added after this.
    pub fn keep_materials(&mut self, is_used: impl Fn(&String) -> bool) {
        self.all.retain(|statement| statement.material.as_ref().is_none_or(&is_used));
        self.indices.clear();
    }

    /// All of them, in the order of their files and lines.
    pub fn finish(mut self, model: &DeckModel) -> Vec<Unsupported> {
        self.all.sort_by_key(|statement| statement.place);
        let convert = |KeywordMention { feature, keyword, place, surfaces, .. }| {
            let mut unsupported = Unsupported::new(feature, &keyword, model.location(place));
            unsupported.surfaces = surfaces;
            unsupported
        };
        self.all.into_iter().map(convert).collect()
    }
}
