//! Modules, their kernels, and launching one.

use std::io::Write;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};

use crate::decode::{self, Entry, Function, Preset, Program, Variable};
use crate::error::{Error, Refusal};
use crate::fault::{Fault, FaultKind};
use crate::machine::{self, Grid, SharedLayout};
use crate::memory::Memory;
use crate::profile::Profile;
use crate::source::Source;
use crate::syntax;
use crate::types::{Space, Type};

const LARGEST_TEXT: usize = 128 << 20;
/// The most that one block's registers may take on the host, and all the variables of a module.
const MOST_BYTES: u64 = 1 << 30;

/// PTX that is ready to run.
pub struct Module {
    /// Tells its variables from those of other modules in the same [`Memory`].
    identity: u64,
    source: Source,
    program: Program,
}

/// An `.entry` of a [`Module`].
#[derive(Clone, Copy)]
pub struct Kernel<'a> {
    module: &'a Module,
    index: usize,
    entry: &'a Entry,
}

/// A parameter of a [`Kernel`].
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Parameter {
    /// As it is declared.
    pub name: String,
    /// For an array, the type of its elements.
    pub ty: Type,
    /// In bytes.
    pub size: usize,
    /// In bytes.
    pub alignment: usize,
    /// Whether it is marked `.ptr`. Not every compiler marks its pointers.
    pub is_pointer: bool,
    pub(crate) offset: usize,
}

/// The shape of a launch.
#[derive(Clone, Copy, Debug)]
pub struct Launch {
    /// The blocks along x, y and z.
    pub grid: [u32; 3],
    /// The threads of a block along x, y and z.
    pub block: [u32; 3],
    /// The size of the `.extern .shared` array.
    pub shared_bytes: usize,
    /// How many threads of the host to use, or 0 for one on each core. No result depends on it.
    pub threads: usize,
}

impl Module {
    /// Reads and checks a whole module. Messages call it `file_name`.
    pub fn parse(text: &str, file_name: &str) -> Result<Self, Error> {
        static MODULES: AtomicU64 = AtomicU64::new(0);
        if text.len() > LARGEST_TEXT {
            let message = format!("a module has at most {LARGEST_TEXT} bytes of text");
            return Err(Refusal { at: 0, message }.locate(&Source::new(file_name, "")));
        }
        let text = text.trim_start_matches('\u{feff}').trim_end_matches('\0');
        let mut source = Source::new(file_name, text);
        let tree = syntax::parse(text).map_err(|refusal| refusal.locate(&source))?;
        let program = decode::link(&tree).map_err(|refusal| refusal.locate(&source))?;
        source.files = tree.files;
        Ok(Self { identity: MODULES.fetch_add(1, Ordering::Relaxed), source, program })
    }

    /// Its kernels, in the order of the text.
    pub fn kernels(&self) -> impl Iterator<Item = Kernel<'_>> {
        let defined = self.program.functions.iter().enumerate().filter(|(_, function)| !function.code.is_empty());
        defined.filter_map(|(index, function)| Some(Kernel { module: self, index, entry: function.entry.as_ref()? }))
    }

    /// The kernel of this name.
    pub fn kernel(&self, name: &str) -> Result<Kernel<'_>, Error> {
        self.kernels().find(|kernel| kernel.name() == name).ok_or_else(|| {
            let names: Vec<_> = self.kernels().take(20).map(|kernel| format!("`{}`", kernel.name())).collect();
            let others = if names.is_empty() { "none".to_owned() } else { names.join(", ") };
            let message = format!("there is no kernel `{name}`: the module has {others}");
            Refusal { at: 0, message }.locate(&Source::new(&self.source.name, ""))
        })
    }

    /// The addresses of the global and constant variables in `memory`, which get their first values the first time.
    fn load_variables(&self, memory: &mut Memory) -> Result<Vec<u64>, Fault> {
        if let Some(addresses) = memory.modules.get(&self.identity) {
            return Ok(addresses.clone());
        }
        let variables = &self.program.variables;
        let in_memory = |variable: &Variable| variable.space != Space::Shared && !variable.is_external;
        let padding = |variable: &Variable| variable.alignment.saturating_sub(256);
        let size = |variable: &Variable| if in_memory(variable) { padding(variable) + variable.bytes } else { 0 };
        if variables.iter().map(size).sum::<u64>() > MOST_BYTES {
            return Err(Fault::new(FaultKind::Limit, format!("a module's variables have at most {MOST_BYTES} bytes")));
        }
        let mut addresses = vec![0; variables.len()];
        for (address, variable) in addresses.iter_mut().zip(variables).filter(|(_, variable)| in_memory(variable)) {
            *address = memory.allocate(&variable.name, size(variable) as usize)? + padding(variable);
        }
        for (&address, variable) in addresses.iter().zip(variables) {
            for datum in &variable.initial {
                let value = datum.value.wrapping_add(datum.variable.map_or(0, |index| addresses[index as usize]));
                memory.write(address + datum.offset, &(value >> datum.shift).to_le_bytes()[..datum.bytes.into()])?;
            }
            if variable.space == Space::Constant {
                memory.make_read_only(address);
            }
        }
        memory.modules.insert(self.identity, addresses.clone());
        Ok(addresses)
    }
}

impl<'a> Kernel<'a> {
    fn function(&self) -> &'a Function {
        &self.module.program.functions[self.index]
    }

    /// Its name in the PTX.
    pub fn name(&self) -> &'a str {
        &self.function().name
    }

    /// What [`Self::launch`] needs one argument for each of.
    pub fn parameters(&self) -> &'a [Parameter] {
        &self.entry.parameters
    }

    /// Its `.reqntid`.
    pub fn required_threads(&self) -> Option<[u32; 3]> {
        self.entry.required_threads
    }

    /// The size of its `.shared` variables, without the `.extern` one.
    pub fn static_shared_bytes(&self) -> usize {
        let fixed = self.shared_variables().into_iter().filter(|(_, variable)| !variable.is_external);
        fixed.fold(0u64, |end, (_, variable)| end.next_multiple_of(variable.alignment) + variable.bytes) as usize
    }

    fn shared_variables(&self) -> Vec<(usize, &'a Variable)> {
        let program = &self.module.program;
        let mut is_used = vec![false; program.variables.len()];
        for (_, preset) in program.reachable(self.index).iter().flat_map(|function| &function.presets) {
            if let Preset::Variable(index, _) = *preset {
                is_used[index as usize] = true;
            }
        }
        let variables = program.variables.iter().enumerate();
        variables.filter(|&(index, variable)| is_used[index] && variable.space == Space::Shared).collect()
    }

    /// Runs the kernel to its end, with the bytes of one argument for each parameter. What it prints goes to `output`,
    /// block by block. Of several blocks that fault, the first in the grid is reported.
    pub fn launch(
        &self,
        launch: &Launch,
        arguments: &[&[u8]],
        memory: &mut Memory,
        output: &mut (dyn Write + Send),
    ) -> Result<Profile, Fault> {
        self.launch_until(launch, arguments, memory, output, &AtomicBool::new(false))
    }

    /// As [`launch`](Self::launch), but it fails soon after another thread has raised `stop`.
    pub fn launch_until(
        &self,
        launch: &Launch,
        arguments: &[&[u8]],
        memory: &mut Memory,
        output: &mut (dyn Write + Send),
        stop: &AtomicBool,
    ) -> Result<Profile, Fault> {
        let shared_bytes = (self.static_shared_bytes() as u64).saturating_add(launch.shared_bytes as u64);
        self.check_shape(launch, shared_bytes).map_err(|message| Fault::new(FaultKind::InvalidLaunch, message))?;
        let parameters = self.pack(arguments).map_err(|message| Fault::new(FaultKind::InvalidLaunch, message))?;
        let (threads, rows) = (launch.block.iter().product::<u32>(), self.function().rows.end);
        if 128 * u64::from(rows) * u64::from(threads.div_ceil(32)) > MOST_BYTES {
            let message = format!("{threads} threads with {rows} virtual registers take more than {MOST_BYTES} bytes");
            return Err(Fault::new(FaultKind::Limit, message));
        }
        memory.set_parameters(&parameters)?;
        let mut addresses = self.module.load_variables(memory)?;
        let shared = self.lay_out_shared(launch.shared_bytes as u64, &mut addresses);
        let Module { program, source, .. } = self.module;
        let (functions, launch) = (program.reachable(self.index), *launch);
        let grid = Grid { program, source, functions, memory, launch, threads, rows, shared, shared_bytes, addresses };
        machine::run(&grid, output, stop)
    }

    fn check_shape(&self, launch: &Launch, shared_bytes: u64) -> Result<(), String> {
        let count = |sizes: [u32; 3]| sizes.map(u128::from).iter().product::<u128>();
        let fits = |sizes: [u32; 3], most: [u32; 3]| (0..3).all(|axis| (1..=most[axis]).contains(&sizes[axis]));
        let (&Launch { grid, block, .. }, name, target) = (launch, self.name(), self.module.program.target);
        let (most_blocks, most_shared) = ([i32::MAX as u32, 65535, 65535], target.shared_bytes());
        if !fits(grid, most_blocks) {
            Err(format!("a grid has from 1 to {most_blocks:?} blocks, not {grid:?}"))
        } else if !fits(block, [1024, 1024, 64]) || count(block) > 1024 {
            Err(format!("a block has from 1 to 1024 threads, at most 64 of them along z, not {block:?}"))
        } else if let Some(required) = self.entry.required_threads.filter(|&required| required != block) {
            Err(format!("`{name}` requires blocks of {required:?} threads, not {block:?}"))
        } else if let Some(most) = self.entry.most_threads.map(count).filter(|&most| count(block) > most) {
            Err(format!("`{name}` allows blocks of at most {most} threads, not {block:?}"))
        } else if shared_bytes > most_shared {
            Err(format!("`{name}` needs {shared_bytes} bytes of shared memory, but {target} has {most_shared}"))
        } else {
            Ok(())
        }
    }

    fn pack(&self, arguments: &[&[u8]]) -> Result<Vec<u8>, String> {
        if arguments.len() != self.parameters().len() {
            return Err(format!(
                "`{}` takes {} arguments, not {}",
                self.name(),
                self.parameters().len(),
                arguments.len()
            ));
        }
        let mut bytes = Vec::new();
        for (Parameter { name, size, offset, .. }, argument) in self.parameters().iter().zip(arguments) {
            if argument.len() != *size {
                return Err(format!(
                    "the parameter `{name}` has {size} bytes, but its argument has {}",
                    argument.len()
                ));
            }
            bytes.resize(*offset, 0);
            bytes.extend_from_slice(argument);
        }
        Ok(bytes)
    }

    /// The static variables come first, and then the one region that all `.extern` ones name.
    fn lay_out_shared(&self, dynamic_bytes: u64, addresses: &mut [u64]) -> SharedLayout {
        let mut layout = SharedLayout::default();
        let (dynamic, fixed): (Vec<_>, _) = self.shared_variables().into_iter().partition(|(_, own)| own.is_external);
        for (index, variable) in fixed {
            addresses[index] = layout.add(format!("shared `{}`", variable.name), variable.bytes, variable.alignment);
        }
        if let Some(alignment) = dynamic.iter().map(|(_, variable)| variable.alignment.max(16)).max() {
            let address = layout.add("dynamic shared memory".to_owned(), dynamic_bytes, alignment);
            dynamic.iter().for_each(|&(index, _)| addresses[index] = address);
        }
        layout
    }
}
