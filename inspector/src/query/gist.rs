//! An instruction in a few words of the model.

use super::{Inspector, NamedRow};
use crate::Result;
use mxray_format::model::Class;

/// What an instruction is there for, in the model's words.
pub(crate) struct Gist {
    /// Its nodes' scope or, if they have none, their names; for data, its tensor.
    pub lead: String,
    /// The operators of the nodes whose work it does: `MatMul×3 Add×3`.
    pub nodes: String,
}

impl Inspector {
    pub(crate) fn gist(&self, row: &NamedRow) -> Result<Gist> {
        let does_work = matches!(row.class, Class::Kernel | Class::Control);
        if let Some(tensor) = row.tensor_name().filter(|_| !does_work || row.symbols.is_empty()) {
            return Ok(Gist { lead: tensor.into(), nodes: String::new() });
        }
        let mut bearers = self.cost_bearers(&row.instruction)?;
        if bearers.is_empty() {
            bearers.extend(row.symbols.iter().map(|symbol| symbol.entity));
        }
        let (mut names, mut operators) = (Vec::new(), Vec::<(String, usize)>::new());
        for id in bearers {
            let node = self.entity(id)?;
            let name = node.symbol(id).into_owned();
            let operator = if node.op_type.is_empty() { operator_in(&name) } else { &node.op_type };
            match operators.iter_mut().find(|(known, _)| known == operator) {
                Some((_, count)) => *count += 1,
                None => operators.push((operator.to_owned(), 1)),
            }
            names.push(name);
        }
        let counted = |(operator, count)| if count == 1 { operator } else { format!("{operator}×{count}") };
        let mark = row.symbols.iter().any(|symbol| symbol.inferred).then(|| "(inferred)".to_owned());
        let mut nodes: Vec<String> =
            mark.into_iter().chain(operators.into_iter().filter(|_| does_work).map(counted)).collect();
        nodes.extend((row.instruction.origins.len() >= Inspector::BRIEF).then(|| "…".into()));
        Ok(Gist { lead: main_scope(&names).unwrap_or_else(|| names.join(" ")), nodes: nodes.join(" ") })
    }
}

/// Exporters end a node's name with its operator and a count: `/attention/MatMul_1`.
fn operator_in(name: &str) -> &str {
    let last_part = name.rsplit('/').next().unwrap_or(name);
    last_part
        .rsplit_once('_')
        .filter(|(_, count)| count.parse::<u32>().is_ok())
        .map_or(last_part, |(operator, _)| operator)
}

/// The innermost scope that holds all the names or, failing that, most of them: `layer.0/attention +1`.
fn main_scope(names: &[String]) -> Option<String> {
    let middle = names.get(names.len().checked_sub(1)? / 2)?;
    let outside = |scope: &str| names.iter().filter(|name| !name.starts_with(scope)).count();
    let scopes = middle.rmatch_indices('/').filter(|&(at, _)| at > 0).map(|(at, _)| &middle[..=at]);
    let scopes: Vec<(&str, usize)> =
        scopes.take(Inspector::BRIEF).map(|scope| (scope, outside(scope))).collect();
    let (scope, others) = [0, names.len() / 4, names.len() / 2]
        .into_iter()
        .find_map(|allowed| scopes.iter().find(|(_, others)| *others <= allowed))?;
    let scope = scope.trim_matches('/');
    Some(if *others == 0 { scope.to_owned() } else { format!("{scope} +{others}") })
}
