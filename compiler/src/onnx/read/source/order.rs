//! Sorts nodes that a file has out of order.

use mxray_format::model::EntityId;

#[derive(Clone, Copy, Default, PartialEq)]
enum Mark {
    #[default]
    New,
    OnPath,
    Placed,
}

/// Which nodes each node reads from, itself or through its subgraphs, in its own graph.
#[derive(Default)]
pub struct Dependencies {
    needs: Vec<Vec<EntityId>>,
    marks: Vec<Mark>,
}

impl Dependencies {
    pub fn add_node(&mut self) {
        self.needs.push(Vec::new());
        self.marks.push(Mark::New);
    }

    pub fn add(&mut self, node: EntityId, needed: EntityId) {
        self.needs[node.index()].push(needed);
    }

    /// One graph's nodes, each after those that it needs and otherwise as given; or else a cycle.
    pub fn sort(&mut self, nodes: &[EntityId]) -> Result<Vec<EntityId>, Vec<EntityId>> {
        let mut order = Vec::with_capacity(nodes.len());
        // `pending` has what is left to visit: first of the roots, then for each node on the path.
        let (mut path, mut pending) = (Vec::new(), vec![nodes.iter()]);
        while let Some(rest) = pending.last_mut() {
            match rest.next().map(|&node| (node, self.marks[node.index()])) {
                Some((node, Mark::New)) => {
                    self.marks[node.index()] = Mark::OnPath;
                    path.push(node);
                    pending.push(self.needs[node.index()].iter());
                }
                Some((node, Mark::OnPath)) => {
                    return Err(path.into_iter().skip_while(|&id| id != node).collect());
                }
                Some((_, Mark::Placed)) => {}
                None => {
                    pending.pop();
                    if let Some(node) = path.pop() {
                        self.marks[node.index()] = Mark::Placed;
                        order.push(node);
                    }
                }
            }
        }
        Ok(order)
    }
}
