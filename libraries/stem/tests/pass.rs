//! The library from Rust. Each analysis is held against NumPy in the tests of the Python package.

use tegula_stem::{Analysis, Corrections, Detector, Pass};
use tegula_tensor::{DType, Device, Tensor};

#[test]
fn records_with_headers_and_swapped_bytes_are_corrected_and_analysed() {
    let mut detector = Detector::new(DType::U16, 2, 2);
    (detector.before, detector.is_swapped) = (1, true);
    let mut corrections = Corrections::default();
    corrections.dark = Some(vec![1.0; 4]);
    let records = Tensor::from_slice(&[2, 5], &[999u16, 1, 2, 3, 4, 999, 9, 7, 5, 3].map(u16::swap_bytes)).unwrap();
    let analyses = [Analysis::Sum, Analysis::Moments(None), Analysis::Spread, Analysis::Binning(1, 2)];
    for device in [Device::Cpu, Device::Sim] {
        let results = Pass::new(&detector, &corrections, &analyses, device).unwrap().run(&records).unwrap();
        let wanted: [&[f64]; 4] =
            [&[8.0, 7.0, 6.0, 5.0], &[6.0, 5.0, 4.0, 20.0, 6.0, 8.0], &[4.0, 3.5, 3.0, 2.5], &[32.0, 12.5, 2.0, 0.5]];
        assert_eq!(results[..4].iter().map(|result| result.as_slice().unwrap()).collect::<Vec<&[f64]>>(), wanted);
        assert_eq!(results[4].as_slice::<f32>().unwrap(), [1.0, 5.0, 14.0, 6.0]);
    }
}

#[test]
fn what_does_not_fit_the_detector_is_refused() {
    let (detector, corrections) = (Detector::new(DType::U8, 2, 3), Corrections::default());
    let error = Pass::new(&detector, &corrections, &[Analysis::Masks(vec![1.0; 7])], Device::Cpu).err().unwrap();
    assert_eq!(error.to_string(), "masks of 6 pixels each cannot have 7 in all");
    let pass = Pass::new(&detector, &corrections, &[Analysis::Sum], Device::Cpu).unwrap();
    let error = pass.run(&Tensor::from_slice(&[1, 5], &[0u8; 5]).unwrap()).unwrap_err();
    assert_eq!(error.to_string(), "records of 6 elements cannot have the shape [1, 5]");
    let error = pass.run(&Tensor::from_slice(&[1, 6], &[0f32; 6]).unwrap()).unwrap_err();
    assert_eq!(error.to_string(), "the frames must be uint8, not float32");
}
