//! How an assembly is carried out.

pub(crate) mod choice;
pub(crate) mod limits;

use std::fmt;
use std::str::FromStr;

use bainite_error::{Error, Result, bail, ensure, error};

/// A way to add the cells' contributions up. In each, an entry's terms are added in a fixed order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Strategy {
    /// A group of threads owns a tile of rows, and computes the element matrices around it into shared memory.
    Tiles,
    /// Element matrices go to device memory, a bounded chunk at a time, and the owners of the rows gather them.
    ElementMatrices,
    /// The owner of a row contracts it from the flux and the tangent at the points. It serves every element and facet.
    RowOwners,
    /// Cells that share no unknown add to the matrix together, one colour after another.
    Colours,
    /// A CPU thread owns a range of rows, and adds the cells or facets around it, which fill its SIMD lanes.
    Ranges,
}

/// Where a plan keeps the flux and the tangent.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Staging {
    /// In device memory, a bounded chunk at a time.
    Global,
    /// In shared memory, for the cells around a tile, or for those in the lanes of a range.
    Shared,
    /// Nowhere: each row computes them again.
    Recomputed,
}

const STRATEGIES: [(&str, Strategy); 5] = [
    ("tiles", Strategy::Tiles),
    ("element-matrices", Strategy::ElementMatrices),
    ("row-owners", Strategy::RowOwners),
    ("colours", Strategy::Colours),
    ("ranges", Strategy::Ranges),
];

const STAGINGS: [(&str, Staging); 3] =
    [("global", Staging::Global), ("shared", Staging::Shared), ("recomputed", Staging::Recomputed)];

/// A strategy and its sizes, for the integrals over cells, and with ranges for those over facets too. What it leaves open,
/// a fixed rule chooses.
///
/// One plan on one device gives the same bits every run. A plan prints as text such as `tiles rows=256 threads=128`,
/// and parses from it, which is how sizes are given. Such text will parse in later releases too, but the bits repeat only
/// within one release.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Plan {
    pub(crate) strategy: Option<Strategy>,
    pub(crate) staging: Option<Staging>,
    pub(crate) rows: Option<u32>,
    pub(crate) threads: Option<u32>,
    /// The groups that should fit on a multiprocessor.
    pub(crate) resident: Option<u32>,
    /// The records that a row owner loads ahead.
    pub(crate) ahead: Option<u32>,
    pub(crate) scratch_kib: Option<u32>,
    /// The threads that share the cells of a block row. With none, each scalar row has one thread.
    pub(crate) team: Option<u32>,
}

impl Plan {
    /// The plan with this strategy.
    pub fn new(strategy: Strategy) -> Plan {
        Plan { strategy: Some(strategy), ..Plan::default() }
    }

    /// The strategy, if it is chosen.
    pub fn strategy(&self) -> Option<Strategy> {
        self.strategy
    }

    fn named_sizes(&mut self) -> [(&'static str, &mut Option<u32>); 6] {
        let Plan { rows, threads, resident, ahead, scratch_kib, team, .. } = self;
        [
            ("rows", rows),
            ("threads", threads),
            ("resident", resident),
            ("ahead", ahead),
            ("scratch-kib", scratch_kib),
            ("team", team),
        ]
    }

    pub(crate) fn validate(mut self) -> Result<()> {
        for (name, size) in self.named_sizes() {
            ensure!(*size != Some(0) || ["resident", "team"].contains(&name), Invalid, "a plan cannot have {name}=0");
        }
        let limits = [
            ("threads", self.threads, 1024),
            ("team", self.team, 32),
            ("ahead", self.ahead, 32),
            ("resident", self.resident, 32),
        ];
        for (name, size, most) in limits {
            ensure!(size <= Some(most), Invalid, "a plan can have at most {name}={most}");
        }
        Ok(())
    }
}

fn name_of<T: PartialEq>(names: &[(&'static str, T)], value: T) -> &'static str {
    names.iter().find(|pair| pair.1 == value).map_or("", |pair| pair.0)
}

fn named<T: Copy>(names: &[(&str, T)], name: &str, what: &str) -> Result<T> {
    let known = || names.iter().map(|pair| pair.0).collect::<Vec<_>>().join(", ");
    let found = names.iter().find(|pair| pair.0 == name);
    found.map(|pair| pair.1).ok_or_else(|| error!(Invalid, "{name:?} is no {what}; there are {}", known()))
}

impl fmt::Display for Plan {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(self.strategy.map_or("auto", |strategy| name_of(&STRATEGIES, strategy)))?;
        if let Some(staging) = self.staging {
            write!(f, " staging={}", name_of(&STAGINGS, staging))?;
        }
        { *self }
            .named_sizes()
            .into_iter()
            .try_for_each(|(name, size)| size.map_or(Ok(()), |size| write!(f, " {name}={size}")))
    }
}

impl FromStr for Plan {
    type Err = Error;

    fn from_str(text: &str) -> Result<Plan> {
        let mut plan = Plan::default();
        for word in text.split([' ', ',']).filter(|word| !word.is_empty() && *word != "auto") {
            match word.split_once('=') {
                None => plan.strategy = Some(named(&STRATEGIES, word, "strategy")?),
                Some(("staging", name)) => plan.staging = Some(named(&STAGINGS, name, "staging")?),
                Some((name, value)) => {
                    match (plan.named_sizes().into_iter().find(|size| size.0 == name), value.parse()) {
                        (Some((_, size)), Ok(value)) => *size = Some(value),
                        (Some(_), Err(_)) => bail!(Invalid, "{name} in a plan is a whole number, and not {value:?}"),
                        (None, _) => bail!(Invalid, "a plan has no size named {name:?}"),
                    }
                }
            }
        }
        plan.validate().map(|()| plan)
    }
}
