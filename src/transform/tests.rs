use super::*;
use crate::data::Matrix;
use crate::error::Error;
use crate::runtime::create_test_jobs;

fn make_instruction(operation: Operation, arguments: &[usize]) -> Instruction {
    Instruction { operation, arguments: arguments.to_vec(), is_float32: false }
}

/// Returns the row-major outputs, and checks that each row alone gives the same bits.
fn run_program(program: &ColumnProgram, values: &[f64]) -> Vec<f64> {
    let x = Matrix::F64 { values, column_count: program.input_count() };
    let job = &create_test_jobs().into_iter().next().unwrap();
    let transform_rows = |rows: std::ops::Range<usize>| {
        let mut registers = Vec::new();
        let outputs = program.apply(job, &x, rows.clone(), &mut registers).unwrap();
        outputs.read(0..rows.len(), &mut Vec::new()).to_vec()
    };
    let batch = transform_rows(0..x.row_count());
    let single_rows = (0..x.row_count()).flat_map(|row| transform_rows(row..row + 1));
    assert!(single_rows.map(f64::to_bits).eq(batch.iter().map(|value| value.to_bits())));
    batch
}

#[test]
fn registers_are_reused_without_overwriting_live_columns() {
    let instructions = vec![
        make_instruction(Operation::FillMissing(4.0), &[0]),
        make_instruction(Operation::Add(-1.0), &[2]),
        make_instruction(Operation::Divide(2.0), &[3]),
        make_instruction(Operation::IsMissing, &[0]),
        make_instruction(Operation::WeightedSum(vec![10.0, 1.0]), &[4, 1]),
    ];
    let program = ColumnProgram::new(2, instructions, &[6, 5, 1, 6]).unwrap();
    let outputs = run_program(&program, &[3.0, 7.0, f64::NAN, 8.0]);
    assert_eq!(outputs, [17.0, 0.0, 7.0, 17.0, 23.0, 1.0, 8.0, 23.0]);
}

#[test]
fn lookup_distinguishes_unknown_and_missing_values() {
    let operation = Operation::new(11, 1, &[-1.0, -2.0, 1.0, 5.0, 10.0, 50.0]).unwrap();
    let program = ColumnProgram::new(1, vec![make_instruction(operation, &[0])], &[1]).unwrap();
    assert_eq!(
        run_program(&program, &[5.0, 3.0, f64::NAN, 1.0, 9.0]),
        [50.0, -1.0, -2.0, 10.0, -1.0]
    );
}

#[test]
fn copy_is_the_identity_unless_it_rounds() {
    let compile = |is_float32| {
        let copy = Instruction { is_float32, ..make_instruction(Operation::Copy, &[0]) };
        ColumnProgram::new(1, vec![copy], &[1]).unwrap()
    };
    assert!(compile(false).is_identity());
    assert_eq!(run_program(&compile(true), &[0.1]), [f64::from(0.1f32)]);
}

#[test]
fn violation_is_that_of_the_first_row_even_in_an_unused_column() {
    let instructions = vec![
        make_instruction(Operation::RequireNotInfinite, &[0]),
        make_instruction(Operation::RequireFinite, &[1]),
    ];
    let program = ColumnProgram::new(2, instructions, &[0]).unwrap();
    let values = [f64::NAN, 0.0, 0.0, f64::NAN, f64::INFINITY, 0.0];
    let x = Matrix::F64 { values: &values, column_count: 2 };
    for job in create_test_jobs() {
        assert_eq!(
            program.find_violation(&job, &x),
            Ok(Some(Violation { row: 1, instruction: 1 }))
        );
        assert_eq!(program.apply(&job, &x, 0..3, &mut Vec::new()).err(), Some(Error::InvalidValue));
    }
}

#[test]
fn forward_reference_is_rejected() {
    let program = ColumnProgram::new(1, vec![make_instruction(Operation::Floor, &[1])], &[1]);
    assert!(matches!(program, Err(Error::InvalidArgument(_))));
}
