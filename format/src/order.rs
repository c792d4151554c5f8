//! Putting things after those that they need.

/// The items that `starts` reach, each after its `needs`, depth first. A cycle is cut where it closes.
pub fn needs_first<I: Iterator<Item = usize>>(
    count: usize,
    starts: impl IntoIterator<Item = usize>,
    needs: impl Fn(usize) -> I,
) -> Vec<usize> {
    let mut seen = vec![false; count];
    let mut is_new = |item: usize| !std::mem::replace(&mut seen[item], true);
    let (mut order, mut path) = (Vec::new(), Vec::new());
    for start in starts {
        if is_new(start) {
            path.push((start, needs(start)));
        }
        while let Some((item, pending)) = path.last_mut() {
            match pending.find(|&need| is_new(need)) {
                Some(need) => path.push((need, needs(need))),
                None => {
                    order.push(*item);
                    path.pop();
                }
            }
        }
    }
    order
}
