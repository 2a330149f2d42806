//! `eluder._native`: converts arguments, calls `eluder-core` and translates its errors.

mod action_set;
mod arrays;
mod available;
mod columns;
mod convert;
mod environments;
mod errors;
mod feature;
mod foreign;
mod fork;
mod guarded;
mod index;
mod labels;

mod per_arm;
mod policy;
mod recipe;
mod saving;
mod scalars;
mod shown;
mod simulation;
mod state;
mod theory;

use pyo3::prelude::*;

// A policy's lock polls, and relies on the GIL to keep short calls apart.
#[pymodule(gil_used = true)]
mod _native {
    use eluder_core::kernel::{Isa, threads};
    use eluder_core::limits;
    use pyo3::prelude::*;

    #[pymodule_export]
    use crate::action_set::{ActionSet, prepare_actions};
    #[pymodule_export]
    use crate::convert::set_helpers;
    #[pymodule_export]
    use crate::environments::{
        EnvironmentBase, EpisodeBase, init_bernoulli, init_classification, init_contextual,
        init_finite, init_generalized_linear, init_linear, init_random_linear,
    };
    use crate::errors::OrRaise;
    #[pymodule_export]
    use crate::feature::FeatureBase;
    #[pymodule_export]
    use crate::index::{
        IndexBase, finite_ts_posterior, finite_ucb_plausible, finite_ucb_widths, three_phase_status,
    };
    #[pymodule_export]
    use crate::per_arm::ArmBase;
    #[pymodule_export]
    use crate::policy::{ModelBase, PolicyBase};
    #[pymodule_export]
    use crate::recipe::{init_policy, policy_recipe};
    #[pymodule_export]
    use crate::saving::{check_header, decode_policy, encode_policy};
    #[pymodule_export]
    use crate::simulation::{replay, simulate};
    #[pymodule_export]
    use crate::theory::{
        barycentric_spanner, dimension_bounds, eluder_dimension, is_independent,
        linear_eluder_dimension, linear_width, lower_bound, vc_dimension,
    };

    #[pymodule_export]
    const HEADER: usize = eluder_core::format::HEADER;
    #[pymodule_export]
    const MAX_ARMS: usize = limits::MAX_ARMS;
    #[pymodule_export]
    const MAX_MAGNITUDE: f64 = limits::MAX_MAGNITUDE;
    #[pymodule_export]
    const MAX_ROWS: usize = limits::MAX_ROWS;
    #[pymodule_export]
    const MAX_VALUES: usize = limits::MAX_VALUES;

    #[pymodule_init]
    fn init(module: &Bound<'_, PyModule>) -> PyResult<()> {
        crate::fork::watch();
        module.add("THREADS", threads::requested().or_raise()?)?;
        module.add("VERSION", env!("CARGO_PKG_VERSION"))?;
        module.add("SIMD", Isa::requested().or_raise()?.name())
    }
}
