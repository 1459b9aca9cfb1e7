//! `bainite mesh`.

use std::path::PathBuf;

use bainite::mesh::{Defect, DefectKind};
use bainite::prelude::*;
use clap::{ArgMatches, Command, arg, value_parser};
use serde_json::{Map, Value, json};

use crate::options::{self, given};

pub fn command() -> Command {
    Command::new("mesh")
        .about("Print what a mesh file holds, with the quality of its cells and its defects")
        .args([arg!(<FILE> "A Gmsh .msh or Abaqus .inp file").value_parser(value_parser!(PathBuf)), options::json()])
}

fn describe(defect: &Defect) -> Value {
    let kind = match defect.kind {
        DefectKind::Overlap => "overlap",
        DefectKind::HangingNode => "hanging_node",
        DefectKind::MismatchedFaces => "mismatched_faces",
        DefectKind::MismatchedCurvature => "mismatched_curvature",
        DefectKind::TouchingBodies => "touching_bodies",
        _ => "other",
    };
    let Defect { position, labels, count, .. } = defect;
    json!({"kind": kind, "position": position, "cells": labels, "count": count, "message": defect.to_string()})
}

pub fn run(matches: &ArgMatches) -> Result<String> {
    let mesh = read_mesh(given::<PathBuf>(matches, "FILE"))?;
    let (summary, defects) = (mesh.summary(), mesh.defects()?);
    if !matches.get_flag("json") {
        let lines: String = defects.iter().map(|defect| format!("\ndefect     {defect}")).collect();
        return Ok(summary.to_string().trim_end().to_owned() + &lines);
    }
    let types = summary.cells_by_type.iter().map(|(cell_type, count)| (cell_type.to_string(), json!(count)));
    let sets =
        summary.sets.iter().map(|set| (set.key.clone(), json!({"dimension": set.dimension, "count": set.count})));
    let report = json!({
        "dimension": summary.dimension,
        "space_dimension": summary.space_dimension,
        "nodes": summary.nodes,
        "cells": summary.cells,
        "cells_by_type": types.collect::<Map<_, _>>(),
        "measure": summary.measure,
        "bounds": summary.bounds,
        "quality": {"min": summary.quality.min, "mean": summary.quality.mean, "worst_cell": summary.worst_cell_label},
        "sets": sets.collect::<Map<_, _>>(),
        "notes": summary.notes,
        "defects": defects.iter().map(describe).collect::<Vec<_>>(),
    });
    Ok(report.to_string())
}
