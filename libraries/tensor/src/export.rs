//! A traced function as a file, which the runtime runs with no compiler.

use std::path::Path;

use tegula::runtime::program::Place;
use tegula::runtime::{ArrayType, Model};
use tegula::{Target, embedding};

use crate::error::{ensure, error};
use crate::node::View;
use crate::{Input, Result, Traced, record};

impl Traced {
    /// Writes it and its weights to a bundle, with code for each of `targets`, or else for its own device.
    ///
    /// Targets are named as by `tegula compile --target`, such as `x86-64-v3` or `sm_90`, and need not be here.
    pub fn export(&self, path: impl AsRef<Path>, targets: &[&str]) -> Result<()> {
        Ok(self.to_model(targets)?.write(path)?)
    }

    /// The model that [`export`](Self::export) writes. Its inputs and outputs are in row-major order.
    pub fn to_model(&self, targets: &[&str]) -> Result<Model> {
        let input = |(position, Input { dtype, layout }): (usize, &Input)| {
            let is_dense = layout.is_empty() || layout.is_contiguous();
            ensure!(is_dense, Value, "input {position} was traced with strides, but those of a model are row-major");
            Ok(ArrayType { dtype: *dtype, shape: layout.shape.clone() })
        };
        let inputs = self.inputs.iter().enumerate().map(input).collect::<Result<_>>()?;
        let output = |view: &View| ArrayType { dtype: view.dtype(), shape: view.layout.shape.clone() };
        let node = |view: &View| match view.is_whole() && view.node.results.len() == 1 {
            true => Ok(view.node.clone()),
            false => record::dense_copy(view).map(|copy| copy.node),
        };
        let nodes: Vec<_> = self.outputs.iter().map(node).collect::<Result<_>>()?;
        // A model keeps its weights on the host, whatever its targets.
        let program = |target: Target| Ok((target.to_string(), self.compile(&nodes, target, &Place::Host)?));
        let programs = self.targets(targets)?.into_iter().map(program).collect::<Result<_>>()?;
        Ok(Model::new(inputs, self.outputs.iter().map(output).collect(), programs)?)
    }

    fn targets(&self, names: &[&str]) -> Result<Vec<Target>> {
        if names.is_empty() {
            return Ok(vec![self.device.target()?]);
        }
        let mut names = names.to_vec();
        names.sort_unstable();
        names.dedup();
        names
            .into_iter()
            .map(|name| embedding::target(name).map_err(|cause| error!(Value, "{}", cause.message())))
            .collect()
    }
}
