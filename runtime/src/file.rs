//! Files that are written whole or not at all.

use std::fs::{self, OpenOptions, Permissions};
use std::io::{self, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use crate::{Result, error};

/// Writes `parts`, one after another, to `path`, which on failure is left as it was.
pub fn write_file(path: &Path, parts: &[&[u8]]) -> Result<()> {
    replace(path, parts).map_err(|cause| {
        // The rest of the text names the temporary file, which means nothing to the user.
        let cause = cause.to_string();
        error!("cannot write `{}`: {}", path.display(), cause.split(" at path ").next().unwrap_or(&cause))
    })
}

fn replace(path: &Path, parts: &[&[u8]]) -> io::Result<()> {
    let write = |file: &mut dyn Write| parts.iter().try_for_each(|part| file.write_all(part));
    let existing = fs::metadata(path).ok();
    if existing.as_ref().is_some_and(|existing| !existing.is_file()) {
        // A device or a pipe, such as `/dev/null`, must be written to, not replaced.
        return write(&mut OpenOptions::new().write(true).open(path)?);
    }
    // Nor must a symbolic link be replaced.
    let path = fs::canonicalize(path).or_else(|_| std::path::absolute(path))?;
    let permissions = existing.map_or(Permissions::from_mode(0o666), |existing| existing.permissions());
    let folder = path.parent().ok_or(io::ErrorKind::InvalidInput)?;
    let mut draft = tempfile::Builder::new().permissions(permissions).tempfile_in(folder)?;
    write(&mut draft)?;
    draft.persist(&path)?;
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_write_goes_through_a_link_and_a_failure_leaves_nothing() {
        let folder = tempfile::tempdir().unwrap();
        let (file, link) = (folder.path().join("file"), folder.path().join("link"));
        write_file(&file, &[b"old"]).unwrap();
        std::os::unix::fs::symlink(&file, &link).unwrap();
        write_file(&link, &[b"n", b"ew"]).unwrap();
        assert_eq!(fs::read(&file).unwrap(), b"new");

        assert!(write_file(&folder.path().join("missing/file"), &[b"x"]).is_err());
        assert!(write_file(folder.path(), &[b"x"]).is_err());
        assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 2);
    }
}
