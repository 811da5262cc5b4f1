//! Models that wrap other models.

use std::sync::Arc;

use pyo3::prelude::*;

use super::calibration::ScoreMap;
use super::plan::Model;
use crate::calibration::{CalibratedEnsemble, Member, MemberCalibration};
use crate::predict::emulated_link::{EmulatedLink, LinkKind};

/// The attributes of Python's `CalibratedMember`.
#[derive(FromPyObject)]
pub struct CalibratedMember<'py> {
    model: Bound<'py, Model>,
    feature_indices: Vec<usize>,
    reads_scores: bool,
    score_maps: Vec<(usize, Bound<'py, ScoreMap>)>,
    inverse_temperature: Option<f64>,
}

impl From<CalibratedMember<'_>> for Member {
    fn from(member: CalibratedMember) -> Self {
        let maps = member.score_maps.iter().map(|(class, map)| (*class, Arc::clone(&map.get().0)));
        Self {
            model: Arc::clone(&member.model.get().0),
            feature_indices: member.feature_indices,
            reads_scores: member.reads_scores,
            calibration: match member.inverse_temperature {
                Some(factor) => MemberCalibration::InverseTemperature(factor),
                None => MemberCalibration::ScoreMaps(maps.collect()),
            },
        }
    }
}

#[pyfunction]
#[pyo3(signature = (members, *, feature_count, class_count))]
pub fn make_calibrated_model(
    members: Vec<CalibratedMember>,
    feature_count: usize,
    class_count: usize,
) -> PyResult<Model> {
    let members = members.into_iter().map(Member::from).collect();
    Ok(Model::new(CalibratedEnsemble::new(members, feature_count, class_count)?))
}

#[pyfunction]
#[pyo3(signature = (model, *, is_float32_softmax, zero_replacement))]
pub fn make_emulated_link_model(
    model: &Model,
    is_float32_softmax: bool,
    zero_replacement: f64,
) -> PyResult<Model> {
    let kind = if is_float32_softmax { LinkKind::Float32Softmax } else { LinkKind::OneVsRest };
    Ok(Model::new(EmulatedLink::new(Arc::clone(&model.0), kind, zero_replacement)?))
}
