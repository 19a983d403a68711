//! The string form: `scope:key(new scope)=value`, separated by commas, semicolons or lines.

use std::collections::BTreeSet;

use tegula_base::{Result, ensure, error};

use super::keys::{Value, excerpt};
use super::settings::{Settings, TOP};

pub(super) fn read(text: &str, settings: &mut Settings) -> Result<()> {
    let lines = text.split(['\n', '\r']).map(|line| line.split_once('#').map_or(line, |(before, _)| before));
    let (mut opened, mut has_scopes) = (BTreeSet::new(), false);
    for item in lines.flat_map(|line| line.split([',', ';'])).map(str::trim).filter(|item| !item.is_empty()) {
        let Item { scope, name, opens, value } = Item::parse(item)
            .ok_or_else(|| error!(Value, "`{}` is not of the form `scope:key(new scope)=value`", excerpt(item)))?;
        let opens = opens.filter(|&opens| opens != TOP);
        if let Some(opens) = opens {
            // Which solver a setting in it is meant for could only be guessed.
            ensure!(opened.insert(opens), Value, "two solvers have the scope `{}`", excerpt(opens));
        }
        has_scopes |= scope != TOP || opens.is_some();
        settings.give(scope, name, value, opens)?;
    }
    if has_scopes && settings.peek(TOP, "config_version") != Some(Value::Number(2.0)) {
        settings.note("config_version is taken as 2, since version 1 has no scopes".into());
    }
    Ok(())
}

struct Item<'a> {
    scope: &'a str,
    name: &'a str,
    opens: Option<&'a str>,
    value: &'a str,
}

impl<'a> Item<'a> {
    fn parse(text: &'a str) -> Option<Self> {
        let (left, value) = text.split_once('=')?;
        let (scope, left) = left.split_once(':').unwrap_or((TOP, left));
        let (name, opens) = match left.split_once('(') {
            Some((name, rest)) => (name, Some(identifier(rest.trim_end().strip_suffix(')')?)?)),
            None => (left, None),
        };
        Some(Self { scope: identifier(scope)?, name: identifier(name)?, opens, value: value.trim() })
    }
}

fn identifier(text: &str) -> Option<&str> {
    let is_plain = |c: char| c.is_alphanumeric() || "_-.".contains(c);
    Some(text.trim()).filter(|text| !text.is_empty() && text.chars().all(is_plain))
}
