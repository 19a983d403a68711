//! Random small shapes for a left side, from its root down.
//!
//! Each op is offered operand shapes that could give its result's, and its verifier has the last word. The sizes come
//! from a short palette, since a wrong permutation has the right type only where two sizes are equal.

use fastrand::Rng;
use rustc_hash::FxHashMap;
use tegula_dialects::graph;
use tegula_dialects::tile::{Broadcast, Dot, Reshape, Splat, Transpose};
use tegula_ir::{Attr, AttrValue, Name, OpDef, OpInfo, Traits, Type};

use super::elements::{Catalogue, Outline};
use super::instance::{Attributes, Instance, Operator, attribute, is_consistent, named_ops};
use crate::egraph::rule::{Flags, Head, Pattern, Rule, Workspace};

/// How many offers an op gets if nothing is known of how its shapes are related.
const OFFERS: usize = 48;

const MOST_ELEMENTS: i64 = 1 << 12;

type Shape = Vec<i64>;

/// An op, and the shapes of its operands.
type Offer = (Operator, Vec<Shape>);

pub(super) struct Shapes<'a> {
    rule: &'a Rule,
    granted: Flags,
    catalogue: &'a Catalogue<'a>,
    random: Rng,
    /// The ways to write the attributes at a site, by the length of their lists.
    attributes: FxHashMap<(usize, usize), Vec<Attributes>>,
    palette: Vec<i64>,
    is_vector: bool,
    /// By site.
    shapes: Vec<Option<Shape>>,
    /// What has been accepted so far, with the result's shape. Rules often need two ops to be alike.
    accepted: Vec<(Shape, Offer)>,
}

impl<'a> Shapes<'a> {
    pub(super) fn new(rule: &'a Rule, granted: Flags, catalogue: &'a Catalogue<'a>, random: Rng) -> Self {
        let (attributes, palette, is_vector, shapes, accepted) = Default::default();
        Self { rule, granted, catalogue, random, attributes, palette, is_vector, shapes, accepted }
    }

    /// The outline on scalars alone.
    pub(super) fn scalars(&mut self, outline: &Outline, workspace: &mut Workspace) -> Option<Instance<'a>> {
        (self.shapes, self.palette) = (vec![Some(Shape::new()); self.rule.sites().len()], vec![1]);
        self.settle(outline, workspace)
    }

    /// The outline on random shapes, with sizes up to `largest` or from the rule's own text.
    pub(super) fn random(
        &mut self,
        outline: &Outline,
        largest: i64,
        workspace: &mut Workspace,
    ) -> Option<Instance<'a>> {
        let random = &mut self.random;
        self.palette = (0..random.u8(1..4)).map(|_| random.i64(2..=largest)).collect();
        self.palette.extend(random.bool().then_some(1));
        if random.u8(..4) == 0 {
            let written = self.rule.literals().iter().filter_map(|literal| literal.bits(Type::I64));
            self.palette.extend(written.filter(|size| (1..=256).contains(size)).map(|size| size as i64));
        }
        let has = |dialect| named_ops(self.rule).any(|info| info.dialect() == dialect);
        self.is_vector = !has("tile") && !has("graph") && (has("vector") || random.bool());
        self.shapes = vec![None; self.rule.sites().len()];
        self.shapes[0] = Some(self.any_shape());
        self.settle(outline, workspace)
    }

    fn settle(&mut self, outline: &Outline, workspace: &mut Workspace) -> Option<Instance<'a>> {
        let (sites, mut operators) = (self.rule.sites(), outline.operators.clone());
        self.accepted.clear();
        for site in 0..sites.len() {
            let Pattern::Op(head, operands) = &sites[site].pattern else { continue };
            let result = self.shapes[site].clone()?;
            let is_known =
                |info| [Broadcast::INFO, Dot::INFO, Reshape::INFO, Splat::INFO].contains(&info) || transposes(info);
            let is_open = operators[site].is_none() && !matches!(head, Head::Named(info, _) if is_known(*info));
            let (operator, shapes) = (0..if is_open { OFFERS } else { 3 }).find_map(|_| {
                let (operator, mut shapes) = self.offer(site, head, operands, operators[site].as_ref(), &result)?;
                for (shape, &operand) in shapes.iter_mut().zip(operands) {
                    self.shapes[operand].iter().for_each(|settled| shape.clone_from(settled));
                }
                let types: Vec<_> =
                    operands.iter().zip(&shapes).map(|(&at, shape)| self.ty(outline, at, shape)).collect();
                let is_valid =
                    shapes.iter().chain([&result]).all(|shape| shape.iter().product::<i64>() <= MOST_ELEMENTS)
                        && is_consistent(self.rule, &operators, site, &operator)
                        && workspace.verifies(operator.0, &operator.1, &types, self.ty(outline, site, &result));
                is_valid.then_some((operator, shapes))
            })?;
            operands.iter().zip(&shapes).for_each(|(&operand, shape)| self.shapes[operand] = Some(shape.clone()));
            operators[site] = Some(operator.clone());
            self.accepted.push((result, (operator, shapes)));
        }
        let types = (0..sites.len()).map(|site| Some(self.ty(outline, site, self.shapes[site].as_ref()?)));
        Instance::new(self.rule, self.granted, types.collect::<Option<_>>()?, operators, workspace)
    }

    fn ty(&self, outline: &Outline, site: usize, shape: &[i64]) -> Type {
        match (shape, outline.element(self.rule, site)) {
            ([], element) => element,
            (_, element) if element.width().is_none() => element,
            (_, element) if self.is_vector => Type::vector(shape, element),
            (_, element) => Type::tensor(shape, element),
        }
    }

    fn offer(
        &mut self,
        site: usize,
        head: &Head,
        operands: &[usize],
        elementwise: Option<&Operator>,
        result: &[i64],
    ) -> Option<Offer> {
        if let Some(operator) = elementwise {
            // The condition of a `select` may be one scalar for all elements.
            let may_be_scalar = |position| position == 0 && operands.len() == 3;
            let shape = |position| if may_be_scalar(position) && self.random.bool() { vec![] } else { result.to_vec() };
            return Some((operator.clone(), (0..operands.len()).map(shape).collect()));
        }
        let Head::Named(info, wanted) = head else { return None };
        let is_alike = |(shape, ((other, attrs), _)): &&(Shape, Offer)| shape == result && head.accepts(other, attrs);
        if let Some((_, offer)) = self.accepted.iter().find(is_alike).filter(|_| self.random.u8(..3) > 0) {
            return Some(offer.clone());
        }
        let length = match info {
            _ if transposes(info) => result.len(),
            _ if *info == graph::Broadcast::INFO => self.random.usize(..=result.len()),
            _ => (result.len() + self.random.usize(..2)).min(4),
        };
        let all = self.attributes.entry((site, length)).or_insert_with(|| {
            let mut all = self.catalogue.attributes(info, wanted, length);
            all.retain(|attrs| !transposes(info) || transposed_back(attrs, result).is_some());
            all
        });
        let attrs = self.random.choice(&*all)?.clone();
        let shapes = self.operand_shapes(info, &attrs, operands, result)?;
        Some(((info, attrs), shapes))
    }

    fn operand_shapes(
        &mut self,
        info: &'static OpInfo,
        attrs: &[(Name, Attr)],
        operands: &[usize],
        result: &[i64],
    ) -> Option<Vec<Shape>> {
        Some(match info {
            _ if info.has(Traits::Elementwise) => vec![result.to_vec(); operands.len()],
            _ if info == Splat::INFO => vec![Shape::new()],
            _ if info == Broadcast::INFO => vec![self.narrowed(result)],
            _ if info == graph::Broadcast::INFO => {
                let new = Vec::<usize>::from_attr(attribute(attrs, Name::new("axes"))?)?;
                vec![(0..result.len()).filter(|axis| !new.contains(axis)).map(|axis| result[axis]).collect()]
            }
            _ if info == Reshape::INFO || info == graph::Reshape::INFO => vec![self.regrouped(result)],
            _ if transposes(info) => vec![transposed_back(attrs, result)?],
            _ if info == Dot::INFO || info == graph::Matmul::INFO => {
                let (batch, &[rows, columns]) = result.split_last_chunk()?;
                let settled =
                    |operand: usize, back| self.shapes[operands[operand]].as_ref()?.iter().nth_back(back).copied();
                let depth = settled(0, 0).or(settled(1, 1)).unwrap_or_else(|| self.size());
                let shapes = [[batch, &[rows, depth]].concat(), [batch, &[depth, columns]].concat(), result.to_vec()];
                shapes.into_iter().take(operands.len()).collect()
            }
            _ => {
                let common = self.random.bool().then(|| self.related(result));
                operands.iter().map(|_| common.clone().unwrap_or_else(|| self.related(result))).collect()
            }
        })
    }

    fn size(&mut self) -> i64 {
        self.palette[self.random.usize(..self.palette.len())]
    }

    fn any_shape(&mut self) -> Shape {
        let rank = [0, 1, 1, 2, 2, 2, 2, 3, 3, 3, 3, 4][self.random.usize(..12)];
        (0..rank).map(|_| self.size()).collect()
    }

    fn narrowed(&mut self, shape: &[i64]) -> Shape {
        shape.iter().map(|&size| if self.random.bool() { 1 } else { size }).collect()
    }

    /// Another shape with as many elements, perhaps one that is in use.
    fn regrouped(&mut self, shape: &[i64]) -> Shape {
        let mut left: i64 = shape.iter().product();
        let alike: Vec<_> =
            self.shapes.iter().flatten().filter(|other| other.iter().product::<i64>() == left).collect();
        match self.random.u8(..4) {
            0 | 1 if alike.len() > 1 => return alike[self.random.usize(..alike.len())].clone(),
            2 => return shape.iter().copied().filter(|&size| size > 1).collect(),
            _ => {}
        }
        let mut sizes = Shape::new();
        for _ in 0..self.random.u8(..3) {
            let divisors: Shape = (1..=left).filter(|divisor| left % divisor == 0).collect();
            sizes.push(divisors[self.random.usize(..divisors.len())]);
            left /= sizes[sizes.len() - 1];
        }
        [sizes, vec![left]].concat()
    }

    /// A guess at an operand's shape, for an op that is not known here.
    fn related(&mut self, shape: &[i64]) -> Shape {
        let (mut other, axis) = (shape.to_vec(), self.random.usize(..=shape.len()));
        match self.random.u8(..10) {
            0 => other.clear(),
            1 => other = self.narrowed(shape),
            2 => other = self.regrouped(shape),
            3 => self.random.shuffle(&mut other),
            4 => other.insert(axis, self.size()),
            5 => drop(other.pop()),
            6 => other.iter_mut().for_each(|size| *size += self.random.i64(0..3)),
            7 => other = self.any_shape(),
            _ => {}
        }
        other
    }
}

fn transposes(info: &OpInfo) -> bool {
    info == Transpose::INFO || info == graph::Transpose::INFO
}

/// The shape that a transpose with these attributes takes to `result`, if its order is a permutation.
fn transposed_back(attrs: &[(Name, Attr)], result: &[i64]) -> Option<Shape> {
    let order = Vec::<usize>::from_attr(attribute(attrs, Name::new("order"))?)?;
    (0..order.len()).map(|axis| result.get(order.iter().position(|&source| source == axis)?).copied()).collect()
}
