//! What all blocks of a launch have in common.

use super::context::Report;
use super::{ALL, Lanes, SharedLayout, Warp};
use crate::decode::{Function, Preset, Program, Special};
use crate::fault::{Fault, Site};
use crate::memory::Memory;
use crate::module::Launch;
use crate::source::Source;

pub(crate) struct Grid<'a> {
    pub program: &'a Program,
    pub source: &'a Source,
    /// The kernel, and then the functions that it may call.
    pub functions: Vec<&'a Function>,
    pub memory: &'a Memory,
    pub launch: Launch,
    /// In one block.
    pub threads: u32,
    /// Of registers, in one warp.
    pub rows: u32,
    pub shared: SharedLayout,
    /// Static and dynamic.
    pub shared_bytes: u64,
    /// The address of each variable, in its own space.
    pub addresses: Vec<u64>,
}

fn unflatten(number: u64, sizes: [u32; 3]) -> [u32; 3] {
    let [x, y, _] = sizes.map(u64::from);
    [number % x, number / x % y, number / x / y].map(|index| index as u32)
}

impl Grid<'_> {
    /// In one block.
    pub fn warps(&self) -> u32 {
        self.threads.div_ceil(32)
    }

    pub(super) fn blocks(&self) -> u64 {
        self.launch.grid.map(u64::from).iter().product()
    }

    fn block_index(&self, number: u64) -> [u32; 3] {
        unflatten(number, self.launch.grid)
    }

    /// How many blocks the GPU could hold at once, if registers were no limit.
    pub(super) fn resident_blocks(&self) -> u64 {
        let target = self.program.target;
        let by_shared = (target.shared_bytes() + 1024) / (self.shared_bytes + 1024);
        u64::from(target.multiprocessors()) * by_shared.min((64 / self.warps()).min(32).into()).max(1)
    }

    /// Gives a warp of block `number` its first registers.
    pub(super) fn preset(&self, warp: &mut Warp, number: u64) {
        warp.registers.reset(self.rows);
        for &(register, preset) in self.functions.iter().flat_map(|function| &function.presets) {
            let values = match preset {
                Preset::Constant(value) if register.bits == 1 => [value.wrapping_neg(); 32],
                Preset::Constant(value) => [value; 32],
                Preset::Variable(index, offset) => [self.addresses[index as usize].wrapping_add_signed(offset); 32],
                Preset::Special(special) => self.special(special, warp.index, number).map(u64::from),
                Preset::Frame(_) => continue,
            };
            warp.registers.set(register, ALL, &values);
            register.rows().skip(2).for_each(|row| warp.registers.row_mut(row).fill(0));
        }
    }

    fn special(&self, special: Special, warp: u32, number: u64) -> Lanes<u32> {
        let by_lane = |value: &dyn Fn(u32) -> u32| std::array::from_fn(|lane| value(lane as u32));
        let multiprocessors = self.program.target.multiprocessors();
        let value = match special {
            Special::Thread(0) if self.launch.block[0] == self.threads => return by_lane(&|lane| 32 * warp + lane),
            Special::Thread(axis) => {
                return by_lane(&|lane| unflatten((32 * warp + lane).into(), self.launch.block)[axis]);
            }
            Special::Lane => return by_lane(&|lane| lane),
            Special::LaneMask(below, own, above) => {
                let part = |is_chosen: bool, mask: u32| if is_chosen { mask } else { 0 };
                return by_lane(&|lane| {
                    part(below, !(ALL << lane)) | part(own, 1 << lane) | part(above, ALL << lane << 1)
                });
            }
            Special::BlockSize(axis) => self.launch.block[axis],
            Special::Block(axis) => self.block_index(number)[axis],
            Special::GridSize(axis) => self.launch.grid[axis],
            Special::Warp => warp,
            Special::Multiprocessor => (number % u64::from(multiprocessors)) as u32,
            Special::Multiprocessors => multiprocessors,
            Special::DynamicShared => self.launch.shared_bytes as u32,
            Special::TotalShared => self.shared_bytes as u32,
            Special::Fixed(value) => value,
        };
        [value; 32]
    }

    /// Turns the numbers in a report from block `number` into places.
    pub(super) fn locate(&self, report: Report, number: u64) -> Fault {
        let site = |(thread, pc): (u32, u32)| {
            let origin = self.program.code[pc as usize].origin;
            let inlined_at = origin.positions.filter(|(own, outermost)| own != outermost);
            Site {
                block: self.block_index(number),
                thread: unflatten(thread.into(), self.launch.block),
                ptx: self.source.ptx_line(origin.at),
                ptx_column: self.source.line_and_column(origin.at).1,
                instruction: self.source.excerpt(origin.at),
                source: origin.positions.map(|(own, _)| self.source.source_line(own)),
                source_column: origin.positions.map_or(0, |(own, _)| own.column),
                inlined_at: inlined_at.map(|(_, outermost)| self.source.source_line(outermost)),
            }
        };
        Fault { kind: report.kind, message: report.message, sites: report.sites.into_iter().map(site).collect() }
    }
}
