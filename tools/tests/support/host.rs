//! Running a host function and its kernels on the simulator, as only the command line does.

use std::error::Error;
use std::process::Command;

use tegula::runtime::{Argument, npy};

/// Changes the buffers among `arguments` in place, and gives what the function prints.
pub fn simulate_host(
    text: &str,
    target: tegula::Target,
    arguments: &mut [Argument],
) -> Result<Vec<u8>, Box<dyn Error>> {
    let folder = tempfile::tempdir()?;
    let file = |position: usize| folder.path().join(format!("arg{position}.npy"));
    std::fs::write(folder.path().join("random.mlir"), text)?;
    let mut command = Command::new(env!("CARGO_BIN_EXE_tegula"));
    command.current_dir(&folder).args(["run", "random.mlir", "--device", "sim", "--save", "."]);
    command.args(["--target", &target.to_string(), "--"]);
    for (position, argument) in arguments.iter().enumerate() {
        match argument {
            Argument::Scalar(number) => command.arg(number.to_string()),
            Argument::Buffer(buffer) => npy::write(&file(position), buffer).map(|()| command.arg(file(position)))?,
        };
    }
    let output = command.output()?;
    if !output.status.success() {
        return Err(String::from_utf8_lossy(&output.stderr).into());
    }
    for (position, argument) in arguments.iter_mut().enumerate().filter(|(_, it)| it.as_buffer().is_some()) {
        *argument = Argument::Buffer(npy::read(&file(position))?);
    }
    Ok(output.stdout)
}
