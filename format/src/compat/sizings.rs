//! A [`Launch`](super::Launch) of the first release has one size, which is that of the program's first target. The other targets'
//! sizes travel through a [`Draft`](super::Draft) as one of its extensions, so that it is still whole when it is written.

use crate::model::{Builder, Extension, Geometry, Launch};
use std::collections::BTreeMap;

const EXTENSION: &str = "mxray.sizings";

/// A kernel, its grid and its workgroup.
type Key = (u32, u64, u32);
/// For each target that differs, its grid and its workgroup.
type Sizes = Vec<(String, u64, u32)>;

fn key(launch: &Launch) -> Key {
    (launch.kernel.0, launch.geometry.grid, launch.geometry.workgroup)
}

/// The sizes of a launch on other targets, unless a run decides any or it has scalars.
pub fn fixed_sizes(launch: &Launch) -> Option<Sizes> {
    let sizes = launch.sizings.iter().map(|sizing| {
        Some((sizing.target.clone(), sizing.grid.fixed()?, sizing.geometry.workgroup))
            .filter(|size| !size.0.is_empty())
    });
    sizes.collect::<Option<_>>().filter(|_| launch.scalars.is_empty())
}

/// Moves them to the extension. Launches that only those sizes tell apart keep them.
pub fn set_aside(builder: &mut Builder) {
    let mut known = BTreeMap::new();
    for launch in builder.launches() {
        let sizes = fixed_sizes(launch);
        known
            .entry(key(launch))
            .and_modify(|it: &mut Option<Sizes>| _ = it.take_if(|it| Some(&*it) != sizes.as_ref()))
            .or_insert(sizes);
    }
    let known = BTreeMap::from_iter(
        known.into_iter().filter_map(|(key, sizes)| Some((key, sizes.filter(|it| !it.is_empty())?))),
    );
    let launches = builder.instructions.iter_mut().filter_map(|instruction| instruction.launch.as_mut());
    launches.filter(|launch| known.contains_key(&key(launch))).for_each(|launch| launch.sizings.clear());
    if let (false, Ok(data)) = (known.is_empty(), serde_json::to_vec(&Vec::from_iter(&known))) {
        builder.extensions.push(Extension { name: EXTENSION.into(), data: data.into() });
    }
}

pub fn restore(builder: &mut Builder) {
    let aside = builder.extensions.extract_if(.., |extension| extension.name == EXTENSION);
    let read = |extension: Extension| {
        serde_json::from_slice::<Vec<(Key, Sizes)>>(&extension.data).unwrap_or_default()
    };
    let known = BTreeMap::from_iter(aside.flat_map(read));
    for launch in builder.instructions.iter_mut().filter_map(|instruction| instruction.launch.as_mut()) {
        for (target, grid, workgroup) in known.get(&key(launch)).into_iter().flatten() {
            *launch =
                launch.clone().with_grid(Some(target), (*grid).into(), Geometry::new(*grid, *workgroup));
        }
    }
}
