//! `*CONTACT PAIR`, its clearance, and its changes in steps.

use std::collections::BTreeSet;

use bainite_element::vector::{cross, dot, norm, sub};
use bainite_error::{Result, ensure};
use bainite_io::{Card, Deck};
use bainite_mesh::{Facet, Mesh};
use bainite_model::{Contact, Facets, Interaction, Surface};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::data::CardData;
use crate::grid::Grid;
use crate::interactions::{Interactions, is_law};

/// What a deck knows of one of its model's contacts.
#[derive(Clone)]
pub struct Pair {
    /// The slave's name and the master's, in capitals.
    pub names: [String; 2],
    interaction: usize,
    is_nodal: bool,
    is_removed: bool,
}

pub struct Pairs<'a> {
    pub list: Vec<Pair>,
    interactions: Interactions<'a>,
    /// The interaction that a step is changing, and the pairs that it has changed so far.
    changing: Option<usize>,
    changed: BTreeSet<usize>,
}

/// That of the flat face through its corners.
fn area(mesh: &Mesh, facet: Facet) -> f64 {
    let (cell_type, nodes) = mesh.cell(facet.cell as usize);
    let corners = cell_type.shape().facets()[usize::from(facet.local)];
    let at = |k: usize| mesh.nodes()[nodes[usize::from(corners[k])] as usize];
    0.5 * norm(cross(sub(at(2), at(0)), sub(at(corners.len() - 1), at(1))))
}

/// The share of each of some facets that each of its nodes stands for. The corners of a quadratic one would have none, or
/// less, so CalculiX has shares of its own.
fn shares(mesh: &Mesh, facets: impl Iterator<Item = Facet>) -> impl Iterator<Item = (u32, f64)> {
    facets.flat_map(|facet| {
        let (count, area) = (mesh.facet_nodes(facet).count(), area(mesh, facet));
        let share = move |k: usize| match count {
            6 => [0.0, 1.0 / 3.0][k / 3],
            8 => [0.01, 0.24][k / 4],
            _ => 1.0 / count as f64,
        };
        mesh.facet_nodes(facet).enumerate().map(move |(k, node)| (node, area * share(k)))
    })
}

/// The two surfaces of one line of a pair.
struct Sides<'a> {
    deck: &'a Deck,
    mesh: &'a Mesh,
    slave: bainite_io::Surface,
    master: bainite_io::Surface,
}

impl Sides<'_> {
    fn facets(&self, grid: &Grid, surface: &bainite_io::Surface) -> Vec<Facet> {
        surface.faces.iter().map(|&face| grid.facet(self.deck, face)).collect()
    }

    fn faces(&self, grid: &Grid, surface: &bainite_io::Surface) -> Surface {
        let sides = surface.sides.iter().map(|&(element, is_top)| (grid.member_of[element as usize], is_top));
        Surface::Union(vec![Facets::from(self.facets(grid, surface)).into(), Surface::Sides(sides.collect())])
    }

    /// The slave's listed nodes.
    fn listed(&self, grid: &Grid) -> Vec<u32> {
        let of_faces = self.slave.faces.iter().flat_map(|&face| grid.face_nodes(self.deck, face));
        Vec::from_iter(BTreeSet::from_iter(of_faces.chain(self.slave.nodes.iter().copied())))
    }

    /// Those with their areas. A node of a surface of nodes has a share of every free face around it, or else the area
    /// of the master's nearest face.
    fn nodes(&self, grid: &Grid) -> Result<Surface> {
        let (mesh, nodes, masters) = (self.mesh, self.listed(grid), self.facets(grid, &self.master));
        let of_members = FxHashSet::from_iter(grid.members.iter().flat_map(|&own| grid.nodes_of(self.deck, own)));
        ensure!(
            !nodes.iter().any(|node| of_members.contains(node)),
            Unsupported,
            "the nodes of a shell, a beam or a truss have no side to touch with. Give a shell's surface as SPOS or SNEG, \
             or stop a single node with a GAPUNI element"
        );
        let (own, mut areas) = (self.facets(grid, &self.slave), FxHashMap::<u32, f64>::default());
        let around = if own.is_empty() { mesh.boundary_facets() } else { &own };
        let is_edge = |facet: &&Facet| !own.is_empty() || !grid.is_plane_cell(self.deck, facet.cell);
        shares(mesh, around.iter().filter(is_edge).copied())
            .for_each(|(node, area)| *areas.entry(node).or_default() += area);
        let of = |&node: &u32| {
            grid.with_copies(&[node]).iter().filter_map(|own| areas.get(own).copied()).reduce(|a, b| a + b)
        };
        let (bare, [low, high]) =
            (Vec::from_iter(nodes.iter().filter(|node| of(node).is_none()).copied()), mesh.bounds());
        let largest = masters.iter().map(|&facet| area(mesh, facet)).fold(0.0, f64::max);
        let reach = Some(largest.sqrt().min(norm(sub(high, low))));
        let nearest = if bare.is_empty() {
            Vec::new()
        } else {
            mesh.project(&Vec::from_iter(mesh.positions(&bare)), &masters, reach)
        };
        let fallback = if masters.is_empty() { 1.0 } else { largest };
        let bare =
            bare.into_iter().zip(nearest).map(|(node, own)| (node, own.map_or(fallback, |own| area(mesh, own.facet))));
        Ok(Surface::Nodes(nodes.iter().filter_map(|node| Some((*node, of(node)?))).chain(bare).collect()))
    }

    /// Moves onto the master those of the slave's nodes that `ADJUST` names, or that are no further from it than it says.
    /// It says whether it has moved any.
    fn adjust(&self, grid: &mut Grid, card: &Card) -> Result<bool> {
        let Some(given) = card.get("ADJUST") else { return Ok(false) };
        let has_shells = !self.slave.sides.is_empty() || !self.master.sides.is_empty();
        ensure!(!has_shells, Unsupported, "ADJUST cannot move shells onto each other; give the pair a *CLEARANCE");
        let (mesh, mut nodes, masters) = (self.mesh, self.listed(grid), self.facets(grid, &self.master));
        let most = card.number("ADJUST").unwrap_or_default();
        if most.is_none() {
            let named = self.deck.nodes_named(card, given)?;
            let named = FxHashSet::from_iter(named.iter());
            nodes.retain(|node| named.contains(node));
        }
        let reach = masters.iter().map(|&facet| area(mesh, facet).sqrt()).fold(most.unwrap_or(0.0), f64::max);
        let (points, mut has_moved) = (Vec::from_iter(mesh.positions(&nodes)), false);
        for ((node, point), found) in nodes.into_iter().zip(&points).zip(mesh.project(&points, &masters, Some(reach))) {
            let Some(found) = found else { continue };
            let (shift, inward) =
                (sub(found.position, *point), sub(mesh.cell_centre(found.facet.cell as usize), found.position));
            let corners = Vec::from_iter(mesh.facet_nodes(found.facet).take(3).map(|own| mesh.nodes()[own as usize]));
            let normal = cross(sub(corners[1], corners[0]), sub(corners[2], corners[0]));
            if most.is_none_or(|most| norm(shift) <= most || dot(shift, normal) * dot(inward, normal) < 0.0) {
                grid.shift(node, shift);
                has_moved |= shift != [0.0; 3];
            }
        }
        Ok(has_moved)
    }
}

impl<'a> Pairs<'a> {
    /// The pairs, and their contacts. It may move the grid's nodes.
    pub fn read(deck: &'a Deck, grid: &mut Grid) -> Result<(Pairs<'a>, Vec<Contact>)> {
        let interactions = Interactions::new(deck.cards())?;
        let (mut pairs, mut contacts, mut mesh) =
            (Pairs { list: Vec::new(), interactions, changing: None, changed: BTreeSet::new() }, Vec::new(), None);
        for card in deck.cards().iter().filter(|card| card.name() == "CONTACTPAIR") {
            let interaction = pairs.interactions.named(card)?;
            // A fault in a law has its own line, and not the pair's too.
            pairs.interactions.laws(interaction, false)?;
            if card.lines().is_empty() {
                return Err(card.fault("needs two surfaces"));
            }
            card.each(|line| {
                // A surface that stands alone touches itself.
                let names = [0, usize::from(!line.at_most(2)?.text(1).is_empty())].map(|k| line.text(k));
                let [slave, master] = names.map(|name| deck.surface_with_sides(card, name));
                let present = mesh.take().map_or_else(|| grid.mesh(), Ok)?;
                let sides = Sides { deck, mesh: &present, slave: slave?, master: master? };
                let has_faces = |own: &bainite_io::Surface| !own.faces.is_empty() || !own.sides.is_empty();
                ensure!(
                    has_faces(&sides.master),
                    Invalid,
                    "the second surface of a contact must consist of element faces"
                );
                let is_nodal =
                    !has_faces(&sides.slave) || card.word("TYPE").starts_with("NODE") && sides.slave.sides.is_empty();
                let slave = if is_nodal { sides.nodes(grid)? } else { sides.faces(grid, &sides.slave) };
                let mut contact = Contact::new(slave, sides.faces(grid, &sides.master));
                contact.interaction = pairs.interactions.laws(interaction, is_nodal)?;
                contacts.push(contact);
                pairs.list.push(Pair { names: names.map(str::to_uppercase), interaction, is_nodal, is_removed: false });
                mesh = (!sides.adjust(grid, card)?).then_some(present);
                Ok(())
            })?;
        }
        for card in deck.cards().iter().filter(|card| card.name() == "CLEARANCE") {
            let index = card.at(pairs.find([card.required("SLAVE")?, card.required("MASTER")?]))?;
            contacts[index].clearance = card.required("VALUE").and(card.number("VALUE"))?;
        }
        Ok((pairs, contacts))
    }

    /// A sentence for each pair of surfaces that is listed twice.
    pub fn notes(&self) -> Vec<String> {
        let mut seen = FxHashSet::default();
        let repeated = self.list.iter().map(|pair| &pair.names).filter(|[a, b]| !seen.insert([a.min(b), a.max(b)]));
        repeated.map(|[a, b]| format!("two contact pairs join {a} and {b}, and each reports only its share of the pressure. One pair is enough.")).collect()
    }

    /// The index of the pair of a slave and a master.
    pub fn find(&self, names @ [slave, master]: [&str; 2]) -> Result<usize> {
        let found = self.list.iter().position(|pair| pair.names == names.map(str::to_uppercase));
        found.ok_or_else(|| {
            bainite_error::error!(Invalid, "no *CONTACT PAIR has the slave {slave} and the master {master}")
        })
    }

    pub fn is_change(card: &Card) -> bool {
        matches!(card.name(), "CHANGEFRICTION" | "CHANGESURFACEBEHAVIOR" | "MODELCHANGE") || is_law(card)
    }

    /// Reads such a card of a step.
    pub fn change(&mut self, card: &'a Card) -> Result<()> {
        if card.name() == "MODELCHANGE" {
            if card.required("TYPE").is_err() || card.has("ADD") == card.has("REMOVE") {
                return Err(card.fault("needs TYPE=CONTACT PAIR, and either ADD or REMOVE"));
            }
            return card.each(|line| {
                let index = self.find([line.at_most(2)?.text(0), line.text(1)])?;
                self.list[index].is_removed = card.has("REMOVE");
                self.changed.insert(index);
                Ok(())
            });
        } else if !is_law(card) {
            self.changing = Some(self.interactions.named(card)?);
            return Ok(());
        }
        let index =
            self.changing.ok_or_else(|| card.fault("must follow *CHANGE FRICTION or *CHANGE SURFACE BEHAVIOR"))?;
        self.interactions.0[index].retain(|own| own.name() != card.name());
        self.interactions.0[index].push(card);
        self.changed.extend((0..self.list.len()).filter(|&pair| self.list[pair].interaction == index));
        Ok(())
    }

    /// Ends a step, and gives the laws of the contacts that it has changed.
    pub fn take_changes(&mut self) -> Result<Vec<(usize, Option<Interaction>)>> {
        self.changing = None;
        let laws = |index: usize| {
            let Pair { interaction, is_nodal, is_removed, .. } = self.list[index];
            Ok((index, Some(self.interactions.laws(interaction, is_nodal)?).filter(|_| !is_removed)))
        };
        std::mem::take(&mut self.changed).into_iter().map(laws).collect()
    }
}
