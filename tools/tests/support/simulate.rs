//! Running PTX on the simulator, on buffers of small whole numbers.

use tegula::runtime::gpu::{self, Device, Launch, Value};
use tegula::runtime::{Argument, Buffer, DType, Scalar};

/// Numbers from -2 to 2, whose sums of products are exact in any order.
pub fn small_numbers(dtype: DType, count: usize, seed: u64) -> Argument {
    let choices = ["-2", "-1", "0", "1", "2"].map(|word| Scalar::parse(dtype, word).unwrap().bits().to_le_bytes());
    let mut rng = fastrand::Rng::with_seed(seed);
    let bytes: Vec<u8> = (0..count).flat_map(|_| &choices[rng.usize(..5)][..dtype.size()]).copied().collect();
    Argument::Buffer(Buffer::from_bytes(dtype, &[count], &bytes).unwrap())
}

pub fn number(dtype: DType, value: usize) -> Argument {
    Argument::Scalar(Scalar::from_bits(dtype, value as u64))
}

/// Runs the one kernel of `ptx`, which changes the buffers among `arguments` in place.
pub fn simulate(ptx: &str, grid: [u32; 3], arguments: &mut [Argument]) -> gpu::Result {
    let device = Device::simulator(if ptx.contains(".target sm_90") { 90 } else { 80 });
    let (kernel, stream) = (device.load(ptx, "kernel.ptx")?.kernel(None)?, device.stream()?);
    let (mut values, mut copies) = (Vec::new(), Vec::new());
    for argument in arguments {
        match argument {
            Argument::Scalar(scalar) => values.push(Value::Scalar(*scalar)),
            Argument::Buffer(buffer) => {
                let allocation = device.allocate(&format!("argument {}", values.len()), buffer.bytes().len())?;
                stream.upload(&allocation, 0, buffer.bytes())?;
                values.push(Value::Address(allocation.address()));
                copies.push((allocation, buffer));
            }
        }
    }
    stream.launch(&kernel, &Launch::new(grid), &values, &mut std::io::sink())?;
    copies.into_iter().try_for_each(|(allocation, buffer)| stream.download(&allocation, 0, buffer.bytes_mut()))
}
