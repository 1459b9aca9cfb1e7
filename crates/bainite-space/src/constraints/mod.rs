//! Fixed and tied unknowns: u = P û + g.

mod condensation;
pub(crate) mod couplings;
mod ghost_columns;
mod global_ties;
pub(crate) mod matrix_free;
mod motion;
mod periodic;
mod reactions;
mod resolve;
mod select;
mod sums;

use std::fmt;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::{Arc, OnceLock};

use bainite_element::Mapping;
use bainite_element::vector::{AXES, Triple, dot};
use bainite_error::{Result, ensure};

pub use condensation::{Condensation, Diagonal};
pub use ghost_columns::GhostColumns;
pub use matrix_free::SquaredWeights;
pub use motion::SupportMotion;
pub use periodic::Periodicity;
pub use reactions::Support;
use resolve::Resolved;

use crate::field::{Field, FieldId, Scalar, Vectorial};
use crate::geometry::Site;
use crate::ownership::Ownership;
use crate::space::Space;
use crate::value::{self, FieldValue};

/// The fixed and the tied unknowns of a space.
///
/// Where two calls fix the same unknown, as at a corner between two sets, the later one holds. Ties hold together, in
/// whatever order they come; those that contradict each other or the fixed values are an error when the constraints
/// are first used. On a distributed mesh every rank makes the same calls with the same arguments.
#[derive(Clone)]
pub struct Constraints {
    space: Space,
    fixes: Vec<Arc<Fix>>,
    ties: Vec<Tie>,
    /// The ties of a distributed mesh, between global numbers.
    global_ties: Vec<Tie<u64>>,
    resolved: OnceLock<Result<Arc<Resolved>>>,
}

/// Writes the components of a value at a position and a time.
type ValueFunction = Arc<dyn Fn(Triple, f64, &mut [f64]) -> Result<()> + Send + Sync>;

/// Unknowns whose values one function gives.
struct Fix {
    /// The name of their set, or none for the whole boundary.
    set: Option<String>,
    sites: Vec<Site>,
    function: ValueFunction,
    /// The components that the function gives.
    width: usize,
    is_timed: bool,
}

/// An unknown that is a sum of others with weights, plus an offset.
#[derive(Clone, Debug)]
struct Tie<I = u32> {
    unknown: I,
    masters: Vec<(I, f64)>,
    offset: f64,
}

impl<I: Copy> Tie<I> {
    fn renamed<J>(&self, name: impl Fn(I) -> J) -> Tie<J> {
        let masters = self.masters.iter().map(|&(master, weight)| (name(master), weight)).collect();
        Tie { unknown: name(self.unknown), masters, offset: self.offset }
    }
}

impl Constraints {
    /// No constraints yet.
    pub fn new(space: &Space) -> Constraints {
        let (fixes, ties, global_ties) = Default::default();
        Constraints { space: space.clone(), fixes, ties, global_ties, resolved: OnceLock::new() }
    }

    /// The space that they constrain.
    pub fn space(&self) -> &Space {
        &self.space
    }

    /// Prescribes a field on a set of facets, edges or nodes, its rim included.
    ///
    /// A Nédélec field takes the tangential part of the value and a Raviart–Thomas field the normal part. A closure
    /// sees the positions that the nodes have at this call, even if they move later. It runs again at each new time if
    /// it takes one, and whenever a [`Parameter`](crate::Parameter) that it reads has changed.
    ///
    /// # Errors
    /// If the set does not exist, the field has no unknown on it, or the value has the wrong number of components.
    pub fn fix<K, M>(
        self,
        field: Field<K>,
        set: &str,
        value: impl FieldValue<K, M> + Send + Sync + 'static,
    ) -> Result<Constraints> {
        value::check(&value, self.space.field(field.id())?)?;
        let (sites, width) = (select::on_set(&self.space, field.id(), set)?, self.space.field(field.id())?.width);
        Ok(self.with_fix(Some(set), sites, width, value))
    }

    /// Prescribes a field on the whole boundary of the cells on which it lives.
    ///
    /// # Errors
    /// If the field has no unknown there, or the value has the wrong number of components.
    pub fn fix_boundary<K, M>(
        self,
        field: Field<K>,
        value: impl FieldValue<K, M> + Send + Sync + 'static,
    ) -> Result<Constraints> {
        value::check(&value, self.space.field(field.id())?)?;
        let (sites, width) = (select::on_boundary(&self.space, field.id())?, self.space.field(field.id())?.width);
        Ok(self.with_fix(None, sites, width, value))
    }

    /// Prescribes one component of a field on a set, counted from 0. Those of a vector are x, y and z.
    ///
    /// # Errors
    /// As [`fix`](Self::fix), and if the field has no such component or is a Nédélec or Raviart–Thomas field.
    pub fn fix_component<K, M>(
        self,
        field: Field<K>,
        component: usize,
        set: &str,
        value: impl FieldValue<Scalar, M> + Send + Sync + 'static,
    ) -> Result<Constraints> {
        let info = self.space.field(field.id())?;
        info.ensure_component(component)?;
        let mut sites = select::on_set(&self.space, field.id(), set)?;
        sites.retain(|site| info.component_of(site.unknown) == component);
        sites.iter_mut().for_each(|site| (site.first, site.direction) = (0, AXES[0]));
        Ok(self.with_fix(Some(set), sites, 1, value))
    }

    /// Prescribes the outward normal component of a Raviart–Thomas field on a set of facets.
    ///
    /// # Errors
    /// As [`fix`](Self::fix), and for a field of another family.
    pub fn fix_normal<M>(
        self,
        field: Field<Vectorial>,
        set: &str,
        value: impl FieldValue<Scalar, M> + Send + Sync + 'static,
    ) -> Result<Constraints> {
        let sites = self.normal_sites(field.id(), set)?;
        Ok(self.with_fix(Some(set), sites, 1, value))
    }

    fn normal_sites(&self, id: FieldId, set: &str) -> Result<Vec<Site>> {
        let field = self.space.field(id)?;
        ensure!(
            field.family.is_some_and(|family| family.mapping() == Mapping::Contravariant),
            Unsupported,
            "only a Raviart–Thomas field has normal components as unknowns. Use `fix_component` or `tie` for {:?}.",
            field.name
        );
        let along_normal = |site: Site, normal| Site { direction: [dot(site.direction, normal), 0.0, 0.0], ..site };
        select::on_facet_set(&self.space, id, set, Some(&along_normal))
    }

    /// Makes `unknown` the sum of the `masters` times their weights, plus `offset`. With no masters this fixes it.
    ///
    /// A master may itself be fixed or tied. [`Space::dof_at_node`] and [`Space::dof_at_point`] find unknowns.
    ///
    /// # Errors
    /// If an unknown does not exist, or a number is not finite.
    pub fn tie(self, unknown: usize, masters: &[(usize, f64)], offset: f64) -> Result<Constraints> {
        let dofs = self.space.dofs();
        for &(unknown, number) in masters.iter().chain([&(unknown, offset)]) {
            ensure!(unknown < dofs, Invalid, "a tie names unknown {unknown}, but the space has only {dofs}");
            ensure!(number.is_finite(), Invalid, "a tie has the weight or offset {number} at unknown {unknown}");
        }
        Ok(self
            .with_global_ties([Tie { unknown, masters: masters.to_vec(), offset }.renamed(|unknown| unknown as u64)]))
    }

    /// Makes a field on the facet set `second` repeat its values on `first`.
    ///
    /// `how` takes a point of `first` to its partner: an array that is added to it, a closure, or a [`Periodicity`].
    ///
    /// # Errors
    /// If a set does not exist, the meshes of the two sets do not match, or the field is discontinuous.
    pub fn periodic<K>(
        self,
        field: Field<K>,
        first: &str,
        second: &str,
        how: impl Into<Periodicity>,
    ) -> Result<Constraints> {
        let ties = periodic::ties(&self.space, field.id(), [first, second], &how.into())?;
        Ok(self.with_global_ties(ties))
    }

    /// The unknowns that are fixed or follow from others, ascending.
    ///
    /// # Errors
    /// If ties contradict each other, or the mesh is distributed.
    pub fn constrained(&self) -> Result<Vec<usize>> {
        self.space.refuse_distributed("`constrained`", "`constrained_count` counts the unknowns.")?;
        Ok(self.resolved()?.unknowns.iter().map(|&unknown| unknown as usize).collect())
    }

    /// The number of unknowns that are fixed or follow from others.
    ///
    /// # Errors
    /// If ties contradict each other.
    pub fn constrained_count(&self) -> Result<usize> {
        let is_owned = |&&unknown: &&u32| self.space.ownership().is_none_or(|ownership| ownership.owns(unknown));
        Ok(self.space.total(self.resolved()?.unknowns.iter().filter(is_owned).count() as f64)? as usize)
    }

    /// The number of the other unknowns.
    ///
    /// # Errors
    /// If ties contradict each other.
    pub fn free_count(&self) -> Result<usize> {
        Ok(self.space.dofs() - self.constrained_count()?)
    }

    /// Whether some unknown follows from free ones.
    pub(crate) fn has_ties(&self) -> Result<bool> {
        Ok(self.resolved()?.has_ties())
    }

    /// Whether some value is a function of time.
    pub(crate) fn depends_on_time(&self) -> bool {
        self.fixes.iter().any(|fix| fix.is_timed)
    }

    fn with_fix<K, M, V>(mut self, set: Option<&str>, sites: Vec<Site>, width: usize, value: V) -> Constraints
    where
        V: FieldValue<K, M> + Send + Sync + 'static,
    {
        let function: ValueFunction = Arc::new(move |x, t, values| value.evaluate(x, t, values));
        let (set, is_timed) = (set.map(str::to_owned), V::IS_TIMED);
        self.fixes.push(Arc::new(Fix { set, sites, function, width, is_timed }));
        Constraints { resolved: OnceLock::new(), ..self }
    }

    fn with_global_ties(mut self, ties: impl IntoIterator<Item = Tie<u64>>) -> Constraints {
        if self.space.ownership().is_none() {
            return self.with_ties(ties.into_iter().map(|tie| tie.renamed(|unknown| unknown as u32)));
        }
        self.global_ties.extend(ties);
        Constraints { resolved: OnceLock::new(), ..self }
    }

    fn with_ties(mut self, ties: impl IntoIterator<Item = Tie>) -> Constraints {
        self.ties.extend(ties);
        Constraints { resolved: OnceLock::new(), ..self }
    }

    /// Fails unless all ranks have the same ties.
    fn has_global_ties(&self, ownership: &Ownership) -> Result<bool> {
        let mut hasher = DefaultHasher::new();
        for Tie { unknown, masters, offset } in &self.global_ties {
            masters.iter().chain([&(*unknown, *offset)]).for_each(|(k, x)| (k, x.to_bits()).hash(&mut hasher));
        }
        let is_same = ownership.ranks.gather_one(hasher.finish())?.into_iter().all(|other| other == hasher.finish());
        ensure!(is_same, Invalid, "on a distributed mesh all ranks must make the same ties");
        Ok(!self.global_ties.is_empty())
    }

    fn resolved(&self) -> Result<&Arc<Resolved>> {
        let resolve = || {
            let has_global_ties =
                self.space.ownership().map_or(Ok(false), |ownership| self.has_global_ties(ownership))?;
            let resolved = match self.space.ownership() {
                Some(ownership) if has_global_ties => {
                    global_ties::resolve(&self.space, ownership, &self.fixes, &self.global_ties)
                }
                _ => Resolved::eliminate(&self.space, None, &self.fixes, &self.ties),
            };
            resolved?.checked().map(Arc::new)
        };
        self.resolved.get_or_init(resolve).as_ref().map_err(Clone::clone)
    }
}

impl fmt::Debug for Constraints {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let fixed: Vec<_> = self.fixes.iter().map(|fix| fix.sites.len()).collect();
        f.debug_struct("Constraints")
            .field("fixed", &fixed)
            .field("ties", &(self.ties.len() + self.global_ties.len()))
            .finish()
    }
}
