//! The comments that say how to run a test.

use std::fs;
use std::path::Path;

use super::{Outcome, condition};

#[derive(Default)]
pub(super) struct Script {
    /// The `RUN:` lines. One that ends in `\` has been joined to the next.
    pub(super) commands: Vec<String>,
    pub(super) is_unsupported: bool,
    pub(super) is_expected_to_fail: bool,
}

impl Script {
    pub(super) fn read(file: &Path, has_feature: &dyn Fn(&str) -> bool) -> Outcome<Self> {
        let bytes = fs::read(file).map_err(|cause| format!("cannot read `{}`: {cause}", file.display()))?;
        let (mut script, mut commands) = (Self::default(), String::new());
        for (number, line) in (1..).zip(String::from_utf8_lossy(&bytes).lines().flat_map(|line| line.split('\r'))) {
            let Some((keyword, rest)) = directive(line) else { continue };
            let located = |message: String| format!("{}:{number}: {message}", file.display());
            let conditions = || condition::evaluate_list(rest, has_feature).map_err(located);
            match keyword {
                "RUN" => commands += &format!("{rest}\n"),
                "REQUIRES" => script.is_unsupported |= conditions()?.contains(&false),
                "UNSUPPORTED" => script.is_unsupported |= conditions()?.contains(&true),
                "XFAIL" => script.is_expected_to_fail |= conditions()?.contains(&true),
                "DEFINE" | "REDEFINE" => return Err(located(format!("`{keyword}:` is not supported"))),
                _ => {}
            }
        }
        if commands.is_empty() {
            return Err("the file has no `// RUN:` line".into());
        } else if commands.ends_with("\\\n") {
            return Err("the last `// RUN:` line ends in `\\`".into());
        }
        script.commands = commands.replace("\\\n", "").lines().map(Into::into).collect();
        Ok(script)
    }
}

/// The two halves of `// KEYWORD: rest`.
fn directive(line: &str) -> Option<(&str, &str)> {
    let comment = line.trim_start_matches('\u{feff}').trim().strip_prefix("//")?;
    comment.split_once(':').map(|(keyword, rest)| (keyword.trim(), rest.trim()))
}
