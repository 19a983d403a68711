//! What the loops and guards around a node say of their indices.

use tegula_sets::{Index, Interval, Set, Var};

use crate::tree::{Condition, Node, Path, Program, Variable};

impl Condition {
    /// That `index` is not negative.
    pub fn non_negative(index: Index) -> Self {
        Self { index, is_equality: false }
    }

    /// That `index` is zero.
    pub fn zero(index: Index) -> Self {
        Self { index, is_equality: true }
    }

    /// Keeps the points of `set` where it holds.
    pub(crate) fn restrict(&self, set: &mut Set) {
        if self.is_equality { set.require_zero(&self.index) } else { set.require(&self.index) }
    }

    /// The ways for it to fail, each as an expression that is then not negative.
    pub(crate) fn failures(&self) -> impl Iterator<Item = Index> {
        [-self.index.clone() - 1].into_iter().chain(self.is_equality.then(|| self.index.clone() - 1))
    }
}

impl Program {
    /// The values of the symbols and of the enclosing loops' indices with which the node at `path` is reached.
    pub fn domain(&self, path: &Path) -> Set {
        let (mut domain, mut nodes) = (Set::default(), &self.body);
        for levels in path.0.windows(2) {
            let (node, body) = (&nodes[levels[0].1 as usize], levels[1].0 as usize);
            match node {
                Node::Loop(inner) => domain.require_steps(inner.var, &inner.lower, &inner.upper, inner.step),
                Node::Guard(guard) if body == 0 => guard.conditions.iter().for_each(|each| each.restrict(&mut domain)),
                Node::Guard(guard) => {
                    domain.require_any(&guard.conditions.iter().flat_map(Condition::failures).collect::<Vec<_>>());
                }
                Node::Statement(_) => unreachable!("no path leads through a statement"),
            }
            nodes = &node.bodies()[body];
        }
        self.assume_sizes(&domain.vars(), &mut domain);
        domain
    }

    /// Bounds on `index` whenever the node at `path` is reached, or nothing if that is found never to happen.
    pub fn range(&self, path: &Path, index: &Index) -> Option<Interval> {
        self.domain_for(path, index).range(index)
    }

    /// Whether `condition` is sure to hold whenever the node at `path` is reached.
    pub fn proves(&self, path: &Path, condition: &Condition) -> bool {
        let domain = self.domain_for(path, &condition.index);
        domain.implies(&condition.index) && (!condition.is_equality || domain.implies(&-condition.index.clone()))
    }

    fn domain_for(&self, path: &Path, index: &Index) -> Set {
        let mut domain = self.domain(path);
        self.assume_sizes(&index.vars(), &mut domain);
        domain
    }

    /// Tells `set` that the sizes among `vars` are not negative.
    fn assume_sizes(&self, vars: &[Var], set: &mut Set) {
        let is_size = |var: &&Var| matches!(self.variables.get(var.0 as usize), Some(Variable::Size(..)));
        vars.iter().filter(is_size).for_each(|&size| set.require(&size.into()));
    }
}
