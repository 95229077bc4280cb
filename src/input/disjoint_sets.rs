//! Sorts items into groups that are linked, directly or through others.

use std::collections::BTreeMap;

/// A union-find over indices, in which each points towards the smallest of its set.
pub struct DisjointSets(Vec<usize>);

impl DisjointSets {
    /// Puts each index below `count` in a set of its own.
    pub fn new(count: usize) -> Self {
        Self((0..count).collect())
    }

    /// Merges the sets of two indices.
    pub fn join(&mut self, one: usize, other: usize) {
        let (one, other) = (self.root_of(one), self.root_of(other));
        self.0[one.max(other)] = one.min(other);
    }

    /// Divides `items` by the set of their index, keeping their order.
    pub fn group<T>(mut self, items: impl IntoIterator<Item = T>) -> Vec<Vec<T>> {
        let mut groups = BTreeMap::<_, Vec<_>>::new();
        for (index, item) in items.into_iter().enumerate() {
            groups.entry(self.root_of(index)).or_default().push(item);
        }
        groups.into_values().collect()
    }

    fn root_of(&mut self, mut index: usize) -> usize {
        while self.0[index] != index {
            self.0[index] = self.0[self.0[index]];
            index = self.0[index];
        }
        index
    }
}
