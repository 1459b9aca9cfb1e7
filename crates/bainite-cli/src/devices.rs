//! `bainite devices`.

use bainite::device::{Card, list_cards};
use bainite::prelude::*;
use clap::{ArgMatches, Command};
use serde_json::json;

use crate::options;

pub fn command() -> Command {
    Command::new("devices").about("List the devices, and say why a backend is unavailable").arg(options::json())
}

fn describe(card: &Card) -> String {
    let mut facts = vec![if card.has_f64 { "f32 and f64" } else { "f32 only" }.to_owned()];
    facts.extend(card.memory.map(|bytes| format!("{:.1} GB", bytes as f64 / 1e9)));
    facts.extend(card.is_software.then(|| "software, never the default".to_owned()));
    facts.extend((!card.driver.is_empty()).then(|| card.driver.clone()));
    format!("{}: {}", card.name, facts.join("; "))
}

pub fn run(matches: &ArgMatches) -> Result<String> {
    let cpu = open_device(BackendKind::Cpu, Precision::F64)?;
    let mut lines = vec![format!("cpu           {}: f32 and f64", cpu.name())];
    let mut backends = json!({"cpu": {"devices": [{"name": cpu.name(), "f64": true, "software": false}]}});
    for &kind in BackendKind::ALL.iter().filter(|&&kind| kind != BackendKind::Cpu) {
        backends[kind.to_string()] = match list_cards(kind) {
            Ok(cards) => {
                lines.extend(
                    (0..).zip(&cards).map(|(i, card)| format!("{:<13} {}", DeviceId::new(kind, i), describe(card))),
                );
                let facts = |card: &Card| {
                    json!({
                        "name": card.name, "f64": card.has_f64, "software": card.is_software,
                        "driver": card.driver, "memory": card.memory,
                    })
                };
                json!({"devices": cards.iter().map(facts).collect::<Vec<_>>()})
            }
            Err(error) => {
                let message = error.to_string();
                let cause = message.strip_prefix(&format!("{kind} is unavailable: ")).unwrap_or(&message);
                lines.push(format!("{kind:<13} unavailable: {cause}"));
                json!({"devices": [], "unavailable": cause})
            }
        };
    }
    Ok(if matches.get_flag("json") { backends.to_string() } else { lines.join("\n") })
}
