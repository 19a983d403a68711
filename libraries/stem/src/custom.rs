//! A user's function of a frame. It is traced and compiled once, and the frames of a block are shared among threads.

use tegula::runtime::program::{Memory, View};
use tegula_base::kernel::Steps;
use tegula_base::{Device, Result};
use tegula_tensor::{Input, Traced, embedding, trace};

use crate::analysis::{Form, FrameFunction, Mapping, Setting};
use crate::frames::Block;
use crate::threads;

pub(crate) struct Custom {
    traced: Traced,
    device: Device,
    frame: Form,
    result: Form,
}

impl Custom {
    pub(crate) fn new(setting: &Setting, function: &FrameFunction) -> Result<Self> {
        let (frame, mut form) = (Form::new(setting.detector.working(), &setting.detector.shape()), None);
        let traced = trace(&[Input::new(frame.dtype, &frame.shape)], setting.device, |inputs| {
            let result = function(&inputs[0])?;
            form = Some(Form::new(result.dtype(), result.shape()));
            Ok(vec![result])
        })?;
        Ok(Self { traced, device: setting.device, frame, result: form.expect("the function was called") })
    }
}

impl Mapping for Custom {
    fn forms(&self) -> Vec<Form> {
        vec![self.result.clone()]
    }

    fn scratch(&self) -> usize {
        self.frame.bytes()
    }

    fn record(&self, steps: &mut Steps, block: &mut Block) -> Result<View> {
        block.corrected(steps)
    }

    fn finish(&self, frames: &Memory, results: &mut [&mut [u8]]) -> Result<()> {
        let (Form { dtype, shape }, bytes) = (&self.frame, self.frame.bytes());
        let shares = results[0].chunks_mut(self.result.bytes().max(1)).enumerate();
        threads::for_each(
            shares,
            || (),
            |(), (frame, share)| {
                let memory = frames.part(frame * bytes..(frame + 1) * bytes)?;
                let frame = embedding::borrow(memory, self.device, *dtype, shape, &[shape[1] as isize, 1])?;
                Ok(embedding::elements(&self.traced.run(&[frame])?[0])?.read(0, share)?)
            },
        )
    }
}
