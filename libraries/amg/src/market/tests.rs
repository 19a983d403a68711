use std::error::Error as _;

use tegula_base::Result;

use super::{System, read};

const GENERAL: &str = "%%MatrixMarket matrix coordinate real general\n";

fn read_bytes(bytes: &[u8]) -> Result<System> {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("a.mtx");
    std::fs::write(&path, bytes).unwrap();
    read(&path)
}

#[track_caller]
fn check<const N: usize>(text: &str, expected: &[[f64; N]]) -> System {
    let system = read_bytes(text.as_bytes()).unwrap();
    assert_eq!(system.matrix.shape(), [expected.len(), N]);
    for (number, expected) in expected.iter().enumerate() {
        let (mut row, (columns, values)) = ([0.0; N], system.matrix.row(number));
        columns.iter().zip(values).for_each(|(&column, &value)| row[column as usize] = value);
        assert_eq!(&row, expected, "row {number}");
    }
    system
}

#[track_caller]
fn refuses(text: &str, line: usize, message: &str) {
    for end in ["\n", "\r\n", "\r"] {
        let error = read_bytes(text.replace('\n', end).as_bytes()).unwrap_err().to_string();
        assert!(error.contains(&format!("a.mtx:{line}: ")) && error.contains(message), "{error}");
    }
}

fn with_banner(words: &str, body: &str) -> String {
    format!("%%MatrixMarket matrix {words}\n{body}")
}

#[test]
fn coordinates_in_any_order_are_added() {
    let system = check(&format!("{GENERAL}2 3 4\n2 3 1.5\n1 1 2\n2 3 1\n2 1 -1e1\n"), &[[2., 0., 0.], [-10., 0., 2.5]]);
    assert_eq!((system.rhs, system.solution, system.block), (None, None, None));
    check::<0>(&format!("{GENERAL}0 0 0"), &[]);
}

#[test]
fn fields_and_symmetries() {
    check(&with_banner("coordinate integer symmetric", "2 2 2\n1 1 4\n2 1 3"), &[[4., 3.], [3., 0.]]);
    check(&with_banner("coordinate pattern symmetric", "2 2 2\n1 2\n2 2"), &[[0., 1.], [1., 1.]]);
    check(&with_banner("coordinate real skew-symmetric", "2 2 1\n2 1 3"), &[[0., -3.], [3., 0.]]);
}

#[test]
fn arrays_go_down_the_columns() {
    let system = check(&with_banner("array real general", "2 3\n1\n2\n0\n4\n5\n6"), &[[1., 0., 5.], [2., 4., 6.]]);
    assert_eq!(system.matrix.entries(), 5);
    check(&with_banner("array real symmetric", "2 2\n1\n2\n3"), &[[1., 2.], [2., 3.]]);
    check(&with_banner("array real skew-symmetric", "2 2\n7"), &[[0., -7.], [7., 0.]]);
    refuses(&with_banner("array real general", "2 2\n1 2\n3 4"), 3, "expected the end of the line");
}

#[test]
fn the_extension() {
    let body =
        "%%NVAMG 2 2 diagonal rhs solution sorted base0\n4 4 1\n3 0 9\n1 2 3 4\n5 6 7 8\n4\n1\n2\n3\n4\n4\n5 6 7 8";
    let matrix = [[1., 2., 0., 0.], [3., 4., 0., 0.], [0., 0., 5., 6.], [9., 0., 7., 8.]];
    let system = check(&format!("{GENERAL}{body}"), &matrix);
    assert_eq!(system.rhs, Some(vec![1., 2., 3., 4.]));
    assert_eq!((system.solution, system.block), (Some(vec![5., 6., 7., 8.]), Some(2)));

    let system = check(&format!("{GENERAL}%%amgx 1 RHS Solution\n1 1 1\n1 1 2\n0\n1\n3"), &[[2.]]);
    assert_eq!((system.rhs, system.solution, system.block), (None, Some(vec![3.]), None));
    check(&format!("{GENERAL}% AmgX wrote this\n1 1 1\n1 1 2"), &[[2.]]);
}

#[test]
fn files_as_other_programs_write_them() {
    let text = "\u{feff}%%MATRIXMARKET Matrix Coordinate Real General\n% é\n\n 2\t2  3 \n1\t1\t1.5D+01 % note\n\n\
        % more\n2.0e0 +2 -.5d-1\n1 2 +3.";
    for end in ["\n", "\r\n", "\r"] {
        check(&text.replace('\n', end), &[[15., 3.], [0., -0.05]]);
    }
    assert!(read_bytes(&[GENERAL.as_bytes(), b"% Latin-1 \xe9\n1 1 1\n1 1 1\n"].concat()).is_ok());
}

#[test]
fn bad_headers() {
    refuses("", 1, "expected a line such as");
    refuses("1 1 1\n1 1 1", 1, "expected a line such as");
    refuses(GENERAL, 1, "ends before the sizes");
    refuses(&with_banner("coordinate complex hermitian", "1 1 0"), 1, "the matrix is complex");
    refuses(&with_banner("coordinate real", "1 1 0"), 1, "a format, a field and a symmetry");
    refuses(&with_banner("coordinate real symetric", "1 1 0"), 1, "found `symetric`");
    refuses(&with_banner("array pattern general", "1 1"), 1, "cannot be a `pattern`");
    refuses(&with_banner("coordinate real symmetric", "2 3 0"), 2, "needs a square matrix");
    refuses(&format!("{GENERAL}%%AMGX rsh\n1 1 0"), 2, "found `rsh`");
    refuses(&format!("{GENERAL}%%AMGX 0\n1 1 0"), 2, "blocks must be square and not empty");
    refuses(&format!("{GENERAL}%%AMGX 2\n3 3 0"), 3, "do not divide");
    refuses(&format!("{GENERAL}2 2\n"), 2, "expected the number of entries");
    assert!(read_bytes(b"\x1f\x8b\x08\0").unwrap_err().to_string().contains("decompress it"));
}

#[test]
fn bad_entries() {
    for (entry, message) in [
        ("3 1 1", "the row is 3, but there are 2"),
        ("1 0 1", "base0"),
        ("-1 1 1", "expected the row, but found `-1`"),
        ("1 1.5 1", "expected the column"),
        ("1 1\n2 2 1", "found the end of the line"),
        ("1 1 1 0", "expected the end of the line"),
        ("1 1 1,5", "found `1,5`"),
        ("1 1 nan", "expected a finite number"),
        ("1 1 1e999", "expected a finite number"),
    ] {
        refuses(&format!("{GENERAL}2 2 2\n2 2 1\n{entry}\n"), 4, message);
    }
    refuses(&with_banner("coordinate real symmetric", "2 2 2\n2 1 1\n1 2 1"), 4, "both sides of the diagonal");
    refuses(&with_banner("coordinate real skew-symmetric", "2 2 1\n1 1 1"), 3, "only zeros");
}

#[test]
fn sizes_that_lie() {
    let most = usize::MAX;
    refuses(&format!("{GENERAL}2 2 {most}\n1 1 1\n"), 3, "ends after 1 of its");
    refuses(&format!("{GENERAL}2 2 1\n1 1 1\n2 2 1\n"), 4, "goes on after");
    refuses(&format!("{GENERAL}4000000000 4000000000 1\n1 1 1\n"), 2, "far too short");
    refuses(&format!("{GENERAL}1 {most}0 1\n"), 2, "expected the number of columns");
    refuses(&with_banner("array real general", &format!("0 {most}")), 2, "far too short");
    refuses(&with_banner("array real general", "1000000 1000000\n1"), 3, "ends within the matrix");
    refuses(&format!("{GENERAL}%%AMGX 1000000 diagonal\n1000000 1000000 0\n1"), 4, "ends within the diagonal");
    refuses(&format!("{GENERAL}%%AMGX rhs\n2 2 0\n{most}\n1"), 4, "but the matrix needs 2");
    refuses(&format!("{GENERAL}%%AMGX rhs\n2 2 0\n"), 3, "ends before the right-hand side");
}

#[test]
fn no_damage_causes_a_panic() {
    let text = format!("{GENERAL}%%AMGX 2 diagonal rhs\n% é\n2 2 1\n2 1 1D0\n1 2 3 4\n2\n1\n2\n").into_bytes();
    for place in 0..text.len() {
        let _ = read_bytes(&text[..place]);
        for byte in *b"\xff\n%09 " {
            let mut damaged = text.clone();
            damaged[place] = byte;
            let _ = read_bytes(&damaged);
        }
    }
}

#[test]
fn a_missing_file_keeps_its_cause() {
    let error = read(&tempfile::tempdir().unwrap().path().join("absent.mtx")).unwrap_err();
    assert!(error.to_string().contains("absent.mtx: "));
    let cause = error.source().and_then(|source| source.downcast_ref::<std::io::Error>());
    assert_eq!(cause.map(std::io::Error::kind), Some(std::io::ErrorKind::NotFound));
}
