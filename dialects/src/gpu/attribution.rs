//! The buffers that a kernel declares after its parameters: `workgroup(%a : memref<..>) private(%b : memref<..>)`.

use tegula_ir::{Attr, Ir, Parser, Printer, Result, Type, Unresolved, Value, ensure};

/// Reads the list after `keyword`, if it is there, onto `arguments`. Gives its length, and its attributes if any.
pub(super) fn parse(
    parser: &mut Parser,
    keyword: &str,
    arguments: &mut Vec<(Unresolved, Type)>,
) -> Result<(usize, Option<Vec<Attr>>)> {
    if !parser.eat(keyword) {
        return Ok((0, None));
    }
    let attrs = parser.delimited("(", ")", |parser| {
        arguments.push((parser.argument()?, parser.colon_type()?));
        let attrs = if parser.peek("{") { parser.dictionary()? } else { Attr::dictionary(Vec::new()) };
        parser.optional_location()?;
        Ok(attrs)
    })?;
    Ok((attrs.len(), attrs.iter().any(has_entries).then_some(attrs)))
}

fn has_entries(attrs: &Attr) -> bool {
    attrs.as_dictionary().is_some_and(|entries| !entries.is_empty())
}

pub(super) fn print(printer: &mut Printer, keyword: &str, buffers: &[Value], attrs: Option<&[Attr]>) {
    if buffers.is_empty() {
        return;
    }
    printer.text(" ").text(keyword).text("(");
    printer.list(buffers.iter().enumerate(), |printer, (position, &buffer)| {
        printer.value(buffer).text(" : ").type_of(buffer);
        if let Some(attrs) = attrs.and_then(|attrs| attrs.get(position)).filter(|attrs| has_entries(attrs)) {
            printer.text(" ").attr(attrs);
        }
    });
    printer.text(")");
}

/// Checks the `buffers` that follow a body's own arguments, the first `workgroup` of which a block shares.
pub(super) fn verify(ir: &Ir, buffers: &[Value], workgroup: Option<usize>) -> Result {
    ensure!(workgroup.unwrap_or(0) <= buffers.len(), "has fewer arguments than workgroup buffers");
    ensure!(
        buffers.iter().all(|&buffer| ir.ty(buffer).is_memref()),
        "needs memrefs as its workgroup and private buffers"
    );
    Ok(())
}
