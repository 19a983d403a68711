//! `graph-differentiate`.

use tegula_ir::{Registry, Result};

/// The functions of a module after the passes.
fn names(pipeline: &str) -> Result<String> {
    let mut registry = Registry::new();
    tegula_dialects::register(&mut registry);
    tegula_autodiff::register(&mut registry);
    let text = "func.func @f(%x: f32 {note}, %n: i32, %y: f32) -> f32 { return %x : f32 }
                func.func @g(%x: f32) -> f32 { return %x : f32 }
                func.func private @h(f32) -> f32";
    let mut module = registry.parse(text, "test.mlir")?;
    registry.run(pipeline, &mut module)?;
    module.verify()?;
    Ok(module.symbols().map(|(name, _)| name.as_str()).collect::<Vec<_>>().join(" "))
}

#[test]
fn options_choose_the_gradients() {
    assert_eq!(names("graph-differentiate").unwrap(), "f f_gradient_0 f_gradient_2 g g_gradient_0 h");
    assert_eq!(names("graph-differentiate{function=f parameters=2}").unwrap(), "f f_gradient_2 g h");
    let refusal = |pipeline| names(pipeline).unwrap_err().message().to_owned();
    assert_eq!(refusal("graph-differentiate{function=k}"), "there is no function `@k`");
    assert_eq!(refusal("graph-differentiate,graph-differentiate"), "the module already has `@f_gradient_0`");
}
