//! Physical groups.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use bainite_error::{Result, error};
use bainite_mesh::Note;
use rustc_hash::FxHashMap;

use super::scanner::Scanner;
use crate::OrderedMap;
use crate::draft::{Draft, DraftSet};
use crate::limits::Budget;

/// A dimension and a tag. The same tag in another dimension is another group or entity.
type DimensionTag = (usize, u64);

/// By dimension: each element's final index and whether it faces the other way there; empty if none changes.
type NewIndices = [Vec<(u32, bool)>; 4];

/// What a run of elements belongs to.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum GroupOwner {
    Group(i64),
    /// An entity, and the place in the file that names it.
    Entity(i64, usize),
}

#[derive(Debug, Default)]
pub(super) struct PhysicalGroups {
    names: FxHashMap<DimensionTag, String>,
    of_entity: FxHashMap<(usize, i64), Vec<i64>>,
    runs: Vec<(usize, GroupOwner, Range<usize>)>,
}

impl PhysicalGroups {
    pub fn name(&mut self, dimension: usize, tag: i64, name: &str) {
        if !name.is_empty() {
            self.names.insert((dimension, tag.unsigned_abs()), name.to_owned());
        }
    }

    /// The named groups that have no elements.
    pub fn note_on_empty(&self, draft: &Draft) -> Option<Note> {
        let mut names: BTreeSet<_> = self.names.iter().map(|(&(dimension, _), name)| (dimension, name)).collect();
        draft.groups.iter().for_each(|group| _ = names.remove(&(group.dimension, &group.name)));
        (!names.is_empty()).then(|| Note::EmptyGroups(names.into_iter().map(|(_, name)| name.clone()).collect()))
    }

    pub fn add_entity(&mut self, dimension: usize, tag: i64, groups: Vec<i64>) {
        self.of_entity.insert((dimension, tag), groups);
    }

    /// Copies of another partition's elements belong to no group.
    pub fn add_ghost(&mut self, dimension: usize, tag: i64) {
        self.of_entity.entry((dimension, tag)).or_default();
    }

    pub fn add_elements(&mut self, dimension: usize, owner: GroupOwner, elements: Range<usize>) {
        match self.runs.last_mut() {
            Some(last) if (last.0, last.1, last.2.end) == (dimension, owner, elements.start) => {
                last.2.end = elements.end
            }
            _ if elements.is_empty() => {}
            _ => self.runs.push((dimension, owner, elements)),
        }
    }

    /// The groups by dimension and tag.
    pub fn resolve(&self, points: &[u32], renumbering: &NewIndices, scanner: &mut Scanner) -> Result<Vec<DraftSet>> {
        let mut budget = Budget::default();
        budget.earn(scanner.mark());
        let mut members: BTreeMap<DimensionTag, DraftSet> = BTreeMap::new();
        let has_groups = self.of_entity.values().any(|groups| !groups.is_empty());
        for &(dimension, owner, ref elements) in &self.runs {
            let tags = match &owner {
                GroupOwner::Group(tag) => std::slice::from_ref(tag),
                &GroupOwner::Entity(entity, mark) => match self.of_entity.get(&(dimension, entity)) {
                    Some(tags) => tags,
                    None if !has_groups => continue,
                    None => {
                        let error =
                            error!(Parse, "expected an entity in $Entities, found {entity} of dimension {dimension}");
                        return Err(scanner.blame(mark, error));
                    }
                },
            };
            // A negative tag reverses the elements, and 0 is no group.
            for &tag in tags.iter().filter(|&&tag| tag != 0) {
                budget.spend(elements.len())?;
                let group = members.entry((dimension, tag.unsigned_abs())).or_default();
                for index in elements.clone() {
                    let own = if dimension == 0 { points[index] } else { index as u32 };
                    let (member, is_flipped) = renumbering[dimension].get(index).copied().unwrap_or((own, false));
                    group.members.push(member);
                    group.reversed.extend((is_flipped != (tag < 0)).then_some(member));
                }
            }
        }
        let mut groups = OrderedMap::default();
        for (key @ (dimension, tag), DraftSet { members, reversed, .. }) in members {
            let name = self.names.get(&key).cloned().unwrap_or_else(|| tag.to_string());
            // Groups of one dimension and name are one set, but a tag that merely spells another's name stays apart.
            let entry = groups.entry((dimension, name.clone(), self.names.contains_key(&key)));
            let group = entry.or_insert(DraftSet { name, dimension, are_points: true, ..DraftSet::default() });
            group.members.extend(members);
            group.reversed.extend(reversed);
        }
        Ok(groups.into_values().collect())
    }
}

/// Once there is a physical group, Gmsh saves only the elements that are in one.
pub(super) fn note_on_missing_volume(draft: &Draft) -> Option<Note> {
    if draft.groups.is_empty() || draft.elements[2].is_empty() || !draft.elements[3].is_empty() {
        return None;
    }
    let reach = |axis: usize| draft.nodes.iter().map(|x| (x[axis] - draft.nodes[0][axis]).abs()).fold(0.0, f64::max);
    let reaches = [0, 1, 2].map(reach);
    let noise = 1e-9 * reaches.into_iter().fold(0.0, f64::max);
    reaches.iter().all(|&reach| reach > noise).then_some(Note::MissingVolume)
}
