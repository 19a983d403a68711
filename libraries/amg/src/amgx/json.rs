//! The JSON form, in which an object is a solver and the settings of its scope.

use std::collections::BTreeSet;
use std::fmt;

use serde::de::{Deserialize, Deserializer, IgnoredAny, MapAccess, SeqAccess, Visitor};
use tegula_base::{Result, ensure, error};

use super::MAX_DEPTH;
use super::keys::{Kind, excerpt};
use super::settings::{self, Settings, TOP, label};

type Members = Vec<(String, Json)>;

/// Unlike `serde_json::Value`, this keeps the order of keys and their repeats.
enum Json {
    /// A number or a string, as the string form would have it.
    Text(String),
    Object(Members),
    /// What AmgX skips, by what a note calls it.
    Dropped(&'static str),
}

pub(super) fn read(text: &str, settings: &mut Settings) -> Result<()> {
    let parsed = serde_json::from_str(text).map_err(|error| error!(Value, "the JSON is not valid: {error}"))?;
    let Json::Object(members) = parsed else { return Err(error!(Value, "the JSON must be an object, not an array")) };
    Reader { settings, scopes: BTreeSet::from([TOP.into()]) }.members(&members, TOP, 0)
}

struct Reader<'a> {
    settings: &'a mut Settings,
    scopes: BTreeSet<String>,
}

impl Reader<'_> {
    fn members(&mut self, members: &Members, scope: &str, depth: usize) -> Result<()> {
        for (name, value) in members {
            match value {
                _ if name == "scope" && depth == 0 => self.settings.note("scope is ignored at the top level".into()),
                // These two say what the object is.
                _ if depth > 0 && (name == "scope" || name == "solver") => {}
                Json::Text(text) => self.settings.give(scope, name, text, None)?,
                Json::Object(inner) => self.solver(inner, scope, name, depth + 1)?,
                Json::Dropped(what) => {
                    settings::key(scope, name)?;
                    self.settings.note(format!("{} is ignored, as in AmgX, because it is {what}", label(scope, name)));
                }
            }
        }
        Ok(())
    }

    fn solver(&mut self, members: &Members, outer: &str, name: &str, depth: usize) -> Result<()> {
        let place = label(outer, name);
        ensure!(settings::key(outer, name)?.kind == Kind::Solver, Value, "{place} is no solver, so it takes no object");
        ensure!(depth <= MAX_DEPTH, Value, "solvers are nested more than {MAX_DEPTH} deep");
        let Some(solver) = self.text(members, "solver", &place)? else {
            return Err(error!(Value, "{place} needs the key `solver`, with the name of one"));
        };
        let given = self.text(members, "scope", &place)?;
        let mut scope = given.map_or_else(|| format!("{outer}_sub_{name}"), str::to_owned);
        // The nesting says what belongs to which solver, so a repeated name does no harm.
        while !self.scopes.insert(scope.clone()) {
            scope = format!("{scope}_{}", self.scopes.len());
        }
        if let Some(given) = given.filter(|&given| given != scope) {
            let (given, scope) = (excerpt(given), excerpt(&scope));
            self.settings.note(format!("the scope `{given}` is taken, so that of {place} is called `{scope}`"));
        }
        self.settings.give(outer, name, solver, Some(&scope))?;
        self.members(members, &scope, depth)
    }

    /// The last value of a member, which must be text.
    fn text<'m>(&mut self, members: &'m Members, name: &str, place: &str) -> Result<Option<&'m str>> {
        let mut values = members.iter().rev().filter(|(key, _)| key == name).map(|(_, value)| value);
        let Some(last) = values.next() else { return Ok(None) };
        let Json::Text(text) = last else { return Err(error!(Value, "the `{name}` of {place} must be a name")) };
        if values.next().is_some() {
            self.settings.note(format!("{place} has several values of `{name}`, and all but the last are ignored"));
        }
        Ok(Some(text))
    }
}

impl<'de> Deserialize<'de> for Json {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(JsonVisitor)
    }
}

struct JsonVisitor;

impl<'de> Visitor<'de> for JsonVisitor {
    type Value = Json;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("any value")
    }

    fn visit_unit<E>(self) -> Result<Json, E> {
        Ok(Json::Dropped("null"))
    }

    fn visit_bool<E>(self, _: bool) -> Result<Json, E> {
        Ok(Json::Dropped("a boolean; write 1 or 0"))
    }

    fn visit_i64<E>(self, number: i64) -> Result<Json, E> {
        Ok(Json::Text(number.to_string()))
    }

    fn visit_u64<E>(self, number: u64) -> Result<Json, E> {
        Ok(Json::Text(number.to_string()))
    }

    fn visit_f64<E>(self, number: f64) -> Result<Json, E> {
        Ok(Json::Text(format!("{number:?}")))
    }

    fn visit_str<E>(self, text: &str) -> Result<Json, E> {
        Ok(Json::Text(text.trim().into()))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut elements: A) -> Result<Json, A::Error> {
        while elements.next_element::<IgnoredAny>()?.is_some() {}
        Ok(Json::Dropped("an array"))
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Json, A::Error> {
        std::iter::from_fn(|| map.next_entry().transpose()).collect::<Result<_, _>>().map(Json::Object)
    }
}
