//! Analyses of 4D-STEM data: a diffraction pattern, or *frame*, for each point of a scan.
//!
//! ```no_run
//! use tegula_stem::{Analysis, Corrections, Detector, Pass};
//! use tegula_tensor::{DType, Device, Tensor};
//!
//! let detector = Detector::new(DType::U16, 2, 2);
//! let analyses = [Analysis::Masks(vec![1.0, 0.0, 0.0, 1.0]), Analysis::Maximum];
//! let pass = Pass::new(&detector, &Corrections::default(), &analyses, Device::Cpu)?;
//! let results = pass.run(&Tensor::from_slice(&[2, 4], &[1u16, 2, 3, 4, 8, 7, 6, 5])?)?;
//! assert_eq!(results[0].as_slice::<f64>()?, [5.0, 13.0]);
//! assert_eq!(results[1].as_slice::<u16>()?, [8, 7, 6, 5]);
//! # Ok::<(), tegula_tensor::Error>(())
//! ```
//!
//! A [`Pass`] takes some frames at a time, and knows nothing of files or of the scan's shape. It cuts them into blocks
//! that fit in the cache, and runs every analysis on a block before it goes on to the next. Each analysis is a function
//! in the `graph` dialect, compiled for the detector's shape and scheduled by the autoscheduler.

mod analysis;
mod binning;
mod correction;
mod custom;
mod disks;
mod frames;
mod masks;
mod moments;
mod pass;
mod patterns;
mod radial;
mod threads;
mod tiling;

pub use self::analysis::{Analysis, FrameFunction};
pub use self::correction::Corrections;
pub use self::disks::DiskSearch;
pub use self::frames::Detector;
pub use self::pass::Pass;
