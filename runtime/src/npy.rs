//! NumPy's `.npy` files.
//!
//! A file is a magic string, a version, a header such as `{'descr': '<f4', 'fortran_order': False, 'shape': (2, 3), }`
//! and the elements. Versions 1 to 3, both byte orders and both axis orders are read. NumPy has no bf16, and saves the
//! one of `ml_dtypes` as a 2-byte void, so that is what stands for it here.

use std::fs::File;
use std::io::{ErrorKind, Read};
use std::path::Path;

use crate::buffer::byte_count;
use crate::{Buffer, DType, Result, error, write_file};

const MAGIC: &[u8; 6] = b"\x93NUMPY";

/// Far above the header of any array of numbers, even with NumPy's most axes.
const LONGEST_HEADER: usize = u16::MAX as usize;

const TYPE_CODES: &[(&str, DType)] = &[
    ("b1", DType::Bool),
    ("i1", DType::I8),
    ("i2", DType::I16),
    ("i4", DType::I32),
    ("i8", DType::I64),
    ("i8", DType::Index),
    ("u1", DType::U8),
    ("u2", DType::U16),
    ("u4", DType::U32),
    ("u8", DType::U64),
    ("f2", DType::F16),
    ("V2", DType::BF16),
    ("f4", DType::F32),
    ("f8", DType::F64),
];

/// Reads the array in the file at `path`.
pub fn read(path: &Path) -> Result<Buffer> {
    let buffer = File::open(path).map_err(|cause| error!("{cause}")).and_then(|file| {
        let length = file.metadata().ok().filter(|about| about.is_file()).map(|about| about.len());
        decode(file, length)
    });
    buffer.map_err(|cause| error!("cannot read `{}`: {cause}", path.display()))
}

/// Writes `buffer` to the file at `path`, whole or not at all.
pub fn write(path: &Path, buffer: &Buffer) -> Result<()> {
    let (code, _) = TYPE_CODES.iter().find(|(_, dtype)| *dtype == buffer.dtype()).expect("every type has a code");
    let order = if buffer.dtype().size() == 1 || buffer.dtype() == DType::BF16 { '|' } else { '<' };
    let shape: String = buffer.shape().iter().map(|size| format!("{size}, ")).collect();
    let header = format!("{{'descr': '{order}{code}', 'fortran_order': False, 'shape': ({}), }}", shape.trim_end());
    // Spaces and a newline take the header, and the ten bytes before it, to a multiple of 64.
    let header = format!("{header:0$}\n", (header.len() + 11).next_multiple_of(64) - 11);
    let length = u16::try_from(header.len()).map_err(|_| error!("cannot write `{}`: too many axes", path.display()))?;
    write_file(path, &[MAGIC, &[1, 0], &length.to_le_bytes(), header.as_bytes(), buffer.bytes()])
}

fn decode(mut input: impl Read, file_length: Option<u64>) -> Result<Buffer> {
    let header = read_header(&mut input)?;
    let bytes = byte_count(header.dtype, &header.shape);
    if bytes.is_none_or(|bytes| file_length.is_some_and(|length| bytes as u64 > length)) {
        return Err(error!("it is too short for its shape, {:?}; was it cut off?", header.shape));
    }
    let mut buffer = Buffer::zeros(header.dtype, &header.shape)?;
    fill(&mut input, buffer.bytes_mut(), "its data")?;
    if header.big_endian {
        buffer.bytes_mut().chunks_exact_mut(header.dtype.size()).for_each(<[u8]>::reverse);
    }
    if header.dtype == DType::Bool {
        buffer.bytes_mut().iter_mut().for_each(|byte| *byte = u8::from(*byte != 0));
    }
    if header.fortran_order { to_row_major(&buffer) } else { Ok(buffer) }
}

fn fill(input: &mut impl Read, bytes: &mut [u8], part: &str) -> Result<()> {
    input.read_exact(bytes).map_err(|cause| match cause.kind() {
        ErrorKind::UnexpectedEof => error!("it ends within {part}; was it cut off?"),
        _ => error!("{cause}"),
    })
}

/// Reorders elements that are stored with the first axis fastest.
fn to_row_major(source: &Buffer) -> Result<Buffer> {
    let (size, shape, strides) = (source.dtype().size(), source.shape(), source.strides());
    let mut target = Buffer::zeros(source.dtype(), shape)?;
    let (bytes, mut index, mut offset) = (target.bytes_mut(), vec![0; shape.len()], 0);
    for element in source.bytes().chunks_exact(size) {
        bytes[offset * size..][..size].copy_from_slice(element);
        for axis in 0..shape.len() {
            index[axis] += 1;
            offset += strides[axis];
            if index[axis] < shape[axis] {
                break;
            }
            offset -= shape[axis] * strides[axis];
            index[axis] = 0;
        }
    }
    Ok(target)
}

struct Header {
    dtype: DType,
    big_endian: bool,
    fortran_order: bool,
    shape: Vec<usize>,
}

fn read_header(input: &mut impl Read) -> Result<Header> {
    let mut start = [0; 8];
    fill(input, &mut start, "its header")?;
    let length_bytes = match start.split_at(MAGIC.len()) {
        ([b'P', b'K', ..], _) => return Err(error!("it is an `.npz` archive; save one array with `numpy.save`")),
        (magic, _) if magic != MAGIC => return Err(error!("it is not a `.npy` file; make one with `numpy.save`")),
        (_, [1, _]) => 2,
        (_, [2 | 3, _]) => 4,
        (_, version) => return Err(error!("it is in version {} of the `.npy` format; 1 to 3 are known", version[0])),
    };
    let mut length = [0; 4];
    fill(input, &mut length[..length_bytes], "its header")?;
    let length = u32::from_le_bytes(length) as usize;
    if length > LONGEST_HEADER {
        return Err(error!("its header claims {length} bytes, and the limit is {LONGEST_HEADER}"));
    }
    let mut text = vec![0; length];
    fill(input, &mut text, "its header")?;
    parse_header(&String::from_utf8_lossy(&text))
}

fn parse_header(text: &str) -> Result<Header> {
    let text = text.replace(char::is_whitespace, "").replace('"', "'");
    let malformed = |key: &str| error!("its header has no valid `{key}`");
    let between = |key: &str, open: &str, close: &[char]| {
        let (_, rest) = text.split_once(&format!("'{key}':{open}")).ok_or_else(|| malformed(key))?;
        rest.split_once(close).map(|(value, _)| value).ok_or_else(|| malformed(key))
    };
    if text.contains("'descr':[") {
        return Err(error!("it holds records; save one field of them"));
    }
    let descr = between("descr", "'", &['\''])?;
    let Some(&(_, dtype)) = TYPE_CODES.iter().find(|(code, _)| *code == descr.trim_start_matches(['<', '>', '|', '=']))
    else {
        return Err(error!("its element type `{descr}` is not a bool, an integer or a float of up to 64 bits"));
    };
    let fortran_order = match between("fortran_order", "", &[',', '}'])? {
        "True" => true,
        "False" => false,
        _ => return Err(malformed("fortran_order")),
    };
    // Python 2 wrote an `L` after each size.
    let sizes = between("shape", "(", &[')'])?.split_terminator(',').map(|size| size.trim_end_matches('L').parse());
    let shape = sizes.collect::<Result<_, _>>().map_err(|_| malformed("shape"))?;
    Ok(Header { dtype, big_endian: descr.starts_with('>'), fortran_order, shape })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn file(version: u8, descr: &str, fortran_order: &str, shape: &str, data: &[u8]) -> Vec<u8> {
        let header = format!("{{'descr': {descr}, 'fortran_order': {fortran_order}, 'shape': {shape}, }}  \n");
        let length = (header.len() as u32).to_le_bytes();
        [MAGIC, &[version, 0][..], &length[..if version == 1 { 2 } else { 4 }], header.as_bytes(), data].concat()
    }

    fn load(bytes: &[u8]) -> Result<Buffer> {
        decode(bytes, Some(bytes.len() as u64))
    }

    #[test]
    fn every_layout_gives_the_same_array() {
        let little = [1, 0, 2, 0, 3, 0, 4, 0, 5, 0, 6, 0];
        for bytes in [
            file(1, "'<i2'", "False", "(2, 3)", &little),
            file(1, "\"=i2\"", "False", "(2L, 3L)", &little),
            file(2, "'>i2'", "False", "(2, 3)", &[0, 1, 0, 2, 0, 3, 0, 4, 0, 5, 0, 6]),
            file(3, "'<i2'", "True", "(2, 3,)", &[1, 0, 4, 0, 2, 0, 5, 0, 3, 0, 6, 0]),
        ] {
            assert_eq!(load(&bytes), Buffer::from_bytes(DType::I16, &[2, 3], &little));
        }
    }

    #[test]
    fn what_is_written_is_read_back() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("é.npy");
        for &(_, dtype) in TYPE_CODES.iter().filter(|(_, dtype)| *dtype != DType::Index) {
            for shape in [&[][..], &[3], &[2, 0], &[2, 1, 3]] {
                let mut buffer = Buffer::zeros(dtype, shape).unwrap();
                buffer.bytes_mut().iter_mut().step_by(3).for_each(|byte| *byte = 1);
                write(&path, &buffer).unwrap();
                assert_eq!(read(&path).unwrap(), buffer);
            }
        }
    }

    #[test]
    fn odd_files_are_explained() {
        let whole = file(1, "'<f4'", "False", "(2,)", &[0; 8]);
        for length in 0..whole.len() {
            assert!(load(&whole[..length]).unwrap_err().0.contains("cut off"));
        }
        for (bytes, expected) in [
            (b"1.0, 2.0, 3.0".to_vec(), "not a `.npy` file"),
            (b"PK\x03\x04....".to_vec(), "`.npz` archive"),
            (file(4, "'<f4'", "False", "()", &[0; 4]), "version 4"),
            (file(1, "'<c8'", "False", "()", &[0; 8]), "`<c8`"),
            (file(1, "[('x', '<f4')]", "False", "()", &[0; 4]), "records"),
            (file(1, "'<f4'", "False", "(-1,)", &[]), "no valid `shape`"),
            (file(1, "'<f4'", "False", "(99999999999, 99999999999)", &[]), "too short for its shape"),
        ] {
            let message = load(&bytes).unwrap_err().0;
            assert!(message.contains(expected), "{message}");
        }
    }
}
