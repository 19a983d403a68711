//! Dependences are held against brute force: a nest is run, and every two of its accesses are compared.

mod nests;
mod reductions;

use std::collections::{BTreeMap, BTreeSet};

use tegula_sets::Index;

use self::nests::Event;
use super::{Dependence, Kind, between, carried_by, graph, within};
use crate::tree::{BufferId, Condition, Node, Path, Program};

const SEEDS: u64 = 150;

/// The source, the sink, the buffer and the carrier.
type Edge = (Path, Path, BufferId, Option<usize>);

/// Two accesses of one element, from different instances, of which at least one writes.
struct Conflict<'a> {
    edge: Edge,
    ends: [&'a Event; 2],
    distances: Vec<i64>,
}

fn conflicts(trace: &[Event]) -> Vec<Conflict<'_>> {
    let (mut earlier, mut found) = (BTreeMap::<_, Vec<&Event>>::new(), Vec::new());
    for sink in trace {
        let sources = earlier.entry((sink.buffer, &sink.element)).or_default();
        for &source in sources.iter().filter(|source| source.writes || sink.writes) {
            let common = source.loops.iter().zip(&sink.loops).take_while(|(a, b)| a.0 == b.0);
            let distances: Vec<i64> = common.map(|(a, b)| b.2 - a.2).collect();
            let carrier = distances.iter().position(|&distance| distance != 0);
            if carrier.is_some() || source.path != sink.path {
                let edge = (source.path.clone(), sink.path.clone(), sink.buffer, carrier);
                found.push(Conflict { edge, ends: [source, sink], distances });
            }
        }
        sources.push(sink);
    }
    found
}

fn edge(found: &Dependence) -> Edge {
    (found.source.path.clone(), found.sink.path.clone(), found.buffer.expect("nothing is opaque"), found.carrier)
}

fn edges(found: impl IntoIterator<Item = Dependence>) -> BTreeSet<Edge> {
    found.into_iter().map(|found| edge(&found)).collect()
}

fn edges_where(conflicts: &[Conflict], is_wanted: impl Fn(&Conflict) -> bool) -> BTreeSet<Edge> {
    conflicts.iter().filter(|conflict| is_wanted(conflict)).map(|conflict| conflict.edge.clone()).collect()
}

fn for_each_nest(check: impl Fn(u64, &Program, &[Conflict])) {
    let mut total = 0;
    for seed in 0..SEEDS {
        let program = nests::random(seed);
        let trace = nests::trace(&program);
        let conflicts = conflicts(&trace);
        total += usize::from(!conflicts.is_empty());
        check(seed, &program, &conflicts);
    }
    assert!(total as u64 > SEEDS / 2, "only {total} nests have a dependence");
}

#[test]
fn the_graph_has_just_the_conflicts_and_bounds_their_distances() {
    for_each_nest(|seed, program, conflicts| {
        let graph = graph(program);
        assert_eq!(edges(graph.edge_weights().cloned()), edges_where(conflicts, |_| true), "seed {seed}");

        let flows = graph.edge_weights().filter(|found| found.kind == Kind::Flow).cloned();
        assert_eq!(
            edges(flows),
            edges_where(conflicts, |each| each.ends[0].writes && !each.ends[1].writes),
            "seed {seed}"
        );

        let distances = |found: &Dependence| (0..found.loops.len()).map(|level| found.distance(level)).collect();
        let bounds: Vec<(Edge, Vec<_>)> = graph.edge_weights().map(|found| (edge(found), distances(found))).collect();
        for Conflict { edge, distances, .. } in conflicts {
            let mut candidates = bounds.iter().filter(|(own, _)| own == edge);
            let is_bounded = candidates.any(|(_, bounds)| bounds.iter().zip(distances).all(|(a, &b)| a.contains(b)));
            assert!(is_bounded, "seed {seed}: {distances:?} is missing from {edge:?}");
        }
    });
}

#[test]
fn each_query_keeps_to_its_part_of_the_nest() {
    for_each_nest(|seed, program, conflicts| {
        for (path, node) in program.walk() {
            let depth = program.loops_around(&path).len();
            let joins = |(source, sink, _, carrier): &Edge, other: &Path| {
                path.contains(source) && other.contains(sink) && carrier.is_none_or(|carrier| carrier >= depth)
            };
            let inside = edges_where(conflicts, |each| joins(&each.edge, &path));
            assert_eq!(edges(within(program, &path)), inside, "seed {seed}");
            if let Node::Loop(_) = node {
                let carried = inside.into_iter().filter(|edge| edge.3 == Some(depth)).collect();
                assert_eq!(edges(carried_by(program, &path)), carried, "seed {seed}");
            }
            if path.position() + 1 < program.siblings(&path).len() {
                let next = path.parent().child(path.0[path.0.len() - 1].0.into(), path.position() + 1);
                let across = edges_where(conflicts, |each| joins(&each.edge, &next));
                assert_eq!(edges(between(program, &path, &next)), across, "seed {seed}");
            }
        }
    });
}

#[test]
fn restricting_and_reversing_are_exact() {
    for_each_nest(|seed, program, conflicts| {
        let all = within(program, &Path::default());
        let reversed = all
            .iter()
            .filter_map(|found| found.reversed_by(&found.loops.iter().rev().map(|(_, var)| *var).collect::<Vec<_>>()));
        let is_reversed =
            |each: &Conflict| each.distances.iter().rfind(|&&distance| distance != 0).is_some_and(|&last| last < 0);
        assert_eq!(edges(reversed), edges_where(conflicts, is_reversed), "seed {seed}");

        // The innermost indices of the two ends, whose loops need not be the same.
        let innermost = |path| Index::from(program.loops_around(path).last().expect("there is a loop").1.var);
        let lagging = all.iter().filter_map(|found| {
            let lag = innermost(&found.source.path) - found.at_sink(&innermost(&found.sink.path));
            found.restrict(&[Condition::non_negative(lag - 1)])
        });
        let last = |event: &Event| event.loops.last().map(|innermost| innermost.2);
        assert_eq!(
            edges(lagging),
            edges_where(conflicts, |each| last(each.ends[0]) > last(each.ends[1])),
            "seed {seed}"
        );
    });
}

#[test]
fn ranges_and_proofs_agree_with_the_run() {
    for seed in 0..SEEDS {
        let program = nests::random(seed);
        let trace = nests::trace(&program);
        for (path, node) in program.walk() {
            let Node::Statement(statement) = node else { continue };
            for index in statement.loads().flat_map(|access| access.indices().expect("it is affine")) {
                let values = || trace.iter().filter(|event| event.path == path).map(|event| event.value(index));
                let range = program.range(&path, index);
                assert!(values().all(|value| range.is_some_and(|range| range.contains(value))), "seed {seed}");
                let proofs =
                    [Condition::non_negative, Condition::zero].map(|of| program.proves(&path, &of(index.clone())));
                assert_eq!(proofs, [values().all(|value| value >= 0), values().all(|value| value == 0)], "seed {seed}");
            }
        }
    }
}
