//! Running several analyses over the same frames.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use tegula::runtime::Buffer;
use tegula::runtime::program::{Memory, View};
use tegula_base::kernel::{Runnable, Scheduling, Steps};
use tegula_base::number::dtype_name;
use tegula_base::{DType, Device, Result, ensure, host, lock};
use tegula_tensor::{Tensor, embedding};

use crate::analysis::{Form, Prepared, Setting};
use crate::correction::Corrector;
use crate::frames::Block;
use crate::{Analysis, Corrections, Detector, patterns, threads};

/// The bytes of a block for each thread, and the bounds on all of them, so that it stays in the last cache from one
/// kernel to the next. If nothing is read twice, it has the most.
const BLOCK_BYTES: [usize; 3] = [4 << 20, 8 << 20, 64 << 20];

/// Analyses that are ready for the frames of one detector. Any number of threads may run it at once.
pub struct Pass {
    detector: Detector,
    corrector: Corrector,
    analyses: Vec<Prepared>,
    device: Device,
    scheduling: Scheduling,
    /// The frames in a block.
    block: usize,
    /// The state of every analysis before any frame.
    start: Vec<Memory>,
    /// For each number of frames that a block has had.
    programs: Mutex<BTreeMap<usize, Arc<Runnable>>>,
}

impl Pass {
    /// Checks the analyses, and puts what they need on `device`.
    pub fn new(detector: &Detector, corrections: &Corrections, analyses: &[Analysis], device: Device) -> Result<Self> {
        Self::scheduled(detector, corrections, analyses, device, Scheduling::Search)
    }

    /// As [`new`](Self::new), for benchmarks of other schedules.
    #[doc(hidden)]
    pub fn scheduled(
        detector: &Detector,
        corrections: &Corrections,
        analyses: &[Analysis],
        device: Device,
        scheduling: Scheduling,
    ) -> Result<Self> {
        detector.check()?;
        let place = device.place()?;
        let corrector = Corrector::new(detector, corrections, &place)?;
        let setting = Setting { detector, corrector: &corrector, device, scheduling: &scheduling };
        let analyses: Vec<_> = analyses.iter().map(|analysis| analysis.prepare(&setting)).collect::<Result<_>>()?;

        let (mut start, frame) = (Vec::new(), detector.pixels() * detector.dtype.size());
        let mut bytes = usize::from(corrector.has_bad_pixels()) * detector.pixels() * detector.working().size();
        for analysis in &analyses {
            match analysis {
                Prepared::Mapping(each) => {
                    bytes += each.scratch() + each.forms().iter().map(Form::bytes).sum::<usize>()
                }
                Prepared::Folding(all) => {
                    for (Form { dtype, shape }, bits) in all.start() {
                        let elements = bits.to_le_bytes()[..dtype.size()].repeat(shape.iter().product());
                        start.push(Memory::copy_of(&place, &elements)?);
                    }
                }
            }
        }
        let [each, least, most] = BLOCK_BYTES;
        let is_reused = device == Device::Cpu && (analyses.len() > 1 || 16 * bytes > frame);
        let budget = if is_reused { (each * threads::count()?).clamp(least, most) } else { most };
        // A power of two, so that kernels are scheduled for few sizes.
        let block = 1 << (budget / frame.max(bytes)).clamp(1, patterns::MOST_FRAMES).ilog2();
        Ok(Self {
            detector: detector.clone(),
            corrector,
            analyses,
            device,
            scheduling,
            block,
            start,
            programs: Mutex::default(),
        })
    }

    /// The type and shape of each result for so many frames, in the order of the analyses.
    pub fn results(&self, frames: usize) -> Vec<(DType, Vec<usize>)> {
        let forms = |analysis: &Prepared| match analysis {
            Prepared::Mapping(each) => {
                each.forms().into_iter().map(|form| (form.dtype, [&[frames], &form.shape[..]].concat())).collect()
            }
            Prepared::Folding(all) => all
                .start()
                .into_iter()
                .take(all.results())
                .map(|(form, _)| (form.dtype, form.shape))
                .collect::<Vec<_>>(),
        };
        self.analyses.iter().flat_map(forms).collect()
    }

    /// The [results](Self::results) for `records`, whose first axis is the frames. They may be on any device.
    pub fn run(&self, records: &Tensor) -> Result<Vec<Buffer>> {
        let forms = self.results(self.count(records)?);
        let zeros = |(dtype, shape): &(DType, Vec<usize>)| Ok(Buffer::zeros(*dtype, shape)?);
        let mut results: Vec<Buffer> = forms.iter().map(zeros).collect::<Result<_>>()?;
        self.run_into(records, &mut results.iter_mut().map(Buffer::bytes_mut).collect::<Vec<_>>())?;
        Ok(results)
    }

    /// As [`run`](Self::run), into the row-major bytes of each result.
    pub fn run_into(&self, records: &Tensor, results: &mut [&mut [u8]]) -> Result<()> {
        let count = self.count(records)?;
        let wanted: Vec<usize> =
            self.results(count).iter().map(|(dtype, shape)| Form::new(*dtype, shape).bytes()).collect();
        let given: Vec<usize> = results.iter().map(|result| result.len()).collect();
        ensure!(wanted == given, Value, "the results take {wanted:?} bytes, not {given:?}");

        let (records, record) = (embedding::elements(records)?, self.detector.record() * self.detector.dtype.size());
        let mut state = self.start.clone();
        for first in (0..count).step_by(self.block) {
            let end = count.min(first + self.block);
            let program = self.program(end - first)?;
            state.insert(0, records.part(first * record..end * record)?.to(program.place())?);
            let mut made = program.run(&std::mem::take(&mut state))?.into_iter();
            let mut results = results.iter_mut();
            for analysis in &self.analyses {
                match analysis {
                    Prepared::Mapping(each) => {
                        let mut shares: Vec<&mut [u8]> = Vec::new();
                        for (form, result) in each.forms().into_iter().zip(&mut results) {
                            shares.push(&mut result[first * form.bytes()..end * form.bytes()]);
                        }
                        each.finish(&made.next().expect("each analysis makes something"), &mut shares)?;
                    }
                    Prepared::Folding(all) => {
                        state.extend(made.by_ref().take(all.start().len()));
                        results.nth(all.results() - 1);
                    }
                }
            }
            host::poll()?;
        }
        self.read_state(&state, results)
    }

    fn read_state(&self, mut state: &[Memory], mut results: &mut [&mut [u8]]) -> Result<()> {
        for analysis in &self.analyses {
            let (parts, shown, skipped) = match analysis {
                Prepared::Mapping(each) => (0, 0, each.forms().len()),
                Prepared::Folding(all) => (all.start().len(), all.results(), all.results()),
            };
            state[..shown].iter().zip(results.iter_mut()).try_for_each(|(part, result)| part.read(0, result))?;
            (state, results) = (&state[parts..], &mut results[skipped..]);
        }
        Ok(())
    }

    /// How many frames `records` has.
    fn count(&self, records: &Tensor) -> Result<usize> {
        let (dtype, record, shape) = (self.detector.dtype, self.detector.record(), records.shape());
        let [wanted, given] = [dtype, records.dtype()].map(dtype_name);
        ensure!(records.dtype() == dtype, Type, "the frames must be {wanted}, not {given}");
        let fits = shape.len() >= 2 && shape[1..].iter().product::<usize>() == record;
        ensure!(fits, Value, "records of {record} elements cannot have the shape {shape:?}");
        Ok(shape[0])
    }

    /// The program for a block of so many frames. It takes the block and the state, and gives what each analysis makes.
    fn program(&self, count: usize) -> Result<Arc<Runnable>> {
        if let Some(known) = lock(&self.programs).get(&count) {
            return Ok(known.clone());
        }
        let mut steps = Steps::new(self.device, &self.scheduling)?;
        let mut block = Block::new(&mut steps, &self.detector, &self.corrector, count, self.block);
        for analysis in &self.analyses {
            let made = match analysis {
                Prepared::Mapping(each) => vec![each.record(&mut steps, &mut block)?],
                Prepared::Folding(all) => {
                    let state: Vec<View> =
                        all.start().iter().map(|(form, _)| steps.input(form.dtype, &form.shape)).collect();
                    all.record(&mut steps, &mut block, &state)?
                }
            };
            made.iter().for_each(|view| steps.output(view));
        }
        Ok(lock(&self.programs).entry(count).or_insert(Arc::new(steps.finish())).clone())
    }
}
