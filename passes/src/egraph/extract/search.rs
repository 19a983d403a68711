//! The search for the cheapest replacement of one value.
//!
//! It descends from the root's class. Each class below it is met by a value that is there already, which has had its
//! own turn to be improved, or else by the cheapest of a few forms on what meets their operands. The price of either is
//! that of its [`Bill`].

use egg::Id;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use tegula_ir::{Ir, Op, Traits, Value};

use super::Extractor;
use super::forms::{Form, Forms};
use super::lanes::{Bound, Lanes};
use super::ledger::{Bill, Ledger};
use super::levels::block_of;
use super::poison::Poison;
use super::roles::Role;

/// How many forms of the root's class are tried, and how many of each class below it.
const ROOT_FORMS: usize = 16;
const INNER_FORMS: usize = 3;

/// How many forms may be tried below each form of the root.
const STEPS: usize = 48;

/// How long a chain of new ops may be. It also bounds the recursion.
const DEPTH: usize = 16;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Source {
    Old(Value),
    /// The result of the [`Step`] that is this item of the ledger.
    New(usize),
}

/// An op that may be built.
pub(super) struct Step<'a> {
    pub(super) class: Id,
    pub(super) form: &'a Form<'a>,
    pub(super) operands: SmallVec<[Source; 3]>,
    /// A root, or a loop around one.
    pub(super) before: Op,
}

/// One way to meet a class.
#[derive(Clone, Copy)]
pub(super) struct Offer {
    pub(super) source: Source,
    pub(super) bill: Bill,
    price: u128,
    /// That of its home.
    depth: u32,
    role: Role,
}

/// What the searches for the roots that are replaced together have in common.
pub(super) struct Plan<'a> {
    pub(super) ledger: Ledger,
    /// The items after the doomed ops.
    steps: Vec<Step<'a>>,
    /// The doomed ops that must not be kept.
    given_up: Bill,
}

impl<'a> Plan<'a> {
    pub(super) fn new(ledger: Ledger, given_up: Option<Op>) -> Self {
        let given_up = ledger.doomed.iter().position(|&op| Some(op) == given_up).map(Bill::of).unwrap_or_default();
        Self { ledger, steps: Vec::new(), given_up }
    }

    /// Nothing for a doomed op.
    pub(super) fn step(&self, item: usize) -> Option<&Step<'a>> {
        self.steps.get(item.checked_sub(self.ledger.doomed.len())?)
    }

    /// The item that builds the same op already, and early enough.
    fn find(&self, ir: &Ir, step: &Step) -> Option<usize> {
        let is_early = |known: Op| {
            block_of(ir, known) == block_of(ir, step.before)
                && (known == step.before || ir.is_before(known, step.before))
        };
        let is_same = |known: &Step| std::ptr::addr_eq(known.form, step.form) && known.operands == step.operands;
        let position = self.steps.iter().position(|known| is_same(known) && is_early(known.before))?;
        Some(self.ledger.doomed.len() + position)
    }
}

pub(super) struct Search<'a, 'p> {
    ir: &'p Ir,
    extractor: &'p Extractor<'p>,
    forms: &'a Forms<'a>,
    plan: &'p mut Plan<'a>,
    root: Op,
    poison: Poison<'p>,
    offers: FxHashMap<(Id, Lanes), Option<Offer>>,
    /// The price of each class's cheapest value.
    prices: FxHashMap<Id, Option<u128>>,
    /// The classes that are being searched, each for an operand of the one before.
    path: Vec<Id>,
    steps: usize,
    /// What a replacement must cost less than, to be the best so far.
    limit: u128,
}

impl<'a: 'p, 'p> Search<'a, 'p> {
    /// The cheapest replacement for `value` that is found, if the plan still saves something with it.
    pub(super) fn run(
        ir: &'p Ir,
        extractor: &'p Extractor<'p>,
        forms: &'a Forms<'a>,
        plan: &'p mut Plan<'a>,
        value: Value,
    ) -> Option<Offer> {
        let (root, class, limit) = (ir.defining_op(value)?, forms.class_of(value)?, plan.ledger.saving());
        let (poison, path, (offers, prices)) = (Poison::new(ir, forms, value), vec![class], Default::default());
        let mut search = Self { ir, extractor, forms, plan, root, poison, offers, prices, path, steps: 0, limit };
        // The root's users must be able to go as far out as before, and an affine op must still accept it.
        let (depth, role) = (extractor.levels.depth(extractor.levels.home(ir, root)), extractor.roles.of(value));
        let suits = |offer: &Offer| offer.depth <= depth && offer.role >= role;
        let lanes = Lanes::of_root(ir.ty(value));
        let mut best = search.reuse(class, &lanes, suits);
        for form in search.most_promising(class, ROOT_FORMS) {
            (search.steps, search.limit) = (STEPS, best.map_or(limit, |best| best.price));
            best = search.build(class, form, &lanes, search.limit).filter(suits).or(best);
        }
        best
    }

    fn meet(&mut self, class: Id, lanes: Lanes) -> Option<Offer> {
        let key = (class, lanes);
        if let Some(&known) = self.offers.get(&key) {
            return known;
        }
        let mut best = self.reuse(class, &key.1, |_| true);
        if best.is_some() {
            return *self.offers.entry(key).or_insert(best);
        } else if self.steps == 0 || self.path.contains(&class) || self.path.len() > DEPTH {
            return None;
        }
        self.path.push(class);
        for form in self.most_promising(class, INNER_FORMS) {
            best = self.build(class, form, &key.1, best.map_or(self.limit, |best| best.price)).or(best);
        }
        self.path.pop();
        // A search that was cut short may do better under the next form of the root.
        if self.steps > 0 {
            self.offers.insert(key, best);
        }
        best
    }

    /// The values of the class that the root can see.
    fn visible(&self, class: Id) -> impl Iterator<Item = Offer> {
        let Self { ir, extractor, root, .. } = *self;
        // What only equals a constant may be poison too, and dividing by that would trap.
        let is_constant = self.forms.graph.constant(class).is_some();
        let is_visible = move |&value: &Value| {
            (!is_constant || ir.constant(value).is_some()) && extractor.dominance.dominates(ir, value, root)
        };
        let offers = self.forms.values(ir, class).filter(is_visible).map(move |value| {
            let (bill, home) = (self.plan.ledger.keeping(ir, value), extractor.levels.home_of_value(ir, value));
            let (depth, role) = (extractor.levels.depth(home), extractor.roles.of(value));
            Offer { source: Source::Old(value), bill, price: self.plan.ledger.price(bill), depth, role }
        });
        offers.filter(|offer| !offer.bill.meets(self.plan.given_up))
    }

    fn most_promising(&mut self, class: Id, count: usize) -> Vec<&'a Form<'a>> {
        let mut prices = std::mem::take(&mut self.prices);
        let cheapest = |child| self.visible(child).map(|offer| offer.price).min();
        let forms =
            self.forms.most_promising(class, count, |child| *prices.entry(child).or_insert_with(|| cheapest(child)));
        self.prices = prices;
        forms
    }

    fn reuse(&mut self, class: Id, lanes: &Lanes, suits: impl Fn(&Offer) -> bool) -> Option<Offer> {
        let mut offers: SmallVec<[Offer; 2]> =
            self.visible(class).filter(|offer| offer.price < self.limit && suits(offer)).collect();
        offers.sort_by_key(|offer| (offer.price, offer.depth));
        offers.into_iter().find(|offer| matches!(offer.source, Source::Old(value) if self.poison.allows(value, lanes)))
    }

    /// The form on the best operands, if that costs less than `limit`.
    fn build(&mut self, class: Id, form: &'a Form<'a>, lanes: &Lanes, limit: u128) -> Option<Offer> {
        self.steps = self.steps.checked_sub(1).filter(|_| limit > 0 && self.poison.permits(form.permissions))?;
        let Self { ir, forms, extractor: Extractor { levels, roles, .. }, .. } = *self;
        let (op, children) = (forms.operation(form), &form.node.children);
        let (mut operands, mut bill, mut depth, mut role) = (SmallVec::new(), Bill::default(), 0, Role::Symbol);
        for (position, &child) in children.iter().enumerate() {
            let lanes = self.poison.operand_lanes(&op, Some(children[0]), position, lanes, Bound::Possibly)?;
            let offer = self.meet(child, lanes)?;
            operands.push(offer.source);
            (bill, depth, role) = (bill | offer.bill, depth.max(offer.depth), role.min(offer.role));
            (self.plan.ledger.price(bill) < limit).then_some(())?;
        }
        let before = if op.info.has(Traits::Pure) { levels.outermost(ir, self.root, depth) } else { self.root };
        let (step, block) = (Step { class, form, operands, before }, block_of(ir, before));
        let item = match self.plan.find(ir, &step) {
            Some(item) => item,
            None => {
                let cost = u128::from(form.cost) * u128::from(levels.frequency(block));
                (self.plan.ledger.price(bill) + cost < limit).then_some(())?;
                self.plan.ledger.enter(cost).inspect(|_| self.plan.steps.push(step))?
            }
        };
        let (bill, role) = (bill | Bill::of(item), roles.of_new(ir, block, forms.graph.ty(class), role));
        let price = Some(self.plan.ledger.price(bill)).filter(|&price| price < limit)?;
        Some(Offer { source: Source::New(item), bill, price, depth: levels.depth(block), role })
    }
}
