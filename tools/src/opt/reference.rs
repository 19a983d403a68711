//! `--write-reference`: a page for each dialect, one for the passes, and an index, all made from the declarations.

use std::fmt::{self, Formatter};
use std::fs;
use std::path::Path;

use tegula_ir::{Pass, Registry, Result};

use crate::console;

const NOTICE: &str = "<!-- Written by `--write-reference` from the declarations. Edit those, not this. -->";

pub(super) fn write(registry: &Registry, folder: &Path) -> Result {
    fs::create_dir_all(folder)
        .map_err(|cause| console::diagnostic(format!("cannot create the folder `{}`: {cause}", folder.display())))?;
    let page = |name: &str, text: &dyn fmt::Display| {
        console::write(&folder.join(format!("{name}.md")), format!("{NOTICE}\n\n{text}").as_bytes())
    };
    page("README", &fmt::from_fn(|f| index(f, registry)))?;
    page("passes", &fmt::from_fn(|f| passes(f, registry)))?;
    registry.dialects().try_for_each(|dialect| page(dialect.name(), &dialect.reference()))
}

fn index(f: &mut Formatter, registry: &Registry) -> fmt::Result {
    writeln!(f, "# Reference\n\nThe [passes and pipelines](passes.md) have a page, and so has each dialect.\n")?;
    writeln!(f, "| Dialect | Ops |\n|---|---|")?;
    let mut dialects: Vec<_> = registry.dialects().collect();
    dialects.sort_by_key(|dialect| dialect.name());
    for dialect in dialects {
        let short = |name: &str| format!("`{}`", name.split_once('.').map_or(name, |(_, rest)| rest));
        let mut ops: Vec<_> = dialect.ops().iter().map(|info| short(info.name())).collect();
        ops.sort();
        writeln!(f, "| [`{0}`]({0}.md) | {1} |", dialect.name(), ops.join(" "))?;
    }
    Ok(())
}

fn passes(f: &mut Formatter, registry: &Registry) -> fmt::Result {
    writeln!(f, "# Passes and pipelines")?;
    for (heading, are_pipelines) in [("Pipelines", true), ("Passes", false)] {
        writeln!(f, "\n## {heading}")?;
        registry.passes().filter(|pass| pass.is_pipeline() == are_pipelines).try_for_each(|pass| entry(f, pass))?;
    }
    Ok(())
}

fn entry(f: &mut Formatter, pass: &Pass) -> fmt::Result {
    writeln!(f, "\n### `--{}`\n", pass.name())?;
    pass.doc().trim_end().lines().try_for_each(|line| writeln!(f, "{}", line.strip_prefix(' ').unwrap_or(line)))?;
    if !pass.options().is_empty() {
        writeln!(f, "\n| Option | Default | Meaning |\n|---|---|---|")?;
    }
    for option in pass.options() {
        let default = option.default().map(|value| format!("`{value}`")).unwrap_or_default();
        let meaning = option.doc().split_whitespace().collect::<Vec<_>>().join(" ");
        let cells = [format!("`{}={}`", option.name(), option.placeholder()), default, meaning];
        writeln!(f, "| {} |", cells.map(|cell| cell.replace('|', "\\|")).join(" | "))?;
    }
    Ok(())
}
