//! Starting a grid from the host: on a kernel by name, or on a region.

use tegula_ir::constraint::{I32, INDEX, INT_OR_INDEX};
use tegula_ir::{AttrValue, Ir, Op, Parser, Printer, Region, RegionStyle, Result, Symbol, Syntax, Type, Unresolved};
use tegula_ir::{SymbolUser, Value, Verify, bail, ensure, op};

use super::host::{TOKEN, parse_async, parse_operand, print_async};
use super::{Binary, Func, attribution};

const SHARED_BYTES: &str = "dynamic_shared_memory_size";

/// Reads `(a, b, c)`.
fn triple<T>(parser: &mut Parser, item: impl FnMut(&mut Parser) -> Result<T>) -> Result<[T; 3]> {
    let wrong = parser.error("expected one for each of x, y and z");
    parser.delimited("(", ")", item)?.try_into().map_err(|_| wrong)
}

fn parse_shared_bytes(parser: &mut Parser) -> Result<Option<Value>> {
    parser.eat(SHARED_BYTES).then(|| parse_operand(parser, Type::I32)).transpose()
}

fn print_shared_bytes(printer: &mut Printer, bytes: Option<Value>) {
    if let Some(bytes) = bytes {
        printer.text(" ").text(SHARED_BYTES).text(" ").value(bytes);
    }
}

macro_rules! launches {
    ($(#[$doc:meta])* op($($header:tt)*) $name:ident, $size:ident { $($rest:tt)* }) => {
        $(#[$doc])*
        #[op($($header)*)]
        pub struct $name {
            #[ty(TOKEN)]
            pub after: Vec<Value>,
            #[ty($size)]
            pub grid_x: Value,
            #[ty(same_as(grid_x))]
            pub grid_y: Value,
            #[ty(same_as(grid_x))]
            pub grid_z: Value,
            #[ty(same_as(grid_x))]
            pub block_x: Value,
            #[ty(same_as(grid_x))]
            pub block_y: Value,
            #[ty(same_as(grid_x))]
            pub block_z: Value,
            #[ty($size)]
            pub cluster_x: Option<Value>,
            #[ty($size)]
            pub cluster_y: Option<Value>,
            #[ty($size)]
            pub cluster_z: Option<Value>,
            #[ty(I32)]
            pub shared_bytes: Option<Value>,
            $($rest)*
            #[result]
            #[ty(TOKEN)]
            pub token: Option<Type>,
        }

        impl $name {
            /// Each keyword that is there, with its sizes, in the order of the text.
            fn levels(&self) -> impl Iterator<Item = (&'static str, [Value; 3])> {
                let cluster = || Some(("clusters", [self.cluster_x?, self.cluster_y?, self.cluster_z?]));
                let (grid, block) = ([self.grid_x, self.grid_y, self.grid_z], [self.block_x, self.block_y, self.block_z]);
                cluster().into_iter().chain([("blocks", grid), ("threads", block)])
            }

            fn verify_cluster(&self) -> Result {
                let sizes = [self.cluster_x, self.cluster_y, self.cluster_z].iter().flatten().count();
                ensure!(sizes == 0 || sizes == 3, "needs all three cluster sizes, or none");
                Ok(())
            }
        }
    };
}

launches! {
    /// Runs a kernel of a `gpu.module` on a grid. A tile kernel, which is a `func.func`, runs one program for each block.
    /// The host may touch the buffers that it passed only after a `gpu.wait`.
    ///
    /// ```mlir
    /// gpu.launch_func @kernels::@fill blocks in (%n, %one, %one) threads in (%m, %one, %one) args(%x : f32)
    /// ```
    op("gpu.launch_func")
    LaunchFunc, INT_OR_INDEX {
        pub arguments: Vec<Value>,
        pub stream: Option<Value>,
        pub kernel: Symbol,
    }
}

fn parse_typed(parser: &mut Parser) -> Result<Value> {
    let (operand, ty) = (parser.operand()?, parser.colon_type()?);
    parser.resolve(operand, ty)
}

impl Syntax for LaunchFunc {
    fn parse(parser: &mut Parser) -> Result<Self> {
        let (after, token) = parse_async(parser)?;
        let stream = if parser.peek("<") { parser.delimited("<", ">", parse_typed)?.pop() } else { None };
        let kernel = Symbol::parse(parser)?;
        let level = |parser: &mut Parser, keyword| {
            parser.expect(keyword)?;
            parser.expect("in")?;
            triple(parser, |parser| parser.operand())
        };
        let cluster = parser.peek("clusters").then(|| level(parser, "clusters")).transpose()?;
        let (grid, block) = (level(parser, "blocks")?, level(parser, "threads")?);
        let ty = if parser.peek(":") { parser.colon_type()? } else { Type::INDEX };
        let mut resolve = |sizes: &[Unresolved]| parser.resolve_all(sizes, &[ty; 3]);
        let (grid, block, cluster) =
            (resolve(&grid)?, resolve(&block)?, cluster.map(|sizes| resolve(&sizes)).transpose()?);
        let [cluster_x, cluster_y, cluster_z] = [0, 1, 2].map(|axis| cluster.as_ref().map(|sizes| sizes[axis]));
        let ([grid_x, grid_y, grid_z], [block_x, block_y, block_z]) =
            ([0, 1, 2].map(|axis| grid[axis]), [0, 1, 2].map(|axis| block[axis]));
        let shared_bytes = parse_shared_bytes(parser)?;
        let arguments = if parser.eat("args") { parser.delimited("(", ")", parse_typed)? } else { Vec::new() };
        parser.attr_dict()?;
        #[rustfmt::skip]
        let op = Self {
            after, grid_x, grid_y, grid_z, block_x, block_y, block_z, cluster_x, cluster_y, cluster_z, shared_bytes,
            arguments, stream, kernel, token,
        };
        Ok(op)
    }

    fn print(&self, printer: &mut Printer, op: Op) {
        let typed = |printer: &mut Printer, &value: &Value| _ = printer.value(value).text(" : ").type_of(value);
        print_async(printer, &self.after, self.token);
        if self.stream.is_some() {
            printer.text(" <").list(&self.stream, typed).text(">");
        }
        printer.text(" ").attr(&self.kernel.to_attr());
        for (keyword, sizes) in self.levels() {
            printer.text(" ").text(keyword).text(" in (").values(&sizes).text(")");
        }
        if printer.ir().ty(self.grid_x) != Type::INDEX {
            printer.text(" : ").type_of(self.grid_x);
        }
        print_shared_bytes(printer, self.shared_bytes);
        if !self.arguments.is_empty() {
            printer.text(" args(").list(&self.arguments, typed).text(")");
        }
        printer.attr_dict(op, &["kernel"]);
    }
}

impl SymbolUser for LaunchFunc {
    fn verify_symbols(&self, module: &Ir) -> Result {
        let (kernel, holder) = (&self.kernel, module.lookup(&Symbol::new(self.kernel.path()[0])));
        let Some((holder, op)) = holder else { bail!("launches `{kernel}`, whose module is not defined") };
        if holder.is::<Binary>(op) {
            return Ok(());
        }
        let Some((function, op)) = module.lookup(kernel) else { bail!("launches `{kernel}`, which is not defined") };
        let Some(function) = function.get::<Func>(op) else { return Ok(()) };
        let wanted = function.function_type.signature().unwrap_or_default().0.len();
        ensure!(function.kernel, "launches `{kernel}`, which is no kernel");
        ensure!(
            self.arguments.len() == wanted,
            "gives {} arguments to `{kernel}`, which takes {wanted}",
            self.arguments.len()
        );
        Ok(())
    }
}

impl Verify for LaunchFunc {
    fn verify(&self, _: &Ir, _: Op) -> Result {
        ensure!(self.kernel.path().len() == 2, "needs a kernel of the form `@module::@name`");
        self.verify_cluster()
    }
}

launches! {
    /// Runs its region on each thread of a grid. The region's arguments are the block's and the thread's ids, the
    /// sizes of the grid and the block, the cluster's ids and sizes if it has any, and then its buffers.
    ///
    /// ```mlir
    /// gpu.launch blocks(%bx, %by, %bz) in (%gx = %n, %gy = %one, %gz = %one)
    ///            threads(%tx, %ty, %tz) in (%sx = %m, %sy = %one, %sz = %one) { gpu.terminator }
    /// ```
    op("gpu.launch", RecursiveEffects, AffineScope, PlainAttributes)
    Launch, INDEX {
        pub module: Option<Symbol>,
        pub function: Option<Symbol>,
        pub workgroup_attributions: Option<usize>,
        pub body: Region,
    }
}

/// `keyword(%x, %y, %z) in (%sx = %a, %sy = %b, %sz = %c)`
struct Level {
    ids: [Unresolved; 3],
    sizes: [(Unresolved, Value); 3],
}

impl Level {
    fn parse(parser: &mut Parser, keyword: &str) -> Result<Self> {
        parser.expect(keyword)?;
        let ids = triple(parser, |parser| parser.argument())?;
        parser.expect("in")?;
        let sizes = triple(parser, |parser| {
            let name = parser.argument()?;
            parser.expect("=")?;
            Ok((name, parse_operand(parser, Type::INDEX)?))
        })?;
        Ok(Self { ids, sizes })
    }

    fn names(&self) -> [Unresolved; 3] {
        self.sizes.map(|size| size.0)
    }

    fn values(&self) -> [Value; 3] {
        self.sizes.map(|size| size.1)
    }
}

impl Launch {
    /// How many of the region's arguments are ids and sizes.
    fn positions(&self) -> usize {
        6 * self.levels().count()
    }
}

impl Syntax for Launch {
    fn parse(parser: &mut Parser) -> Result<Self> {
        let (after, token) = parse_async(parser)?;
        let cluster = parser.peek("clusters").then(|| Level::parse(parser, "clusters")).transpose()?;
        let (grid, block) = (Level::parse(parser, "blocks")?, Level::parse(parser, "threads")?);
        let shared_bytes = parse_shared_bytes(parser)?;
        let mut named =
            |keyword| Ok(if parser.eat(keyword) { parser.delimited("(", ")", Symbol::parse)?.pop() } else { None });
        let (module, function) = (named("module")?, named("function")?);
        let names = [grid.ids, block.ids, grid.names(), block.names()].into_iter();
        let names = names.chain(cluster.iter().flat_map(|cluster| [cluster.ids, cluster.names()]));
        let mut arguments = names.flatten().map(|name| (name, Type::INDEX)).collect();
        let workgroup_attributions = Some(attribution::parse(parser, "workgroup", &mut arguments)?.0);
        attribution::parse(parser, "private", &mut arguments)?;
        let body = parser.region(&arguments)?;
        parser.attr_dict()?;
        let ([grid_x, grid_y, grid_z], [block_x, block_y, block_z]) = (grid.values(), block.values());
        let [cluster_x, cluster_y, cluster_z] = cluster.map_or([None; 3], |cluster| cluster.values().map(Some));
        #[rustfmt::skip]
        let op = Self {
            after, grid_x, grid_y, grid_z, block_x, block_y, block_z, cluster_x, cluster_y, cluster_z, shared_bytes,
            module, function, workgroup_attributions, body, token,
        };
        Ok(op)
    }

    fn print(&self, printer: &mut Printer, op: Op) {
        let arguments = printer.ir().arguments(printer.ir().entry(self.body));
        print_async(printer, &self.after, self.token);
        for (keyword, values) in self.levels() {
            let (ids, sizes) = match keyword {
                "blocks" => (0, 6),
                "threads" => (3, 9),
                _ => (12, 15),
            };
            printer.text(" ").text(keyword).text("(").values(&arguments[ids..ids + 3]).text(") in (");
            printer.list(arguments[sizes..].iter().zip(values), |printer, (&name, value)| {
                printer.value(name).text(" = ").value(value);
            });
            printer.text(")");
        }
        print_shared_bytes(printer, self.shared_bytes);
        for (keyword, symbol) in [(" module(", &self.module), (" function(", &self.function)] {
            if let Some(symbol) = symbol {
                printer.text(keyword).attr(&symbol.to_attr()).text(")");
            }
        }
        let (workgroup, private) = arguments[self.positions()..].split_at(self.workgroup_attributions.unwrap_or(0));
        attribution::print(printer, "workgroup", workgroup, None);
        attribution::print(printer, "private", private, None);
        printer.text(" ").region(self.body, RegionStyle { entry_arguments: false, empty_terminator: true });
        printer.attr_dict(op, &["module", "function", "workgroup_attributions"]);
    }
}

impl Verify for Launch {
    fn verify(&self, ir: &Ir, _: Op) -> Result {
        self.verify_cluster()?;
        let arguments = ir.blocks(self.body).first().map_or(&[][..], |&entry| ir.arguments(entry));
        let split = arguments.split_at_checked(self.positions());
        let Some((_, buffers)) = split.filter(|(ids, _)| ids.iter().all(|&id| ir.ty(id) == Type::INDEX)) else {
            bail!("needs a body whose first {} arguments are of type index", self.positions())
        };
        attribution::verify(ir, buffers, self.workgroup_attributions)
    }
}

// Its threads run side by side, so it may not be moved to where it would not have run, nor taken for straight code.
crate::llvm::effects!(Launch, |_| []);

/// Ends a thread of a `gpu.launch`.
///
/// ```mlir
/// gpu.terminator
/// ```
#[op("gpu.terminator", Pure, Terminator)]
#[syntax("attr-dict")]
pub struct Terminator {}

impl Verify for Terminator {
    fn verify(&self, ir: &Ir, op: Op) -> Result {
        ensure!(
            ir.parent_op(op).is_some_and(|parent| ir.is::<Launch>(parent)),
            "must be directly inside a `gpu.launch`"
        );
        Ok(())
    }
}
